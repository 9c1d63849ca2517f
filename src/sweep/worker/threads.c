#include "sweep/worker/threads.h"

#include "base/clock.h"

bool thread_barrier(struct sweep_thread *thread, bool (*action)(struct sweep_thread *thread, struct error *err),
                    struct error *err)
{
    struct sweep_worker *worker = thread->worker;
    pthread_mutex_lock(&worker->lock);
    size_t generation = worker->barriers_passed;
    bool last = ++worker->arrived == worker->thread_count;
    while (!last && worker->barriers_passed == generation && !worker->failed)
        pthread_cond_wait(&worker->released, &worker->lock);
    bool failed = worker->failed;
    pthread_mutex_unlock(&worker->lock);
    if (failed)
        return FAIL_AS(err, "peer-lost", "another thread failed");
    if (!last)
        return true;
    if (action && !action(thread, err))
        return false; /* the other threads keep waiting until the caller calls sweep_worker_fail */
    pthread_mutex_lock(&worker->lock);
    worker->arrived = 0;
    worker->barriers_passed++;
    pthread_cond_broadcast(&worker->released);
    pthread_mutex_unlock(&worker->lock);
    return true;
}

static bool process_barrier(struct sweep_thread *thread, struct error *err)
{
    return bootstrap_barrier(thread->worker->bootstrap, err);
}

bool global_barrier(struct sweep_thread *thread, struct error *err)
{
    return thread_barrier(thread, process_barrier, err);
}

void sweep_worker_fail(struct sweep_worker *worker, const struct rank *ranks, size_t count, const struct error *err)
{
    const char *device = NULL;
    for (const struct rank *rank = ranks; rank < ranks + count; rank++)
        if (rank->failed)
            device = worker->devices[rank - worker->ranks].name;
    pthread_mutex_lock(&worker->lock);
    if (!worker->failed)
        worker->events->on_failure(worker->events->owner, err, device);
    worker->failed = true;
    /* Expire all deadlines. Otherwise the other threads would keep waiting for the failed one, and would not abort
     * their communicators. */
    for (size_t i = 0; i < worker->rank_count; i++)
        worker->ranks[i].deadline_s = 0;
    pthread_cond_broadcast(&worker->released);
    pthread_mutex_unlock(&worker->lock);
}

void announce_setup_step(const struct sweep_worker *worker, const char *doing)
{
    double timeout_s = worker->options->timeout_s;
    worker->bootstrap->announce(worker->bootstrap, doing,
                                timeout_s > 0 ? timeout_s + sweep_start_allowance_s(worker->ranks->peers) : 0);
}

void thread_reset_deadline(struct sweep_thread *thread)
{
    double deadline_s = thread->allowed_s > 0 ? clock_now_s() + thread->allowed_s : INFINITY;
    pthread_mutex_lock(&thread->worker->lock);
    for (size_t i = 0; !thread->worker->failed && i < thread->count; i++)
        thread->ranks[i].deadline_s = deadline_s;
    pthread_mutex_unlock(&thread->worker->lock);
}
