#include "checks/links/analysis/slow_paths.h"

#include "checks/links/analysis/port_health.h"

bool analysis_is_on_clean_path(const struct link_analysis *analysis, size_t index)
{
    const struct reading *reading = analysis_reading(analysis, index);
    const struct leaf_state *from = analysis_leaf(analysis, (size_t)reading->from),
                            *to = analysis_leaf(analysis, (size_t)reading->to);
    return !isnan(analysis->scores[index]) && reading->purpose != PURPOSE_HOST_MEMORY &&
           analysis_ends_are_good(analysis, reading) &&
           (from == to ||
            (from->directions[SENDS].health < UPLINK_SUSPECT && to->directions[RECEIVES].health < UPLINK_SUSPECT));
}

int analysis_idle_repeats(const struct link_analysis *analysis, const struct reading *reading, double *best)
{
    int count = 0;
    *best = NAN;
    EACH_READING (i, analysis, reading->from) {
        const struct reading *other = analysis_reading(analysis, *i);
        if (other->purpose == PURPOSE_IDLE_FABRIC && other->to == reading->to && !isnan(analysis->scores[*i])) {
            *best = fmax(*best, analysis->scores[*i]);
            count++;
        }
    }
    return count;
}

bool analysis_is_slow_path(const struct link_analysis *analysis, size_t index, double *best)
{
    const struct reading *reading = analysis_reading(analysis, index);
    return reading->purpose == PURPOSE_IDLE_FABRIC && analysis_is_on_clean_path(analysis, index) &&
           analysis_idle_repeats(analysis, reading, best) >= 2 &&
           *best < fmax(analysis_slow_path_threshold(analysis), VERY_SLOW_SHARE);
}

bool rail_has_slow_path(const struct link_analysis *analysis, const struct rail_state *rail)
{
    double best;
    EACH_PORT (port, analysis, rail)
        EACH_READING (i, analysis, *port)
            if (analysis_is_slow_path(analysis, *i, &best))
                return true;
    return false;
}
