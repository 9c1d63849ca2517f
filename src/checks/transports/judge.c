/* Which transports were tested, and whether the plan has a limit for one that was not. */
#include "checks/transports/check.h"
#include "judge/findings.h"

bool result_has_transport(const struct result *result, enum transport transport)
{
    EACH (sweep, &result->benchmarks)
        if (sweep->transport == (int)transport && sweep_counts(sweep))
            return true;
    return false;
}

void judge_untried_transports(struct judge *judge)
{
    const struct request *request = &judge->result->request;
    const struct expect *order = &request->plan.expect;
    bool listed = plan_has_check(&request->plan, &transports_check);
    if (request->command != COMMAND_RUN || (request->checks_named && !listed))
        return;
    for (enum transport transport = TRANSPORT_RDMA; transport <= TRANSPORT_SOCKETS; transport++) {
        bool rdma = transport == TRANSPORT_RDMA;
        if (!isnan(rdma ? order->rdma_busbw_gbs : order->sockets_busbw_gbs) &&
            !result_has_transport(judge->result, transport))
            finding_add(judge, "coverage-short", NULL, NULL,
                        "the plan has min_%s_busbw_gbs, and nothing was measured to hold against it: that takes %s",
                        transport_names[transport],
                        !listed ? "the transports check, as in --suite standard"
                        : rdma  ? "a node with two GPUs and an RDMA device"
                                : "two nodes with GPUs");
    }
}
