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

    /* Every process gives `mine`, whose reference is taken, and waits for all the others. Returns the values in the
     * order of the processes, or an empty array to those outside the audience. NULL with an error. */
    json_t *(*exchange)(struct bootstrap *self, json_t *mine, enum audience audience, struct error *err);
    /* Says what this process does next, and within how long it will be heard from again. 0 is no limit. */
    void (*announce)(struct bootstrap *self, const char *doing, double within_s);
};

bool bootstrap_barrier(struct bootstrap *bootstrap, struct error *err);
/* The first process makes one value of everyone's, and all get that. Handing every value to every node would grow with
 * the square of the cluster. It takes the reference of `mine`. NULL with an error. */
json_t *bootstrap_agree(struct bootstrap *bootstrap, json_t *mine, json_t *(*decide)(const json_t *values, void *data),
                        void *data, struct error *err);
