/* The planner and the judge of the links check, on simulated fabrics. */
#include "links.h"

#include <stdlib.h>
#include <string.h>

#include "checks/links/check.h"
#include "checks/links/task.h"

static void a_healthy_fabric_of_any_size_passes_with_every_nic_tested(void **state)
{
    for (size_t nodes = 2; nodes <= 40; nodes++) {
        SIM(sim, nodes, 2, nodes % 3 ? (nodes + 3) / 4 : 1);
        sim_run(&sim, &catalog);
        EACH (finding, &sim.result.findings)
            assert_string_equal(finding->cause, "uplink-partly-proved");
        assert_int_equal(sim.result.verdict, STATUS_PASS);
        assert_int_equal(sim.result.coverage.nics.good.count, 2 * nodes);
        assert_in_range(sim.result.fabric.rounds, 3, 6);
    }
}

static void no_port_is_paired_twice_in_a_round_and_the_second_crosses_leaves(void **state)
{
    SIM(sim, 96, 2, 6);
    slow(&sim, 5, 1, 0.5);
    sim_run(&sim, &catalog);
    int64_t sent_in[96 * 2] = {0}, crossing = 0;
    EACH (reading, &sim.facts.links.readings) {
        const struct port *ports = sim.facts.links.ports.at;
        assert_true(sent_in[reading->from] < reading->round);
        sent_in[reading->from] = reading->round;
        assert_int_equal(reading->round == 2, !streq(ports[reading->from].leaf, ports[reading->to].leaf));
        crossing += reading->round == 2;
    }
    assert_int_equal(crossing, 96 * 2);
}

static void one_slow_nic_is_named_wherever_it_is_among_three_nodes_or_more(void **state)
{
    for (size_t nodes = 3; nodes <= 9; nodes++) {
        for (size_t node = 0; node < nodes; node++) {
            SIM(sim, nodes, 2, 1);
            AUTO_FREE char *wanted = xformat("fail link-slow n%zu mlx5_1", node);
            slow(&sim, node, 1, 0.8);
            assert_findings(&sim, wanted);
            assert_int_equal(sim.result.coverage.nodes.good.count, nodes - 1);
        }
    }
}

static void a_finding_has_the_direction_and_where_to_find_the_nic(void **state)
{
    SIM(sim, 16, 2, 2);
    sim.noise = 0;
    sim_nic(&sim, 9, 1)->receives = 0.25;
    assert_findings(&sim, "fail link-slow n9 mlx5_1");
    assert_string_equal(
        sim.result.findings.at->evidence,
        "receives 97.0 Gb/s, 25% of the other NICs' 388 Gb/s. It was tested with 4 healthy partners. The other "
        "direction is healthy. To find the NIC: GUID 0x0000000000000013, PCI 0000:19:00.0, switch r1-leaf1");
    assert_true(sim.result.findings.at->drainable);
    assert_excluded(&sim, 1);
}

static void each_symptom_has_its_cause(void **state)
{
    SIM(sim, 32, 2, 1);
    sim.from_gpus = true;
    sim_nic(&sim, 1, 0)->outcome = OUTCOME_DEAD;
    sim_nic(&sim, 4, 1)->lossy = true;
    sim_nic(&sim, 8, 0)->outcome = OUTCOME_STALLED;
    sim_nic(&sim, 12, 1)->mtu = 1500;
    sim_nic(&sim, 16, 0)->from_gpu = 0.5;
    slow(&sim, 20, 0, 0.5);
    slow(&sim, 20, 1, 0.7);
    assert_findings(&sim, "fail link-down n1 mlx5_0; fail link-errors n4 mlx5_1; fail mtu-mismatch n8 mlx5_0; "
                          "fail mtu-mismatch n12 mlx5_1; fail gpu-nic-path-slow n16 mlx5_0; fail node-slow n20");
}

static void two_nodes_are_both_suspects_and_neither_is_blamed(void **state)
{
    for (int kind = 0; kind < 3; kind++) {
        SIM(sim, 2, 4, 1);
        struct sim_nic *nic = sim_nic(&sim, 1, 2);
        nic->sends = 0.5;
        nic->receives = kind ? 0.5 : 1;
        nic->outcome = kind == 2 ? OUTCOME_DEAD : OUTCOME_MEASURED;
        assert_findings(&sim, kind == 2 ? "fail link-down" : "fail link-slow");
        assert_evidence(&sim, "The suspects are n0 mlx5_2 and n1 mlx5_2");
        assert_int_equal(sim.result.coverage.nodes.undecided.count, 2);
        assert_false(sim.result.findings.at->drainable);
    }
}

static void a_slow_uplink_is_one_finding_and_its_nodes_are_excluded(void **state)
{
    for (size_t leaves = 3; leaves <= 8; leaves++) {
        for (size_t leaf = 0; leaf < leaves; leaf++) {
            SIM(sim, 8 * leaves, 2, leaves);
            AUTO_FREE char *wanted = xformat("fail uplink-slow r1-leaf%zu", leaf);
            sim.uplinks[leaves + leaf] = 4;
            assert_findings(&sim, wanted);
            assert_int_equal(sim.result.coverage.nodes.bad.count, 0);
            assert_excluded(&sim, 8);
        }
    }
}

static void between_two_leaves_both_uplinks_are_suspects(void **state)
{
    SIM(sim, 16, 2, 2);
    sim.uplinks[0] = 4;
    assert_findings(&sim, "fail uplink-slow");
    assert_evidence(&sim, "the uplinks of r0-leaf0, r0-leaf1");
}

static void without_a_topology_a_slow_uplink_blames_no_nic(void **state)
{
    for (size_t nodes = 9; nodes < 40; nodes++) {
        SIM(sim, nodes, 1, 3);
        sim.leaves_known = false;
        sim.uplinks[1] = 0.5;
        sim_run(&sim, &catalog);
        assert_string_equal(sim.result.findings.count ? sim.result.findings.at->cause : "", "uplink-slow");
        assert_int_equal(sim.result.coverage.nodes.bad.count, 0);
    }
}

static void a_bad_nic_behind_a_slow_uplink_is_a_finding_of_its_own(void **state)
{
    SIM(sim, 32, 1, 4);
    sim.uplinks[2] = 2;
    slow(&sim, 17, 0, 0.6);
    assert_findings(&sim, "fail link-slow n17 mlx5_0; fail uplink-slow r0-leaf2");
}

static void oversubscription_is_compared_with_the_plan(void **state)
{
    static const struct {
        double planned;
        const char *findings;
    } cases[] = {{NAN, "incomplete fabric-congested"}, {1, "fail bisection-low"}, {2, "pass fabric-congested"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SIM(sim, 64, 2, 4);
        for (size_t uplink = 0; uplink < 8; uplink++)
            sim.uplinks[uplink] = 8;
        sim.facts.request.plan.expect.oversubscription = cases[i].planned;
        assert_findings(&sim, cases[i].findings);
        assert_evidence(&sim, "oversubscribed 2.0:1");
        assert_near(sim.result.fabric.rails.at->bisection_gbs, 16 * SIM_HEALTHY_GBS, 16);
        assert_int_equal(sim.result.coverage.nics.good.count, 128);
    }
}

static void congestion_neither_hides_a_slow_nic_nor_blames_a_healthy_one(void **state)
{
    for (int known = 0; known < 2; known++) {
        SIM(sim, 256, 1, 16);
        sim.leaves_known = known;
        for (size_t uplink = 0; uplink < 16; uplink++)
            sim.uplinks[uplink] = 4;
        slow(&sim, 100, 0, 0.85);
        assert_findings(&sim, "fail link-slow n100 mlx5_0; incomplete fabric-congested");
    }
}

static void unevenly_filled_leaves_of_a_healthy_fabric_are_not_blamed(void **state)
{
    static const size_t layouts[][6] = {{16, 16, 16, 8}, {32, 28, 30, 25, 31}, {32, 32, 8}, {32, 3, 1, 9, 2}};
    for (size_t i = 0; i < 2 * COUNT_OF(layouts); i++) {
        const size_t *sizes = layouts[i / 2];
        size_t nodes = 0, leaves = 0;
        for (; sizes[leaves]; leaves++)
            nodes += sizes[leaves];
        SIM(sim, nodes, 2, leaves);
        sim.leaf_sizes = sizes;
        sim.facts.request.plan.expect.oversubscription = i % 2 ? 2 : NAN;
        for (size_t uplink = 0; uplink < 2 * leaves; uplink++)
            sim.uplinks[uplink] = (double)sizes[0] / 2;
        sim_run(&sim, &catalog);
        EACH (finding, &sim.result.findings)
            assert_true(streq(finding->cause, "fabric-congested") || streq(finding->cause, "uplink-partly-proved"));
        assert_true(sim.result.verdict == STATUS_PASS || (i % 2 == 0 && sim.result.verdict == STATUS_INCOMPLETE));
    }
}

static void without_a_topology_the_nics_behind_a_slow_uplink_are_listed(void **state)
{
    static const size_t cases[][2] = {{1024, 1}, {512, 8}, {256, 20}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SIM(sim, cases[i][0], 1, cases[i][0] / 32);
        sim.leaves_known = false;
        sim.uplinks[0] = (double)cases[i][1];
        sim.facts.request.plan.expect.oversubscription = 1;
        assert_findings(&sim, "fail uplink-slow");
        assert_evidence(&sim, "n0 mlx5_0, n1 mlx5_0");
    }
}

static void a_fabric_that_is_a_little_slow_still_has_its_uplinks_judged(void **state)
{
    for (int known = 0; known < 2; known++) {
        SIM(sim, 64, 1, 4);
        sim.leaves_known = known;
        slow_rail(&sim, 0, 0.85);
        for (size_t uplink = 0; uplink < 4; uplink++)
            sim.uplinks[uplink] = known ? 2 : 0;
        sim.facts.request.plan.expect.oversubscription = 1;
        assert_findings(&sim, known ? "warn fabric-slow; fail bisection-low" : "fail uplink-slow; warn fabric-slow");
    }
}

static void a_round_across_leaves_that_measures_nothing_does_not_pass(void **state)
{
    SIM(sim, 32, 1, 2);
    sim.crossing_not_run = true;
    assert_findings(&sim, "incomplete link-unmeasured");
}

static void two_nodes_that_are_slow_on_every_rail_are_both_suspects(void **state)
{
    SIM(sim, 2, 1, 1);
    slow(&sim, 1, 0, 0.5);
    assert_findings(&sim, "fail fabric-slow");
    assert_evidence(&sim, "The suspects are n0 mlx5_0 and n1 mlx5_0");
}

static void a_whole_slow_switch_is_one_finding(void **state)
{
    SIM(sim, 32, 2, 4);
    for (size_t node = 8; node < 16; node++)
        slow(&sim, node, 0, 0.5);
    assert_findings(&sim, "fail switch-slow r0-leaf1");
    assert_excluded(&sim, 8);
}

static void a_nic_that_is_alone_on_its_switch_is_named_and_not_drained(void **state)
{
    SIM(sim, 8, 1, 8);
    slow(&sim, 3, 0, 0.5);
    assert_findings(&sim, "fail link-slow n3 mlx5_0");
    assert_evidence(&sim, "the fault may also be in its switch's uplink");
    assert_false(sim.result.findings.at->drainable);
}

static void a_slow_rail_and_a_slow_fabric_blame_no_node(void **state)
{
    static const struct {
        double first, rest;
        const char *findings;
    } cases[] = {{0.5, 1, "fail rail-slow"},
                 {0, 1, "fail link-down"},
                 {0.5, 0.5, "fail fabric-slow"},
                 {0.85, 0.85, "warn fabric-slow"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SIM(sim, 16, 4, 2);
        for (size_t rail = 0; rail < 4; rail++)
            slow_rail(&sim, rail, rail ? cases[i].rest : cases[i].first);
        assert_findings(&sim, cases[i].findings);
        assert_excluded(&sim, 0);
        assert_in_range(sim.result.fabric.rounds, 3, 5);
    }
}

static void gpudirect_that_is_off_everywhere_is_no_fault_of_the_network(void **state)
{
    SIM(sim, 16, 2, 2);
    sim.from_gpus = true;
    for (size_t i = 0; i < 32; i++)
        sim.nics[i].from_gpu = 0.4;
    assert_findings(&sim, "fail gpu-nic-path-slow");
}

static void a_nic_that_can_not_be_measured_does_not_pass(void **state)
{
    SIM(sim, 8, 2, 1);
    sim_nic(&sim, 2, 0)->outcome = OUTCOME_UNCONFIRMED;
    assert_findings(&sim, "incomplete link-unmeasured");
    assert_evidence(&sim, "n2 mlx5_0 could not be measured");
    assert_int_equal(sim.result.coverage.nics.tested, 15);
    assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
}

static void heavy_noise_blames_nobody_and_is_reported(void **state)
{
    SIM(sim, 512, 4, 16);
    sim.noise = 0.08;
    sim.noise_lasts = true;
    sim_run(&sim, &catalog);
    assert_int_equal(sim.result.coverage.nics.bad.count, 0);
    assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
}

static void readings_that_scatter_widely_fail_nothing(void **state)
{
    int failed = 0, passed = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        AUTO(sim_free) struct sim_fabric sim;
        sim_init(&sim, 2 + seed % 15, 2, seed % 2 ? 1 : 2, seed);
        sim.scatter = 0.5 + (double)(seed % 4) / 2;
        sim_run(&sim, &catalog);
        failed += sim.result.verdict == STATUS_FAIL;
        passed += sim.result.verdict < STATUS_INCOMPLETE;
    }
    assert_int_equal(failed, 0);
    assert_int_equal(passed, 0);
}

static void a_dead_link_is_named_however_the_other_readings_scatter(void **state)
{
    SIM(sim, 16, 2, 1);
    sim.scatter = 0.5;
    sim_nic(&sim, 5, 1)->outcome = OUTCOME_DEAD;
    sim_run(&sim, &catalog);
    assert_int_equal(sim.result.coverage.nics.bad.count, 1);
    assert_string_equal(sim.result.coverage.nics.bad.at[0], "n5/mlx5_1");
}

static void a_node_with_starved_cpus_is_not_blamed_and_hides_no_slow_nic(void **state)
{
    for (size_t nodes = 6; nodes <= 20; nodes++) {
        SIM(sim, nodes, 1, 1);
        sim_nic(&sim, 1, 0)->cpu_wait = 0.8;
        slow(&sim, 4, 0, 0.5);
        assert_findings(&sim, "fail link-slow n4 mlx5_0; incomplete link-unmeasured");
        assert_non_null(strstr(sim.result.findings.at[1].evidence, "n1 mlx5_0 could not be judged, because the CPUs"));
    }
}

static void starved_cpus_do_not_hide_that_traffic_took_another_nic(void **state)
{
    SIM(sim, 8, 1, 1);
    sim_nic(&sim, 1, 0)->cpu_wait = 0.8;
    sim_nic(&sim, 4, 0)->outcome = OUTCOME_UNCONFIRMED;
    assert_findings(&sim, "incomplete link-unmeasured; incomplete link-unmeasured");
    assert_evidence(&sim, "n4 mlx5_0 could not be measured");
    assert_non_null(strstr(sim.result.findings.at[1].evidence, "n1 mlx5_0 could not be judged, because the CPUs"));
}

static void starved_cpus_everywhere_fail_nothing(void **state)
{
    for (size_t nodes = 2; nodes <= 20; nodes++) {
        SIM(sim, nodes, 2, 1);
        for (size_t i = 0; i < 2 * nodes; i++)
            sim.nics[i].cpu_wait = 0.6;
        sim_run(&sim, &catalog);
        assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
        assert_evidence(&sim, "waited for a CPU");
    }
}

static void a_slow_sender_that_retransmits_loses_packets(void **state)
{
    SIM(sim, 8, 1, 1);
    *sim_nic(&sim, 2, 0) = (struct sim_nic){.sends = 0.5, .receives = 1, .resends = true};
    assert_findings(&sim, "fail link-errors n2 mlx5_0");
    assert_evidence(&sim, "when it sends under load");
}

static void retransmissions_alone_are_no_fault(void **state)
{
    SIM(sim, 8, 1, 1);
    for (size_t node = 0; node < 8; node++)
        sim_nic(&sim, node, 0)->resends = true;
    sim_nic(&sim, 2, 0)->receives = 0.5;
    assert_findings(&sim, "fail link-slow n2 mlx5_0");
}

static void a_wrong_mtu_that_stalls_only_some_pairs_is_one_finding(void **state)
{
    for (size_t nodes = 2; nodes <= 12; nodes++) {
        for (size_t node = 0; node < nodes; node++) {
            SIM(sim, nodes, 2, nodes < 6 ? 1 : 2);
            AUTO_FREE char *wanted = xformat("fail mtu-mismatch n%zu mlx5_1%s", node,
                                             nodes > 6 && nodes % 2 ? "; pass uplink-partly-proved" : "");
            sim.mtu_stalls = true;
            sim_nic(&sim, node, 1)->mtu = 1500;
            assert_findings(&sim, nodes == 2 ? "fail mtu-mismatch" : wanted);
        }
    }
}

static void a_reading_above_the_line_rate_makes_no_other_look_slow(void **state)
{
    SIM(sim, 3, 2, 1);
    sim.noise = 0;
    sim_run(&sim, &catalog);
    EACH (reading, &sim.facts.links.readings)
        reading->gbs *= reading->from == 3 ? 1.2 : 1;
    judge_again(&sim);
    assert_int_equal(sim.result.verdict, STATUS_PASS);
}

static void links_that_are_faster_than_planned_are_still_compared_with_each_other(void **state)
{
    SIM(sim, 8, 1, 1);
    slow_rail(&sim, 0, 2);
    slow(&sim, 3, 0, 1.2);
    assert_findings(&sim, "fail link-slow n3 mlx5_0");
}

static void a_bond_is_expected_to_reach_the_rate_of_one_member(void **state)
{
    for (int faulty = 0; faulty < 2; faulty++) {
        SIM(sim, 8, 1, 1);
        sim.bond_members = 2;
        for (size_t node = 0; node < 8; node++)
            slow(&sim, node, 0, node % 3 ? 1 : 0.5);
        slow(&sim, 4, 0, faulty ? 0.3 : 0.7);
        assert_findings(&sim, faulty ? "fail link-slow n4 mlx5_0" : "");
    }
}

static void all_pairs_are_covered_when_asked_for(void **state)
{
    for (size_t nodes = 5; nodes <= 12; nodes++) {
        SIM(sim, nodes, 2, 1);
        sim.facts.request.plan.links.all_pairs = true;
        slow(&sim, 4, 0, 0.7);
        assert_findings(&sim, "fail link-slow n4 mlx5_0");
        assert_int_equal(sim.result.fabric.rails.at->pairs, nodes * (nodes - 1) / 2);
    }
}

static void add_counters(struct sim_fabric *sim, const char *record)
{
    struct error err;
    AUTO_JSON *fields = json_loads(record, 0, NULL);
    assert_true(links_add_counters(&sim->facts.links, fields, &err));
}

static void errors_fail_once_they_repeat_with_another_partner_and_pauses_never_do(void **state)
{
    SIM(sim, 8, 1, 1);
    sim_run(&sim, &catalog);
    add_counters(&sim,
                 "{\"port\": 0, \"nic\": \"mlx5_0\", \"partner\": 1, \"errors\": 3, \"risen\": [\"symbol_error\"]}");
    add_counters(&sim, "{\"port\": 0, \"nic\": \"mlx5_0\", \"partner\": 2, \"errors\": 4}");
    add_counters(&sim, "{\"port\": 1, \"nic\": \"mlx5_0\", \"partner\": 0, \"errors\": 1}");
    add_counters(&sim, "{\"port\": 1, \"partner\": 0, \"nic\": \"mlx5_0\", \"errors\": 1}");
    add_counters(&sim, "{\"port\": 2, \"nic\": \"mlx5_0\", \"downs\": 1}");
    add_counters(&sim, "{\"port\": 3, \"nic\": \"mlx5_0\", \"pauses\": 100000, \"discards\": 2}");
    add_counters(&sim, "{\"port\": 4, \"nic\": \"mlx5_0\", \"partner\": 5, \"errors\": 2}");
    judge_again(&sim);
    assert_int_equal(sim.result.findings.count, 4);
    assert_evidence(&sim, "its counters show 7 errors during the test (symbol_error)");
    for (size_t i = 0; i < 4; i++) {
        assert_string_equal(sim.result.findings.at[i].cause, "link-errors");
        assert_int_equal(sim.result.findings.at[i].status, i == 1   ? STATUS_WARN
                                                           : i == 3 ? STATUS_INCOMPLETE
                                                                    : STATUS_FAIL);
    }
}

static void a_slightly_high_latency_over_tcp_is_no_fault_of_the_nic(void **state)
{
    SIM(sim, 8, 1, 1);
    sim_run(&sim, &catalog);
    EACH (reading, &sim.facts.links.readings)
        reading->latency_us = reading->from == 3 || reading->to == 3 ? 60 : 4;
    EACH (port, &sim.facts.links.ports)
        port->kind = NIC_IP;
    judge_again(&sim);
    assert_int_equal(sim.result.findings.count, 0);
}

static void a_nic_with_high_latency_in_every_round_fails(void **state)
{
    for (int always = 0; always < 2; always++) {
        SIM(sim, 8, 1, 1);
        sim_run(&sim, &catalog);
        EACH (reading, &sim.facts.links.readings)
            reading->latency_us = (reading->from == 3 || reading->to == 3) && (always || reading->round == 1) ? 90 : 2;
        judge_again(&sim);
        assert_int_equal(sim.result.findings.count, always);
        EACH (finding, &sim.result.findings)
            assert_true(streq(finding->cause, "link-latency-high") && streq(finding->node, "n3") &&
                        finding->status == STATUS_FAIL);
    }
}

static void a_topology_file_that_misses_the_nodes_warns(void **state)
{
    for (size_t leaves = 1; leaves <= 2; leaves++) {
        SIM(sim, 8, 1, leaves);
        sim.facts.request.plan.topology = xstrdup("fabric.txt");
        assert_findings(&sim, leaves == 1 ? "warn topology-incomplete" : "");
    }
}

static void a_check_that_was_cut_short_blames_nobody_on_screening_alone(void **state)
{
    SIM(sim, 8, 1, 1);
    slow(&sim, 3, 0, 0.5);
    sim_run(&sim, &catalog);
    while (links_rounds(&sim.facts.links) > 2)
        sim.facts.links.readings.count--;
    sim.facts.check_ends.count = 0;
    sim.facts.end.reason = END_INTERRUPTED;
    judge_again(&sim);
    assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
    assert_string_equal(sim.result.coverage.nics.undecided.at[0], "n3/mlx5_0");
}

static void the_summary_is_one_statement_with_the_rate_in_bits(void **state)
{
    SIM(sim, 8, 2, 1);
    sim.noise = 0;
    slow(&sim, 3, 1, 0.5);
    assert_findings(&sim, "fail link-slow n3 mlx5_1");
    assert_evidence(&sim, "sends 194 Gb/s, 50% of the other NICs' 388 Gb/s, and receives 194 Gb/s (50%)");
    AUTO_TEXT line = {0};
    links_summarize(&line, &sim.result);
    assert_string_equal(line.data, "15 of 16 NICs at line rate (typically 388 Gb/s)");
}

static void a_workers_report_keeps_only_what_was_set_and_a_broken_one_is_empty(void **state)
{
    struct link_report sent = link_report_empty();
    sent.from = 0;
    sent.gbs = 12.5;
    AUTO_JSON *record = shape_write(&link_report_shape, &sent);
    AUTO_LINK_REPORT whole = link_report_read(record);
    assert_int_equal(json_object_size(record), 2);
    assert_true(whole.from == 0 && whole.gbs == 12.5 && whole.stage == UNKNOWN && isnan(whole.latency_us));

    json_object_set_new(record, "lost", json_array());
    AUTO_LINK_REPORT broken = link_report_read(record);
    assert_true(broken.from == UNKNOWN && isnan(broken.gbs));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_fabric_of_any_size_passes_with_every_nic_tested),
        cmocka_unit_test(no_port_is_paired_twice_in_a_round_and_the_second_crosses_leaves),
        cmocka_unit_test(one_slow_nic_is_named_wherever_it_is_among_three_nodes_or_more),
        cmocka_unit_test(a_finding_has_the_direction_and_where_to_find_the_nic),
        cmocka_unit_test(each_symptom_has_its_cause),
        cmocka_unit_test(two_nodes_are_both_suspects_and_neither_is_blamed),
        cmocka_unit_test(a_slow_uplink_is_one_finding_and_its_nodes_are_excluded),
        cmocka_unit_test(between_two_leaves_both_uplinks_are_suspects),
        cmocka_unit_test(without_a_topology_a_slow_uplink_blames_no_nic),
        cmocka_unit_test(a_bad_nic_behind_a_slow_uplink_is_a_finding_of_its_own),
        cmocka_unit_test(oversubscription_is_compared_with_the_plan),
        cmocka_unit_test(congestion_neither_hides_a_slow_nic_nor_blames_a_healthy_one),
        cmocka_unit_test(a_whole_slow_switch_is_one_finding),
        cmocka_unit_test(a_nic_that_is_alone_on_its_switch_is_named_and_not_drained),
        cmocka_unit_test(a_slow_rail_and_a_slow_fabric_blame_no_node),
        cmocka_unit_test(gpudirect_that_is_off_everywhere_is_no_fault_of_the_network),
        cmocka_unit_test(a_nic_that_can_not_be_measured_does_not_pass),
        cmocka_unit_test(heavy_noise_blames_nobody_and_is_reported),
        cmocka_unit_test(readings_that_scatter_widely_fail_nothing),
        cmocka_unit_test(a_dead_link_is_named_however_the_other_readings_scatter),
        cmocka_unit_test(a_node_with_starved_cpus_is_not_blamed_and_hides_no_slow_nic),
        cmocka_unit_test(starved_cpus_do_not_hide_that_traffic_took_another_nic),
        cmocka_unit_test(starved_cpus_everywhere_fail_nothing),
        cmocka_unit_test(a_slow_sender_that_retransmits_loses_packets),
        cmocka_unit_test(retransmissions_alone_are_no_fault),
        cmocka_unit_test(a_wrong_mtu_that_stalls_only_some_pairs_is_one_finding),
        cmocka_unit_test(a_reading_above_the_line_rate_makes_no_other_look_slow),
        cmocka_unit_test(links_that_are_faster_than_planned_are_still_compared_with_each_other),
        cmocka_unit_test(a_bond_is_expected_to_reach_the_rate_of_one_member),
        cmocka_unit_test(all_pairs_are_covered_when_asked_for),
        cmocka_unit_test(errors_fail_once_they_repeat_with_another_partner_and_pauses_never_do),
        cmocka_unit_test(unevenly_filled_leaves_of_a_healthy_fabric_are_not_blamed),
        cmocka_unit_test(without_a_topology_the_nics_behind_a_slow_uplink_are_listed),
        cmocka_unit_test(a_fabric_that_is_a_little_slow_still_has_its_uplinks_judged),
        cmocka_unit_test(a_round_across_leaves_that_measures_nothing_does_not_pass),
        cmocka_unit_test(two_nodes_that_are_slow_on_every_rail_are_both_suspects),
        cmocka_unit_test(a_nic_with_high_latency_in_every_round_fails),
        cmocka_unit_test(a_slightly_high_latency_over_tcp_is_no_fault_of_the_nic),
        cmocka_unit_test(a_topology_file_that_misses_the_nodes_warns),
        cmocka_unit_test(a_check_that_was_cut_short_blames_nobody_on_screening_alone),
        cmocka_unit_test(the_summary_is_one_statement_with_the_rate_in_bits),
        cmocka_unit_test(a_workers_report_keeps_only_what_was_set_and_a_broken_one_is_empty),
    };
    struct error err;
    int failures = catalog_load(&catalog, &err) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    catalog_free(&catalog);
    return failures;
}
