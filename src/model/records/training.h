/* One model trained on some nodes: measured by PyTorch's ranks, and then judged. */
#pragma once

#include "model/sweep.h"

enum network_model { MODEL_RESNET50, MODEL_TRANSFORMER, MODEL_COUNT };
enum model_size { SIZE_SMALL, SIZE_FULL };
enum precision { PRECISION_FP32, PRECISION_BF16, PRECISION_FP16 };

/* What holds a training back. The first is the cluster's doing, and the next three are the application's. */
enum bottleneck {
    BOTTLENECK_INFRASTRUCTURE,
    BOTTLENECK_DATA_LOADING,
    BOTTLENECK_STRAGGLER,
    BOTTLENECK_CHECKPOINTS,
    BOTTLENECK_COMMUNICATION, /* and no check shows why */
    BOTTLENECK_COMPUTE,
};

extern const char *const model_names[], *const model_size_names[], *const precision_names[], *const bottleneck_names[];
/* For a sentence: "held back by ...". */
extern const char *const bottleneck_words[];

struct training_rank {
    int64_t rank;
    char *node;
    char *device;    /* "gpu3"; NULL on a CPU */
    char *processor; /* its model, and PyTorch's version: ranks that share both compute the same bits */
    /* Means over the timed steps, which add up to its step. Communication is the part that compute does not hide. */
    double data_ms, compute_ms, communication_ms;
    double first_loss, last_loss; /* the last is unknown if any step's was not a number */
    char *weights;                /* their digest at the end */
    double weights_norm;
    int64_t checkpoint_bytes; /* that it wrote; one rank of each node does */
    double write_s, read_s;
    char *checkpoint_error;
    bool resumed;
};

/* Over steps, each taken at its slowest rank. */
struct step_times {
    double mean_ms, p50_ms, p95_ms, p99_ms, max_ms;
};

struct checkpoint {
    char *folder;  /* NULL for the nodes' temporary folders */
    int64_t bytes; /* of all nodes together, as are the rates */
    double write_gbs, read_gbs;
    bool resumed;
};

struct training {
    int model, size, precision;
    bool baseline; /* one node by itself, for the others to be held against */
    char *library; /* "PyTorch 2.8.0, NCCL 2.27.3" */
    string_list nodes;
    int64_t parameters;
    int64_t batch_size; /* of one rank */
    int64_t tokens_per_sample;
    int64_t steps, loader_workers;
    char *data; /* the user's folder, or NULL */
    bool complete;
    struct step_times step;
    LIST(struct training_rank) ranks;
    route_list routes;
    stop_list stops; /* a stop's process is its rank */

    /* Set by the judge. */
    int status;
    char *summary;
    double samples_per_s, tokens_per_s; /* of all ranks together */
    double scaling_efficiency;
    double data_ms, compute_ms, communication_ms, first_loss, last_loss; /* means over the ranks */
    struct checkpoint checkpoint;
    int bottleneck;
};

typedef LIST(struct training) training_list;

extern const struct shape training_rank_shape, training_shape;

/* Whether it says what it is and who took part, as one from a file need not. */
bool training_is_whole(const struct training *training);
bool training_has_stop(const struct training *training, enum stop_kind kind);
/* "resnet50 on 4 nodes", or on its one node by name. The caller frees it. */
char *training_label(const struct training *training);
