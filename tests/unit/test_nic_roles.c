/* Builds random machines, and checks that each port gets the role that it was built for. */
#include "unit.h"

#include <stdlib.h>

#include "model/nic_roles.h"

enum { MACHINES = 20000 };

struct sample {
    unsigned short seed[3];
    struct inventory node;
    struct request request;
    size_t compute; /* how many NICs, from the first on, are compute ports */
    bool hides_pci_tree;
};

static int draw(struct sample *sample, int choices)
{
    return (int)(nrand48(sample->seed) % choices);
}

/* A `pcie_switch` of -1 is a root port of its own. */
static struct nic *add_port(struct sample *sample, int pcie_switch, int card, int function, const struct nic *like)
{
    struct nic *nic = PUSH(&sample->node.nics);
    shape_init(&nic_shape, nic);
    nic->name = xformat("mlx5_%zu", sample->node.nics.count - 1);
    nic->kind = like->kind;
    nic->model = xstrdup(like->model);
    nic->board = xstrdup(like->board);
    nic->interface = xstrdup(like->interface);
    nic->up = like->up;
    nic->gbit = like->up ? like->gbit : NAN;
    nic->physical_state = xstrdup(like->up ? "LinkUp" : "Polling");
    nic->pci = xformat("0000:%02x:00.%d", card, function);
    nic->pci_path = pcie_switch < 0 || sample->hides_pci_tree ? xformat("pci0001:%02x/root/%s", card, nic->pci)
                                                              : xformat("pci0000:00/port%d/%s", pcie_switch, nic->pci);
    return nic;
}

static void add_other_ports(struct sample *sample, const struct nic *compute, int switches)
{
    /* Storage is on another card and has less bandwidth in all, or is on the same card and away from the GPUs. */
    struct nic storage = *compute;
    bool same_card = !sample->hides_pci_tree && !draw(sample, 3);
    storage.board = same_card ? compute->board : "storage";
    storage.gbit = compute->gbit / (1 + draw(sample, 2));
    for (int i = draw(sample, 3); i > 0; i--) {
        storage.up = draw(sample, 4);
        add_port(sample, same_card || draw(sample, 2) ? -1 : draw(sample, switches), 0xa0 + i, 0, &storage);
    }
    struct nic management = {.kind = NIC_ROCE, .model = "MT4127", .interface = "eth0", .gbit = 25, .up = true};
    if (draw(sample, 2))
        add_port(sample, draw(sample, 2) ? -1 : 0, 0xb0, 0, &management);
    struct nic nvswitch = {
        .kind = NIC_INFINIBAND, .model = "MT4129", .board = "MT_0000001121", .gbit = 100, .up = true};
    for (int function = 4 * draw(sample, 2) - 1; function >= 0; function--)
        add_port(sample, -1, 0xc0, function, &nvswitch);
}

static void build(struct sample *sample, int number)
{
    *sample = (struct sample){.seed = {(unsigned short)number, 7, 11}};
    shape_init(&inventory_shape, &sample->node);
    shape_init(&request_shape, &sample->request);
    sample->node.control_interface = xstrdup("eth0");
    sample->hides_pci_tree = !draw(sample, 3);
    int gpus = 4 << draw(sample, 2), switches = gpus >> draw(sample, 2);
    for (int gpu = 0; gpu < gpus; gpu++)
        *PUSH(&sample->node.pci_gpu_paths) = sample->hides_pci_tree
                                                 ? xformat("pci0002:%02x/root/gpu", gpu)
                                                 : xformat("pci0000:00/port%d/gpu%d", gpu % switches, gpu);
    int cards = gpus == 8 && switches == 4 && draw(sample, 2) ? 4 : gpus, second_ports = draw(sample, 3);
    struct nic port = {.kind = draw(sample, 2) ? NIC_INFINIBAND : NIC_ROCE,
                       .model = "MT4129",
                       .board = "compute",
                       .gbit = 100 << draw(sample, 3),
                       .up = true};
    for (int function = 0; function <= (second_ports > 0); function++) {
        port.up = !function || second_ports == 1; /* or else they were never cabled */
        for (int card = 0; card < cards; card++)
            add_port(sample, card % switches, card, function, &port);
        sample->compute += port.up ? (size_t)cards : 0;
    }
    port.up = true;
    add_other_ports(sample, &port, switches);
    if (draw(sample, 2))
        sample->request.plan.expect.machine.nics = (int64_t)sample->compute;
}

static void clear(struct sample *sample)
{
    shape_clear(&inventory_shape, &sample->node);
    shape_clear(&request_shape, &sample->request);
}

static void a_healthy_machine_has_exactly_its_compute_ports(void **state)
{
    for (int number = 0; number < MACHINES; number++) {
        struct sample sample;
        build(&sample, number);
        nic_roles_assign(&sample.node, &sample.request);
        EACH (nic, &sample.node.nics)
            if ((nic->role == NIC_COMPUTE) != (nic < sample.node.nics.at + sample.compute) || sample.node.fabric_doubt)
                fail_msg("machine %d: %s is %s, because %s", number, nic->name, nic_role_names[nic->role],
                         nic->role_reason);
        clear(&sample);
    }
}

static void a_compute_port_that_is_down_or_slow_keeps_its_role(void **state)
{
    for (int number = 0; number < MACHINES; number++) {
        struct sample sample;
        build(&sample, number);
        struct nic *bad = &sample.node.nics.at[draw(&sample, (int)sample.compute)];
        bad->up = draw(&sample, 2);
        bad->gbit = bad->up ? bad->gbit / (2 << draw(&sample, 5)) : NAN;
        nic_roles_assign(&sample.node, &sample.request);
        if (bad->role != NIC_COMPUTE)
            fail_msg("machine %d: %s is %s, because %s", number, bad->name, nic_role_names[bad->role],
                     bad->role_reason);
        clear(&sample);
    }
}

static void a_port_under_the_control_interface_is_a_rail_unless_it_is_odd_or_slow(void **state)
{
    const struct {
        int count;
        double gbit;
        enum nic_role role;
    } cases[] = {{3, 400, NIC_MANAGEMENT}, {2, 400, NIC_COMPUTE}, {2, 100, NIC_MANAGEMENT}, {1, 100, NIC_COMPUTE}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = {0};
        shape_init(&inventory_shape, &sample.node);
        shape_init(&request_shape, &sample.request);
        sample.node.control_interface = xstrdup("eth0");
        for (int card = 0; card < cases[i].count; card++)
            add_port(&sample, -1, card, 0,
                     &(struct nic){.kind = NIC_ROCE,
                                   .up = true,
                                   .gbit = card ? 400 : cases[i].gbit,
                                   .interface = card ? "eth1" : "eth0"});
        nic_roles_assign(&sample.node, &sample.request);
        assert_int_equal(sample.node.nics.at->role, cases[i].role);
        clear(&sample);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_machine_has_exactly_its_compute_ports),
        cmocka_unit_test(a_compute_port_that_is_down_or_slow_keeps_its_role),
        cmocka_unit_test(a_port_under_the_control_interface_is_a_rail_unless_it_is_odd_or_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
