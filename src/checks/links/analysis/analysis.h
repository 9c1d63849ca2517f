/* What the readings so far say of each port, leaf and rail. The planner of rounds and the judge both work from it.
 * docs/links.md gives the reasoning. */
#pragma once

#include "model/facts.h"

/* A score is a reading's share of what its rail's ports usually do. A port at TOLERATED_SHARE or more never fails. */
#define TOLERATED_SHARE 0.95
/* The readings of ports that have reached this score give the usual rate and the noise. */
#define TYPICAL_SHARE 0.975
/* The line for figures that are held to a line rate or to an order, and not to peers. */
#define SLOW_SHARE 0.9
#define FAIL_SHARE 0.8
/* Between good ports, one flow under LOW_FLOW is worth a repeat. One under FAILING_SHARE is slow whatever the noise. */
#define LOW_FLOW 0.8
#define FAILING_SHARE 0.25

/* Where the CPU sets the pace, healthy nodes differ by this much. */
#define CPU_BOUND_SHARE 0.7
/* With more noise, a port that is over a tenth slow could pass. */
#define MOST_NOISE 0.03
/* The failing level lies this many standard deviations under TOLERATED_SHARE. */
#define FAILING_GAP 2
#define LEAST_PASSING_SHARE (TOLERATED_SHARE - FAILING_GAP * MOST_NOISE)
/* Where repeats of one reading differ by more, no rate can be held against anything. */
#define MOST_SCATTER 0.15

/* The sizes that 50% and 80% of normal deviations stay under, in standard deviations. */
#define NORMAL_P50 0.674
#define NORMAL_P80 1.28

/* So few do not congest a fabric. */
enum { FEW_PAIRS = 2 };
enum { MOST_ACROSS_ROUNDS = 8 };
enum { MOST_SCREENING_SPLITS = 4, MOST_SPLITS = 24 };

/* Each direction of a port, or of a leaf's uplink, is judged apart. */
enum way { SENDS, RECEIVES };
#define EACH_WAY(way) for (enum way way = SENDS; way <= RECEIVES; way++)

enum fitness {
    HEALTH_UNMEASURED,
    HEALTH_DOUBTFUL, /* never fast, and not shown to be the cause */
    HEALTH_BAD,
    HEALTH_FAIR, /* not slow, but not used as a witness */
    HEALTH_GOOD,
};

struct side_view {
    enum fitness health;
    int witnesses;    /* readings in which the other end and the path were known to be good */
    bool needs_quiet; /* its rate changes with the load, and it has not been measured with no other flow slow */
    int asked;        /* those of them that were made for that purpose */
    double best;      /* score */
    double typical;   /* the witnesses' mean score, or that of its dips */
    double from_host; /* the best score from host memory, or NaN */
};

/* A dip is a slow or failed reading between two ports that have both been fast. */
struct dips {
    int partners;        /* with which it had dips that neither other flows nor the path explain */
    int open;            /* those dips that have not been traced to either end */
    int open_deep;       /* the deep ones among them, unless the fabric's routes may have caused them */
    int open_rounds;     /* with a dip that routes did not cause, deep or not */
    int own_rounds;      /* with a dip in which the partner was cleared */
    int rounds_since;    /* in which it was measured, after its last open dip */
    bool any_deep;       /* of the open ones */
    bool not_collisions; /* it has several stray dips, on a rail whose routes are not seen to collide */
    bool intermittent;   /* the dips are its own fault */
};

/* Whether a port lies behind a thin uplink that no topology names. */
enum membership { OUTSIDE_GROUP, LIKELY_IN_GROUP, IN_GROUP };

struct port_view {
    struct side_view sides[2];
    size_t leaf;
    size_t first, count;       /* in the survey's `touching` */
    int rounds[PURPOSE_COUNT]; /* in which it was paired, to some effect */
    int voids;                 /* rounds in which it was paired as a suspect or a witness, to none */
    struct dips dips;
    enum membership membership;
    size_t island_ports; /* of the island that has this port's index */
    size_t island; /* the same for ports that a chain of fast pairs joins, so that no slow uplink lies between them */
    bool faulty;   /* by its MTU or its counters, so that it vouches for no partner and no path */
};

/* A reading beside the others of its turn. A duplex pair is one flow, which its reading from the lower port stands for.
 */
struct flow_view {
    double score;     /* of a duplex flow too; NaN if it tells nothing */
    bool slowed;      /* well under what both of its ends have done at other times */
    bool crowded;     /* it may have shared an uplink with another slow flow */
    bool may_collide; /* it was slowed, and the slow flows of its turn are enough to fill a link */
};

enum uplink { UPLINK_FINE, UPLINK_LOW, UPLINK_SUSPECT, UPLINK_SLOW };

struct leaf_side {
    bool proven; /* a reading through its uplink was fast */
    enum uplink uplink;
    int load;            /* the most flows that crossed it at once */
    double carried;      /* the most that they carried together, in scores */
    int full_rounds;     /* that loaded it about that much */
    bool confirmed;      /* it is low in all of them, and in more flows than colliding routes explain */
    double worst_share;  /* of a round in which it was surely low, if it was not in another; otherwise NaN */
    int missed;          /* flows between good ports that were not measured */
    double share, usual; /* of its flows with every pair crossing, and what other leaves make one expect */
};

/* The ports of a rail whose switch is not known share a leaf without a name. */
struct leaf_view {
    const char *name;
    size_t rail;
    size_t first, count; /* in the survey's `order` */
    struct leaf_side sides[2];
};

/* The search for ports behind a thin uplink, on a rail without a topology. */
struct group_view {
    size_t likely, members; /* ports that are LIKELY_IN_GROUP, and IN_GROUP */
    bool everywhere;        /* so much is slow that there is no group to find */
    int low_rounds;         /* that had a low flow */
    int64_t last_low_round;
    int splits_since;   /* after that round */
    double low_share;   /* of the screening splits' flows, without those of slow ports */
    double split_score; /* the lesser of those flows' mean and median */
    double score;       /* the median of the members' low flows */
    double carried;     /* the most that those carried together in a split */
};

struct rail_view {
    size_t first, count; /* in `order` */
    size_t first_leaf, leaves;
    int rounds[PURPOSE_COUNT];
    int64_t across_rounds[MOST_ACROSS_ROUNDS];
    int_list split_rounds;
    double slowed_share;    /* of its flows that may cross an uplink */
    int congested_flows;    /* deep dips between ports that are still good */
    int unplaced_low_flows; /* from ports whose switch is not known */
    bool unplaced;          /* it has such ports */
    struct group_view group;
    double usual_gbs;  /* NaN if no reading on the rail was sound */
    size_t samples;    /* the readings that `usual_gbs` rests on */
    double duplex_gbs; /* in each direction, of a pair that sends both ways at once; NaN if none has */
    double peers_line; /* the share of `peers_gbs` under which the rail is slow */
    double peers_gbs;  /* of the faster rails of its kind */
    double line_gbit, expected_gbs, ceiling_gbs;
    int64_t mtu;                /* of more than half of its ports, or UNKNOWN */
    bool starved;               /* a lack of CPU time spoiled at least half of its screening readings */
    bool cpu_bound;             /* TCP at a rate where the CPU sets the pace, so that the line rate is only a ceiling */
    double alone_gbs, host_gbs; /* the best of the quiet rounds, or NaN */
    double across;              /* the mean score of good ports with every pair crossing, or NaN */
};

struct link_analysis {
    const struct links *links;
    struct port_view *ports;
    size_t *order;    /* the ports, by rail and then by leaf */
    size_t *touching; /* the readings, by the port at either end */
    double *
        scores; /* of each reading: its share of the usual rate, 0 if it failed, NaN if it tells nothing or is duplex */
    struct flow_view *flows; /* of each reading */
    LIST(struct leaf_view) leaves;
    LIST(struct rail_view) rails; /* by number; one may be empty */
    int *pairs_in_round;          /* by round and then rail */
    bool has_ratio;               /* the plan orders an oversubscription */
    double ordered_share;         /* of its rate that the order promises a port across leaves */
    double noise;                 /* the standard deviation of a healthy score */
    double scatter;               /* the same for repeats of a reading, or 0 if many readings agree */
    size_t noise_samples;
    double starved_wait; /* the least cpu_wait that explains any slow reading */
    double slowing_wait; /* the least that explains a small loss */
    int longer_rounds;   /* whose readings were longer, which then replace the short ones */
};

#define AUTO_ANALYSIS AUTO(analysis_free) struct link_analysis

/* It borrows from the facts. */
void analysis_make(struct link_analysis *analysis, const struct facts *facts, const struct catalog *catalog);
void analysis_free(struct link_analysis *analysis);

/* Whether the reading is long enough to be held to a line that follows the noise. */
static inline bool analysis_is_precise(const struct link_analysis *analysis, const struct reading *reading)
{
    return reading->longer || !analysis->longer_rounds;
}

/* The indexes of a port's readings, in either direction. */
#define EACH_READING(index, analysis, port)                                          \
    for (const size_t *index = (analysis)->touching + (analysis)->ports[port].first; \
         index < (analysis)->touching + (analysis)->ports[port].first + (analysis)->ports[port].count; index++)
/* The indexes of the ports of a leaf or a rail. */
#define EACH_PORT(index, analysis, group)                          \
    for (const size_t *index = (analysis)->order + (group)->first; \
         index < (analysis)->order + (group)->first + (group)->count; index++)

static inline size_t reading_end(const struct reading *reading, enum way way)
{
    return (size_t)(way == SENDS ? reading->from : reading->to);
}

static inline enum way opposite(enum way way)
{
    return way == SENDS ? RECEIVES : SENDS;
}

static inline struct leaf_view *analysis_leaf(const struct link_analysis *analysis, size_t port)
{
    return &analysis->leaves.at[analysis->ports[port].leaf];
}

static inline struct rail_view *analysis_rail(const struct link_analysis *analysis, size_t port)
{
    return &analysis->rails.at[analysis->links->ports.at[port].rail];
}

static inline size_t reading_partner(const struct reading *reading, size_t port)
{
    return (size_t)(reading->from + reading->to) - port;
}

/* In which it was paired, to some effect. */
static inline int port_rounds(const struct port_view *port)
{
    int rounds = 0;
    for (int purpose = 0; purpose < PURPOSE_COUNT; purpose++)
        rounds += purpose == PURPOSE_HOST || purpose == PURPOSE_DUPLEX ? 0 : port->rounds[purpose];
    return rounds;
}

/* The best score of its slower side. */
static inline double port_level(const struct port_view *port)
{
    return fmin(port->sides[SENDS].best, port->sides[RECEIVES].best);
}

static inline bool analysis_is_in_group(const struct link_analysis *analysis, size_t port)
{
    return analysis->ports[port].membership == IN_GROUP && analysis_rail(analysis, port)->group.members > 1;
}

/* Whether both ends are known to share a switch. */
static inline bool analysis_is_local(const struct link_analysis *analysis, const struct reading *reading)
{
    return analysis->ports[reading->from].leaf == analysis->ports[reading->to].leaf &&
           analysis_leaf(analysis, (size_t)reading->from)->name;
}

/* survey_sides.c: each direction of each port, from the readings that agree. */
/* Sets each side's best score, and the noise. */
void analysis_screen_sides(struct link_analysis *analysis);
/* Sets each side's health, once the flows are known. */
void analysis_weigh_sides(struct link_analysis *analysis, int least_witnesses);
/* A port that is this slow or slower fails, given the noise. */
double analysis_failing_level(const struct link_analysis *analysis);
/* The mean score of so many readings under which a port of the rail is surely slower than TOLERATED_SHARE. */
double analysis_fail_line(const struct link_analysis *analysis, const struct rail_view *rail, double readings);
/* The worse of its two sides. */
enum fitness analysis_health(const struct link_analysis *analysis, size_t port);
/* By its readings, its MTU or its counters. */
bool analysis_is_at_fault(const struct link_analysis *analysis, size_t port);
bool analysis_ends_are_good(const struct link_analysis *analysis, const struct reading *reading);
bool analysis_has_bad_end(const struct link_analysis *analysis, const struct reading *reading);
/* Whether the reading speaks of that side of the port alone. */
bool analysis_is_witness(const struct link_analysis *analysis, size_t reading, size_t port, enum way way);
/* The score under which a path is slow in repeated readings, given the noise. */
double analysis_slow_bar(const struct link_analysis *analysis);

/* survey_flows.c: what other flows may have done to a reading. */
/* Moves the duplex readings' scores from `scores` to `flows`. */
void analysis_open_flows(struct link_analysis *analysis);
/* Once each side's best score is known, and again once its health is. */
void analysis_compare_flows(struct link_analysis *analysis);
/* Sets each port's `island`. */
void analysis_find_islands(struct link_analysis *analysis);

/* survey_dips.c: ports that are fast in some readings and slow in others. */
void analysis_dips(struct link_analysis *analysis);
bool analysis_is_dip(const struct link_analysis *analysis, size_t index);
/* Whether the reading failed, or is far under the usual rate. */
bool analysis_is_deep(const struct link_analysis *analysis, size_t index);
/* Whether the reading is a dip that neither other flows nor the path explain. */
bool analysis_is_unexplained_dip(const struct link_analysis *analysis, size_t reading);
/* It has too many open dips to pass. */
bool port_is_unsettled(const struct port_view *port);

/* survey_collisions.c */
/* Once the uplinks are judged. Faulty ports that dip at the same time look like a collision, but nothing else does. */
void analysis_doubt_collisions(struct link_analysis *analysis);
/* Whether the reading is a deep dip that neither the order nor a fault of an end or an uplink explains. */
bool analysis_is_stray_dip(const struct link_analysis *analysis, size_t reading);

/* survey_group.c: the ports behind a thin uplink, where no topology names it. */
void analysis_groups(struct link_analysis *analysis);

static inline bool rail_is_congested(const struct rail_view *rail)
{
    return rail->congested_flows > 1;
}

/* The search for a group used all of its splits, and ports are still low too often to be cleared. */
static inline bool rail_group_is_unsettled(const struct rail_view *rail)
{
    return rail->group.members < 2 && rail->group.likely && rail->split_rounds.count >= MOST_SPLITS;
}

/* The splits that the rail takes even if nothing is slow. Of three ports, no more than one can cross an uplink. */
static inline size_t rail_screening_splits(const struct rail_view *rail)
{
    return !rail->unplaced || rail->count < 4 || rail->cpu_bound ? 0
                                                                 : MIN((rail->count + 1) / 2, MOST_SCREENING_SPLITS);
}

/* How many pairs the reading's rail had in its round. */
int *analysis_pairs_beside(const struct link_analysis *analysis, const struct reading *reading);

/* survey_scatter.c: whether the readings can be believed. */
/* Takes the scores from the starved readings. */
void analysis_discard_starved(struct link_analysis *analysis);
/* The score without the cut at the line rate, which would hide how the readings differ. */
double analysis_uncut_score(const struct link_analysis *analysis, size_t index);
/* Sets `scatter`, once the good ports are known. */
void analysis_scatter(struct link_analysis *analysis);
/* Whether it was slow or failed while a process lacked CPU time. */
bool reading_is_starved(const struct link_analysis *analysis, const struct reading *reading);
/* Whether the rail's rates are too unsteady to blame anything for a low one. */
bool rail_is_unsteady(const struct link_analysis *analysis, const struct rail_view *rail);

/* Whether the readings scatter too much to tell a port that is a little slow from a healthy one. */
bool analysis_is_noisy(const struct link_analysis *analysis);

/* survey_rates.c: the rails' rates and the readings' scores. */
void analysis_rates(struct link_analysis *analysis, const struct facts *facts, const struct catalog *catalog);
/* What a rail should do, going by its line rate and the other rails; NaN if nothing says. */
double rail_target_gbs(const struct rail_view *rail);
bool rail_trails_peers(const struct rail_view *rail);
bool rail_is_low(const struct rail_view *rail);

/* survey_fabric.c: the uplinks and the bisection, once the ports are judged. */
void analysis_fabric(struct link_analysis *analysis);
/* No round has had all of its ports crossing in the same direction. */
bool leaf_is_underloaded(const struct link_analysis *analysis, const struct leaf_view *leaf);
/* It was paired across leaves, and nothing came of that. */
bool leaf_was_missed(const struct leaf_view *leaf);

/* survey_paths.c */
/* Whether the reading runs between good ports, and no uplink that stands accused explains it. */
bool analysis_is_open_path(const struct link_analysis *analysis, size_t reading);
/* Of the quiet readings from the same port to the same port: how many there are, and the best score. */
int analysis_quiet_repeats(const struct link_analysis *analysis, const struct reading *reading, double *best);
/* Whether it is a reading of good ports that were slow twice with nothing else running. `best` is their best score. */
bool analysis_is_slow_path(const struct link_analysis *analysis, size_t index, double *best);
bool rail_has_slow_path(const struct link_analysis *analysis, const struct rail_view *rail);
