#include "checks/hello/worker_reach.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "net/connect.h"

enum { PENDING = 1 }; /* getaddrinfo's errors are negative */

struct lookup {
    char *host;
    double retry_until_s;
    atomic_int outcome;
};

/* On a thread that nobody waits for, since a resolver can't be interrupted. */
static void *look_up(void *data)
{
    struct lookup *lookup = data;
    struct addrinfo *found;
    int outcome;
    while ((outcome = getaddrinfo(lookup->host, NULL, NULL, &found)) != 0 && clock_now_s() < lookup->retry_until_s)
        clock_sleep_s(0.2);
    if (outcome == 0)
        freeaddrinfo(found);
    lookup->outcome = outcome;
    return NULL;
}

static struct lookup *start_lookup(const char *host, double retry_until_s)
{
    struct lookup *lookup = xcalloc(1, sizeof *lookup);
    *lookup = (struct lookup){xstrdup(host ? host : ""), retry_until_s, PENDING};
    pthread_t thread;
    if (pthread_create(&thread, NULL, look_up, lookup) == 0)
        pthread_detach(thread);
    return lookup;
}

static char *end_lookup(struct lookup *lookup, double deadline_s)
{
    while (lookup->outcome == PENDING && clock_now_s() < deadline_s)
        clock_sleep_s(0.005);
    int outcome = lookup->outcome;
    if (outcome == PENDING)
        return xformat("%s: the resolver does not answer", lookup->host); /* the thread keeps the lookup */
    char *why = outcome ? xformat("%s: %s", lookup->host, gai_strerror(outcome)) : NULL;
    free(lookup->host);
    free(lookup);
    return why;
}

static void dialled(void *owner, struct control_conn *wire, const char *why)
{
    ((struct peer_test *)owner)->unreached = xstrdup(why);
    conn_close(wire);
}

void reach_peers(const struct conn_params *terms, const json_t *peers, struct inventory *node)
{
    uv_loop_t loop;
    size_t count = json_array_size(peers);
    if (!count || uv_loop_init(&loop) != 0)
        return;
    double deadline_s = clock_now_s() + terms->silence_s;
    /* A pod's name reaches the cluster's DNS some seconds after the pod is Ready. */
    double retry_until_s = getenv("SHAKEDOWN_HOST") ? deadline_s - terms->silence_s / 4 : 0;
    AUTO(list_free) LIST(struct lookup *) lookups = {0};
    for (size_t i = 0; i < count; i++) {
        PUSH(&node->peers)->node = xstrdup(json_get_text(json_array_get(peers, i), "node"));
        *PUSH(&lookups) = start_lookup(json_get_text(json_array_get(peers, i), "host"), retry_until_s);
    }
    for (size_t i = 0; i < count; i++)
        connect_start(&loop, terms, json_object_get(json_array_get(peers, i), "place"), terms->silence_s, dialled,
                      &node->peers.at[i]);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    EACH (lookup, &lookups)
        node->peers.at[lookup - lookups.at].unresolved = end_lookup(*lookup, deadline_s);
}
