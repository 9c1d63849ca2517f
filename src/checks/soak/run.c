/* Rounds of compute and collectives. The lead judges each round, keeps its sum, and forgets the rest. */
#include "base/clock.h"
#include "checks/gpu/check.h"
#include "checks/multi_node/check.h"
#include "checks/single_node/check.h"
#include "checks/soak/aggregate.h"
#include "checks/soak/check.h"
#include "judge/judge.h"
#include "lead/job_reports.h"
#include "sweep/job.h"

/* A node that gives no work in so many rounds running is left out, since each may cost all the others a timeout. */
enum { MOST_IDLE_ROUNDS = 3 };

struct soaking {
    struct lead *lead;
    double started_s;
    struct soak_aggregate soak_aggregate;
    json_t *idle_rounds; /* by node */
};

static double elapsed_s(const struct soaking *it)
{
    return it->lead->resumed_at_s + clock_now_s() - it->started_s;
}

static void send_record(void *lead, json_t *fields)
{
    AUTO_JSON *record = fact_create(FACT_SOAK, fields);
    agent_tell_command(((struct lead *)lead)->agent, json_pack("{ss sO}", "type", "fact", "record", record));
}

static void forget_sweeps(struct facts *facts)
{
    EACH (sweep, &facts->sweeps)
        shape_clear(&sweep_shape, sweep);
    list_free(&facts->sweeps);
}

static bool has_something_to_load(const struct lead *lead, const struct member *member)
{
    const struct inventory *node = facts_node(&lead->facts, member->node);
    for (size_t gpu = 0; node && gpu < lead_gpu_count(lead, node); gpu++)
        if (!(member->barred & exclusion_gpu_bit(gpu)))
            return true;
    return lead->backend == BACKEND_HOST;
}

/* No check follows the soak, so the lead's own facts and plan are its to change. Its sweeps are then those of
 * single-node and multi-node, which locate a fault in the same ways. */
static void prepare(struct lead *lead)
{
    struct facts *facts = &lead->facts;
    struct plan *plan = &facts->request.plan;
    AUTO_JSON *unfit = judge_excluded_nodes(facts, &lead->catalog);
    EACH (member, &lead->members) {
        member->barred |= exclusions_of_node(unfit, member->node);
        member->retired |= member->barred & WORK_LOAD || !has_something_to_load(lead, member);
    }
    struct facts fresh;
    facts_init(&fresh);
    shape_copy(&request_shape, &fresh.request, &facts->request);
    EACH (node, &facts->nodes) {
        struct error ignored; /* it was read once before */
        AUTO_JSON *record = fact_create(FACT_NODE, shape_write(&inventory_shape, node));
        facts_apply(&fresh, record, &ignored);
    }
    EACH (end, &facts->check_ends)
        PUSH(&fresh.check_ends)->check = end->check;
    facts_free(facts);
    *facts = fresh;

    list_free(&plan->single_node.collectives);
    list_free(&plan->multi_node.collectives);
    EACH (collective, &plan->soak.collectives) {
        choices_add(&plan->single_node.collectives, *collective);
        choices_add(&plan->multi_node.collectives, *collective);
    }
    plan->multi_node.scaling = plan->nccl_tests.instead = false;
    replace_string(&plan->nccl_tests.folder, NULL);
}

static void sum_up(struct soaking *it, const struct facts *facts)
{
    AUTO_RESULT result = {0};
    struct label time = clock_label(SOAK_TIME_FORMAT);
    judge_round(facts, &it->lead->catalog, &result);
    soak_aggregate_add(&it->soak_aggregate, &result, &(struct moment){elapsed_s(it), time.text});
}

static void retire_idle_nodes(struct soaking *it)
{
    struct lead *lead = it->lead;
    AUTO_JSON *idle = json_object();
    EACH (test, &lead->facts.gpus) {
        bool unkillable = test->stops.count && test->stops.at[test->stops.count - 1].kind == STOP_UNKILLABLE;
        if (unkillable || (!json_object_get(idle, test->node) && !(test->complete && test->load.batches > 0)))
            json_object_set_new(
                idle, test->node,
                json_integer(unkillable ? MOST_IDLE_ROUNDS : MAX(json_get_int(it->idle_rounds, test->node), 0) + 1));
    }
    EACH (member, &lead->members)
        member->retired |= json_get_int(idle, member->node) >= MOST_IDLE_ROUNDS;
    json_decref(it->idle_rounds);
    it->idle_rounds = json_incref(idle);
}

static bool run_collectives(struct lead *lead)
{
    AUTO(list_free) int_list together = {0}, alone = {0};
    if (!lead->facts.request.plan.soak.collectives.count)
        return true;
    lead_healthy_members(lead, &together);
    if (together.count > 1)
        return multi_node_run(lead);
    lead_members_fit_for(lead, WORK_WITHIN_NODE, &alone);
    if (!alone.count)
        return true;
    struct sweep_spec order = {0};
    sweep_spec_place(lead, &order, alone.at, 1);
    size_t ranks = order.processes.count;
    list_free(&order.processes);
    return ranks < 2 || single_node_run(lead);
}

static bool run_round(struct soaking *it)
{
    struct lead *lead = it->lead;
    const struct soak_plan *plan = &lead->facts.request.plan.soak;
    struct gpu_plan load = {fmin(plan->load_s, plan->duration_s), UNKNOWN, UNKNOWN};
    bool going = burn_all(lead, &load, true);
    sum_up(it, &lead->facts);
    retire_idle_nodes(it);
    if (going) {
        going = run_collectives(lead);
        struct facts of_sweeps = lead->facts;
        of_sweeps.gpus = (gpu_test_list){0};
        of_sweeps.end.reason = going ? UNKNOWN : END_INTERRUPTED;
        sum_up(it, &of_sweeps);
    }
    gpu_tests_free(&lead->facts.gpus);
    forget_sweeps(&lead->facts);
    return going;
}

static bool has_usable_node(const struct lead *lead)
{
    for (size_t member = 0; member < lead->members.count; member++)
        if (lead_usable_node(lead, member))
            return true;
    return false;
}

bool soak_run(struct lead *lead)
{
    double duration_s = lead->facts.request.plan.soak.duration_s;
    struct soaking it = {.lead = lead, .started_s = clock_now_s()};
    double reached_s = lead->resumed_at_s;
    bool going = true;
    prepare(lead);
    soak_aggregate_open(&it.soak_aggregate, duration_s, lead->resumed_at_s, send_record, lead);
    lead->keeps_facts = true;
    while (going && reached_s < duration_s && has_usable_node(lead)) {
        going = run_round(&it);
        struct label time = clock_label(SOAK_TIME_FORMAT);
        reached_s = elapsed_s(&it);
        if (going)
            soak_aggregate_end_round(&it.soak_aggregate, &(struct moment){reached_s, time.text});
    }
    lead->keeps_facts = false;
    soak_aggregate_close(&it.soak_aggregate);
    json_decref(it.idle_rounds);
    return going;
}
