/* The links check on readings that differ from round to round, small shortfalls, and uplinks that are hard to load. */
#include "links.h"

#include "../simulator/trials.h"
#include "report/report.h"

#define SEEDED_SIM(name, nodes, rails, leaves, seed) \
    AUTO(sim_free) struct sim_fabric name;           \
    sim_init(&(name), nodes, rails, leaves, seed)

static void slowdown(struct sim_fabric *sim, size_t node, double share, int64_t first_round, int64_t last_round)
{
    sim_nic(sim, node, 0)->slowdown = (struct sim_slowdown){share, 1, first_round, last_round, false};
}

static int status_of(const struct sim_fabric *sim, size_t node)
{
    return sim->result.fabric.ports.at[node * sim->rails].status;
}

static void a_nic_that_is_slow_or_dead_at_first_or_from_some_round_on_is_named(void **state)
{
    static const int64_t spans[][2] = {{1, 2}, {2, INT64_MAX}, {3, INT64_MAX}, {2, 3}};
    static const double shares[] = {0, 0.1, 0.5};
    for (size_t i = 0; i < 2 * COUNT_OF(spans) * COUNT_OF(shares) * 6; i++) {
        size_t node = i % 6, span = i / 6 % COUNT_OF(spans), share = i / 6 / COUNT_OF(spans) % COUNT_OF(shares);
        SEEDED_SIM(sim, 6, 1, 1, i);
        sim.noise = 0.01;
        sim.leaves_known = i >= COUNT_OF(spans) * COUNT_OF(shares) * 6;
        slowdown(&sim, node, shares[share], spans[span][0], spans[span][1]);
        sim_run(&sim, &catalog);
        /* Both of its slowdowns may have been with the same partner, and then either NIC is a suspect. */
        assert_int_not_equal(status_of(&sim, node), STATUS_PASS);
        assert_int_equal(sim.result.findings.count, 1);
        assert_string_equal(sim.result.findings.at->cause, "link-intermittent");
        if (span < 3) {
            assert_int_equal(status_of(&sim, node), STATUS_FAIL);
            assert_int_equal(sim.result.coverage.nics.good.count, 5);
            assert_true(sim.result.findings.at->drainable);
        }
    }
    assert_true(catalog_cause(&catalog, "link-intermittent")->intermittent);
}

static void a_nic_that_turns_a_little_slow_late_is_named(void **state)
{
    SIM(sim, 8, 1, 1);
    sim.noise = 0.005;
    sim.leaves_known = true;
    slowdown(&sim, 3, 0.88, 3, INT64_MAX);
    assert_findings(&sim, "fail link-intermittent n3 mlx5_0");
    assert_evidence(&sim, "It has not been fast since round 2");
}

static void a_slowdown_in_one_round_leaves_both_nics_undecided(void **state)
{
    SIM(sim, 8, 1, 1);
    slowdown(&sim, 3, 0.1, 1, 1);
    assert_findings(&sim, "incomplete link-intermittent");
    assert_evidence(&sim, "The suspects are n2 mlx5_0 and n3 mlx5_0");
    assert_int_equal(sim.result.coverage.nics.undecided.count, 2);
}

static void one_slow_reading_is_reported(void **state)
{
    SIM(sim, 8, 1, 1);
    slowdown(&sim, 3, 0.1, 3, 3);
    assert_findings(&sim, "warn link-slow-once");
    assert_evidence(&sim, "in round 3");
}

static void two_nics_that_slow_down_together_are_not_taken_for_a_collision(void **state)
{
    for (int severe = 0; severe < 2; severe++) {
        SIM(sim, 16, 1, 1);
        slowdown(&sim, 2, severe ? 0.1 : 0.5, 1, 2);
        slowdown(&sim, 5, severe ? 0.1 : 0.5, 1, 2);
        assert_findings(&sim, severe ? "fail link-intermittent n2 mlx5_0; fail link-intermittent n5 mlx5_0"
                                     : "incomplete link-intermittent");
        assert_true(status_of(&sim, 2) > STATUS_WARN && status_of(&sim, 5) > STATUS_WARN);
    }
}

static void two_nodes_whose_link_slows_down_are_both_suspects(void **state)
{
    SIM(sim, 2, 1, 1);
    slowdown(&sim, 1, 0.3, 2, INT64_MAX);
    sim_run(&sim, &catalog);
    assert_int_equal(sim.result.verdict, STATUS_FAIL);
    assert_evidence(&sim, "The suspects are n0 mlx5_0 and n1 mlx5_0");
}

static void a_nic_7_percent_slow_fails_and_one_5_percent_slow_does_not(void **state)
{
    int named = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        SEEDED_SIM(sim, 6 + seed % 30, 1, 1, seed);
        sim.noise = 0.01;
        sim.leaves_known = seed % 4 < 2;
        slow(&sim, 4, 0, seed % 2 ? 0.93 : 0.95);
        sim_run(&sim, &catalog);
        named += status_of(&sim, 4) == STATUS_FAIL;
        assert_int_equal(sim.result.coverage.nics.bad.count, seed % 2 && status_of(&sim, 4) == STATUS_FAIL);
    }
    assert_in_range(named, 97, 100);
}

static void any_slow_nic_of_a_small_cluster_is_named(void **state)
{
    static const double shares[] = {0, 0.1, 0.5, 0.85};
    for (size_t nodes = 3; nodes <= 7; nodes++) {
        for (size_t i = 0; i < 4 * COUNT_OF(shares) * nodes; i++) {
            size_t node = i % nodes, share = i / nodes % COUNT_OF(shares), kind = i / nodes / COUNT_OF(shares);
            SEEDED_SIM(sim, nodes, 1 + kind % 2, 1, i);
            sim.noise = 0.01;
            sim.from_gpus = kind / 2;
            sim_nic(&sim, node, 0)->sends = sim_nic(&sim, node, 0)->receives = shares[share];
            sim_run(&sim, &catalog);
            assert_int_equal(status_of(&sim, node), STATUS_FAIL);
            assert_int_equal(sim.result.findings.count, 1);
        }
    }
}

/* A link that retransmits has no steady rate, so most of its readings are well under its own best. */
static void a_slow_nic_with_an_unsteady_rate_is_named_and_the_fabric_is_not_blamed(void **state)
{
    for (size_t i = 0; i < 1200; i++) {
        size_t nodes = 4 + i % 10, node = i / 10 % nodes;
        bool wrong_mtu = nodes > 4 && i / 100 % 2;
        SEEDED_SIM(sim, nodes, 1, 1, i);
        sim.noise = 0.01;
        slow(&sim, node, 0, i / 200 % 2 ? 0.1 : 0.4);
        sim_nic(&sim, node, 0)->unsteadiness = i < 400 ? 0.1 : i < 800 ? 0.2 : 0.3;
        sim_nic(&sim, (node + 2) % nodes, 0)->mtu = wrong_mtu ? 1024 : 4096;
        sim_run(&sim, &catalog);
        assert_int_equal(status_of(&sim, node), STATUS_FAIL);
        assert_int_equal(sim.result.findings.count, 1 + wrong_mtu);
    }
}

static void a_nic_at_a_tenth_is_named_among_few_also_where_readings_scatter_by_5_percent(void **state)
{
    int named = 0;
    for (size_t i = 0; i < 400; i++) {
        size_t nodes = 4 + i % 3, node = i / 3 % nodes;
        SEEDED_SIM(sim, nodes, 1, 1, i);
        sim.noise = 0.05;
        sim.noise_lasts = true;
        sim_nic(&sim, node, 0)->sends = sim_nic(&sim, node, 0)->receives = 0.1;
        sim_run(&sim, &catalog);
        named += status_of(&sim, node) == STATUS_FAIL;
        assert_true(status_of(&sim, node) >= STATUS_INCOMPLETE);
        EACH (finding, &sim.result.findings)
            if (finding->node)
                assert_string_equal(finding->cause, "link-slow");
        for (size_t other = 0; other < nodes; other++)
            assert_true(other == node || status_of(&sim, other) != STATUS_FAIL);
    }
    assert_true(named >= 0.98 * 400);
}

static void a_slow_nic_is_named_where_the_others_are_faster_than_planned(void **state)
{
    for (size_t nodes = 3; nodes <= 6; nodes++) {
        for (size_t node = 0; node < nodes; node++) {
            SEEDED_SIM(sim, nodes, 1, 1, node);
            sim.noise = 0.01;
            sim.facts.request.plan.expect.machine.nic_gbit = SIM_LINE_GBIT / 2.0;
            sim_nic(&sim, node, 0)->sends = sim_nic(&sim, node, 0)->receives = 0.1;
            sim_run(&sim, &catalog);
            assert_int_equal(status_of(&sim, node), STATUS_FAIL);
            assert_int_equal(sim.result.findings.count, 1);
        }
    }
}

static void a_slow_nic_is_not_taken_for_a_slow_path_to_its_gpu(void **state)
{
    SIM(sim, 16, 1, 1);
    sim.noise = 0.005;
    sim.from_gpus = true;
    slow(&sim, 4, 0, 0.92);
    sim_nic(&sim, 9, 0)->from_gpu = 0.92;
    assert_findings(&sim, "fail link-slow n4 mlx5_0; fail gpu-nic-path-slow n9 mlx5_0");
}

static void scattered_readings_are_taken_for_longer_and_then_incomplete(void **state)
{
    for (int lasts = 0; lasts < 2; lasts++) {
        SIM(sim, 64, 1, 4);
        sim.noise = 0.05;
        sim.noise_lasts = lasts;
        assert_findings(&sim, lasts ? "incomplete link-unmeasured" : "");
        assert_true(sim.facts.links.readings.at[sim.facts.links.readings.count - 1].longer);
        assert_int_equal(sim.result.coverage.nics.good.count, lasts ? 0 : 64);
    }
}

static void a_short_wait_for_a_cpu_blames_no_nic(void **state)
{
    SIM(sim, 16, 1, 1);
    sim.noise = 0.005;
    sim_nic(&sim, 4, 0)->cpu_wait = 0.15;
    assert_findings(&sim, "incomplete link-unmeasured");
    assert_evidence(&sim, "the CPUs were too busy");
}

static void the_nodes_behind_half_an_uplink_are_named_in_any_host_order(void **state)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        SEEDED_SIM(sim, 12, 1, 3, seed);
        sim.noise = 0.01;
        sim.leaves_known = false;
        sim.shuffled = seed >= 3;
        sim.uplinks[seed % 3] = 2;
        sim.facts.request.plan.expect.oversubscription = 1;
        assert_findings(&sim, "fail uplink-slow");
        for (size_t node = 0; node < 12; node++) {
            bool behind = sim.leaf_of[node] == seed % 3;
            AUTO_FREE char *name = xformat(" n%zu mlx5_0", node);
            assert_int_equal(status_of(&sim, node), behind ? STATUS_INCOMPLETE : STATUS_PASS);
            assert_int_equal(strstr(sim.result.findings.at->evidence, name) != NULL, behind);
        }
    }
}

static void nics_that_are_slower_in_both_directions_at_once_pass(void **state)
{
    SIM(sim, 64, 2, 4);
    sim.leaves_known = false;
    sim.shuffled = true;
    sim.duplex = 0.6;
    assert_findings(&sim, "");
    assert_int_equal(sim.result.fabric.rounds, 6);
}

static void duplex_rounds_that_measure_nothing_do_not_pass(void **state)
{
    SIM(sim, 16, 1, 1);
    sim_run(&sim, &catalog);
    EACH (reading, &sim.facts.links.readings)
        reading->outcome = reading->purpose == PURPOSE_DUPLEX_LOAD ? OUTCOME_NOT_RUN : reading->outcome;
    judge_again(&sim);
    assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
    assert_evidence(&sim, "the uplinks were not tested");
}

static void uplinks_that_are_all_slow_fail_in_any_host_order(void **state)
{
    for (size_t leaves = 2; leaves <= 32; leaves *= 2) {
        SIM(sim, 16 * leaves, 1, leaves);
        sim.leaves_known = false;
        sim.shuffled = true;
        sim.facts.request.plan.expect.oversubscription = 1;
        for (size_t leaf = 0; leaf < leaves; leaf++)
            sim.uplinks[leaf] = 0.4 * 16;
        sim_run(&sim, &catalog);
        assert_true(sim.result.verdict >= STATUS_INCOMPLETE);
        assert_int_equal(sim.result.coverage.nics.bad.count, 0);
    }
}

static void an_uplink_that_the_nodes_can_not_fill_passes_with_the_share_that_was_tested(void **state)
{
    static const size_t layouts[][4] = {{6, 2}, {4, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        SIM(sim, i ? 6 : 8, 1, 2 + i);
        sim.noise = 0;
        sim.leaf_sizes = layouts[i];
        sim.uplinks[0] = 2;
        sim.facts.request.plan.expect.oversubscription = 1;
        assert_findings(&sim, "pass uplink-partly-proved");
        assert_evidence(&sim, i ? "50% for r0-leaf0" : "33% for r0-leaf0");
        assert_int_equal(sim.result.verdict, STATUS_PASS);
        assert_near(sim.result.fabric.uplinks.at[0].proved_share, i ? 1.0 / 2 : 1.0 / 3, 1e-9);
        for (size_t leaf = 1; leaf < sim.leaves; leaf++)
            assert_near(sim.result.fabric.uplinks.at[leaf].proved_share, 1, 1e-9);
        AUTO_FREE char *report = report_render(FORMAT_HTML, &sim.result, &(struct report_style){0});
        assert_non_null(strstr(report, "share of its full load"));
    }
}

static void a_low_bisection_is_incomplete_until_the_plan_has_an_oversubscription(void **state)
{
    for (int known = 0; known < 2; known++) {
        SIM(sim, 16, 1, 2);
        sim.leaves_known = known;
        sim.uplinks[0] = sim.uplinks[1] = 0.41 * 8;
        assert_findings(&sim, known ? "incomplete fabric-congested" : "incomplete uplink-slow");
        assert_evidence(&sim, "Set expect.oversubscription in the plan");
        assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
    }
}

static void an_uplink_that_was_slow_in_one_round_does_not_pass(void **state)
{
    SIM(sim, 64, 1, 4);
    sim.uplinks[1] = 4;
    sim_run(&sim, &catalog);
    EACH (reading, &sim.facts.links.readings)
        reading->gbs = reading->round > 2 ? SIM_HEALTHY_GBS : reading->gbs;
    judge_again(&sim);
    assert_int_equal(sim.result.verdict, STATUS_INCOMPLETE);
    assert_string_equal(sim.result.findings.at->device, "r0-leaf1");
}

static void every_fault_of_one_node_is_named(void **state)
{
    SIM(sim, 16, 4, 1);
    sim.from_gpus = true;
    slowdown(&sim, 5, 0.1, 1, 2);
    sim_nic(&sim, 5, 1)->from_gpu = 0.5;
    sim_nic(&sim, 5, 1)->mtu = 1500;
    slow(&sim, 5, 2, 0.5);
    sim_nic(&sim, 5, 3)->outcome = OUTCOME_DEAD;
    assert_findings(&sim, "fail link-intermittent n5 mlx5_0; fail gpu-nic-path-slow n5 mlx5_1; fail mtu-mismatch n5 "
                          "mlx5_1; fail link-slow n5 mlx5_2; fail link-down n5 mlx5_3");
}

static void a_ports_threshold_follows_the_plan_and_not_the_readings(void **state)
{
    for (int planned = 0; planned < 2; planned++) {
        SIM(sim, 8, 1, 1);
        sim.noise = planned ? 0.02 : 0.005;
        sim.facts.request.plan.expect.machine.nic_gbit = planned ? SIM_LINE_GBIT / 2.0 : NAN;
        assert_findings(&sim, "");
        assert_near(sim.result.fabric.ports.at->threshold_gbs, 0.8 * 0.89 * (planned ? 23.75 : 47.5), 1e-6);
        EACH (port, &sim.facts.links.ports)
            port->gbit = NAN;
        judge_again(&sim);
        assert_int_equal(isnan(sim.result.fabric.ports.at->threshold_gbs) != 0, !planned);
    }
}

static void seeded_trials_meet_every_target(void **state)
{
    struct score score = {0};
    for (uint64_t seed = 0; seed < 320; seed++) {
        AUTO_TEXT description = {0};
        if (!trial_run(&catalog, trial_nodes(seed, 128), seed, &score, &description))
            fail_msg("seed %d, %s", (int)seed, description.data);
    }
    assert_true(score.marginal_named.of > 200 && score.halved_passed.of > 100 && score.thin_passed.of == 80);
    assert_true((double)score.marginal_named.count >= 0.99 * (double)score.marginal_named.of);
}

/* This seed gives five nodes without a topology. Whenever one healthy NIC was measured, two slow flows used part of its
 * uplink. */
static void a_nic_that_shares_an_oversubscribed_uplink_with_slow_flows_is_not_blamed(void **state)
{
    struct score score = {0};
    AUTO_TEXT description = {0};
    if (!trial_run(&catalog, 5, 3950, &score, &description))
        fail_msg("%s", description.data);
}

static void a_nic_that_is_slow_in_every_second_round_is_named(void **state)
{
    for (uint64_t seed = 0; seed < 24; seed++) {
        size_t node = seed % 6;
        SEEDED_SIM(sim, 6, 1, 1, seed);
        sim.noise = 0.005;
        slowdown(&sim, node, 0.1, 1 + (int64_t)seed / 6 % 2, INT64_MAX);
        sim_nic(&sim, node, 0)->slowdown.alternates = true;
        AUTO_FREE char *wanted = xformat("fail link-intermittent n%zu mlx5_0", node);
        assert_findings(&sim, wanted);
    }
}

static void a_nic_at_92_percent_or_one_that_sends_at_85_percent_is_named(void **state)
{
    for (uint64_t seed = 0; seed < 48; seed++) {
        SEEDED_SIM(sim, 6 + seed / 2 % 3, 1, 1, seed);
        sim.noise = 0.005;
        sim_nic(&sim, 2, 0)->sends = seed % 2 ? 0.85 : 0.92;
        sim_nic(&sim, 2, 0)->receives = seed % 2 ? 1 : 0.92;
        assert_findings(&sim, "fail link-slow n2 mlx5_0");
        assert_evidence(&sim, seed % 2 ? "The other direction is healthy" : "% of the other NICs'");
    }
}

static void the_nodes_behind_a_quarter_of_an_uplink_are_named_in_any_host_order(void **state)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        SEEDED_SIM(sim, 12, 1, 3, seed);
        sim.unfairness = 0.2;
        sim.leaves_known = false;
        sim.shuffled = true;
        sim.uplinks[1] = 1;
        sim.facts.request.plan.expect.oversubscription = 1;
        assert_findings(&sim, "fail uplink-slow");
        for (size_t node = 0; node < 12; node++)
            assert_int_equal(status_of(&sim, node), sim.leaf_of[node] == 1 ? STATUS_INCOMPLETE : STATUS_PASS);
    }
}

static void a_flow_that_gets_little_of_a_full_uplink_does_not_fail_its_nic(void **state)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        SEEDED_SIM(sim, 12, 1, 3, seed);
        sim.unfairness = seed % 2 ? 0.4 : 0.6;
        sim.leaves_known = false;
        sim.shuffled = true;
        sim.uplinks[1] = 1;
        sim.facts.request.plan.expect.oversubscription = 1;
        sim_run(&sim, &catalog);
        assert_true(sim.result.verdict >= STATUS_INCOMPLETE);
        assert_int_equal(sim.result.coverage.nics.bad.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nic_that_is_slow_or_dead_at_first_or_from_some_round_on_is_named),
        cmocka_unit_test(a_nic_that_turns_a_little_slow_late_is_named),
        cmocka_unit_test(a_slowdown_in_one_round_leaves_both_nics_undecided),
        cmocka_unit_test(one_slow_reading_is_reported),
        cmocka_unit_test(a_flow_that_gets_little_of_a_full_uplink_does_not_fail_its_nic),
        cmocka_unit_test(two_nics_that_slow_down_together_are_not_taken_for_a_collision),
        cmocka_unit_test(two_nodes_whose_link_slows_down_are_both_suspects),
        cmocka_unit_test(a_nic_7_percent_slow_fails_and_one_5_percent_slow_does_not),
        cmocka_unit_test(any_slow_nic_of_a_small_cluster_is_named),
        cmocka_unit_test(a_slow_nic_with_an_unsteady_rate_is_named_and_the_fabric_is_not_blamed),
        cmocka_unit_test(a_nic_at_a_tenth_is_named_among_few_also_where_readings_scatter_by_5_percent),
        cmocka_unit_test(a_slow_nic_is_named_where_the_others_are_faster_than_planned),
        cmocka_unit_test(a_slow_nic_is_not_taken_for_a_slow_path_to_its_gpu),
        cmocka_unit_test(scattered_readings_are_taken_for_longer_and_then_incomplete),
        cmocka_unit_test(a_short_wait_for_a_cpu_blames_no_nic),
        cmocka_unit_test(the_nodes_behind_half_an_uplink_are_named_in_any_host_order),
        cmocka_unit_test(nics_that_are_slower_in_both_directions_at_once_pass),
        cmocka_unit_test(duplex_rounds_that_measure_nothing_do_not_pass),
        cmocka_unit_test(uplinks_that_are_all_slow_fail_in_any_host_order),
        cmocka_unit_test(an_uplink_that_the_nodes_can_not_fill_passes_with_the_share_that_was_tested),
        cmocka_unit_test(a_low_bisection_is_incomplete_until_the_plan_has_an_oversubscription),
        cmocka_unit_test(an_uplink_that_was_slow_in_one_round_does_not_pass),
        cmocka_unit_test(every_fault_of_one_node_is_named),
        cmocka_unit_test(a_ports_threshold_follows_the_plan_and_not_the_readings),
        cmocka_unit_test(seeded_trials_meet_every_target),
        cmocka_unit_test(a_nic_that_shares_an_oversubscribed_uplink_with_slow_flows_is_not_blamed),
        cmocka_unit_test(a_nic_that_is_slow_in_every_second_round_is_named),
        cmocka_unit_test(a_nic_at_92_percent_or_one_that_sends_at_85_percent_is_named),
        cmocka_unit_test(the_nodes_behind_a_quarter_of_an_uplink_are_named_in_any_host_order),
    };
    struct error err;
    int failures = catalog_load(&catalog, &err) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    catalog_free(&catalog);
    return failures;
}
