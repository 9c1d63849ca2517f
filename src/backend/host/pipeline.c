#include "backend/host/pipeline.h"

#include "backend/host/reduce.h"

/* Chunks are posted and finished in order, so four counts are the whole state. */
struct progress {
    struct host_rank *host;
    const struct pipeline *pipeline;
    int64_t sends_posted, sends_done, receives_posted, receives_done;
};

static char *receive_slot(const struct progress *progress, int64_t k)
{
    return progress->host->scratch + k % SLOTS * CHUNK_BYTES;
}

/* The first WINDOW slots hold the scaled inputs of sends. The next holds the scaled input of the chunk that is being
 * combined. */
static char *scaled_slot(const struct progress *progress, int64_t slot)
{
    return progress->host->scratch + (SLOTS + slot) * CHUNK_BYTES;
}

static int64_t elements(const struct pipeline *pipeline, int64_t bytes)
{
    return bytes / datatype_traits[pipeline->call->type].bytes;
}

static bool may_receive(const struct progress *progress)
{
    const struct pipeline *pipeline = progress->pipeline;
    int64_t k = progress->receives_posted;
    /* The chunk that had this slot before must have been passed on. */
    bool slot_free = pipeline->lag == NO_LAG || progress->sends_done == pipeline->sends ||
                     k - SLOTS + pipeline->lag < progress->sends_done;
    return k < pipeline->receives && k < progress->receives_done + WINDOW && slot_free;
}

static bool may_send(const struct progress *progress)
{
    const struct pipeline *pipeline = progress->pipeline;
    int64_t k = progress->sends_posted;
    return k < pipeline->sends && k < progress->sends_done + WINDOW &&
           (pipeline->lag == NO_LAG || k - pipeline->lag < progress->receives_done);
}

static enum post post_receive(const struct progress *progress, struct error *err)
{
    int64_t k = progress->receives_posted;
    struct incoming chunk = progress->pipeline->incoming(progress->pipeline, k);
    struct operation *operation = &progress->host->receives[k % WINDOW];
    operation->done = true;
    if (chunk.bytes <= 0)
        return POSTED;
    char *target = chunk.input ? receive_slot(progress, k) : chunk.data;
    return endpoint_receive(progress->host->endpoint, chunk.peer, target, chunk.bytes, operation, err);
}

static enum post post_send(const struct progress *progress, struct error *err)
{
    const struct pipeline *pipeline = progress->pipeline;
    int64_t k = progress->sends_posted;
    struct outgoing chunk = pipeline->outgoing(pipeline, k);
    struct operation *operation = &progress->host->sends[k % WINDOW];
    operation->done = true;
    if (chunk.bytes <= 0)
        return POSTED;
    const char *data = chunk.data ? chunk.data : receive_slot(progress, k - pipeline->lag);
    if (chunk.input && reduce_scales(pipeline->call)) {
        reduce_prepare(pipeline->call, scaled_slot(progress, k % WINDOW), data, elements(pipeline, chunk.bytes));
        data = scaled_slot(progress, k % WINDOW);
    }
    return endpoint_send(progress->host->endpoint, chunk.peer, data, chunk.bytes, operation, err);
}

static void finish_receive(struct progress *progress)
{
    const struct pipeline *pipeline = progress->pipeline;
    int64_t k = progress->receives_done++;
    struct incoming chunk = pipeline->incoming(pipeline, k);
    if (chunk.bytes <= 0 || !chunk.input)
        return;
    int64_t count = elements(pipeline, chunk.bytes);
    const char *input = chunk.input;
    if (reduce_scales(pipeline->call)) {
        reduce_prepare(pipeline->call, scaled_slot(progress, WINDOW), input, count);
        input = scaled_slot(progress, WINDOW);
    }
    reduce_combine(pipeline->call, chunk.data ? chunk.data : receive_slot(progress, k), receive_slot(progress, k),
                   input, count);
    if (chunk.data)
        reduce_finish(pipeline->call, chunk.data, count);
}

bool pipeline_run(struct rank *rank, const struct pipeline *pipeline, struct error *err)
{
    struct host_rank *host = rank->state;
    struct progress progress = {.host = host, .pipeline = pipeline};
    while (progress.sends_done < pipeline->sends || progress.receives_done < pipeline->receives) {
        enum post outcome = POSTED;
        while (may_receive(&progress) && (outcome = post_receive(&progress, err)) == POSTED)
            progress.receives_posted++;
        while (outcome != POST_FAILED && may_send(&progress) && (outcome = post_send(&progress, err)) == POSTED)
            progress.sends_posted++;
        if (outcome == POST_FAILED)
            return false;

        int64_t finished = progress.sends_done + progress.receives_done;
        while (progress.sends_done < progress.sends_posted && host->sends[progress.sends_done % WINDOW].done)
            progress.sends_done++;
        /* Finish only one receive, so that its result is sent before the next is reduced. */
        if (progress.receives_done < progress.receives_posted && host->receives[progress.receives_done % WINDOW].done)
            finish_receive(&progress);
        if (progress.sends_done + progress.receives_done == finished &&
            !endpoint_progress(host->endpoint, rank->deadline_s, err))
            return false;
    }
    return true;
}
