/* The doctor check's line in the summary. */
#include <inttypes.h>

#include "checks/doctor/check.h"
#include "model/nccl_settings.h"
#include "model/result.h"

void doctor_summarize(struct text *line, const struct result *result)
{
    int64_t checked = 0, with_rdma = 0, with_gpudirect = 0, known = 0;
    const char *method = NULL;
    EACH (node, &result->nodes) {
        bool has_rdma = node->health.examined && inventory_has_rdma(node);
        const char *own = has_rdma ? health_gpudirect(&node->health) : NULL;
        checked += node->health.examined;
        with_rdma += has_rdma;
        known += has_rdma && (own || node->health.open_driver != UNKNOWN);
        with_gpudirect += own != NULL;
        method = method ? method : own;
    }
    if (!checked)
        return;
    text_add(line, "%" PRId64 " node%s checked, ", checked, plural(checked));
    if ((with_rdma && settings_ask_for_tcp(&result->request.plan.env)) || result->request.platform.fabric == FABRIC_TCP)
        text_add(line, "except for RDMA, because the plan asks for TCP");
    else if (!with_rdma)
        text_add(line, "with no RDMA port in use");
    else if (with_gpudirect == with_rdma)
        text_add(line, "with GPUDirect RDMA through %s", method);
    else if (with_gpudirect)
        text_add(line, "%" PRId64 " of them with GPUDirect RDMA", with_gpudirect);
    else
        text_add(line, "%s GPUDirect RDMA", known ? "without" : "with no sign of");
}
