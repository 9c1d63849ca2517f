#include "report/progress.h"

#include "base/text.h"

char *progress_line(const struct facts *facts, const json_t *record)
{
    int kind = fact_kind(record);
    if (kind == FACT_INCIDENT && facts->incidents.count <= MOST_FAULTS_IN_PROGRESS) {
        const struct incident *incident = &facts->incidents.at[facts->incidents.count - 1];
        return xformat("%s  %s%s%s", incident->cause, incident->node ? incident->node : "", incident->node ? ": " : "",
                       incident->detail);
    }
    if (kind == FACT_PROGRESS)
        return xstrdup(facts->progress);
    char *line = NULL;
    EACH_HOOK (check, progress)
        line = line ? line : check->progress(facts, record);
    return line;
}

char *progress_so_far(const struct facts *facts)
{
    char *line = NULL;
    for (int check = 0; !line && check < check_count; check++)
        line = checks[check]->progress ? checks[check]->progress(facts, NULL) : NULL;
    line = line ? line : xstrdup(facts->progress);
    line = line ? line : shared_sweep->hooks.progress(facts, NULL);
    return line ? line : xstrdup("no sweep has begun");
}
