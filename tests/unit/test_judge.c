/* The judge on simulated facts: locating GPUs, the rules of the verdict, and a cluster of thousands. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "checks/gpu/judge.h"
#include "checks/hello/check.h"
#include "checks/single_node/check.h"
#include "judge/judge.h"
#include "sweep/expected/thresholds.h"
#include "sweep/judge/locate_gpus.h"
#include "unit.h"

struct world {
    struct catalog catalog;
    struct facts facts;
    struct result result;
};

static void record(struct world *world, json_t *fact)
{
    struct error err;
    if (!facts_apply(&world->facts, fact, &err))
        fail_msg("%s", err.message);
    json_decref(fact);
}

static struct label node_name(int node)
{
    struct label name;
    snprintf(name.text, sizeof name.text, "node%05d", node);
    return name;
}

static json_t *gpu_name(int gpu)
{
    return json_sprintf("gpu%d", gpu);
}

static void begin(struct world *world, int nodes)
{
    struct request request;
    struct error err;
    *world = (struct world){0};
    facts_init(&world->facts);
    shape_init(&request_shape, &request);
    assert_true(catalog_load(&world->catalog, &err) &&
                plan_load(&request.plan, NULL, NULL, &request.checks_named, &err));
    request.plan.checks.at[1] = check_id(&single_node_check); /* after hello */
    request.plan.checks.count = 2;
    request.format = FORMAT_VERSION;
    request.command = COMMAND_RUN;
    for (int node = 0; node < nodes; node++)
        strings_add(&request.nodes, node_name(node).text);
    record(world, fact_create(FACT_PLAN, shape_write(&request_shape, &request)));
    shape_clear(&request_shape, &request);
    for (int node = 0; node < nodes; node++) {
        json_t *gpus = json_array();
        for (int gpu = 0; gpu < 8; gpu++)
            json_array_append_new(gpus, json_pack("{so ss}", "name", gpu_name(gpu), "model", "NVIDIA H100 80GB HBM3"));
        record(world, fact_create(FACT_NODE,
                                  json_pack("{ss sb so}", "name", node_name(node).text, "probed", true, "gpus", gpus)));
    }
}

static void end(struct world *world)
{
    result_free(&world->result);
    facts_free(&world->facts);
    catalog_free(&world->catalog);
}

static int64_t add_sweep(struct world *world, int node, const int *gpus, int count, double busbw_gbs, int64_t locates)
{
    int64_t id = (int64_t)world->facts.sweeps.count;
    json_t *devices = json_array();
    for (int rank = 0; rank < count; rank++)
        json_array_append_new(devices, json_pack("{si si ss so ss ss}", "rank", rank, "ordinal", gpus[rank], "node",
                                                 node_name(node).text, "name", gpu_name(gpus[rank]), "pci",
                                                 "0000:00:00.0", "model", "NVIDIA H100 80GB HBM3"));
    json_t *sweep =
        json_pack("{ss ss ss si si s[s] so sb si s[{sI ss ss s{sf si}}]}", "check", "single-node", "collective",
                  "all_reduce", "backend", "nccl", "ranks", count, "node_count", 1, "nodes", node_name(node).text,
                  "devices", devices, "complete", true, "out_of_bounds", 0, "rows", "bytes", (json_int_t)8 * GIB,
                  "type", "float", "op", "sum", "out_of_place", "busbw_gbs", busbw_gbs, "wrong", 0);
    if (locates != UNKNOWN)
        json_object_set_new(sweep, "locates", json_integer(locates));
    record(world, fact_of_sweep(FACT_SWEEP, id, sweep));
    return id;
}

static const int all_gpus[] = {0, 1, 2, 3, 4, 5, 6, 7};

/* Measures the pairs that locate_gpus asks for, as the lead does. Returns their number. */
static int run_node(struct world *world, int node, double whole_gbs, double (*pair_gbs)(int a, int b, int turn))
{
    int64_t id = add_sweep(world, node, all_gpus, 8, whole_gbs, UNKNOWN);
    for (int turn = 0;; turn++) {
        AUTO_GPU_SEARCH search = locate_gpus(&world->facts, &world->catalog, &world->facts.sweeps.at[id]);
        if (!search.next[0])
            return turn;
        int pair[] = {(int)search.next[0]->ordinal, (int)search.next[1]->ordinal};
        assert_true(turn < 16);
        add_sweep(world, node, pair, 2, pair_gbs(pair[0], pair[1], turn), id);
    }
}

static void judge(struct world *world, bool finished)
{
    record(world, fact_check_end(check_id(&hello_check), NULL));
    record(world, fact_check_end(check_id(&single_node_check), NULL));
    if (finished)
        record(world, fact_end(END_FINISHED, NULL, 1));
    judge_facts(&world->facts, &world->catalog, &world->result);
}

/* Such as "gpu-slow gpu3, gpu-slow gpu4". */
static void assert_findings(const struct world *world, const char *wanted)
{
    AUTO_TEXT found = {0};
    EACH (finding, &world->result.findings)
        text_add_item(&found, ", ", "%s%s%s", finding->cause, finding->device ? " " : "",
                      finding->device ? finding->device : "");
    assert_string_equal(text_string(&found), wanted);
}

static unsigned slow_gpus;

static double with_slow_gpus(int a, int b, int turn)
{
    return slow_gpus >> a & 1 || slow_gpus >> b & 1 ? 300 : 355 + turn % 3 * 4;
}

static void every_slow_gpu_is_named_if_a_good_pair_exists(void **state)
{
    for (slow_gpus = 1; slow_gpus < 256; slow_gpus++) {
        struct world world;
        begin(&world, 1);
        run_node(&world, 0, 390, with_slow_gpus);
        judge(&world, true);
        /* A GPU is blamed only if some pair of neighbours is good, to compare it with. */
        unsigned good = ~slow_gpus & 0xff;
        bool has_good_pair = good & (good << 1 | good >> 7);
        AUTO_TEXT wanted = {0};
        for (int gpu = 0; has_good_pair && gpu < 8; gpu++)
            if (slow_gpus >> gpu & 1)
                text_add_item(&wanted, ", ", "gpu-slow gpu%d", gpu);
        assert_findings(&world, has_good_pair ? wanted.data : "bandwidth-low");
        assert_int_equal(world.result.verdict, STATUS_FAIL);
        end(&world);
    }
}

struct gpu_faults {
    unsigned slow, wrong, hung; /* a bit for each GPU */
};

/* One sweep, as GPUs with those faults would leave it. */
static int64_t add_faulty_sweep(struct world *world, const int *gpus, int count, struct gpu_faults faults,
                                int64_t locates)
{
    unsigned used = 0;
    for (int rank = 0; rank < count; rank++)
        used |= 1U << gpus[rank];
    int64_t id = add_sweep(world, 0, gpus, count, used & faults.slow ? 200 : count > 2 ? 478 : 360, locates);
    struct sweep *sweep = &world->facts.sweeps.at[id];
    sweep->options.min_bytes = sweep->options.max_bytes = 8 * GIB;
    sweep->options.step_factor = 2;
    struct timing *timing = &sweep->rows.at->out_of_place;
    for (int rank = 0; rank < count; rank++)
        if (faults.wrong >> gpus[rank] & 1)
            *PUSH(&timing->wrong_ranks) = rank;
    sweep->out_of_bounds = timing->wrong = (int64_t)timing->wrong_ranks.count;
    if (used & faults.hung) {
        shape_clear(&row_shape, sweep->rows.at);
        list_free(&sweep->rows);
        sweep->complete = false;
        sweep->out_of_bounds = UNKNOWN;
        record(world, fact_of_sweep(FACT_STOP, id, json_pack("{ss si}", "kind", "stalled", "process", 0)));
    }
    return id;
}

static unsigned gpus_named_for(const struct world *world, const char *cause)
{
    unsigned named = 0;
    EACH (finding, &world->result.findings)
        for (int gpu = 0; gpu < 8; gpu++) {
            AUTO_JSON *name = gpu_name(gpu);
            named |= (unsigned)(streq(finding->cause, cause) && streq(finding->device, json_string_value(name))) << gpu;
        }
    return named;
}

static void every_faulty_gpu_of_a_node_is_named_for_its_own_fault(void **state)
{
    unsigned seed = 13;
    for (int trial = 0; trial < 300; trial++) {
        struct gpu_faults faults = {0};
        for (int fault = 0; fault < 3; fault++)
            *(unsigned *[]){&faults.slow, &faults.wrong, &faults.hung}[rand_r(&seed) % 3] |= 1U << rand_r(&seed) % 8;
        /* A GPU that hangs gives no bandwidth and no result. */
        faults.slow &= ~faults.hung;
        faults.wrong &= ~faults.hung;
        struct world world;
        begin(&world, 1);
        int64_t id = add_faulty_sweep(&world, all_gpus, 8, faults, UNKNOWN);
        for (int pairs = 0;; pairs++) {
            AUTO_GPU_SEARCH search = locate_gpus(&world.facts, &world.catalog, &world.facts.sweeps.at[id]);
            if (!search.next[0])
                break;
            assert_true(pairs < 24);
            add_faulty_sweep(&world, (int[]){(int)search.next[0]->ordinal, (int)search.next[1]->ordinal}, 2, faults,
                             id);
        }
        judge(&world, true);
        struct gpu_faults named = {gpus_named_for(&world, "gpu-slow"), gpus_named_for(&world, "wrong-results"),
                                   gpus_named_for(&world, "rank-hung")};
        if (memcmp(&named, &faults, sizeof named) != 0)
            fail_msg("slow %x, wrong %x and hung %x are named as %x, %x and %x", faults.slow, faults.wrong, faults.hung,
                     named.slow, named.wrong, named.hung);
        end(&world);
    }
}

static double with_a_short_dip(int a, int b, int turn)
{
    return turn == 2 || turn == 3 ? 200 : 360;
}

static double with_one_slow_link(int a, int b, int turn)
{
    return a == 2 && b == 3 ? 200 : 360;
}

static double with_a_gpu_slightly_behind(int a, int b, int turn)
{
    return a == 5 || b == 5 ? 335 : 360;
}

static void a_gpu_is_not_blamed_on_weak_evidence(void **state)
{
    double (*const cases[])(int, int, int) = {with_a_short_dip, with_one_slow_link, with_a_gpu_slightly_behind};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world world;
        begin(&world, 1);
        run_node(&world, 0, 400, cases[i]);
        judge(&world, true);
        assert_findings(&world, "bandwidth-low");
        assert_int_equal(world.result.coverage.gpus.bad.count, 0);
        assert_int_equal(world.result.coverage.gpus.undecided.count, 8);
        end(&world);
    }
}

static void a_healthy_node_gets_no_pairs_and_passes(void **state)
{
    struct world world;
    begin(&world, 1);
    assert_int_equal(run_node(&world, 0, 478, with_slow_gpus), 0);
    judge(&world, true);
    assert_findings(&world, "");
    assert_int_equal(world.result.verdict, STATUS_PASS);
    assert_int_equal(world.result.coverage.gpus.good.count, 8);
    end(&world);
}

static void without_an_end_record_there_is_no_pass(void **state)
{
    struct world world;
    begin(&world, 1);
    add_sweep(&world, 0, all_gpus, 8, 478, UNKNOWN);
    judge(&world, false);
    assert_findings(&world, "run-truncated");
    assert_int_equal(world.result.verdict, STATUS_INCOMPLETE);
    end(&world);
}

static void a_node_that_was_never_measured_keeps_the_run_from_passing(void **state)
{
    struct world world;
    begin(&world, 2);
    add_sweep(&world, 0, all_gpus, 8, 478, UNKNOWN);
    judge(&world, true);
    assert_int_equal(world.result.verdict, STATUS_INCOMPLETE);
    assert_string_equal(world.result.coverage.nodes.untested.at[0], "node00001");
    end(&world);
}

static void one_slow_gpu_is_found_among_4096_nodes(void **state)
{
    struct world world;
    begin(&world, 4096);
    slow_gpus = 1 << 6;
    for (int node = 0; node < 4096; node++)
        run_node(&world, node, node == 3000 ? 390 : 474 + node % 7, with_slow_gpus);
    judge(&world, true);
    assert_findings(&world, "gpu-slow gpu6");
    assert_int_equal(world.result.coverage.nodes.good.count, 4095);
    assert_int_equal(world.result.coverage.gpus.bad.count, 1);
    assert_string_equal(world.result.coverage.gpus.bad.at[0], "node03000/gpu6");
    assert_non_null(strstr(world.result.checks.at[1].summary,
                           "reached 390 GB/s on the slowest of 4096 nodes, 81% of the expected 480 GB/s"));
    end(&world);
}

/* NVML gives an Xid's number, and none of the words that the kernel's line has. */
static void an_xid_under_load_is_judged_by_its_number(void **state)
{
    static const struct {
        int xids[2];
        int status;
    } cases[] = {{{46, 45}, STATUS_FAIL},        {{167, 45}, STATUS_FAIL},       {{171, 45}, STATUS_FAIL},
                 {{172, 45}, STATUS_FAIL},       {{150, 45}, STATUS_FAIL},       {{145, 154}, STATUS_FAIL},
                 {{144, 45}, STATUS_INCOMPLETE}, {{149, 63}, STATUS_INCOMPLETE}, {{147, 148}, STATUS_WARN},
                 {{31, 45}, STATUS_WARN}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world world;
        struct gpu_test test;
        begin(&world, 1);
        shape_init(&gpu_test_shape, &test);
        for (size_t xid = 0; xid < 2; xid++)
            *PUSH(&test.sensors.xids) = cases[i].xids[xid];
        judge_gpu_errors(&(struct judge){&world.facts, &world.catalog, &world.result, "gpu"}, &test);
        assert_findings(&world, "gpu-xid");
        EACH (finding, &world.result.findings)
            assert_int_equal(finding->status, cases[i].status);
        shape_clear(&gpu_test_shape, &test);
        end(&world);
    }
}

static void a_first_alltoall_gets_time_to_connect_each_peer(void **state)
{
    assert_true(sweep_first_use_allowance_s(ALLTOALL, 16) < 130);
    assert_true(sweep_first_use_allowance_s(ALLTOALL, 4096) > 1000);
    assert_true(sweep_first_use_allowance_s(ALL_REDUCE, 4096) < 240);
}

static struct layout random_layout(const struct catalog *catalog, const string_list *settings, unsigned *seed)
{
    int64_t gpus = 1 + rand_r(seed) % 8, nodes = (1 << rand_r(seed) % 11) + rand_r(seed) % 2;
    const struct gpu_model *gpu = &catalog->gpus.at[(size_t)rand_r(seed) % catalog->gpus.count];
    return (struct layout){.collective = (enum collective)(rand_r(seed) % COLLECTIVE_COUNT),
                           .ranks = MAX(gpus * nodes, 2),
                           .nodes = nodes,
                           .groups = 1,
                           .bytes = 512 * MIB << rand_r(seed) % 6,
                           .sums_reals = true,
                           .settings = settings,
                           .algorithm_taken = rand_r(seed) % 2 ? 0 : ALGORITHM_BIT(rand_r(seed) % ALGORITHM_COUNT),
                           .gpu = gpu,
                           .catalog = catalog,
                           .machine = {.gpus = gpus,
                                       .nics = 1 << rand_r(seed) % 6,
                                       .nic_gbit = 100 << rand_r(seed) % 3,
                                       .nvlink_domain = gpu->nvlink_spans_nodes ? 72 : UNKNOWN}};
}

static void the_thresholds_of_any_layout_are_in_order_and_within_the_physical_limit(void **state)
{
    struct catalog catalog = {0};
    struct error err;
    string_list settings = {0};
    unsigned seed = 12, expected = 0;
    assert_true(catalog_load(&catalog, &err));
    for (int trial = 0; trial < 20000; trial++) {
        struct layout layout = random_layout(&catalog, &settings, &seed);
        struct expectation it = expect_bandwidth(&layout);
        if (isnan(it.busbw_gbs))
            continue;
        expected++;
        if (!(0 < it.fail_gbs && it.fail_gbs <= it.least_gbs && it.least_gbs < it.pass_gbs &&
              it.pass_gbs < it.busbw_gbs && it.busbw_gbs <= it.bound_gbs))
            fail_msg("%g, %g, %g, %g and %g for %s", it.fail_gbs, it.least_gbs, it.pass_gbs, it.busbw_gbs, it.bound_gbs,
                     it.basis);
        /* Only for racks are there published healthy results under this share. */
        if (!layout.gpu->nvlink_spans_nodes && it.least_gbs <= 0.65 * it.busbw_gbs)
            fail_msg("%g exits 0, but %g is expected. Basis: %s", it.least_gbs, it.busbw_gbs, it.basis);
    }
    assert_true(expected > 10000);
    catalog_free(&catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_slow_gpu_is_named_if_a_good_pair_exists),
        cmocka_unit_test(every_faulty_gpu_of_a_node_is_named_for_its_own_fault),
        cmocka_unit_test(a_gpu_is_not_blamed_on_weak_evidence),
        cmocka_unit_test(a_healthy_node_gets_no_pairs_and_passes),
        cmocka_unit_test(without_an_end_record_there_is_no_pass),
        cmocka_unit_test(a_node_that_was_never_measured_keeps_the_run_from_passing),
        cmocka_unit_test(one_slow_gpu_is_found_among_4096_nodes),
        cmocka_unit_test(an_xid_under_load_is_judged_by_its_number),
        cmocka_unit_test(a_first_alltoall_gets_time_to_connect_each_peer),
        cmocka_unit_test(the_thresholds_of_any_layout_are_in_order_and_within_the_physical_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
