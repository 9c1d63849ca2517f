/* The soak's line in the report. */
#include <inttypes.h>

#include "checks/soak/check.h"
#include "model/result.h"

void soak_summarize(struct text *line, const struct result *result)
{
    const struct soak *soak = &result->soak;
    double planned_s = result->request.plan.soak.duration_s;
    bool has_collectives = false;
    if (!soak->parts.count)
        return;
    EACH (window, &soak->windows)
        has_collectives |= window->collectives.count > 0;
    text_add(line, "%zu %s%s ran %" PRId64 " round%s%s in %s", soak->parts.count,
             soak->parts.at->device ? "GPU" : "node", plural((int64_t)soak->parts.count), soak->rounds,
             plural(soak->rounds), has_collectives ? "" : " without collectives", seconds_label(soak->duration_s).text);
    if (soak->duration_s < planned_s)
        text_add(line, " of the planned %s", seconds_label(planned_s).text);
    text_add(line, ", with %zu fault%s", soak->faults.count, plural((int64_t)soak->faults.count));
}
