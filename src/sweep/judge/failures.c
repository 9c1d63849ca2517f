/* Why a sweep's workers did not finish. One worker's trouble stops them all, so most stops are only its echo. */
#include <inttypes.h>

#include "base/text.h"
#include "sweep/judge/locate_gpus.h"
#include "sweep/judge/sweep.h"

static const char *detail_of(const struct worker_stop *stop)
{
    return stop->detail ? stop->detail : "no detail was recorded";
}

/* The lead adds the causes that it finds in NCCL's warnings as stops of no process. */
static bool has_diagnosis(const struct sweep *sweep)
{
    EACH (stop, &sweep->stops)
        if (stop->kind == STOP_FAILED && stop->process == UNKNOWN && !sweep->source &&
            !streq(stop->cause, "collective-failed"))
            return true;
    return false;
}

static bool has_killed_process(const struct sweep *sweep)
{
    EACH (stop, &sweep->stops)
        if (stop->kind == STOP_CRASHED || streq(stop->cause, "out-of-memory"))
            return true;
    return false;
}

/* Between nodes, an error of the network shows on the healthy end as well as on the faulty one. The user's own
 * nccl-tests are started by one node for all. */
static bool is_witness(const struct sweep *sweep, const struct worker_stop *stop)
{
    if (stop->kind != STOP_FAILED || streq(stop->cause, "peer-lost"))
        return stop->kind == STOP_FAILED;
    if (streq(stop->cause, "collective-failed") && (has_killed_process(sweep) || has_diagnosis(sweep)))
        return true;
    return sweep->node_count > 1 && stop->process != UNKNOWN &&
           (streq(stop->cause, "collective-failed") || (sweep->external && !streq(stop->cause, "gpu-busy")));
}

/* With every GPU of the bus in sight, too many ranks are the call's fault. */
static bool asks_too_much(const struct judge *judge, const struct worker_stop *stop)
{
    const struct inventory *node = facts_node(judge->facts, stop->node);
    return streq(stop->cause, "too-many-ranks") && node && node->probed &&
           (node->gpus_limited_by || node->gpus.count >= node->pci_gpus.count);
}

static bool is_first_cause(const struct sweep *sweep, const struct worker_stop *stop)
{
    return stop->kind == STOP_CRASHED || (stop->kind == STOP_FAILED && !is_witness(sweep, stop));
}

/* Several processes of a node that stop for one cause are one finding, and no one GPU's. A GPU in use is always named,
 * and so is each that failed while another process of its node was working. */
static size_t count_alike(const struct sweep *sweep, const struct worker_stop *stop, bool *first)
{
    size_t alike = 0;
    bool is_own = stop->device && streq(stop->cause, "gpu-busy"), has_earlier = false;
    EACH (other, &sweep->stops) {
        if (other != stop && (!streq(other->node, stop->node) || other->process == UNKNOWN))
            continue;
        bool same_error =
            other->kind == stop->kind && (other->cause == stop->cause || streq(other->cause, stop->cause));
        alike += same_error;
        has_earlier |= same_error && other < stop;
        is_own |= stop->device && other->kind == STOP_STALLED;
    }
    *first = is_own || !has_earlier;
    return is_own ? 1 : alike;
}

static void judge_error(struct judge *judge, const struct sweep *sweep, const struct worker_stop *stop,
                        const char *label)
{
    bool first;
    size_t alike = count_alike(sweep, stop, &first);
    const char *cause = stop->kind == STOP_CRASHED ? "rank-crashed" : stop->cause ? stop->cause : "unrecognized-error";
    if (asks_too_much(judge, stop))
        finding_add(judge, cause, NULL, NULL, "%s", detail_of(stop))->status = STATUS_INCOMPLETE;
    else if (stop->process == UNKNOWN)
        finding_add(judge, cause, stop->node, stop->device, "%s", detail_of(stop));
    else if (alike > 1 && first)
        finding_add(judge, cause, stop->node, NULL, "%s: %zu processes %s", label, alike, detail_of(stop));
    else if (first)
        finding_add(judge, cause, stop->node, stop->device, "%s: process %" PRId64 " %s", label, stop->process,
                    detail_of(stop));
}

/* Where several ranks fell silent, but all on one node, while ranks of other nodes waited. */
static const struct worker_stop *silent_node(const struct sweep *sweep)
{
    const struct worker_stop *silent = NULL;
    bool others_waited = false;
    EACH (stop, &sweep->stops) {
        if (stop->kind == STOP_SILENT && silent && !streq(stop->node, silent->node))
            return NULL;
        silent = stop->kind == STOP_SILENT ? stop : silent;
    }
    EACH (stop, &sweep->stops)
        others_waited |=
            silent && !streq(stop->node, silent->node) && (stop->kind == STOP_STALLED || stop->kind == STOP_WAITING);
    return others_waited ? silent : NULL;
}

static bool name_hung_nodes(struct judge *judge, const struct sweep *sweep, const char *label)
{
    AUTO(strings_free) string_list alone = {0}, in_pairs = {0};
    locate_hung_nodes(judge->facts, sweep, &alone, &in_pairs);
    EACH (node, &alone)
        finding_add(judge, "rank-hung", *node, NULL, "%s hung, and so did this node's GPUs by themselves", label);
    EACH (node, &in_pairs)
        finding_add(judge, "rank-hung", *node, NULL,
                    "%s hung. In pairs, this node hung with each of 2 partners, which finished with others", label);
    return alone.count || in_pairs.count;
}

static void judge_hang(struct judge *judge, const struct sweep *sweep, const char *label)
{
    const struct worker_stop *absentee = sweep_silent_worker(sweep), *example = NULL;
    if (absentee) {
        finding_add(judge, "rank-hung", absentee->node, absentee->device, "%s: process %" PRId64 " %s%s", label,
                    absentee->process, detail_of(absentee), sweep->stops.count > 1 ? "; the others waited for it" : "");
        return;
    }
    const struct worker_stop *one_of_many = silent_node(sweep);
    if (one_of_many) {
        finding_add(judge, "rank-hung", one_of_many->node, NULL,
                    "%s: several of its processes %s; the other nodes waited for them", label, detail_of(one_of_many));
        return;
    }
    if (name_hung_nodes(judge, sweep, label))
        return;
    AUTO_LOCATION location = locate_gpus(judge->facts, judge->catalog, sweep);
    EACH (culprit, &location.culprits)
        if (culprit->trouble == TROUBLE_HUNG)
            finding_add(judge, "rank-hung", culprit->device->node, culprit->device->name,
                        "%s hung. In pairs, this GPU (%s) hung with each of %" PRId64
                        " partners, and the others finished",
                        label, culprit->device->pci, culprit->partners);
    EACH (stop, &sweep->stops)
        if (!example && (stop->kind == STOP_STALLED || stop->kind == STOP_SILENT))
            example = stop;
    if (!location_has_culprit(&location, TROUBLE_HUNG) && example)
        finding_add(judge, "rank-hung", sweep_only_node(sweep), NULL, "%s hung, and %s (process %" PRId64 " %s)", label,
                    !sweep->pairs.count     ? "no rank stood out from the others"
                    : sweep->node_count > 1 ? "tests on fewer nodes did not single out one"
                                            : "tests in pairs did not single out a GPU",
                    example->process, detail_of(example));
}

static void judge_witness(struct judge *judge, const struct sweep *sweep, const struct worker_stop *stop,
                          const char *label)
{
    const char *cause = stop->cause && !streq(stop->cause, "peer-lost") ? stop->cause : "collective-failed";
    if (sweep->node_count > 1 && stop->node && !sweep->source)
        finding_add(judge, cause, NULL, NULL, "%s: as seen from %s, it %s", label, stop->node, detail_of(stop));
    else
        finding_add(judge, cause, sweep_only_node(sweep), NULL, "%s", detail_of(stop));
}

void judge_stops(struct judge *judge, const struct sweep *sweep, const char *label)
{
    size_t before = judge->result->findings.count;
    bool void_sweep = sweep_has_stop(sweep, STOP_LOST);
    EACH (stop, &sweep->stops)
        if (!void_sweep && is_first_cause(sweep, stop))
            judge_error(judge, sweep, stop, label);
    if (!void_sweep && sweep_hung(sweep))
        judge_hang(judge, sweep, label);
    for (size_t i = before; sweep->backend == BACKEND_HOST && i < judge->result->findings.count; i++)
        if (streq(judge->result->findings.at[i].cause, "rank-hung"))
            replace_string(&judge->result->findings.at[i].fix,
                           "Look in `dmesg` for a stuck process or a link that went down, and check that the nodes "
                           "reach each other on every NIC. If it was only slow, raise the plan's hang_timeout or -T.");
    const struct worker_stop *witness = NULL;
    EACH (stop, &sweep->stops)
        if (is_witness(sweep, stop) && (!witness || streq(witness->cause, "peer-lost")))
            witness = stop;
    if (witness && !void_sweep && judge->result->findings.count == before && judge->facts->end.reason == END_FINISHED)
        judge_witness(judge, sweep, witness, label);
    EACH (stop, &sweep->stops)
        if (stop->kind == STOP_UNKILLABLE)
            finding_add(judge, "worker-unkillable", stop->node, stop->device, "%s", detail_of(stop));
}
