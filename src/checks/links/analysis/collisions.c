/* Whether dips that look like collisions are any. */
#include "checks/links/analysis/analysis.h"

bool analysis_is_stray_dip(const struct link_analysis *analysis, size_t reading)
{
    if (!analysis_is_dip(analysis, reading))
        return false;
    const struct reading *read = &analysis->links->readings.at[reading];
    bool loaded = read->purpose == PURPOSE_ACROSS || read->purpose == PURPOSE_EVERY || read->purpose == PURPOSE_SPLIT;
    bool ordered = loaded && !analysis_is_local(analysis, read) && analysis->ordered_share < 1 &&
                   analysis->flows[reading].score >= analysis->ordered_share / 2;
    bool stray = !ordered && analysis_is_deep(analysis, reading);
    EACH_WAY (way) {
        size_t port = reading_end(read, way);
        stray = stray && !analysis_is_at_fault(analysis, port) && !analysis_is_in_group(analysis, port) &&
                (analysis_is_local(analysis, read) || analysis_leaf(analysis, port)->sides[way].uplink == UPLINK_FINE);
    }
    return stray;
}

static bool dips_in_several_rounds(const struct link_analysis *analysis, size_t port)
{
    int64_t round = 0;
    EACH_READING (i, analysis, port) {
        if (!analysis_is_stray_dip(analysis, *i))
            continue;
        if (round && round != analysis->links->readings.at[*i].round)
            return true;
        round = analysis->links->readings.at[*i].round;
    }
    return false;
}

/* Colliding routes slow other ports each time, and oversubscription slows many. */
static bool routes_collide(const struct link_analysis *analysis, const struct rail_view *rail, bool *repeats)
{
    AUTO_FREE int(*flows)[2] =
        xcalloc((size_t)links_rounds(analysis->links) + 1, sizeof *flows); /* by round and turn */
    size_t repeating = 0;
    EACH_PORT (port, analysis, rail)
        repeating += repeats[*port] = dips_in_several_rounds(analysis, *port);
    EACH_PORT (port, analysis, rail) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            if (analysis->flows[*i].may_collide && reading_end(reading, SENDS) == *port && !repeats[*port] &&
                !repeats[reading->to] && analysis_is_stray_dip(analysis, *i) && flows[reading->round][reading->back]++)
                return true;
        }
    }
    return repeating > 2 + rail->count / 8;
}

void analysis_doubt_collisions(struct link_analysis *analysis)
{
    AUTO_FREE bool *repeats = xcalloc(analysis->links->ports.count, sizeof *repeats);
    EACH (rail, &analysis->rails) {
        if (routes_collide(analysis, rail, repeats))
            continue;
        EACH_PORT (port, analysis, rail) {
            int dips = 0;
            EACH_READING (i, analysis, *port)
                dips += analysis_is_stray_dip(analysis, *i);
            analysis->ports[*port].dips.not_collisions = dips > 1;
        }
    }
}
