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

/* How likely a stop is to have caused the others. If a process died, failed by itself or hung, that is why the others
 * failed, whichever of them reported first. */
static int root_cause_rank(const json_t *report)
{
    switch (report_stop_kind(report)) {
    case STOP_LOST:
    case STOP_UNKILLABLE:
        return 5;
    case STOP_CRASHED:
        return 4;
    case STOP_FAILED:
        return stop_may_be_network(report) ? 1 : 3;
    case STOP_SILENT:
        return 2;
    case STOP_STALLED:
        return 1;
    default:
        return 0;
    }
}

const json_t *reports_first_stop(const json_t *reports)
{
    const json_t *first = NULL, *report;
    int highest = 0;
    size_t i;
    json_array_foreach (reports, i, report) {
        int rank = root_cause_rank(report);
        first = rank > highest ? report : first;
        highest = MAX(highest, rank);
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
