/* Whether each direction of each port is as fast as its peers. The lines follow the noise and the number of readings,
 * and a side that lies between them is measured again. */
#include "base/stats.h"
#include "checks/links/analysis/analysis.h"

#define LEAST_NOISE 0.005
/* How far above the failing level a single reading or a mean must be to pass, in its standard deviations. */
#define SINGLE_MARGIN 3.7
#define MEAN_MARGIN 3.2
/* With more of its flows slowed, a rail is congested enough to hold a healthy port to one low rate. */
#define CONGESTED_SHARE 0.15
/* So slow a side is told from its peers through any noise that can be judged at all. */
#define GROSS_SHARE 0.5
enum { GROSS_READINGS = 4 };
/* The variance of a median, over that of a mean. */
#define MEDIAN_VARIANCE M_PI_2

static const struct side_view *side_at(const struct link_analysis *analysis, const struct reading *reading,
                                       enum way way)
{
    return &analysis->ports[reading_end(reading, way)].sides[way];
}

static void set_cleared(struct port_view *port, enum way way, bool cleared)
{
    port->sides[way].health = !cleared ? HEALTH_DOUBTFUL : port->faulty ? HEALTH_FAIR : HEALTH_GOOD;
}

bool analysis_ends_are_good(const struct link_analysis *analysis, const struct reading *reading)
{
    return side_at(analysis, reading, SENDS)->health == HEALTH_GOOD &&
           side_at(analysis, reading, RECEIVES)->health == HEALTH_GOOD &&
           !mtus_differ(analysis->links->ports.at[reading->from].mtu, analysis->links->ports.at[reading->to].mtu);
}

/* From the rounds that load no uplink, so that congestion is not taken for noise. */
static void estimate_noise(struct link_analysis *analysis)
{
    AUTO(list_free) real_list deviations = {0};
    EACH (reading, &analysis->links->readings) {
        double score = analysis_uncut_score(analysis, (size_t)(reading - analysis->links->readings.at));
        bool unloaded = reading->purpose == PURPOSE_NEAR || reading->purpose == PURPOSE_REPEAT ||
                        reading->purpose == PURPOSE_WITNESS;
        /* Without a topology, neighbours in the list may still share an uplink. */
        if (unloaded && score > (analysis_is_local(analysis, reading) ? 0 : LOW_FLOW) &&
            analysis_is_precise(analysis, reading) &&
            analysis->ports[reading->from].leaf == analysis->ports[reading->to].leaf &&
            fmin(side_at(analysis, reading, SENDS)->best, side_at(analysis, reading, RECEIVES)->best) >= TYPICAL_SHARE)
            *PUSH(&deviations) = fabs(score - 1);
    }
    analysis->noise_samples = deviations.count;
    /* The wider figure allows for a long tail, but a few slow paths must not pass for noise. */
    double wide = percentile(deviations.at, deviations.count, 80) / NORMAL_P80;
    double middle = deviations.count ? deviations.at[(deviations.count - 1) / 2] : NAN;
    analysis->noise = fmax(fmin(wide, 2 * middle / NORMAL_P50), LEAST_NOISE);
}

void analysis_screen_sides(struct link_analysis *analysis)
{
    for (size_t i = 0; i < analysis->links->ports.count; i++)
        EACH_WAY (way)
            analysis->ports[i].sides[way] = (struct side_view){.best = NAN, .typical = NAN, .from_host = NAN};
    EACH (reading, &analysis->links->readings) {
        double score = analysis->scores[reading - analysis->links->readings.at];
        bool crosses = analysis->ports[reading->from].leaf != analysis->ports[reading->to].leaf;
        if (isnan(score))
            continue;
        EACH_WAY (way) {
            struct port_view *port = &analysis->ports[reading_end(reading, way)];
            struct side_view *side = &port->sides[way];
            if (reading->purpose == PURPOSE_HOST) {
                side->from_host = fmax(side->from_host, score);
                continue;
            }
            side->best = fmax(side->best, score);
            set_cleared(port, way, side->best >= TOLERATED_SHARE);
            analysis->leaves.at[port->leaf].sides[way].proven |= crosses && score >= TOLERATED_SHARE;
        }
    }
    estimate_noise(analysis);
}

/* With more noise than MOST_NOISE the check is incomplete, so the lines for passing need not follow it further. */
static double passing_noise(const struct link_analysis *analysis)
{
    return fmin(analysis->noise, MOST_NOISE);
}

double analysis_failing_level(const struct link_analysis *analysis)
{
    return TOLERATED_SHARE - FAILING_GAP * passing_noise(analysis);
}

static double pass_line(const struct link_analysis *analysis, size_t readings)
{
    return analysis_failing_level(analysis) + MEAN_MARGIN * passing_noise(analysis) / sqrt((double)readings);
}

double analysis_fail_line(const struct link_analysis *analysis, const struct rail_view *rail, double readings)
{
    /* More ports give chance more tries. The usual rate and the noise are estimates too. */
    double margin = 3.5 + 0.17 * log((double)analysis->links->ports.count), samples = fmax((double)rail->samples, 1);
    double error = analysis->noise * (1 + 1 / sqrt(samples)) * sqrt(1 / readings + MEDIAN_VARIANCE / samples);
    return fmax(TOLERATED_SHARE - margin * error, 0.5);
}

double analysis_slow_bar(const struct link_analysis *analysis)
{
    return fmin(SLOW_SHARE, 1 - 3 * analysis->noise);
}

/* A reading is no faster than either of its ends, so a fast one clears a side whoever the partner was. */
static bool is_fast(const struct link_analysis *analysis, size_t port, enum way way)
{
    double best = 0, sum = 0;
    size_t count = 0;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        if (reading_end(reading, way) != port || reading->purpose == PURPOSE_HOST || isnan(analysis->scores[*i]) ||
            analysis->flows[*i].slowed || !analysis_is_precise(analysis, reading))
            continue;
        best = fmax(best, analysis->scores[*i]);
        sum += analysis->scores[*i];
        count++;
    }
    return count &&
           (best >= fmax(TYPICAL_SHARE, analysis_failing_level(analysis) + SINGLE_MARGIN * passing_noise(analysis)) ||
            sum / (double)count >= pass_line(analysis, count));
}

bool analysis_is_witness(const struct link_analysis *analysis, size_t reading, size_t port, enum way way)
{
    const struct reading *read = &analysis->links->readings.at[reading];
    size_t other = reading_end(read, opposite(way));
    if (reading_end(read, way) != port || read->purpose == PURPOSE_HOST || isnan(analysis->scores[reading]) ||
        !analysis_is_precise(analysis, read) || analysis->ports[other].sides[opposite(way)].health != HEALTH_GOOD)
        return false;
    /* A slow NIC has one rate under any load. A rate that falls beside other slow flows may be an uplink's. */
    if (analysis->flows[reading].slowed && analysis->flows[reading].crowded)
        return false;
    const struct leaf_view *own = analysis_leaf(analysis, port), *far = analysis_leaf(analysis, other);
    /* A port that is alone on its leaf can't be told from that leaf's uplink, and its finding says so. */
    return own == far || (far->sides[opposite(way)].proven && (own->sides[way].proven || own->count == 1));
}

/* A few readings far under the others, as when a partner dips, count as only a little under. */
static double steady_mean(const struct link_analysis *analysis, real_list *scores)
{
    double least = median(scores->at, scores->count) - 2.5 * analysis->noise, sum = 0;
    EACH (score, scores)
        sum += fmax(*score, least);
    return scores->count ? sum / (double)scores->count : NAN;
}

static void weigh_side(const struct link_analysis *analysis, size_t port, enum way way, int least_witnesses)
{
    struct side_view *side = &analysis->ports[port].sides[way];
    const struct rail_view *rail = analysis_rail(analysis, port);
    AUTO(list_free) real_list all = {0}, asked = {0};
    bool always_crowded = true;
    size_t slowed = 0;
    double best = side->best; /* of its duplex readings too */
    EACH_READING (i, analysis, port) {
        if (analysis->links->readings.at[*i].purpose == PURPOSE_SPLIT)
            best = fmax(best, analysis->flows[*i].score * rail->duplex_gbs / rail->usual_gbs);
        slowed += analysis->flows[*i].slowed && analysis->flows[*i].crowded;
        if (!analysis_is_witness(analysis, *i, port, way))
            continue;
        *PUSH(&all) = analysis->scores[*i];
        always_crowded &= analysis->flows[*i].crowded;
        if (analysis->links->readings.at[*i].purpose == PURPOSE_WITNESS)
            *PUSH(&asked) = analysis->scores[*i];
    }
    side->witnesses = (int)all.count;
    /* An oversubscribed uplink that no topology shows can leave a healthy port the same remainder in every round. */
    bool may_share_uplink = analysis->ordered_share < 1 && !analysis_leaf(analysis, port)->name;
    side->needs_quiet = always_crowded && side->best > 0 &&
                        (2 * slowed > all.count || rail->slowed_share > CONGESTED_SHARE || may_share_uplink);
    side->asked = (int)asked.count;
    side->typical = steady_mean(analysis, &all);
    if (rail->cpu_bound ? side->best >= CPU_BOUND_SHARE : side->typical >= pass_line(analysis, all.count)) {
        side->health = HEALTH_FAIR;
        return;
    }
    /* A link that carries nothing, or loses packets while idle, scores 0 however the rates scatter. */
    bool credible = !(fmax(analysis->scatter, analysis->noise) > MOST_SCATTER) || side->best == 0;
    int needed = side->typical >= SLOW_SHARE ? 4 : always_crowded ? 3 : least_witnesses;
    /* The screening rounds load the whole fabric, so they can support a charge and never make one. */
    if (credible && !side->needs_quiet && side->witnesses >= needed &&
        side->typical < analysis_fail_line(analysis, rail, side->witnesses) &&
        median(asked.at, asked.count) < fmax(fmin(TOLERATED_SHARE, 1 - 3 * analysis->noise), 0.5) &&
        best < fmax(analysis_failing_level(analysis), side->typical + 5 * passing_noise(analysis)))
        side->health = HEALTH_BAD;
}

/* Amid noise, hardly a port is cleared as a witness. A side that never reaches half the usual rate needs none: it is
 * enough that its partners have been fast with others, and that no other flow was slow beside it. */
static void weigh_grossly_slow_side(const struct link_analysis *analysis, size_t port, enum way way)
{
    struct side_view *side = &analysis->ports[port].sides[way];
    AUTO(list_free) real_list scores = {0};
    size_t first_partner = port;
    bool has_two_partners = false;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        size_t partner = reading_partner(reading, port);
        if (reading_end(reading, way) != port || reading->purpose == PURPOSE_HOST || isnan(analysis->scores[*i]) ||
            analysis->flows[*i].crowded || analysis->ports[partner].faulty ||
            !(analysis->ports[partner].sides[opposite(way)].best >= LOW_FLOW) ||
            analysis->ports[partner].leaf != analysis->ports[port].leaf)
            continue;
        *PUSH(&scores) = analysis->scores[*i];
        first_partner = first_partner == port ? partner : first_partner;
        has_two_partners |= partner != first_partner;
    }
    if (!has_two_partners || scores.count < GROSS_READINGS)
        return;
    side->health = HEALTH_BAD;
    side->witnesses = (int)scores.count;
    side->typical = median(scores.at, scores.count);
}

void analysis_weigh_sides(struct link_analysis *analysis, int least_witnesses)
{
    /* Amid noise, a side that has been fast once is the best witness there is for a link that is dead. */
    for (size_t i = 0; i < analysis->links->ports.count && !analysis_is_noisy(analysis); i++)
        EACH_WAY (way)
            if (analysis->ports[i].sides[way].health != HEALTH_UNMEASURED && !analysis_rail(analysis, i)->cpu_bound)
                set_cleared(&analysis->ports[i], way, is_fast(analysis, i, way));
    for (size_t i = 0; i < analysis->links->ports.count; i++)
        EACH_WAY (way)
            if (analysis->ports[i].sides[way].health == HEALTH_DOUBTFUL)
                weigh_side(analysis, i, way, least_witnesses);
    for (size_t i = 0; i < analysis->links->ports.count && (analysis->noise > MOST_NOISE || analysis->longer_rounds);
         i++)
        EACH_WAY (way)
            if (analysis->ports[i].sides[way].health == HEALTH_DOUBTFUL &&
                analysis->ports[i].sides[way].best < GROSS_SHARE &&
                !rail_is_unsteady(analysis, analysis_rail(analysis, i)) && !analysis_rail(analysis, i)->cpu_bound)
                weigh_grossly_slow_side(analysis, i, way);
    EACH (rail, &analysis->rails)
        rail->peers_line =
            fmax(analysis_fail_line(analysis, rail, (double)rail->samples / MEDIAN_VARIANCE), SLOW_SHARE);
}

enum fitness analysis_health(const struct link_analysis *analysis, size_t port)
{
    const struct side_view *sides = analysis->ports[port].sides;
    if (sides[SENDS].health == HEALTH_BAD || sides[RECEIVES].health == HEALTH_BAD)
        return HEALTH_BAD;
    if (sides[SENDS].health == HEALTH_DOUBTFUL || sides[RECEIVES].health == HEALTH_DOUBTFUL)
        return HEALTH_DOUBTFUL;
    return MIN(sides[SENDS].health, sides[RECEIVES].health);
}

bool analysis_has_bad_end(const struct link_analysis *analysis, const struct reading *reading)
{
    return analysis_health(analysis, (size_t)reading->from) == HEALTH_BAD ||
           analysis_health(analysis, (size_t)reading->to) == HEALTH_BAD;
}

bool analysis_is_at_fault(const struct link_analysis *analysis, size_t port)
{
    return analysis->ports[port].faulty || analysis_health(analysis, port) == HEALTH_BAD;
}
