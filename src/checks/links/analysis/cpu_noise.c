/* Readings that say more about the nodes' CPUs than about the fabric. */
#include "base/stats.h"
#include "checks/links/analysis/analysis.h"

/* A process that waits for a CPU for this share of the time may not keep a link full. */
#define STARVED_WAIT 0.25
/* A shorter wait, down to this, explains the loss of no more than twice its share. */
#define LEAST_WAIT 0.05
#define WAIT_FACTOR 1.5
enum { LEAST_REPEATS = 4, LEAST_PORTS = 4 };

static bool is_slow(const struct link_analysis *analysis, const struct reading *reading)
{
    const struct rail_view *rail = &analysis->rails.at[analysis->links->ports.at[reading->from].rail];
    double least_gbs = purpose_is_duplex(reading->purpose) ? SLOW_SHARE * rail->duplex_gbs
                       : rail->cpu_bound                   ? CPU_BOUND_SHARE * rail->usual_gbs
                                         : fmax(TOLERATED_SHARE * fmax(rail->usual_gbs, rail->peers_gbs),
                                                SLOW_SHARE * rail->expected_gbs);
    return reading->outcome == OUTCOME_MEASURED
               ? reading->lost <= 0 && reading->gbs < least_gbs
               : reading->outcome == OUTCOME_DEAD || reading->outcome == OUTCOME_STALLED;
}

bool reading_is_starved(const struct link_analysis *analysis, const struct reading *reading)
{
    if (!(reading->cpu_wait >= LEAST_WAIT))
        return false;
    double usual_gbs = analysis_rail(analysis, (size_t)reading->from)->usual_gbs;
    bool explains_loss = reading->cpu_wait >= analysis->slowing_wait && reading->outcome == OUTCOME_MEASURED &&
                         reading->gbs >= (1 - 2 * reading->cpu_wait) * usual_gbs;
    return (reading->cpu_wait >= analysis->starved_wait || explains_loss) && is_slow(analysis, reading);
}

/* A wait with which other pairs reached their full rate explains nothing. */
static void find_starved_waits(struct link_analysis *analysis)
{
    AUTO(list_free) real_list waits = {0};
    EACH (reading, &analysis->links->readings)
        if (reading->outcome == OUTCOME_MEASURED && reading->cpu_wait >= 0 && !is_slow(analysis, reading))
            *PUSH(&waits) = reading->cpu_wait;
    analysis->starved_wait = fmax(STARVED_WAIT, percentile(waits.at, waits.count, 75) * WAIT_FACTOR);
    analysis->slowing_wait = fmax(LEAST_WAIT, waits.count ? waits.at[waits.count / 2] * WAIT_FACTOR : 0);
}

void analysis_discard_starved(struct link_analysis *analysis)
{
    AUTO_FREE int64_t *surplus = xcalloc(analysis->rails.count, sizeof *surplus); /* of starved readings over others */
    find_starved_waits(analysis);
    EACH (reading, &analysis->links->readings) {
        int64_t rail = analysis->links->ports.at[reading->from].rail;
        bool starved = reading_is_starved(analysis, reading);
        if (starved)
            analysis->scores[reading - analysis->links->readings.at] = NAN;
        if (reading->purpose > PURPOSE_EVERY) /* the later rounds repeat the bad pairs alone */
            continue;
        surplus[rail] += starved ? 1 : -1;
        analysis->rails.at[rail].starved = surplus[rail] >= 0;
    }
}

double analysis_uncut_score(const struct link_analysis *analysis, size_t index)
{
    const struct reading *reading = &analysis->links->readings.at[index];
    const struct port *port = &analysis->links->ports.at[reading->from];
    double cut = port->bond_members > 1 ? 1 : fmax(reading->gbs / analysis->rails.at[port->rail].ceiling_gbs, 1);
    return analysis->scores[index] * cut;
}

/* On a small rail, one slow port is in half of the readings, and would pass for scatter. So the slowest is left out. */
static void mark_slowest_ports(const struct link_analysis *analysis, bool *slowest)
{
    EACH (rail, &analysis->rails) {
        const size_t *least = NULL;
        EACH_PORT (port, analysis, rail)
            if (!least || port_level(&analysis->ports[*port]) < port_level(&analysis->ports[*least]))
                least = port;
        if (least && rail->count >= LEAST_PORTS)
            slowest[*least] = port_level(&analysis->ports[*least]) < SLOW_SHARE;
    }
}

/* Readings of one side should agree, whether the side is slow or not, if their partners are good or are the same. */
static void add_repeats(const struct link_analysis *analysis, size_t port, enum way way, real_list *differences)
{
    const size_t *previous = NULL, *with_good = NULL;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        size_t partner = reading_end(reading, opposite(way));
        bool may_be_congested =
            *analysis_pairs_beside(analysis, reading) > FEW_PAIRS &&
            (reading->purpose == PURPOSE_ACROSS || reading->purpose == PURPOSE_EVERY ||
             reading->purpose == PURPOSE_RECHECK || analysis->ports[partner].leaf != analysis->ports[port].leaf);
        if (partner == port || reading->purpose == PURPOSE_HOST || may_be_congested ||
            !analysis_is_precise(analysis, reading) || !(analysis->scores[*i] > 0))
            continue;
        bool good = analysis->ports[partner].sides[opposite(way)].health == HEALTH_GOOD;
        const size_t *alike =
            previous && reading_end(&analysis->links->readings.at[*previous], opposite(way)) == partner ? previous
            : good                                                                                      ? with_good
                                                                                                        : NULL;
        if (alike)
            *PUSH(differences) = fabs(log(analysis_uncut_score(analysis, *i) / analysis_uncut_score(analysis, *alike)));
        previous = i;
        with_good = good ? i : with_good;
    }
}

void analysis_scatter(struct link_analysis *analysis)
{
    AUTO(list_free) real_list differences = {0}, deviations = {0};
    AUTO_FREE bool *slowest = xcalloc(analysis->links->ports.count, sizeof *slowest);
    size_t usual = 0;
    mark_slowest_ports(analysis, slowest);
    EACH (reading, &analysis->links->readings) {
        double score = analysis_uncut_score(analysis, (size_t)(reading - analysis->links->readings.at));
        if (score > 0 && reading->purpose != PURPOSE_HOST && analysis_is_precise(analysis, reading) &&
            !slowest[reading->from] && !slowest[reading->to]) {
            *PUSH(&deviations) = fabs(log(score));
            usual += fabs(score - 1) < 1 - TOLERATED_SHARE;
        }
    }
    /* Where many readings agree on the usual rate, it is the fabric that makes the others differ. */
    if (usual >= LEAST_REPEATS && 3 * usual >= deviations.count)
        return;
    for (size_t port = 0; port < analysis->links->ports.count; port++)
        EACH_WAY (way)
            if (!slowest[port])
                add_repeats(analysis, port, way, &differences);
    if (differences.count >= LEAST_REPEATS)
        analysis->scatter = median(differences.at, differences.count) / NORMAL_P50 / M_SQRT2;
    else if (deviations.count >= LEAST_REPEATS)
        analysis->scatter = median(deviations.at, deviations.count) / NORMAL_P50;
}

bool analysis_is_noisy(const struct link_analysis *analysis)
{
    /* A few readings can overstate the noise. */
    return analysis->noise > MOST_NOISE * (1 + 1.5 / sqrt((double)analysis->noise_samples)) ||
           analysis->scatter > MOST_SCATTER;
}

bool rail_is_unsteady(const struct link_analysis *analysis, const struct rail_view *rail)
{
    return rail->starved || fmax(analysis->scatter, analysis->noise) > MOST_SCATTER;
}
