/* Each collective across all the healthy nodes, after all_reduce on 2, 4, 8... of them where the plan asks. */
#include "checks/multi_node/check.h"
#include "sweep/job.h"
#include "sweep/judge/locate_gpus.h"
#include "sweep/judge/slow_nodes.h"

/* What the sweeps of one pass over the collectives have shown so far. */
struct progress {
    bool broken;         /* one stopped and showed no node to be at fault. Another would cost another timeout */
    bool fabric_is_slow; /* so another search for a slow node would find none */
    choice_list slow_members;
};

static void progress_free(struct progress *progress)
{
    list_free(&progress->slow_members);
}

static void choose_members(const struct lead *lead, const struct progress *progress, int_list *members)
{
    AUTO(list_free) int_list healthy = {0};
    lead_healthy_members(lead, &healthy);
    EACH (member, &healthy)
        if (!choices_have(&progress->slow_members, (int)*member))
            *PUSH(members) = *member;
}

static size_t count_healthy(const struct lead *lead, const struct progress *progress)
{
    AUTO(list_free) int_list healthy = {0};
    choose_members(lead, progress, &healthy);
    return healthy.count;
}

static bool are_usable(const struct lead *lead, const int64_t *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!lead_usable_node(lead, (size_t)members[i]))
            return false;
    return true;
}

/* The same collective as the sweep `whole`, on some of its nodes. */
static struct sweep_spec order_part(const struct lead *lead, int64_t whole, const int64_t *members, size_t count)
{
    struct sweep_spec order = sweep_spec_of(lead, (enum collective)lead->facts.sweeps.at[whole].collective,
                                            &lead->facts.request.plan.multi_node);
    order.locates = whole;
    order.options.percentiles = false;
    sweep_spec_place(lead, &order, members, count);
    return order;
}

static void add_part(struct lead *lead, int64_t whole, const int64_t *members, size_t count)
{
    if (!are_usable(lead, members, count))
        return;
    struct sweep_spec order = order_part(lead, whole, members, count);
    sweep_job_add(lead, &order);
}

/* A GPU that is stuck leaves its process waiting like all the others. So each node is tried alone and then, if that
 * shows nothing, with its two neighbours. */
static bool locate_hang(struct lead *lead, int64_t whole, const int64_t *members, size_t count,
                        const struct progress *progress)
{
    size_t healthy = count_healthy(lead, progress);
    for (size_t i = 0; i < count; i++)
        add_part(lead, whole, &members[i], 1);
    if (!jobs_run(lead))
        return false;
    if (count < 3 || count_healthy(lead, progress) < healthy)
        return true;
    /* No node is in two pairs of a round, which takes a third round to close a ring of odd length. */
    for (size_t round = 0; round < 3; round++) {
        for (size_t i = 0; i < count; i++)
            if (round == (count % 2 && i == count - 1 ? 2 : i % 2))
                add_part(lead, whole, (int64_t[]){members[i], members[(i + 1) % count]}, 2);
        if (!jobs_run(lead))
            return false;
    }
    return true;
}

static void add_group(struct lead *lead, int64_t whole, const int64_t *members, const int_list *group, int64_t round)
{
    static const char *const by_ring[] = {"NCCL_ALGO=Ring", NULL};
    AUTO(list_free) int_list chosen = {0};
    EACH (node, group)
        *PUSH(&chosen) = members[*node];
    const struct sweep *sweep = &lead->facts.sweeps.at[whole];
    struct sweep_spec order = order_part(lead, whole, chosen.at, chosen.count);
    order.env = group_takes_ring(sweep, group->count) ? by_ring : NULL;
    /* A paced sweep finds its own largest size. */
    if (!(order.options.pace_s > 0))
        order.options.min_bytes = order.options.max_bytes = sweep_largest_bytes(sweep);
    int64_t id = sweep_job_add(lead, &order);
    lead_record(lead, fact_of_sweep(FACT_SWEEP, id, json_pack("{sI}", "round", (json_int_t)round)));
}

/* If the sweep `whole` on `members` was slow, it tests groups of them until the search is over. */
static bool locate_slowness(struct lead *lead, int64_t whole, const int_list *members, struct progress *progress)
{
    while (are_usable(lead, members->at, members->count)) {
        AUTO_NODE_SEARCH search = locate_slow_nodes(&lead->facts, &lead->catalog, &lead->facts.sweeps.at[whole]);
        if (!search.next.count) {
            progress->fabric_is_slow =
                search.outcome == SEARCH_SLOW_EVERYWHERE || search.outcome == SEARCH_SLOW_TOGETHER;
            EACH (suspect, &search.suspects)
                if (suspect->at_fault)
                    choices_add(&progress->slow_members, (int)members->at[suspect->node]);
            break;
        }
        EACH (group, &search.next)
            add_group(lead, whole, members->at, group, search.rounds);
        if (!jobs_run(lead))
            return false;
    }
    return true;
}

/* On the first `most` healthy nodes. A sweep that shows a node to be at fault is run again without that node. */
static bool measure(struct lead *lead, enum collective collective, bool external, size_t most,
                    struct progress *progress)
{
    for (size_t before = SIZE_MAX;;) {
        AUTO(list_free) int_list members = {0};
        choose_members(lead, progress, &members);
        progress->broken = members.count < 2 || members.count == before;
        if (progress->broken || (most != SIZE_MAX && most >= members.count))
            return true;
        before = members.count;
        members.count = MIN(most, members.count);
        struct sweep_spec order = sweep_spec_of(lead, collective, &lead->facts.request.plan.multi_node);
        order.external = external;
        sweep_spec_place(lead, &order, members.at, members.count);
        int64_t id = sweep_job_add(lead, &order);
        bool refused = !lead->jobs.count;
        if (!jobs_run(lead))
            return false;
        const struct sweep *sweep = &lead->facts.sweeps.at[id];
        if (refused)
            return true;
        if (sweep->complete) {
            size_t known = progress->slow_members.count;
            bool searches = most == SIZE_MAX && !progress->fabric_is_slow && sweep->nodes.count == members.count;
            if (searches && !locate_slowness(lead, id, &members, progress))
                return false;
            if (progress->slow_members.count == known)
                return true;
        } else if (lead->backend == BACKEND_NCCL && sweep_hung(sweep) && count_healthy(lead, progress) == before &&
                   !locate_hang(lead, id, members.at, members.count, progress)) {
            return false;
        }
    }
}

static bool measure_all(struct lead *lead, bool external)
{
    const struct plan *plan = &lead->facts.request.plan;
    AUTO(list_free) choice_list collectives = {0};
    AUTO(progress_free) struct progress progress = {0};
    plan_collectives(plan, check_id(&multi_node_check), &collectives);
    for (size_t nodes = 2; plan->multi_node.scaling && nodes < lead->members.count && !progress.broken; nodes *= 2)
        if (!measure(lead, ALL_REDUCE, external, nodes, &progress))
            return false;
    EACH (collective, &collectives)
        if (!progress.broken && !measure(lead, (enum collective) * collective, external, SIZE_MAX, &progress))
            return false;
    return true;
}

bool multi_node_run(struct lead *lead)
{
    const struct nccl_tests_plan *theirs = &lead->facts.request.plan.nccl_tests;
    if (lead->facts.request.nodes.count < 2)
        lead->skipped = "it needs two nodes or more";
    return (theirs->instead || measure_all(lead, false)) && (!theirs->folder || measure_all(lead, true));
}
