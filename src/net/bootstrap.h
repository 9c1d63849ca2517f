/* How the processes of one job find each other, exchange small messages and wait for each other.
 *
 * One thread at a time may use a bootstrap. */
#pragma once

#include "base/error.h"
#include "base/json.h"

enum audience { TO_FIRST, TO_EVERYONE };

struct bootstrap {
    int64_t process, processes;
    int64_t local_processes; /* on this node */
    int64_t nodes;
    const char *node;

    /* Every process gives a value, `mine`, and waits for all the others. It takes the value's reference. Returns the
     * values in process order, or an empty array to a process outside the audience. Returns NULL with an error. */
    json_t *(*exchange)(struct bootstrap *self, json_t *mine, enum audience audience, struct error *err);
    /* Says what this process does next, and the time limit for its next message. 0 is no limit. */
    void (*announce)(struct bootstrap *self, const char *doing, double within_s);
};

bool bootstrap_barrier(struct bootstrap *bootstrap, struct error *err);
/* The first process calls `decide` on the values of all processes, and every process gets the result. Sending every
 * value to every node would cost the square of the cluster's size. It takes the reference of `mine`. Returns NULL with
 * an error. */
json_t *bootstrap_agree(struct bootstrap *bootstrap, json_t *mine, json_t *(*decide)(const json_t *values, void *data),
                        void *data, struct error *err);
