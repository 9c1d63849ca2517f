#include "checks/links/analysis/variation.h"

#include "base/stats.h"
#include "checks/links/analysis/rates.h"

enum { MIN_REPEATS = 4, MIN_PORTS = 4 };

/* On a small rail, one slow port is in half of the readings, which would look like scatter. So the slowest port is left
 * out. */
static void mark_slowest_ports(const struct link_analysis *analysis, bool *slowest)
{
    EACH (rail, &analysis->rails) {
        const size_t *least = NULL;
        EACH_PORT (port, analysis, rail)
            if (!least || port_score(&analysis->ports[*port]) < port_score(&analysis->ports[*least]))
                least = port;
        if (least && rail->count >= MIN_PORTS)
            slowest[*least] = port_score(&analysis->ports[*least]) < SLOW_SHARE;
    }
}

/* Adds the differences between readings that should agree. Those of one direction of a port should, even if the port is
 * slow, when their partners are good or are the same port. */
static void add_repeats(const struct link_analysis *analysis, size_t port, enum direction dir, real_list *differences)
{
    const size_t *previous = NULL, *with_good = NULL;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = analysis_reading(analysis, *i);
        size_t partner = reading_end(reading, opposite(dir));
        bool may_be_congested =
            *analysis_pairs_in_round(analysis, reading) > FEW_PAIRS &&
            (reading->purpose == PURPOSE_ACROSS || reading->purpose == PURPOSE_ALL_PAIRS ||
             reading->purpose == PURPOSE_RECHECK || analysis->ports[partner].leaf != analysis->ports[port].leaf);
        if (partner == port || reading->purpose == PURPOSE_HOST_MEMORY || may_be_congested ||
            !analysis_is_precise(analysis, reading) || !(analysis->scores[*i] > 0))
            continue;
        bool good = analysis->ports[partner].directions[opposite(dir)].health == HEALTH_GOOD;
        const size_t *alike =
            previous && reading_end(&analysis->links->readings.at[*previous], opposite(dir)) == partner ? previous
            : good                                                                                      ? with_good
                                                                                                        : NULL;
        if (alike)
            *PUSH(differences) =
                fabs(log(analysis_uncapped_score(analysis, *i) / analysis_uncapped_score(analysis, *alike)));
        previous = i;
        with_good = good ? i : with_good;
    }
}

void analysis_measure_scatter(struct link_analysis *analysis)
{
    AUTO(list_free) real_list differences = {0}, deviations = {0};
    AUTO_FREE bool *slowest = xcalloc(analysis->links->ports.count, sizeof *slowest);
    size_t usual = 0;
    mark_slowest_ports(analysis, slowest);
    EACH (reading, &analysis->links->readings) {
        double score = analysis_uncapped_score(analysis, (size_t)(reading - analysis->links->readings.at));
        if (score > 0 && reading->purpose != PURPOSE_HOST_MEMORY && analysis_is_precise(analysis, reading) &&
            !slowest[reading->from] && !slowest[reading->to]) {
            *PUSH(&deviations) = fabs(log(score));
            usual += fabs(score - 1) < 1 - TOLERATED_SHARE;
        }
    }
    /* If many readings agree on the usual rate, the others differ because of the fabric and not because of scatter. */
    if (usual >= MIN_REPEATS && 3 * usual >= deviations.count)
        return;
    for (size_t port = 0; port < analysis->links->ports.count; port++)
        EACH_DIRECTION (dir)
            if (!slowest[port])
                add_repeats(analysis, port, dir, &differences);
    if (differences.count >= MIN_REPEATS)
        analysis->repeat_noise = median(differences.at, differences.count) / NORMAL_P50 / M_SQRT2;
    else if (deviations.count >= MIN_REPEATS)
        analysis->repeat_noise = median(deviations.at, deviations.count) / NORMAL_P50;
}

bool analysis_is_noisy(const struct link_analysis *analysis)
{
    /* A few readings can overstate the noise. */
    return analysis->noise > MAX_NOISE * (1 + 1.5 / sqrt((double)analysis->noise_samples)) ||
           analysis->repeat_noise > MAX_SCATTER;
}

bool rail_is_unsteady(const struct link_analysis *analysis, const struct rail_state *rail)
{
    return rail->starved || fmax(analysis->repeat_noise, analysis->noise) > MAX_SCATTER;
}
