/* The same sweep over each path that NCCL can take, with its log to show that it did. */
#include "checks/transports/check.h"
#include "sweep/job.h"
#include "sweep/judge/isolated_rails.h"

#define LOGGED "NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=INIT,NET,P2P,SHM", "NCCL_DEBUG_FILE=/dev/stdout"

static const char *const *const settings[] = {
    [TRANSPORT_NVLINK] = (const char *const[]){LOGGED, NULL},
    [TRANSPORT_RDMA] =
        (const char *const[]){LOGGED, "NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1", "NCCL_ALGO=Ring", NULL},
    /* NCCL_IB_DISABLE leaves a cloud's plugin in place, which NCCL_NET does not. NVLink may span nodes. */
    [TRANSPORT_SOCKETS] =
        (const char *const[]){LOGGED, "NCCL_IB_DISABLE=1", "NCCL_NET=Socket", "NCCL_MNNVL_ENABLE=0", NULL},
};

static struct sweep_spec order_for(const struct lead *lead, enum transport transport)
{
    struct sweep_spec order = sweep_spec_of(lead, ALL_REDUCE, &lead->facts.request.plan.single_node);
    order.transport = (int)transport;
    order.env = settings[transport];
    if (transport == TRANSPORT_SOCKETS)
        order.options.pace_s = SWEEP_PACE_S;
    return order;
}

static bool has_rdma(const struct lead *lead, size_t member)
{
    AUTO(list_free) nic_list nics = {0};
    member_nics(lead, member, &nics);
    /* A pod sees the node's RDMA devices in sysfs, whether or not it may use them. */
    return nics.count && nics.at[0]->kind != NIC_IP && lead->facts.request.platform.fabric != FABRIC_TCP;
}

/* Where the ring within a node stopped, the rails may not reach each other. Then each GPU meets only the same GPU of
 * another node, which tests every NIC on its own rail. */
static bool try_along_rails(struct lead *lead)
{
    struct sweep_spec order = order_for(lead, TRANSPORT_RDMA);
    EACH (sweep, &lead->facts.sweeps) {
        if (sweep_stopped_between_rails(&lead->facts, sweep)) {
            order.options.split = SPLIT_MOD;
            order.options.split_by = sweep->ranks;
            return sweep_pairs(lead, &order);
        }
    }
    return true;
}

bool transports_run(struct lead *lead)
{
    if (lead->backend != BACKEND_NCCL) {
        lead->skipped = "it needs GPUs";
        return true;
    }
    if (skip_for_one_rank(lead))
        return true;
    for (enum transport transport = TRANSPORT_NVLINK; transport <= TRANSPORT_RDMA; transport++) {
        AUTO(list_free) int_list healthy = {0};
        lead_members_fit_for(lead, transport == TRANSPORT_NVLINK ? WORK_WITHIN_NODE : WORK_WITH_OTHERS, &healthy);
        EACH (member, &healthy) {
            struct sweep_spec order = order_for(lead, transport);
            sweep_spec_place(lead, &order, member, 1);
            if (order.processes.count > 1 && (transport == TRANSPORT_NVLINK || has_rdma(lead, (size_t)*member)))
                sweep_job_add(lead, &order);
            list_free(&order.processes);
        }
        if (!jobs_run(lead))
            return false;
    }
    struct sweep_spec sockets = order_for(lead, TRANSPORT_SOCKETS);
    return try_along_rails(lead) && sweep_pairs(lead, &sockets);
}
