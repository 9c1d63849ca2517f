/* Checking products, and judging simulated GPUs and soaks against the built-in data sheets. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "checks/gpu/check.h"
#include "checks/gpu/gemm_verify.h"
#include "checks/hello/check.h"
#include "checks/soak/aggregate.h"
#include "checks/soak/check.h"
#include "judge/judge.h"
#include "report/dry_run.h"
#include "unit.h"

#define H100 "NVIDIA H100 80GB HBM3"

static void every_wrong_element_of_a_product_shows(void **state)
{
    enum { SIDE = 16, ELEMENTS = SIDE * SIDE };
    float a[ELEMENTS], b[ELEMENTS], product[ELEMENTS] = {0};
    product_fill_whole(TYPE_FLOAT, OPERAND_A, SIDE, a);
    product_fill_whole(TYPE_FLOAT, OPERAND_B, SIDE, b);
    for (int i = 0; i < ELEMENTS * SIDE; i++)
        product[i / SIDE] += a[i / SIDE % SIDE * SIDE + i % SIDE] * b[i / ELEMENTS * SIDE + i % SIDE];
    assert_true(product_is_right(product, SIDE));
    uint64_t digest = product_digest(product, sizeof product);
    for (size_t bit = 0; bit < 8 * sizeof product; bit++) {
        bool signs_a_zero = bit % 32 == 31 && product[bit / 32] == 0;
        ((unsigned char *)product)[bit / 8] ^= 1 << bit % 8;
        assert_true(signs_a_zero || !product_is_right(product, SIDE));
        assert_true(product_digest(product, sizeof product) != digest);
        ((unsigned char *)product)[bit / 8] ^= 1 << bit % 8;
    }
}

static void durations_are_written_as_they_are_typed(void **state)
{
    static const char *const typed[] = {"0s", "500ms", "45s", "1m", "2m30s", "1h", "1h30m", "2d4h"};
    for (size_t i = 0; i < COUNT_OF(typed); i++) {
        double seconds;
        assert_true(parse_seconds(typed[i], &seconds));
        assert_string_equal(seconds_label(seconds).text, typed[i]);
    }
    assert_string_equal(seconds_label(59.7).text, "1m");
}

struct world {
    struct catalog catalog;
    struct facts facts;
    struct result result;
    int nodes;
    const char *model;
    size_t soak_records;
};

static void record(struct world *world, json_t *fact)
{
    struct error err;
    if (!facts_apply(&world->facts, fact, &err))
        fail_msg("%s", err.message);
    json_decref(fact);
}

/* With a `check` of UNKNOWN, those of the quick suite. */
static void begin(struct world *world, int nodes, const char *model, int check, double soak_s)
{
    struct request request;
    struct error err;
    *world = (struct world){.nodes = nodes, .model = model};
    facts_init(&world->facts);
    shape_init(&request_shape, &request);
    assert_true(catalog_load(&world->catalog, &err) &&
                plan_load(&request.plan, NULL, NULL, &request.checks_named, &err));
    if (check != UNKNOWN) {
        request.plan.checks.at[0] = check;
        request.plan.checks.count = 1;
    }
    request.plan.soak.duration_s = soak_s;
    request.format = FORMAT_VERSION;
    request.command = COMMAND_RUN;
    for (int node = 0; node < nodes; node++)
        *PUSH(&request.nodes) = xformat("node%d", node);
    record(world, fact_create(FACT_PLAN, shape_write(&request_shape, &request)));
    EACH (name, &request.nodes) {
        json_t *gpus = json_array();
        for (int gpu = 0; gpu < 8; gpu++)
            json_array_append_new(gpus, json_pack("{so ss}", "name", json_sprintf("gpu%d", gpu), "model", model));
        record(world, fact_create(FACT_NODE, json_pack("{ss sb so}", "name", *name, "probed", true, "gpus", gpus)));
    }
    shape_clear(&request_shape, &request);
}

static void judge(struct world *world, int check)
{
    record(world, fact_check_end(check, NULL));
    record(world, fact_end(END_FINISHED, NULL, 1));
    judge_facts(&world->facts, &world->catalog, &world->result);
}

static void end(struct world *world)
{
    result_free(&world->result);
    facts_free(&world->facts);
    catalog_free(&world->catalog);
}

/* GPU 9 is gpu1 of node1. */
static json_t *test_of(const struct world *world, int gpu, double tflops, double memory_gbs, double host_gbs)
{
    return json_pack("{so so ss sb s{sf sf sf sf sf}}", "node", json_sprintf("node%d", gpu / 8), "name",
                     json_sprintf("gpu%d", gpu % 8), "model", world->model, "complete", true, "measured", "bf16_tflops",
                     tflops, "sustained_tflops", tflops, "memory_gbs", memory_gbs, "to_gpu_gbs", host_gbs,
                     "from_gpu_gbs", host_gbs);
}

static void assert_only_finding(const struct world *world, const char *cause, const char *node, const char *device)
{
    assert_int_equal(world->result.findings.count, 1);
    const struct finding *finding = world->result.findings.at;
    assert_string_equal(finding->cause, cause);
    assert_true(node ? streq(finding->node, node) && streq(finding->device, device) : !finding->node);
}

static void whole_nodes_are_held_against_their_data_sheet(void **state)
{
    static const struct {
        const char *model;
        double tflops, memory_gbs, host_gbs;
        enum status verdict;
    } cases[] = {
        /* The best rates that stas00/ml-engineering found, and the least that Azure's health checks take. */
        {"NVIDIA A100-SXM4-80GB", 271.2, 1750, 21, STATUS_PASS},
        {"NVIDIA A100-SXM4-40GB", 271.2, 1350, 21, STATUS_PASS},
        {"NVIDIA A100 80GB PCIe", 252.9, 1650, 21, STATUS_PASS},
        {H100, 794.5, 3000, 48, STATUS_PASS},
        {"NVIDIA H200", 794.5, 4200, 48, STATUS_PASS},
        {"NVIDIA B200", 1745, 6500, 48, STATUS_PASS},
        {"NVIDIA GB200", 1822, 6500, 200, STATUS_PASS},
        /* The least that hardware.yaml's sources found, less the 10% that gpu-fryer allows between healthy GPUs. */
        {"NVIDIA A100-SXM4-80GB", 228, 1449, 23.4, STATUS_PASS},
        {H100, 608, 2610, 45.9, STATUS_PASS},
        {"NVIDIA H200", 608, 3609, 45.9, STATUS_PASS},
        {"NVIDIA B200", 1278, 6500, 45.9, STATUS_PASS},
        {"NVIDIA GB200", 1395, 6500, 174, STATUS_PASS},
        /* Either side of each line: of measured figures, of derived ones, and of copies over unknown links. */
        {H100, 541, 2321, 41, STATUS_PASS},
        {H100, 540, 3000, 48, STATUS_FAIL},
        {H100, 650, 2319, 48, STATUS_FAIL},
        {"NVIDIA L40S", 145, 553, 25, STATUS_PASS},
        {"NVIDIA L40S", 144, 553, 25, STATUS_WARN},
        {"NVIDIA L40S", 91, 346, 25, STATUS_WARN},
        {"NVIDIA L40S", 90, 700, 25, STATUS_FAIL},
        {"NVIDIA L40S", 180, 345, 25, STATUS_FAIL},
        {H100, 650, 3000, 13, STATUS_WARN},
        {H100, 650, 3000, 6, STATUS_FAIL},
        {H100, 1200, 3000, 48, STATUS_INCOMPLETE},
        {H100 " MIG 1g.10gb", 90, 400, 48, STATUS_INCOMPLETE},
        {"NVIDIA H200 NVL", 600, 4000, 48, STATUS_INCOMPLETE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world world;
        begin(&world, 1, cases[i].model, check_id(&gpu_check), NAN);
        for (int gpu = 0; gpu < 8; gpu++)
            record(&world, fact_create(FACT_GPU,
                                       test_of(&world, gpu, cases[i].tflops, cases[i].memory_gbs, cases[i].host_gbs)));
        judge(&world, check_id(&gpu_check));
        if (world.result.verdict != (int)cases[i].verdict)
            fail_msg("case %zu is %s", i, status_names[world.result.verdict]);
        EACH (finding, &world.result.findings)
            assert_false(finding->drainable);
        end(&world);
    }
}

static void one_slow_gpu_among_thousands_is_named_and_the_lottery_is_not(void **state)
{
    struct world world;
    begin(&world, 256, H100, check_id(&gpu_check), NAN);
    for (int gpu = 0; gpu < 8 * 256; gpu++)
        record(&world,
               fact_create(FACT_GPU, test_of(&world, gpu, gpu == 1001 ? 545 : 610 + gpu % 81, 3000, 48 + gpu % 8)));
    judge(&world, check_id(&gpu_check));
    assert_only_finding(&world, "gpu-slow", "node125", "gpu1");
    assert_true(world.result.verdict == STATUS_FAIL && world.result.findings.at->drainable);
    end(&world);
}

/* The links of a made-up host, as a share of what its GPUs' own can carry. NaN where they can't be read. */
static const double LINK_SHARES[] = {1, 0.5, NAN};

static const struct data_sheet *draw_cluster(struct world *world, unsigned short seed[3], double link_share)
{
    static const char *const models[] = {
        "NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe", "NVIDIA L40S", H100,
        "NVIDIA H100 PCIe",      "NVIDIA H200",           "NVIDIA B200",           "NVIDIA GB200"};
    int count = 1 + (int)(nrand48(seed) % 24);
    begin(world, (count + 7) / 8, models[(size_t)nrand48(seed) % COUNT_OF(models)], check_id(&gpu_check), NAN);
    const struct data_sheet *sheet = catalog_data_sheet(&world->catalog, world->model);
    for (int index = 0; index < 8 * world->nodes; index++) {
        struct inventory *node = &world->facts.nodes.at[index / 8];
        struct gpu *gpu = &node->gpus.at[index % 8];
        gpu->pci = xformat("0000:1%d:00.0", index % 8);
        gpu->host_link_gbs = link_share * sheet->host_gbs;
        record(world, fact_create(FACT_GPU, test_of(world, index, 0, 0, 0)));
        world->facts.gpus.at[index].pci = xstrdup(gpu->pci);
        /* The rest are of another library, and so no peers of the first `count`. */
        world->facts.gpus.at[index].library = index < count ? NULL : xformat("cuBLAS %d", index);
    }
    judge(world, check_id(&gpu_check));
    return sheet;
}

static void judge_again(struct world *world)
{
    result_free(&world->result);
    judge_facts(&world->facts, &world->catalog, &world->result);
}

/* The share of its expected figure under which a GPU must fail. */
static double failing_share(const struct data_sheet *sheet, enum figure figure, double link_share)
{
    if (figure > FIGURE_MEMORY && !(link_share * sheet->host_gbs >= sheet->host_gbs))
        return 0.5 * (isnan(link_share + sheet->host_gbs) ? 0.25 : link_share);
    return isnan(sheet->measured.of[figure]) ? 0.5 : 0.8;
}

static bool misses_a_line(const struct gpu_test *test, const struct data_sheet *sheet, double link_share)
{
    bool misses = false;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        double line = failing_share(sheet, figure, link_share) * data_sheet_expected(sheet, figure);
        assert_near(test->lines.of[figure], line, 1e-9);
        misses |= test->measured.of[figure] < line;
    }
    return misses;
}

/* Each history starts healthy, and slows one figure of one GPU at a time. Only a GPU that failed against faster peers
 * alone can pass again: once they are as slow as it is, and all of them are still above their lines. */
static void a_slower_gpu_never_gets_a_cluster_past_a_line(void **state)
{
    unsigned short seed[3] = {13, 0, 0};
    int failed = 0, only_warned = 0;
    for (int history = 0; history < 150; history++) {
        struct world world;
        double link_share = LINK_SHARES[(size_t)nrand48(seed) % COUNT_OF(LINK_SHARES)];
        const struct data_sheet *sheet = draw_cluster(&world, seed, link_share);
        gpu_test_list *tests = &world.facts.gpus;
        EACH (test, tests)
            for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
                test->measured.of[figure] = (0.95 + 0.1 * erand48(seed)) * data_sheet_expected(sheet, figure);
        judge_again(&world);
        assert_int_equal(world.result.verdict, STATUS_PASS);

        enum figure figure = (enum figure)(nrand48(seed) % FIGURE_COUNT);
        double mildest = 0.5 + 0.5 * erand48(seed);
        for (int step = 0; step < 60; step++) {
            size_t slowed = (size_t)nrand48(seed) % tests->count;
            int verdict = world.result.verdict, status = world.result.gpus.at[slowed].status;
            double was = tests->at[slowed].measured.of[figure];
            bool was_above_a_suspect = false, any_missed = false;
            EACH (test, &world.result.gpus) {
                was_above_a_suspect |= test->status == verdict && test->measured.of[figure] < was;
                any_missed |= misses_a_line(test, sheet, link_share);
            }
            tests->at[slowed].measured.of[figure] *= mildest + (1 - mildest) * erand48(seed);
            judge_again(&world);
            assert_true(world.result.gpus.at[slowed].status >= status);
            assert_true(world.result.verdict >= verdict || (was_above_a_suspect && !any_missed));
            EACH (test, &world.result.gpus) {
                if (misses_a_line(test, sheet, link_share))
                    assert_true(test->status == STATUS_FAIL && world.result.verdict == STATUS_FAIL);
                else if (test->measured.of[figure] < 0.8 * test->expected.of[figure])
                    assert_true(test->status >= STATUS_WARN);
                else if (!(test->measured.of[figure] < 0.9 * test->peers.of[figure]))
                    assert_int_equal(test->status, STATUS_PASS);
            }
            failed += world.result.verdict == STATUS_FAIL;
            only_warned += world.result.verdict == STATUS_WARN;
        }
        end(&world);
    }
    assert_true(failed > 1000 && only_warned > 100);
}

static void one_gpu_that_reaches_a_derived_figure_makes_it_a_measured_one(void **state)
{
    for (int slow = 1; slow <= 8; slow++) {
        struct world world;
        begin(&world, 1, "NVIDIA L40S", check_id(&gpu_check), NAN);
        for (int gpu = 0; gpu < 8; gpu++)
            record(&world, fact_create(FACT_GPU, test_of(&world, gpu, gpu < slow ? 127 : 181, 700, 25)));
        judge(&world, check_id(&gpu_check));
        assert_int_equal(world.result.findings.count, slow);
        assert_int_equal(world.result.verdict, slow < 8 ? STATUS_FAIL : STATUS_WARN);
        end(&world);
    }
}

static void a_sensors_word_fails_if_it_lasts_or_can_be_believed(void **state)
{
    static const struct {
        int throttled, width;
        bool virtual;
        double host_gbs;
        const char *cause;
        enum status verdict;
    } cases[] = {{2, 16, false, 50, "gpu-throttled", STATUS_WARN},
                 {3, 16, false, 50, "gpu-throttled", STATUS_FAIL},
                 {0, 8, false, 50, "pcie-degraded", STATUS_FAIL},
                 {0, 8, true, 50, "pcie-degraded", STATUS_WARN},
                 {0, 8, true, 25, "pcie-degraded", STATUS_FAIL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world world;
        begin(&world, 1, H100, check_id(&gpu_check), NAN);
        world.facts.nodes.at->health.virtual = cases[i].virtual;
        for (int gpu = 0; gpu < 8; gpu++)
            record(&world, fact_create(FACT_GPU, test_of(&world, gpu, 650, 3000, gpu ? 50 : cases[i].host_gbs)));
        EACH (test, &world.facts.gpus)
            test->sensors.pcie_width = 16;
        struct sensors *sensors = &world.facts.gpus.at->sensors;
        sensors->samples = 29;
        sensors->throttled_samples = cases[i].throttled;
        sensors->pcie_width = cases[i].width;
        sensors->max_pcie_width = 16;
        judge(&world, check_id(&gpu_check));
        assert_only_finding(&world, cases[i].cause, "node0", "gpu0");
        assert_int_equal(world.result.verdict, cases[i].verdict);
        end(&world);
    }
}

static void eight_lanes_on_every_gpu_of_a_virtual_machine_only_warn(void **state)
{
    struct world world;
    begin(&world, 1, H100, check_id(&gpu_check), NAN);
    world.facts.nodes.at->health.virtual = true;
    for (int gpu = 0; gpu < 8; gpu++)
        record(&world, fact_create(FACT_GPU, test_of(&world, gpu, 650, 3000, 25)));
    EACH (test, &world.facts.gpus) {
        test->sensors.pcie_width = 8;
        test->sensors.max_pcie_width = 16;
    }
    judge(&world, check_id(&gpu_check));
    assert_int_equal(world.result.verdict, STATUS_WARN);
    end(&world);
}

static void a_gpu_without_a_test_is_no_pass(void **state)
{
    struct world world;
    begin(&world, 2, H100, check_id(&gpu_check), NAN);
    for (int gpu = 0; gpu < 15; gpu++)
        record(&world, fact_create(FACT_GPU, test_of(&world, gpu, 650, 3000, 50)));
    judge(&world, check_id(&gpu_check));
    assert_int_equal(world.result.verdict, STATUS_INCOMPLETE);
    end(&world);
}

static void a_wrong_product_of_the_cpus_is_the_nodes_fault(void **state)
{
    struct world world;
    begin(&world, 1, H100, check_id(&soak_check), 60);
    record(&world, fact_create(FACT_GPU, json_pack("{ss sb s{si si sf}}", "node", "node0", "complete", true, "load",
                                                   "batches", 900, "wrong_batches", 1, "first_wrong_s", 3.0)));
    judge_round(&world.facts, &world.catalog, &world.result);
    assert_int_equal(world.result.findings.count, 1);
    assert_string_equal(world.result.findings.at->cause, "cpu-corruption");
    assert_string_equal(world.result.findings.at->node, "node0");
    end(&world);
}

static void the_quick_suite_is_estimated_under_five_minutes(void **state)
{
    static const struct {
        const char *model;
        int64_t memory_gib;
        double nic_gbit;
    } machines[] = {
        {"NVIDIA A100-SXM4-80GB", 80, 200}, {H100, 80, 400}, {"NVIDIA H200", 141, 400}, {"NVIDIA B200", 180, 400}};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        struct world world;
        bool ready;
        begin(&world, 64, machines[i].model, UNKNOWN, NAN);
        world.facts.nodes.at->gpus.at->memory_bytes = machines[i].memory_gib * GIB;
        world.facts.request.plan.expect.machine.nics = 8;
        world.facts.request.plan.expect.machine.nic_gbit = machines[i].nic_gbit;
        judge(&world, check_id(&hello_check));
        AUTO_FREE char *text = dry_run_render(&world.facts, &world.catalog, &world.result, true, &ready);
        AUTO_JSON *rehearsal = json_loads(text, 0, NULL);
        print_message("%s: %.0f s\n", machines[i].model, json_number_value(json_object_get(rehearsal, "expected_s")));
        assert_in_range(json_number_value(json_object_get(rehearsal, "expected_s")), 60, 300);
        end(&world);
    }
}

struct course {
    double duration_s, stop_s;
    double one_gpu_keeps, all_gpus_keep, collective_keeps; /* from half-time on */
    int faulty_every;                                      /* rounds; or 0 */
    int late_nodes;                                        /* in the collectives from half-time on; or 0 for both */
};

static void record_soak(void *owner, json_t *fields)
{
    ((struct world *)owner)->soak_records++;
    record(owner, fact_create(FACT_SOAK, fields));
}

/* Two nodes, in rounds of a minute. */
static void soak(struct world *world, struct course course)
{
    struct soak_aggregate soak_aggregate;
    struct error err;
    AUTO_RESULT step = {0};
    begin(world, 2, H100, check_id(&soak_check), course.duration_s);
    for (int gpu = 0; gpu < 16; gpu++) {
        AUTO_JSON *test = test_of(world, gpu, 0, 0, 0);
        assert_true(gpu_tests_add(&step.gpus, test, &err));
    }
    struct sweep *sweep = PUSH(&step.benchmarks);
    shape_init(&sweep_shape, sweep);
    sweep->collective = ALL_REDUCE;
    sweep->complete = true;
    *PUSH(&step.findings) = (struct finding){.cause = xstrdup("gpu-corruption"),
                                             .node = xstrdup("node1"),
                                             .device = xstrdup("gpu2"),
                                             .evidence = xstrdup("a bit"),
                                             .drainable = true};
    soak_aggregate_open(&soak_aggregate, course.duration_s, 0, record_soak, world);
    for (int round = 1; 60 * (round - 1) < (course.stop_s > 0 ? course.stop_s : course.duration_s); round++) {
        struct moment now = {60 * round, "noon"};
        bool late = now.at_s > course.duration_s / 2;
        EACH (test, &step.gpus)
            test->measured.of[FIGURE_SUSTAINED] =
                600 * (late ? course.all_gpus_keep * (test == &step.gpus.at[9] ? course.one_gpu_keeps : 1) : 1);
        sweep->busbw_gbs = 370 * (late ? course.collective_keeps : 1);
        sweep->node_count = late && course.late_nodes ? course.late_nodes : 2;
        step.findings.at->status = course.faulty_every && round % course.faulty_every == 0 ? STATUS_FAIL : STATUS_PASS;
        soak_aggregate_add(&soak_aggregate, &step, &now);
        soak_aggregate_end_round(&soak_aggregate, &now);
    }
    soak_aggregate_close(&soak_aggregate);
    judge(world, check_id(&soak_check));
}

static void a_soak_of_a_week_has_the_records_of_one_of_a_day(void **state)
{
    struct world day, week;
    soak(&day, (struct course){86400, 0, 1, 1, 1, 7, 0});
    soak(&week, (struct course){7 * 86400, 0, 1, 1, 1, 7, 0});
    assert_int_equal(week.soak_records, SOAK_WINDOWS + SOAK_SPANS * (16 + 1) + SOAK_TIMES);
    assert_int_equal(day.soak_records, week.soak_records);
    assert_only_finding(&week, "gpu-corruption", "node1", "gpu2");
    assert_string_equal(week.result.findings.at->evidence,
                        "a bit. In 1440 of 10080 rounds of the soak, at 7m (noon), 14m (noon), 21m (noon), 28m (noon), "
                        "35m (noon), and last at 7d (noon)");
    assert_true(week.result.findings.at->drainable);
    end(&day);
    end(&week);
}

static void drift_is_laid_on_the_gpu_the_room_or_the_collective(void **state)
{
    static const struct {
        struct course course;
        enum status verdict;
        const char *cause, *node;
    } cases[] = {
        {{3600, 0, 0.97, 0.97, 0.95, 0, 0}, STATUS_PASS, NULL, NULL},
        {{3600, 0, 0.9, 1, 1, 0, 0}, STATUS_WARN, "gpu-fading", "node1"},
        {{3600, 0, 0.8, 1, 1, 0, 0}, STATUS_FAIL, "gpu-fading", "node1"},
        {{3600, 0, 1, 0.8, 1, 0, 0}, STATUS_FAIL, "soak-drift", NULL},
        {{3600, 0, 1, 1, 0.8, 0, 0}, STATUS_FAIL, "soak-drift", NULL},
        {{3600, 0, 1, 1, 0.8, 0, 1}, STATUS_PASS, NULL, NULL},
        {{3600, 3500, 1, 1, 1, 0, 0}, STATUS_INCOMPLETE, NULL, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct world world;
        soak(&world, cases[i].course);
        if (world.result.verdict != (int)cases[i].verdict)
            fail_msg("case %zu is %s", i, status_names[world.result.verdict]);
        if (cases[i].cause)
            assert_only_finding(&world, cases[i].cause, cases[i].node, "gpu1");
        end(&world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wrong_element_of_a_product_shows),
        cmocka_unit_test(durations_are_written_as_they_are_typed),
        cmocka_unit_test(whole_nodes_are_held_against_their_data_sheet),
        cmocka_unit_test(one_slow_gpu_among_thousands_is_named_and_the_lottery_is_not),
        cmocka_unit_test(a_slower_gpu_never_gets_a_cluster_past_a_line),
        cmocka_unit_test(one_gpu_that_reaches_a_derived_figure_makes_it_a_measured_one),
        cmocka_unit_test(a_sensors_word_fails_if_it_lasts_or_can_be_believed),
        cmocka_unit_test(eight_lanes_on_every_gpu_of_a_virtual_machine_only_warn),
        cmocka_unit_test(a_gpu_without_a_test_is_no_pass),
        cmocka_unit_test(a_wrong_product_of_the_cpus_is_the_nodes_fault),
        cmocka_unit_test(the_quick_suite_is_estimated_under_five_minutes),
        cmocka_unit_test(a_soak_of_a_week_has_the_records_of_one_of_a_day),
        cmocka_unit_test(drift_is_laid_on_the_gpu_the_room_or_the_collective),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
