#include "sweep/worker/threads.h"

#include "base/clock.h"

bool lane_meet(struct lane *lane, bool (*action)(struct lane *lane, struct error *err), struct error *err)
{
    struct team *team = lane->team;
    pthread_mutex_lock(&team->lock);
    size_t meeting = team->meetings;
    bool last = ++team->arrived == team->lane_count;
    while (!last && team->meetings == meeting && !team->failed)
        pthread_cond_wait(&team->moved, &team->lock);
    bool failed = team->failed;
    pthread_mutex_unlock(&team->lock);
    if (failed)
        return FAIL_AS(err, "peer-lost", "another thread failed");
    if (!last)
        return true;
    if (action && !action(lane, err))
        return false; /* the others wait on, until team_fail */
    pthread_mutex_lock(&team->lock);
    team->arrived = 0;
    team->meetings++;
    pthread_cond_broadcast(&team->moved);
    pthread_mutex_unlock(&team->lock);
    return true;
}

static bool meet_processes(struct lane *lane, struct error *err)
{
    return bootstrap_barrier(lane->team->bootstrap, err);
}

bool lane_meet_all(struct lane *lane, struct error *err)
{
    return lane_meet(lane, meet_processes, err);
}

void team_fail(struct team *team, const struct rank *ranks, size_t count, const struct error *err)
{
    const char *device = NULL;
    for (const struct rank *rank = ranks; rank < ranks + count; rank++)
        if (rank->failed)
            device = team->devices[rank - team->ranks].name;
    pthread_mutex_lock(&team->lock);
    if (!team->failed)
        team->events->on_failure(team->events->owner, err, device);
    team->failed = true;
    /* The other threads would wait for the failed one until their deadlines, and never abort their communicators. */
    for (size_t i = 0; i < team->rank_count; i++)
        team->ranks[i].deadline_s = 0;
    pthread_cond_broadcast(&team->moved);
    pthread_mutex_unlock(&team->lock);
}

void team_announce_setup(const struct team *team, const char *doing)
{
    double timeout_s = team->options->timeout_s;
    team->bootstrap->announce(team->bootstrap, doing,
                              timeout_s > 0 ? timeout_s + sweep_start_allowance_s(team->ranks->peers) : 0);
}

void lane_start_deadline(struct lane *lane)
{
    double deadline_s = lane->allowed_s > 0 ? clock_now_s() + lane->allowed_s : INFINITY;
    pthread_mutex_lock(&lane->team->lock);
    for (size_t i = 0; !lane->team->failed && i < lane->count; i++)
        lane->ranks[i].deadline_s = deadline_s;
    pthread_mutex_unlock(&lane->team->lock);
}
