/* Pairs of good ports that are slow, and whether they stay slow with nothing else running. */
#include "checks/links/analysis/analysis.h"

bool analysis_is_open_path(const struct link_analysis *analysis, size_t reading)
{
    const struct reading *read = &analysis->links->readings.at[reading];
    const struct leaf_view *from = analysis_leaf(analysis, (size_t)read->from),
                           *to = analysis_leaf(analysis, (size_t)read->to);
    return !isnan(analysis->scores[reading]) && read->purpose != PURPOSE_HOST &&
           analysis_ends_are_good(analysis, read) &&
           (from == to || (from->sides[SENDS].uplink < UPLINK_SUSPECT && to->sides[RECEIVES].uplink < UPLINK_SUSPECT));
}

int analysis_quiet_repeats(const struct link_analysis *analysis, const struct reading *reading, double *best)
{
    int count = 0;
    *best = NAN;
    EACH_READING (i, analysis, reading->from) {
        const struct reading *other = &analysis->links->readings.at[*i];
        if (other->purpose == PURPOSE_QUIET && other->to == reading->to && !isnan(analysis->scores[*i])) {
            *best = fmax(*best, analysis->scores[*i]);
            count++;
        }
    }
    return count;
}

bool analysis_is_slow_path(const struct link_analysis *analysis, size_t index, double *best)
{
    const struct reading *reading = &analysis->links->readings.at[index];
    return reading->purpose == PURPOSE_QUIET && analysis_is_open_path(analysis, index) &&
           analysis_quiet_repeats(analysis, reading, best) >= 2 &&
           *best < fmax(analysis_slow_bar(analysis), FAILING_SHARE);
}

bool rail_has_slow_path(const struct link_analysis *analysis, const struct rail_view *rail)
{
    double best;
    EACH_PORT (port, analysis, rail)
        EACH_READING (i, analysis, *port)
            if (analysis_is_slow_path(analysis, *i, &best))
                return true;
    return false;
}
