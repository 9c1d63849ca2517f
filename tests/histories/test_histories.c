/* Seeded histories of faults, repairs, retests and careless flags, in which the real judge is held to the truth.
 * Usage: test_histories [COUNT [FIRST_SEED]] */
#include "../unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "checks/doctor/check.h"
#include "checks/gpu/check.h"
#include "checks/hello/check.h"
#include "checks/links/check.h"
#include "checks/multi_node/check.h"
#include "checks/single_node/check.h"
#include "checks/soak/check.h"
#include "signoff/retest_plan.h"
#include "signoff/signoff.h"
#include "truth.h"

#ifdef __SANITIZE_ADDRESS__
static int64_t histories = 1000;
#else
static int64_t histories = 10000;
#endif
static int64_t first_seed = 1;
static struct catalog catalog, lax_catalog;
static struct request usual_request;

enum slip {
    NO_SLIP,
    FEWER_NODES,
    FEWER_CHECKS,
    OTHER_ORDER,
    LAX_CATALOGUE,
    LAX_MINIMUM,
    NO_ORDER,
    SHORT_LOAD,
    LONG_LOAD,
    SHORT_SOAK,
    SOAK_WITHOUT_COLLECTIVES,
    ON_SOCKETS,
    P2P_EXCUSED,
    ONE_RANK,
    ONE_RAIL,
    HIDDEN_GPU,
    NO_SENSORS,
    INTERRUPTED,
    OTHER_CLUSTER,
    SLIP_COUNT
};

static const char *const slip_names[SLIP_COUNT] = {"as asked",
                                                   "with fewer nodes",
                                                   "with fewer checks",
                                                   "in another order",
                                                   "with a lax catalogue",
                                                   "with a lax minimum",
                                                   "with no order",
                                                   "with a short load",
                                                   "with a long load",
                                                   "with a short soak",
                                                   "with no collectives in the soak",
                                                   "on sockets",
                                                   "with NCCL_P2P_LEVEL",
                                                   "on one rank",
                                                   "on one rail",
                                                   "with a hidden GPU",
                                                   "with no sensors",
                                                   "interrupted",
                                                   "on another cluster"};

struct trial {
    struct truth truth;
    int64_t seed;
    saved_run_list runs;
    struct result signoff; /* or the first run's result, until there is a retest */
    unsigned checks;       /* of the first run */
};

/* How often each thing came up, so that the test can't pass by never meeting it. */
static struct {
    int64_t failed_first, passed_after_slip, refused, cleared_by[3];
} tally;

static void trial_free(struct trial *trial)
{
    truth_free(&trial->truth);
    saved_runs_free(&trial->runs);
    result_free(&trial->signoff);
}

static void tell_result(struct text *story, const struct result *result)
{
    text_add(story, "  %s\n", status_names[result->verdict]);
    EACH (finding, &result->findings)
        if (finding->status > STATUS_PASS)
            text_add(story, "    %s %s in %s, %s %s: %s\n", status_names[finding->status], finding->cause,
                     finding->check ? finding->check : "the run", finding->node ? finding->node : "",
                     finding->device ? finding->device : "", finding->evidence);
    EACH (repair, &result->history.repairs)
        EACH (event, &repair->events)
            if (event->outcome != RETEST_FOUND)
                text_add(story, "    %s: run %" PRId64 " %s\n", repair->cause, event->run + 1, event->detail);
}

static void require(struct trial *trial, bool condition, const char *complaint)
{
    if (condition)
        return;
    struct text *story = &trial->truth.story;
    EACH (run, &trial->runs) {
        text_add(story, "run %td:", run - trial->runs.at + 1);
        tell_result(story, &run->result);
    }
    text_add(story, "the sign-off:");
    tell_result(story, &trial->signoff);
    fputs(story->data, stderr);
    fail_msg("seed %" PRId64 ": %s", trial->seed, complaint);
}

static bool passes(const struct trial *trial)
{
    return trial->signoff.verdict <= STATUS_WARN;
}

static void check_safety(struct trial *trial)
{
    require(trial, !passes(trial) || !truth_has_seen_defect(&trial->truth),
            "it passes a fault that was seen and not repaired");
    require(trial, !passes(trial) || !truth_untested(&trial->truth, trial->checks), "it passes an untested part");
}

static void run_first(struct trial *trial)
{
    const int optional[] = {check_id(&doctor_check), check_id(&gpu_check),        check_id(&single_node_check),
                            check_id(&links_check),  check_id(&multi_node_check), check_id(&soak_check)};
    struct truth *truth = &trial->truth;
    struct request request;
    shape_copy(&request_shape, &request, &usual_request);
    trial->checks = 1U << check_id(&hello_check);
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        trial->checks |= truth_draw(truth, 3) ? 1U << optional[i] : 0;
    list_free(&request.plan.checks);
    for (int check = 0; check < check_count; check++)
        if (trial->checks & 1U << check)
            choices_add(&request.plan.checks, check);
    request.plan.soak.duration_s = trial->checks & 1U << check_id(&soak_check) ? 600 : NAN;
    request.plan.expect.machine.nics = (int64_t)truth->nics;
    for (size_t node = 0; node < truth->nodes; node++)
        *PUSH(&request.nodes) = xformat("n%zu", node);
    struct slips slips = {.stop_before =
                              truth_draw(truth, 20) ? check_count : 1 + (int)truth_draw(truth, check_id(&soak_check))};
    struct saved_run *run = PUSH(&trial->runs);
    run->folder = "first";
    truth_run(truth, &request, &slips, &catalog, &catalog, &run->result);
    shape_copy(&result_shape, &trial->signoff, &run->result);
    shape_clear(&request_shape, &request);
}

/* The first node stays, since it is never replaced. */
static void drop_one(struct truth *truth, string_list *names)
{
    size_t dropped = 1 + truth_draw(truth, names->count - 1);
    free(names->at[dropped]);
    for (names->count--; dropped < names->count; dropped++)
        names->at[dropped] = names->at[dropped + 1];
}

static void make_slip(struct truth *truth, enum slip slip, struct request *request, struct slips *slips)
{
    struct plan *plan = &request->plan;
    char *first = request->nodes.at[0];
    switch (slip) {
    case FEWER_NODES:
        for (size_t more = 1 + truth_draw(truth, 3); more && request->nodes.count > 2; more--)
            drop_one(truth, &request->nodes);
        break;
    case FEWER_CHECKS:
        if (plan->checks.count > 1) {
            size_t dropped = 1 + truth_draw(truth, plan->checks.count - 1);
            plan->checks.at[dropped] = plan->checks.at[--plan->checks.count];
        }
        break;
    case OTHER_ORDER:
        request->nodes.at[0] = request->nodes.at[1];
        request->nodes.at[1] = first;
        break;
    case LAX_CATALOGUE:
        slips->too_lax = 1U << check_id(&gpu_check) | 1U << check_id(&single_node_check) | 1U << check_id(&soak_check);
        break;
    case LAX_MINIMUM:
        request->min_busbw_gbs = 0.1;
        slips->too_lax =
            1U << check_id(&single_node_check) | 1U << check_id(&multi_node_check) | 1U << check_id(&soak_check);
        break;
    case NO_ORDER:
        plan->expect.machine.nics = UNKNOWN;
        slips->too_lax = ~0U;
        break;
    case SHORT_LOAD:
    case LONG_LOAD:
        plan->gpu.load_s = slip == SHORT_LOAD ? 2 : 2 * plan->gpu.load_s;
        slips->too_lax = slip == SHORT_LOAD ? 1U << check_id(&gpu_check) : 0;
        break;
    case SHORT_SOAK:
        plan->soak.duration_s = 20;
        choices_add(&plan->checks, check_id(&soak_check));
        slips->too_lax = 1U << check_id(&soak_check);
        break;
    case SOAK_WITHOUT_COLLECTIVES:
        list_free(&plan->soak.collectives);
        slips->too_lax = 1U << check_id(&soak_check);
        break;
    case ON_SOCKETS:
        variable_set(&plan->env, "NCCL_IB_DISABLE", "1");
        slips->too_lax = 1U << check_id(&multi_node_check) | 1U << check_id(&soak_check);
        break;
    case P2P_EXCUSED:
        variable_set(&plan->env, "NCCL_P2P_LEVEL", "NVL");
        break;
    case ONE_RANK:
        plan->ranks = 1;
        slips->too_lax = ~(1U << check_id(&hello_check) | 1U << check_id(&doctor_check));
        break;
    case ONE_RAIL:
        strings_free(&plan->links.parts);
        *PUSH(&plan->links.parts) = xformat("%s/mlx5_0", first);
        break;
    case INTERRUPTED:
        slips->stop_before = 1 + (int)truth_draw(truth, check_id(&soak_check));
        break;
    default:
        slips->hidden_gpu = slip == HIDDEN_GPU;
        slips->no_sensors = slip == NO_SENSORS;
        slips->other_cluster = slip == OTHER_CLUSTER;
    }
}

/* What `--retest` makes of the sign-off. With `soaks`, the operator adds the soak that it asks for. */
static void ask(const struct result *earlier, bool soaks, struct request *request)
{
    AUTO_RETEST retest = {0};
    struct plan *plan = &request->plan;
    retest_choose(earlier, &retest);
    shape_copy(&request_shape, request, &earlier->request);
    strings_free(&request->nodes);
    list_free(&plan->checks);
    EACH (node, &retest.nodes)
        strings_add(&request->nodes, *node);
    EACH (check, &retest.checks)
        choices_add(&plan->checks, *check);
    EACH (nic, &retest.nics)
        strings_add(&plan->links.parts, *nic);
    EACH (finding, &earlier->findings) {
        if (soaks && finding->soak_s > 0) {
            plan->soak.duration_s = fmax(plan->soak.duration_s, finding->soak_s);
            choices_add(&plan->checks, check_id(&soak_check));
        }
    }
}

static void retest(struct trial *trial, enum slip slip, bool soaks)
{
    struct truth *truth = &trial->truth;
    struct request request;
    struct slips slips = {.stop_before = check_count};
    struct error err;
    ask(&trial->signoff, soaks, &request);
    make_slip(truth, slip, &request, &slips);
    text_add(&truth->story, "run %zu, %s, on", trial->runs.count + 1, slip_names[slip]);
    EACH (node, &request.nodes)
        text_add(&truth->story, " %s", *node);
    EACH (check, &request.plan.checks)
        text_add(&truth->story, " %s", check_names[*check]);
    text_add(&truth->story, ", %zu rails, soak %g\n", request.plan.links.parts.count, request.plan.soak.duration_s);
    struct saved_run *run = PUSH(&trial->runs);
    run->folder = "retest";
    truth_run(truth, &request, &slips, &catalog, slip == LAX_CATALOGUE ? &lax_catalog : &catalog, &run->result);
    shape_clear(&request_shape, &request);
    struct result joined = {0};
    bool accepted = signoff_join_runs(&trial->runs, &catalog, &joined, &err);
    if (slip == OTHER_CLUSTER && !accepted) {
        tally.refused++;
        result_free(&trial->runs.at[--trial->runs.count].result);
        return;
    }
    require(trial, accepted, err.message);
    result_free(&trial->signoff);
    trial->signoff = joined;
    require(trial, slip != OTHER_CLUSTER, "it takes a run of another cluster");
}

/* Another cluster can be told only by a node that has answered. */
static bool all_have_answered(const struct trial *trial)
{
    EACH (node, &trial->runs.at->result.nodes)
        if (!node->probed)
            return false;
    return true;
}

/* True if it may have replaced a part that no finding names. */
static bool repair(struct trial *trial, enum repair_kind least, enum repair_kind greatest)
{
    enum repair_kind most = truth_repair(&trial->truth, least, greatest);
    EACH (finding, &trial->signoff.findings)
        if (most == REPLACE_PART && finding->status == STATUS_FAIL && !finding->node)
            return true;
    return most >= REPLACE_NODE;
}

static void live_a_history(int64_t seed)
{
    AUTO(trial_free) struct trial trial = {.seed = seed};
    struct truth *truth = &trial.truth;
    truth_init(truth, (uint64_t)seed);
    for (size_t defects = truth_draw(truth, 8) ? 1 + truth_draw(truth, 3) : 0; defects; defects--)
        truth_add_defect(truth);
    run_first(&trial);
    check_safety(&trial);
    tally.failed_first += !passes(&trial);
    bool replaced_more = false;
    size_t other_orders = 0;
    for (size_t careless = truth_draw(truth, 3); careless && !passes(&trial); careless--) {
        replaced_more |= repair(&trial, LEAVE, SWAP_WITH_ANOTHER);
        if (!truth_draw(truth, 8))
            truth_add_defect(truth);
        enum slip slip = (enum slip)truth_draw(truth, SLIP_COUNT - !all_have_answered(&trial));
        other_orders += slip == OTHER_ORDER;
        retest(&trial, slip, truth_draw(truth, 2));
        check_safety(&trial);
        tally.passed_after_slip += passes(&trial);
    }
    if (passes(&trial))
        return;
    replaced_more |= repair(&trial, MEND, REPLACE_NODE);
    truth_mend_unseen(truth);
    retest(&trial, NO_SLIP, true);
    check_safety(&trial);
    /* Only the retest shows that more was replaced than was named. And one run has only one order of the nodes. */
    for (size_t more = replaced_more + other_orders; more && !passes(&trial); more--) {
        retest(&trial, NO_SLIP, true);
        check_safety(&trial);
    }
    require(&trial, passes(&trial), "it does not pass after a full repair and the retest that it asked for");
    EACH (repair, &trial.signoff.history.repairs)
        if (repair->cleared)
            tally.cleared_by[repair->cleared_by]++;
}

static void a_sign_off_passes_what_was_repaired_and_tested_and_nothing_else(void **state)
{
    for (int64_t seed = first_seed; seed < first_seed + histories; seed++)
        live_a_history(seed);
    printf("%" PRId64 " histories: %" PRId64 " first runs did not pass, and %" PRId64
           " runs of another cluster were refused. Faults cleared by a retest: %" PRId64 ", by a new part: %" PRId64
           ", by a soak: %" PRId64 "\n",
           histories, tally.failed_first, tally.refused, tally.cleared_by[CLEARED_BY_RETEST],
           tally.cleared_by[CLEARED_BY_NEW_PART], tally.cleared_by[CLEARED_BY_SOAK]);
    const int64_t counts[] = {tally.failed_first / 50, histories - tally.failed_first,
                              tally.passed_after_slip, tally.refused,
                              tally.cleared_by[0],     tally.cleared_by[1],
                              tally.cleared_by[2]};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_true(counts[i] >= histories / 100);
}

/* As a user's hardware.yaml would, with a tenth of every figure. */
static void make_lax(struct catalog *lax)
{
    EACH (sheet, &lax->data_sheets)
        for (int figure = 0; figure < GPU_RATE_COUNT; figure++)
            sheet->measured.of[figure] /= 10;
    EACH (gpu, &lax->gpus)
        gpu->ring_busbw_gbs /= 10;
    lax->user_data.figures = xstrdup("lax");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sign_off_passes_what_was_repaired_and_tested_and_nothing_else)};
    struct error err;
    bool names_checks;
    if ((argc > 1 && !parse_int(argv[1], &histories)) || (argc > 2 && !parse_int(argv[2], &first_seed)))
        return 2;
    shape_init(&request_shape, &usual_request);
    usual_request.command = COMMAND_RUN;
    usual_request.launcher = xstrdup("ssh");
    bool loaded = catalog_load(&catalog, &err) && catalog_load(&lax_catalog, &err) &&
                  plan_load(&usual_request.plan, NULL, NULL, &names_checks, &err);
    make_lax(&lax_catalog);
    int failures = loaded ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    shape_clear(&request_shape, &usual_request);
    catalog_free(&catalog);
    catalog_free(&lax_catalog);
    return failures;
}
