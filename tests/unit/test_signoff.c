/* Comparing and joining runs of the links check, on simulated fabrics with noise. */
#include "unit.h"

#include <string.h>

#include "../simulator/sim_fabric.h"
#include "base/text.h"
#include "compare/compare.h"
#include "signoff/signoff.h"

static struct catalog catalog;

struct trial {
    size_t nodes, rails, leaves;
    size_t node, rail; /* the NIC that runs at `share`, unless that is 0 */
    double share, uplink, noise;
    bool from_host, no_topology;
};

static void add_run(saved_run_list *runs, struct trial trial)
{
    AUTO(sim_free) struct sim_fabric sim;
    sim_init(&sim, trial.nodes, trial.rails, MAX(trial.leaves, 1), runs->count + 1);
    sim.facts.request.started = xformat("2026-01-%02zuT10:00:00+0000", runs->count + 1);
    sim.from_gpus = !trial.from_host;
    sim.leaves_known &= !trial.no_topology;
    sim.noise = trial.noise > 0 ? trial.noise : sim.noise;
    sim.uplinks[0] = trial.uplink > 0 ? trial.uplink : INFINITY;
    if (trial.share > 0)
        sim_nic(&sim, trial.node, trial.rail)->sends = sim_nic(&sim, trial.node, trial.rail)->receives = trial.share;
    sim_run(&sim, &catalog);
    *PUSH(runs) = (struct saved_run){"run", sim.result};
    sim.result = (struct result){0};
}

/* `said` is in the last event of the first fault. */
static void assert_joined(struct trial first, struct trial retest, int verdict, const char *said)
{
    AUTO(saved_runs_free) saved_run_list runs = {0};
    AUTO_RESULT joined = {0};
    struct error err;
    add_run(&runs, first);
    add_run(&runs, retest);
    assert_int_equal(runs.at[0].result.verdict, STATUS_FAIL);
    assert_true(signoff_join_runs(&runs, &catalog, &joined, &err));
    const struct repair *repair = joined.history.repairs.at;
    if (!strstr(repair->events.at[repair->events.count - 1].detail, said))
        fail_msg("'%s' lacks '%s'", repair->events.at[repair->events.count - 1].detail, said);
    assert_int_equal(joined.verdict, verdict);
    assert_int_equal(joined.coverage.nics.bad.count, verdict != STATUS_PASS && first.share > 0);
}

static void a_slow_nic_is_cleared_only_by_its_own_link_from_its_gpu(void **state)
{
    struct trial first = {16, 4, .node = 2, .rail = 3, .share = 0.5};
    assert_joined(first, (struct trial){4, 4}, STATUS_PASS,
                  "passed links: the sending rate of NICs on rail 3 is 391 Gb/s");
    assert_joined(first, (struct trial){4, 3}, STATUS_FAIL, "saw 3 of the 4 GPUs of n2");
    assert_joined(first, (struct trial){4, 4, .from_host = true}, STATUS_FAIL, "saw 0 of the 4 GPUs of n2");
    assert_joined(first, (struct trial){2, 4}, STATUS_FAIL, "did not include n2");
    assert_joined(first, (struct trial){4, 4, .node = 2, .rail = 3, .share = 0.7}, STATUS_FAIL, "sends 2");
}

static void a_slow_uplink_is_cleared_only_under_the_load_of_all_nodes_across_it(void **state)
{
    struct trial first = {32, 2, 4, .uplink = 2};
    assert_joined(first, (struct trial){32, 2, 4}, STATUS_PASS, "passed links");
    assert_joined(first, (struct trial){8, 2, 4}, STATUS_FAIL, "did not include n8");
    assert_joined(first, (struct trial){32, 2, 4, .no_topology = true}, STATUS_FAIL,
                  "had a topology with fewer switches");
}

static void noise_among_thousands_of_nics_is_no_regression_and_a_slow_one_is(void **state)
{
    const double noises[] = {0.005, 0.02, 0.04};
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        AUTO(saved_runs_free) saved_run_list runs = {0};
        AUTO_COMPARISON comparison = {0};
        add_run(&runs, (struct trial){256, 8, 8, .noise = noises[i]});
        add_run(&runs, (struct trial){256, 8, 8, .noise = noises[i], .node = 77, .rail = 5, .share = 0.6});
        compare_runs(&runs.at[0].result, "a", &runs.at[1].result, "b", &comparison);
        assert_int_equal(comparison.figures, 2 * 256 * 8);
        assert_int_equal(comparison.shifts.count, 2);
        EACH (shift, &comparison.shifts) {
            assert_string_equal(shift->node, "n77");
            assert_string_equal(shift->device, "mlx5_5");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_nic_is_cleared_only_by_its_own_link_from_its_gpu),
        cmocka_unit_test(a_slow_uplink_is_cleared_only_under_the_load_of_all_nodes_across_it),
        cmocka_unit_test(noise_among_thousands_of_nics_is_no_regression_and_a_slow_one_is),
    };
    struct error err;
    int failures = catalog_load(&catalog, &err) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    catalog_free(&catalog);
    return failures;
}
