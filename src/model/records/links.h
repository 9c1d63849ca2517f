/* What the links check measured: the NICs that took part, and each direction of each pair. */
#pragma once

#include "base/shape.h"

/* What a NIC's counters gained while it was tested. UNKNOWN where it has no such counter. */
struct counter_deltas {
    char *nic;
    int64_t sent_bytes, received_bytes;
    int64_t errors, discards, retries, pauses, downs;
    int64_t partner; /* the port that it was paired with; in a sum, the last with which it counted errors */
    int64_t partners_with_errors;
    string_list risen; /* the names of the counters that rose, other than those of bytes */
};

/* Between the names of a group's NICs, in the name of its port. */
#define GROUP_JOINER '+'

/* One node's place on a rail: a NIC, or a group of them that NCCL's plugin drives as one. */
struct port {
    char *node, *nic;
    string_list group; /* its NICs, if it is several */
    int64_t rail;
    char *leaf, *switch_port;
    char *gpu; /* that its traffic starts from */
    int kind;  /* enum nic_kind */
    double gbit;
    int64_t bond_members; /* which share `gbit` */
    int64_t mtu;
    LIST(struct counter_deltas) counters;
    bool absent; /* not a fact: the lead has lost its node */

    /* By the judge. */
    int status;
    double sends_gbs, receives_gbs;
    double line_gbs; /* under this rate it would not have passed; NaN if it was only held to its peers, or to nothing */
    bool cut_off;    /* it may be healthy, but lies behind a fault */
};

/* Why two ports were paired. */
enum purpose {
    PURPOSE_NEAR,    /* everyone, within a leaf */
    PURPOSE_ACROSS,  /* everyone, across leaves */
    PURPOSE_REPEAT,  /* neighbours again */
    PURPOSE_RECHECK, /* in a split, one direction at a time, for a port that needs one more reading */
    PURPOSE_EVERY,   /* a turn of all pairs */
    PURPOSE_WITNESS, /* a suspect, with a port that is known to be good */
    PURPOSE_MUTUAL,  /* two suspects */
    PURPOSE_QUIET,   /* a few pairs, with the fabric otherwise idle */
    PURPOSE_HOST,    /* a pair of the same round, again from host memory */
    PURPOSE_SPLIT,   /* everyone, in both directions at once, to load uplinks that no topology names */
    PURPOSE_DUPLEX,  /* a pair of a split, again with the fabric otherwise idle */
    PURPOSE_COUNT
};

static inline bool purpose_is_duplex(int purpose)
{
    return purpose == PURPOSE_SPLIT || purpose == PURPOSE_DUPLEX;
}

enum outcome {
    OUTCOME_MEASURED,
    OUTCOME_DEAD,        /* nothing got through */
    OUTCOME_STALLED,     /* small messages did, and large ones did not */
    OUTCOME_UNCONFIRMED, /* the NIC's byte counters do not show the traffic */
    OUTCOME_VOID,        /* the test did not take place */
};

struct reading {
    int64_t from, to; /* indexes of ports */
    int64_t round;    /* from 1 */
    int purpose, outcome;
    bool back;   /* the pair's second direction. All pairs of a round take their turns together */
    bool longer; /* it lasted LONGER_FACTOR times the plan's duration */
    double gbs, latency_us;
    int64_t lost;    /* small packets that had to be sent again on the idle link */
    int64_t resent;  /* how often the sender's RDMA device sent a packet again under load */
    double cpu_wait; /* the share of the time for which one of the two processes waited for a CPU */
    char *detail;
};

/* Of all pairs, since each is a round. */
enum { MOST_LINK_TURNS = 255 };
enum { LONGER_FACTOR = 4 };

struct links {
    LIST(struct port) ports;
    LIST(struct reading) readings;
};

extern const char *const purpose_names[], *const outcome_names[];
extern const struct shape counter_deltas_shape, port_shape, reading_shape, links_shape;

/* The three kinds of record. Ports that start again at index 0 replace all that went before. */
bool links_add_ports(struct links *links, const json_t *record, struct error *err);
bool links_add_reading(struct links *links, const json_t *record, struct error *err);
bool links_add_counters(struct links *links, const json_t *record, struct error *err);

static inline bool mtus_differ(int64_t one, int64_t other)
{
    return one > 0 && other > 0 && one != other;
}

/* Whether the counters show a fault of this NIC, and not of a partner. */
bool counters_confirm_errors(const struct counter_deltas *tally);

int64_t links_rounds(const struct links *links);
