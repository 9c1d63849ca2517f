#include "lead/job_reports.h"

#include "base/text.h"

int report_stop_kind(const json_t *report)
{
    return name_index(stop_names, json_get_text(json_object_get(report, "stop"), "kind"));
}

bool stop_may_be_network(const json_t *report)
{
    static const char *const causes[] = {"rank-hung", "collective-failed", "peer-lost", NULL};
    const char *cause = json_get_text(json_object_get(report, "stop"), "cause");
    int kind = report_stop_kind(report);
    return kind == STOP_STALLED || kind == STOP_SILENT ||
           (kind == STOP_FAILED && (!cause || name_index(causes, cause) >= 0));
}

const json_t *reports_first_stop(const json_t *reports)
{
    const json_t *first = NULL, *report;
    int gravest = 0;
    size_t i;
    json_array_foreach (reports, i, report) {
        /* A process that died, had trouble of its own or fell silent is why the others failed, whoever said so
         * first. */
        int kind = report_stop_kind(report);
        int gravity = kind == STOP_LOST || kind == STOP_UNKILLABLE          ? 5
                      : kind == STOP_CRASHED                                ? 4
                      : kind == STOP_FAILED && !stop_may_be_network(report) ? 3
                      : kind == STOP_SILENT                                 ? 2
                                            : kind == STOP_FAILED || kind == STOP_STALLED;
        first = gravity > gravest ? report : first;
        gravest = MAX(gravest, gravity);
    }
    return first;
}

void lead_record_stop(struct lead *lead, const json_t *report)
{
    const json_t *stop = json_object_get(report, "stop");
    const char *cause = json_get_text(stop, "cause"), *device = json_get_text(stop, "device");
    int kind = report_stop_kind(report);
    if (kind == STOP_LOST)
        return;
    AUTO_FREE char *detail =
        xformat("its worker%s%s %s", device ? " on " : "", device ? device : "", json_get_text(stop, "detail"));
    lead_record(lead, fact_worker_incident(lead->check,
                                           kind == STOP_UNKILLABLE               ? "worker-unkillable"
                                           : kind == STOP_CRASHED                ? "rank-crashed"
                                           : kind == STOP_SILENT                 ? "rank-hung"
                                           : cause && !streq(cause, "peer-lost") ? cause
                                                                                 : "collective-failed",
                                           json_get_text(stop, "node"), detail));
}
