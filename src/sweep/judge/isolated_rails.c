#include "sweep/judge/isolated_rails.h"

#include "base/text.h"

static bool is_ring_in_one_node(const struct sweep *sweep)
{
    return sweep->transport == TRANSPORT_RDMA && sweep->node_count == 1 && sweep_affects_verdict(sweep);
}

static bool has_several_rdma_ports(const struct inventory *node)
{
    size_t ports = 0;
    for (size_t i = 0; node && i < node->nics.count; i++)
        ports += node->nics.at[i].in_fabric && node->nics.at[i].kind != NIC_IP && node->nics.at[i].up;
    return ports > 1;
}

/* RoCE without a route gives the same error as a wrong GID. Only a second node can tell the two apart. */
static bool may_be_unreachable_peer(const struct facts *facts, const struct worker_stop *stop)
{
    static const char *const causes[] = {"collective-failed", "peer-lost", "rdma-retry-exceeded", NULL};
    if (stop->kind == STOP_FAILED)
        return stop->cause && (name_index(causes, stop->cause) >= 0 ||
                               (streq(stop->cause, "gid-index-wrong") && facts->nodes.count > 1));
    return stop->kind != STOP_CRASHED && stop->kind != STOP_UNKILLABLE;
}

bool sweep_stopped_between_rails(const struct facts *facts, const struct sweep *sweep)
{
    if (!is_ring_in_one_node(sweep) || sweep->rows.count ||
        !has_several_rdma_ports(facts_node(facts, sweep_only_node(sweep))))
        return false;
    bool stopped_by_itself = false;
    EACH (stop, &sweep->stops) {
        if (!may_be_unreachable_peer(facts, stop))
            return false;
        stopped_by_itself |= stop->kind != STOP_ENDED;
    }
    EACH (other, &facts->sweeps)
        if (is_ring_in_one_node(other) && other->rows.count)
            return false;
    return stopped_by_itself;
}

static bool worked_along_rails(const struct facts *facts, const char *node)
{
    EACH (sweep, &facts->sweeps)
        if (sweep->transport == TRANSPORT_RDMA && sweep->node_count > 1 && sweep->complete &&
            strings_have(&sweep->nodes, node))
            return true;
    return false;
}

bool judge_stop_between_rails(struct judge *judge, struct sweep *sweep, const char *label)
{
    if (!sweep_stopped_between_rails(judge->facts, sweep))
        return false;
    bool rails_work = worked_along_rails(judge->facts, sweep_only_node(sweep));
    int status = rails_work ? STATUS_WARN : STATUS_INCOMPLETE;
    sweep->status = status;
    EACH (finding, &judge->result->findings)
        if (streq(finding->cause, "rails-isolated") && finding->status == status)
            return true;
    finding_add(judge, "rails-isolated", NULL, NULL,
                "%s sends from each NIC of a node to the next NIC, and did not finish on any node. %s", label,
                rails_work ? "RDMA works between the same NICs of two nodes, so the rails do not reach each other"
                           : "Either the rails do not reach each other, or RDMA does not work at all")
        ->status = status;
    return true;
}
