/* Which transports were tested, and whether the plan has a limit for one that was not. */
#include "checks/transports/check.h"
#include "judge/findings.h"

bool result_has_transport(const struct result *result, enum transport transport)
{
    EACH (sweep, &result->benchmarks)
        if (sweep->transport == (int)transport && sweep_affects_verdict(sweep))
            return true;
    return false;
}

void judge_untried_transports(struct judge *judge)
{
    const struct request *request = &judge->result->request;
    const struct expect *expect = &request->plan.expect;
    bool listed = plan_has_check(&request->plan, &transports_check);
    if (request->command != COMMAND_RUN || (request->checks_named && !listed))
        return;
    for (enum transport transport = TRANSPORT_RDMA; transport <= TRANSPORT_SOCKETS; transport++) {
        bool rdma = transport == TRANSPORT_RDMA;
        if (!isnan(rdma ? expect->rdma_busbw_gbs : expect->sockets_busbw_gbs) &&
            !result_has_transport(judge->result, transport))
            finding_add(judge, "coverage-short", NULL, NULL,
                        "the plan has min_%s_busbw_gbs, but that bandwidth was not measured. Measuring it needs %s",
                        transport_names[transport],
                        !listed ? "the transports check, which is part of --suite standard"
                        : rdma  ? "a node with two GPUs and an RDMA device"
                                : "two nodes with GPUs");
    }
}
