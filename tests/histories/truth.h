/* A made-up cluster whose faults are known, and the runs that are made on it. */
#pragma once

#include "base/text.h"
#include "judge/judge.h"

enum { MOST_NODES = 7, GPUS = 2, MOST_NICS = 2, MOST_PARTS = 512 };

enum defect {
    HEALTHY,
    GPU_SLOW,
    GPU_FADES,    /* only under the whole load of the first run */
    GPU_CORRUPTS, /* by chance in a short test, and always once it has been loaded for `after_s` */
    GPU_ECC,      /* only its sensors show it */
    GPU_GONE,     /* it is on the bus, and the driver does not list it */
    NIC_SLOW,
    NIC_DOWN,
    NIC_FLAPS, /* in some rounds of a soak */
    NODE_UNREACHABLE,
    NODE_ON_SOCKETS,
    NODE_WITHOUT_P2P,
    UPLINK_THIN, /* only a collective of all the nodes in their first order crosses it often enough */
    DEFECT_COUNT
};

/* A node, a GPU or a NIC. A new one has a new number, from which its UUID or GUID is made. */
struct thing {
    int number;
    enum defect defect;
    double after_s;
    bool seen;  /* its defect has shown in some run */
    bool moved; /* and no run has seen it in its new place */
};

struct machine_truth {
    struct thing self, gpus[GPUS], nics[MOST_NICS];
};

struct truth {
    uint64_t random;
    size_t nodes, nics;
    struct machine_truth machines[MOST_NODES];
    struct thing uplink;
    int things, runs;
    unsigned taken[MOST_PARTS]; /* by number: a bit for each check that it took on the first run's terms or stricter */
    struct text story;          /* for the message of a failure */
};

/* From 0 to under `bound`. */
size_t truth_draw(struct truth *truth, size_t bound);
void truth_init(struct truth *truth, uint64_t seed);
void truth_free(struct truth *truth);
void truth_add_defect(struct truth *truth);

enum repair_kind { LEAVE, MEND, REPLACE_PART, REPLACE_NODE, SWAP_WITH_ANOTHER };

/* Does a repair from `least` to `greatest` to each defect that was seen. Returns the greatest that it did. */
enum repair_kind truth_repair(struct truth *truth, enum repair_kind least, enum repair_kind greatest);
void truth_mend_unseen(struct truth *truth);
bool truth_has_seen_defect(struct truth *truth);
/* A part that has not taken one of those checks, though it tests its kind; or NULL. */
const struct thing *truth_untested(struct truth *truth, unsigned checks);

/* measure.c */
/* What a careless operator does besides changing the plan. */
struct slips {
    bool other_cluster, hidden_gpu, no_sensors;
    int stop_before;  /* a check, or check_count */
    unsigned too_lax; /* a bit for each check that is easier than in the first run */
};

/* Measures the request's nodes as the lead would, and gives the facts to the real judge. */
void truth_run(struct truth *truth, const struct request *request, const struct slips *slips,
               const struct catalog *true_catalog, const struct catalog *catalog, struct result *result);
