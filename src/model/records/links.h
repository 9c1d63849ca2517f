/* What the links check measured: the NICs that took part, and a reading for each direction of each pair. */
#pragma once

#include "base/shape.h"

/* How much a NIC's counters increased while it was tested. A member is UNKNOWN if the NIC has no such counter. */
struct counter_deltas {
    char *nic;
    int64_t sent_bytes, received_bytes;
    int64_t errors, discards, retries, pauses, downs;
    /* The port that it was paired with. In a sum, it is the last partner with which the NIC counted errors. */
    int64_t partner;
    int64_t partners_with_errors;
    string_list increased; /* the names of the counters that increased, except byte counters */
};

typedef LIST(struct counter_deltas) counter_deltas_list;

/* This stands between the names of a group's NICs, in the name of the group's port. */
#define GROUP_JOINER '+'

/* One node's connection to a rail. It is a NIC, or a group of NICs that NCCL's plugin drives as one. */
struct port {
    char *node, *nic;
    string_list group; /* its NICs, if it is a group */
    int64_t rail;
    char *leaf, *switch_port;
    char *gpu; /* the GPU that its traffic starts from */
    int kind;  /* enum nic_kind */
    double gbit;
    int64_t bond_members; /* `gbit` is the sum of their rates */
    int64_t mtu;
    counter_deltas_list counters;
    bool absent; /* the lead has lost its node; this is not stored */

    /* The judge sets the remaining members. */
    int status;
    double sends_gbs, receives_gbs;
    /* Under this rate it would not have passed. NaN if it was compared only with other ports, or with nothing. */
    double threshold_gbs;
    bool cut_off; /* it may be healthy, but it is behind a faulty switch or uplink */
};

/* Why two ports were paired. The names that are stored are in `purpose_names`, in the same order. */
enum purpose {
    PURPOSE_NEIGHBOUR, /* every port, with another on the same leaf */
    PURPOSE_ACROSS,    /* every port, with one on another leaf */
    PURPOSE_REPEAT,    /* every port, with another neighbour */
    /* a pair in a duplex round that sends one direction at a time, because a port needs one more reading */
    PURPOSE_RECHECK,
    PURPOSE_ALL_PAIRS,    /* a round of the test of all pairs */
    PURPOSE_REFERENCE,    /* a suspect, with a port that is known to be good */
    PURPOSE_TWO_SUSPECTS, /* two suspects */
    PURPOSE_IDLE_FABRIC,  /* a few pairs, with the fabric otherwise idle */
    PURPOSE_HOST_MEMORY,  /* a pair of the same round, repeated from host memory */
    /* every port, in both directions at once, to load the uplinks of a rail without a topology */
    PURPOSE_DUPLEX_LOAD,
    PURPOSE_DUPLEX_ALONE, /* a pair of a duplex round, repeated with the fabric otherwise idle */
    PURPOSE_COUNT
};

static inline bool purpose_is_duplex(int purpose)
{
    return purpose == PURPOSE_DUPLEX_LOAD || purpose == PURPOSE_DUPLEX_ALONE;
}

enum outcome {
    OUTCOME_MEASURED,
    OUTCOME_DEAD,        /* nothing got through */
    OUTCOME_STALLED,     /* small messages got through, but large ones did not */
    OUTCOME_UNCONFIRMED, /* the NIC's byte counters do not show the traffic */
    OUTCOME_NOT_RUN,     /* the test did not take place */
};

struct reading {
    int64_t from, to; /* indexes of ports */
    int64_t round;    /* from 1 */
    int purpose, outcome;
    bool reverse; /* it is the pair's second direction; all pairs of a round change direction together */
    bool longer;  /* it lasted LONGER_FACTOR times the plan's duration */
    double gbs, latency_us;
    int64_t lost;    /* small packets that were retransmitted on the idle link */
    int64_t resent;  /* packets that the sender's RDMA device retransmitted under load */
    double cpu_wait; /* the share of the time for which one of the two processes waited for a CPU */
    char *detail;
};

/* The test of all pairs stops after this many rounds. */
enum { MAX_ALL_PAIRS_ROUNDS = 255 };
enum { LONGER_FACTOR = 4 };

struct links {
    LIST(struct port) ports;
    LIST(struct reading) readings;
};

extern const char *const purpose_names[], *const outcome_names[];
extern const struct shape counter_deltas_shape, port_shape, reading_shape, links_shape;

/* These add the three kinds of record. A record of ports that starts at index 0 replaces all earlier ports and
 * readings. */
bool links_add_ports(struct links *links, const json_t *record, struct error *err);
bool links_add_reading(struct links *links, const json_t *record, struct error *err);
bool links_add_counters(struct links *links, const json_t *record, struct error *err);

/* The record that adds an array of ports after those that `links` has. It takes the reference to `ports`. */
json_t *links_ports_record(const struct links *links, json_t *ports);
/* The record that links_add_counters reads. */
json_t *links_counters_record(size_t port, const struct counter_deltas *deltas);
void counter_deltas_free(counter_deltas_list *list);

static inline bool mtus_differ(int64_t one, int64_t other)
{
    return one > 0 && other > 0 && one != other;
}

/* Whether the counters show a fault of this NIC, and not of a partner. */
bool counters_confirm_errors(const struct counter_deltas *deltas);

int64_t links_rounds(const struct links *links);
