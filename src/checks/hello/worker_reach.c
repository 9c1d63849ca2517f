#include "checks/hello/worker_reach.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "net/connect.h"

enum { PENDING = 1 }; /* getaddrinfo's errors are negative */

struct lookup {
    char *host;
    double retry_until_s;
    atomic_int status;
};

/* Runs on a detached thread, because a call to the resolver cannot be interrupted. */
static void *look_up(void *data)
{
    struct lookup *lookup = data;
    struct addrinfo *found;
    int status;
    while ((status = getaddrinfo(lookup->host, NULL, NULL, &found)) != 0 && clock_now_s() < lookup->retry_until_s)
        clock_sleep_s(0.2);
    if (status == 0)
        freeaddrinfo(found);
    lookup->status = status;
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
    while (lookup->status == PENDING && clock_now_s() < deadline_s)
        clock_sleep_s(0.005);
    int status = lookup->status;
    if (status == PENDING)
        return xformat("%s: the resolver does not answer",
                       lookup->host); /* the thread still uses `lookup`, so it is not freed */
    char *why = status ? xformat("%s: %s", lookup->host, gai_strerror(status)) : NULL;
    free(lookup->host);
    free(lookup);
    return why;
}

static void on_connected(void *owner, struct control_conn *conn, const char *why)
{
    ((struct peer_test *)owner)->unreached = xstrdup(why);
    conn_close(conn);
}

void reach_peers(const struct conn_params *params, const probe_peer_list *peers, struct inventory *node)
{
    uv_loop_t loop;
    if (!peers->count || uv_loop_init(&loop) != 0)
        return;
    double deadline_s = clock_now_s() + params->silence_s;
    /* A pod's name reaches the cluster's DNS some seconds after the pod is Ready. */
    double retry_until_s = getenv("SHAKEDOWN_HOST") ? deadline_s - params->silence_s / 4 : 0;
    AUTO(list_free) LIST(struct lookup *) lookups = {0};
    EACH (peer, peers) {
        PUSH(&node->peers)->node = xstrdup(peer->node);
        *PUSH(&lookups) = start_lookup(peer->host, retry_until_s);
    }
    for (size_t i = 0; i < peers->count; i++)
        connect_start(&loop, params, &peers->at[i].listener, params->silence_s, on_connected, &node->peers.at[i]);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    EACH (lookup, &lookups)
        node->peers.at[lookup - lookups.at].unresolved = end_lookup(*lookup, deadline_s);
}
