/* Matching NICs to rails, GPUs and switches, and what the links check reads from them. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "checks/links/worker_p2p.h"
#include "model/rails.h"
#include "node/nic_counters.h"
#include "node/probe.h"
#include "parse/switch_topology.h"

static void assert_rails(struct nic *first, size_t first_count, struct nic *second, size_t second_count,
                         const char *wanted)
{
    nic_list nodes[2] = {0};
    AUTO_TEXT found = {0};
    for (size_t i = 0; i < first_count + second_count; i++)
        *PUSH(&nodes[i >= first_count]) = i < first_count ? &first[i] : &second[i - first_count];
    rails_match(nodes, 2);
    for (size_t rail = 0; rail < nodes[0].count; rail++)
        text_add_item(&found, " ", "%s=%s", nodes[0].at[rail] ? nodes[0].at[rail]->name : "",
                      nodes[1].at[rail] ? nodes[1].at[rail]->name : "");
    assert_string_equal(found.data, wanted);
    list_free(&nodes[0]);
    list_free(&nodes[1]);
}

static void rails_are_matched_by_subnet_and_then_by_pci_order_and_never_by_name(void **state)
{
    struct nic a[] = {{.name = "a0", .pci = "0000:18:00.0", .subnet = "10.1.0.0/16"},
                      {.name = "a1", .pci = "0000:40:00.0", .subnet = "10.2.0.0/16"},
                      {.name = "a2", .pci = "0000:9a:00.0", .subnet = "10.3.0.0/16"}};
    struct nic crossed[] = {{.name = "x", .subnet = "10.3.0.0/16"},
                            {.name = "y", .subnet = "10.1.0.0/16"},
                            {.name = "z", .subnet = "10.2.0.0/16"}};
    struct nic renamed[] = {{.name = "a0", .pci = "0000:9b:00.0"},
                            {.name = "a1", .pci = "0000:19:00.0"},
                            {.name = "a2", .pci = "0000:41:00.0"}};
    struct nic short_of_one[] = {{.name = "a0", .pci = "0000:18:00.0"}, {.name = "a1", .pci = "0000:9a:00.0"}};
    assert_rails(a, 3, crossed, 3, "a0=y a1=z a2=x");
    assert_rails(a, 3, renamed, 3, "a0=a1 a1=a2 a2=a0");
    assert_rails(short_of_one, 2, a, 3, "a0=a0 =a1 a1=a2");
}

static void a_nic_serves_the_gpu_on_its_own_pci_switch(void **state)
{
    struct gpu gpus[] = {{.pci_path = "pci0000:80/0000:80:01.0/0000:82:00.0"},
                         {.pci_path = "pci0000:10/0000:10:01.0/0000:12:00.0"},
                         {.pci_path = "pci0000:10/0000:10:01.0/0000:13:00.0"}};
    struct nic nics[] = {{.pci_path = "pci0000:10/0000:10:01.0/0000:14:00.0"},
                         {.pci_path = "pci0000:10/0000:10:01.0/0000:15:00.0"},
                         {.pci_path = "pci0000:80/0000:80:01.0/0000:83:00.0"}};
    const struct nic *listed[] = {&nics[0], &nics[1], &nics[2]};
    struct inventory node = {.gpus = {gpus, 3}};
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(rails_nearest_gpu(&node, &(nic_list){listed, 3}, i), (i + 1) % 3);
    memset(nics, 0, sizeof nics);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(rails_nearest_gpu(&node, &(nic_list){listed, 3}, i), i);
}

static void late_arrivals_do_not_change_a_rate_and_a_stall_does(void **state)
{
    double arrivals_us[P2P_SLICES];
    for (size_t i = 0; i < P2P_SLICES; i++)
        arrivals_us[i] = 100.0 * (double)(i < 4 ? 4 : i > 20 ? 30 : i);
    assert_near(p2p_slice_us(arrivals_us), 100, 1e-9);
    for (size_t i = 0; i < P2P_SLICES; i++)
        arrivals_us[i] = 100.0 * (double)i + (i > 12 ? 2200 : 0);
    assert_true(p2p_slice_us(arrivals_us) >= 200);
}

static void counters_are_summed_by_kind_and_a_reset_one_is_ignored(void **state)
{
    AUTO_JSON *before =
        json_pack("{si si si si}", "port_xmit_data", 10, "symbol_error", 5, "port_rcv_errors", 0, "link_downed", 9);
    AUTO_JSON *after =
        json_pack("{si si si si}", "port_xmit_data", 110, "symbol_error", 7, "port_rcv_errors", 1, "link_downed", 0);
    struct counter_deltas gain;
    shape_init(&counter_deltas_shape, &gain);
    counters_compare(before, after, &gain);
    assert_int_equal(gain.sent_bytes, 400);
    assert_int_equal(gain.errors, 3);
    assert_int_equal(gain.increased.count, 2);
    assert_true(gain.received_bytes == UNKNOWN && gain.downs == UNKNOWN);
    shape_clear(&counter_deltas_shape, &gain);
}

static void a_cable_is_read_from_each_kind_of_module(void **state)
{
    const struct {
        unsigned char kind;
        size_t maker, part, serial;
    } modules[] = {{0x03, 20, 40, 68}, {0x11, 148, 168, 196}, {0x19, 129, 148, 166}};
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        char page[256] = {(char)modules[i].kind};
        snprintf(page + modules[i].maker, 17, "%-16s", "A Maker");
        snprintf(page + modules[i].part, 17, "%-16s", "P-1\033[m");
        snprintf(page + modules[i].serial, 17, "%s", "0123456789ABCDEF");
        AUTO_FREE char *label = probe_cable_label((unsigned char *)page, sizeof page);
        assert_string_equal(label, "A Maker P-1 serial 0123456789ABCDEF");
        assert_null(probe_cable_label((unsigned char *)page, 16));
    }
}

/* The switch and port of a NIC, "none", or the error. */
static void assert_switch_port(const char *content, const char *node, const struct nic *nic, const char *wanted)
{
    AUTO_LINES lines = {0};
    AUTO(switch_ports_free) switch_port_list ports = {0};
    struct error err;
    if (!lines_open_string(&lines, "file", content, SIZE_MAX, &err) || !topology_read(&lines, &ports, &err)) {
        err.message[strlen(wanted)] = '\0';
        assert_string_equal(err.message, wanted);
        return;
    }
    AUTO_MAP index = topology_index(&ports);
    const struct switch_port *found_port = topology_find(&ports, &index, (const char *[]){node, NULL}, nic);
    AUTO_FREE char *found = found_port ? xformat("%s%s%s", found_port->leaf, found_port->port ? " " : "",
                                                 found_port->port ? found_port->port : "")
                                       : xstrdup("none");
    assert_string_equal(found, wanted);
}

static const struct nic any = {.name = "mlx5_0"};

static void slurms_topology_is_read_as_written_and_as_shown(void **state)
{
    const char *written = "# racks\nswitchname=s0 nodes=gpu[01-02] # first\n  SwitchName=s1 \\\n Nodes=\"gpu[03-04]\"\n"
                          "SwitchName=t1 Nodes=gpu04\nSwitchName=top Switches=s[0-1]\n";
    assert_switch_port(written, "gpu02.example.org", &any, "s0");
    assert_switch_port(written, "gpu03", &any, "s1");
    assert_switch_port(written, "gpu04", &any, "s1,t1");
    assert_switch_port(written, "gpu05", &any, "none");
    assert_switch_port(
        "SwitchName=s0 Level=0 LinkSpeed=1 Nodes=n1\nSwitchName=top Level=1 LinkSpeed=1 Nodes=n1 Switches=s0\n", "n1",
        &any, "s0");
    assert_switch_port("BlockName=b1 Nodes=10.0.0.[1-2]\nBlockName=b2 Nodes=10.0.0.3\nBlockSizes=2\n", "10.0.0.3", &any,
                       "b2");
}

static void ibnetdiscover_gives_each_nic_its_own_switch_and_port(void **state)
{
    const char *output = "#\n# Topology file\n#\n\nvendid=0x2c9\nswitchguid=0xa1(a1)\n"
                         "Switch\t65 \"S-00000000000000a1\"\t\t# \"leaf one\" enhanced port 0 lid 1 lmc 0\n"
                         "[7]\t\"H-0000000000000b10\"[1](b11) \t\t# \"gpu01 mlx5_0\" lid 4 4xNDR\n\n"
                         "Ca\t1 \"H-0000000000000b10\"\t\t# \"gpu01 mlx5_0\"\n"
                         "[1](b11) \t\"S-00000000000000a1\"[7]\t\t# lid 4 lmc 0 \"leaf one\" lid 1 4xNDR\n"
                         "Ca\t1 \"H-0000000000000b20\"\t\t# \"MT4129 ConnectX7\"\n"
                         "[1](b21) \t\"S-00000000000000a2\"[9]\t\t# lid 5 lmc 0 \"Quantum\" lid 2 4xNDR\n"
                         "Ca\t1 \"H-0000000000000b30\"\t\t# \"MT4129 ConnectX7\"\n"
                         "[1](b31) \t\"S-00000000000000a3\"[1]\t\t# lid 6 lmc 0 \"Quantum\" lid 3 4xNDR\n";
    assert_switch_port(output, "gpu01", &any, "leaf one 7");
    assert_switch_port(output, "gpu01", &(struct nic){.name = "mlx5_1"}, "none");
    assert_switch_port(output, "gpu01", &(struct nic){.name = "mlx5_0", .guid = "0x0000000000000b21"},
                       "S-00000000000000a2 9");
}

static void kubernetes_gives_the_label_nearest_to_the_node(void **state)
{
    assert_switch_port(
        "{\"items\": [{\"metadata\": {\"name\": \"ip-10-0-0-1.ec2.internal\", \"labels\": {\n"
        "\"topology.k8s.aws/network-node-layer-1\": \"top\", \"topology.k8s.aws/network-node-layer-3\": \"nn-3\"}}}]}",
        "ip-10-0-0-1", &any, "nn-3");
}

static void an_invalid_topology_is_refused_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"\n# nothing\n", "file is empty"},
        {"\ngpu01\n", "file:2: this is not a topology.conf"},
        {"SwitchName=a Nodes=n1\nSwitchName=b Node=n2\n", "file:2: a line needs SwitchName=NAME"},
        {"SwitchName=a Nodes=n[1-\n", "file:1: "},
        {"SwitchName=a Nodes=n1, n2\n", "file:1: 'n2' is not KEY=VALUE"},
        {"Include other.conf\n", "file:1: 'Include' is not KEY=VALUE; give the output of `scontrol show topology`"},
        {"SwitchName=top Switches=a\n", "file does not list any node or NIC on a switch"},
        {"Ca 1 \"H-1\" # \"n1 mlx5_0\"\n[1](1) \"S-\n", "file:2: an adapter's port should read"},
        {"\n{\"items\": [\n}", "file:3: this is not JSON"},
        {"{\"items\": [{\"metadata\": {\"name\": \"n1\"}}]}", "file: no node under 'items' has a label"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_switch_port(cases[i][0], "n1", &any, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rails_are_matched_by_subnet_and_then_by_pci_order_and_never_by_name),
        cmocka_unit_test(a_nic_serves_the_gpu_on_its_own_pci_switch),
        cmocka_unit_test(late_arrivals_do_not_change_a_rate_and_a_stall_does),
        cmocka_unit_test(counters_are_summed_by_kind_and_a_reset_one_is_ignored),
        cmocka_unit_test(a_cable_is_read_from_each_kind_of_module),
        cmocka_unit_test(slurms_topology_is_read_as_written_and_as_shown),
        cmocka_unit_test(ibnetdiscover_gives_each_nic_its_own_switch_and_port),
        cmocka_unit_test(kubernetes_gives_the_label_nearest_to_the_node),
        cmocka_unit_test(an_invalid_topology_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
