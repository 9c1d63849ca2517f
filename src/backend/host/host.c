/* The host back end: host memory, over libfabric. */
#include <stdlib.h>
#include <string.h>

#include "backend/host/algorithms.h"
#include "backend/host/pipeline.h"
#include "base/clock.h"
#include "base/machine.h"
#include "base/units.h"

static bool describe(struct rank *rank, struct device *device, struct error *err)
{
    struct host_rank *host = rank->state = xcalloc(1, sizeof *host);
    host->endpoint = endpoint_create(rank, err);
    if (!host->endpoint)
        return false;
    replace_string(&device->model, "host memory");
    rank->library = xstrdup(endpoint_description(host->endpoint));
    rank->over_tcp = endpoint_is_tcp(host->endpoint);
    return true;
}

/* It has to write. Pages that were only read all map to one page of zeroes, which never leaves the cache. */
static void prefault(char *buffer, int64_t bytes)
{
    for (volatile char *byte = buffer; byte < buffer + bytes; byte += 4 * KIB)
        *byte = *byte;
}

static bool open_rank(struct rank *rank, struct error *err)
{
    struct host_rank *host = rank->state;
    host->scratch = endpoint_allocate(host->endpoint, SCRATCH_BYTES, err);
    if (host->scratch)
        prefault(host->scratch, SCRATCH_BYTES);
    return host->scratch != NULL;
}

static bool largest_buffer(struct rank *rank, int64_t *bytes, struct error *err)
{
    /* Each rank has two buffers, and half of the free memory is left for everything else on the machine. */
    *bytes = machine_free_bytes() / 4 / rank->local_ranks;
    return true;
}

static json_t *address(struct rank *rank, struct error *err)
{
    return endpoint_address(((struct host_rank *)rank->state)->endpoint, err);
}

static bool connect_ranks(struct rank *ranks, size_t count, const json_t *addresses, struct error *err)
{
    for (struct rank *rank = ranks; rank < ranks + count; rank++)
        if (!endpoint_connect(((struct host_rank *)rank->state)->endpoint, addresses, rank->index, err))
            return false;
    return true;
}

static bool allocate(struct rank *ranks, size_t count, int64_t bytes, char **buffers, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        buffers[i] = endpoint_allocate(((struct host_rank *)ranks[i].state)->endpoint, bytes, err);
        if (!buffers[i])
            return false;
        /* A paced sweep may end far below its largest size. */
        if (!(ranks[i].options->pace_s > 0))
            prefault(buffers[i], bytes);
    }
    return true;
}

static bool write_buffer(struct rank *rank, char *to, const void *host, int64_t bytes, struct error *err)
{
    memcpy(to, host, (size_t)bytes);
    return true;
}

static bool copy_buffer(struct rank *rank, char *to, const char *from, int64_t bytes, struct error *err)
{
    return write_buffer(rank, to, from, bytes, err);
}

static const char *view_buffer(struct rank *rank, const char *from, int64_t bytes, struct error *err)
{
    return from;
}

static bool start(const struct call *calls, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!algorithm_run(&calls[i], err))
            return false;
    return true;
}

static bool transfer(const struct transfer *transfers, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!algorithm_stream(&transfers[i], err))
            return false;
    return true;
}

static bool wait_ranks(struct rank *ranks, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        ranks[i].finished_s = clock_now_s();
    return true;
}

static bool reserve_events(struct rank *rank, size_t count, struct error *err)
{
    struct host_rank *host = rank->state;
    while (host->events_s.count < count)
        *PUSH(&host->events_s) = 0;
    return true;
}

static bool record_event(struct rank *rank, size_t index, struct error *err)
{
    ((struct host_rank *)rank->state)->events_s.at[index] = clock_now_s();
    return true;
}

static bool time_between_events(struct rank *rank, size_t first, size_t second, double *time_us, struct error *err)
{
    const struct host_rank *host = rank->state;
    *time_us = (host->events_s.at[second] - host->events_s.at[first]) * 1e6;
    return true;
}

static void close_rank(struct rank *rank, bool abort)
{
    struct host_rank *host = rank->state;
    if (!host)
        return;
    endpoint_destroy(host->endpoint);
    list_free(&host->events_s);
    free(host);
    rank->state = NULL;
}

const struct backend host_backend = {
    .view_bytes = 1 << 24,
    .describe = describe,
    .open = open_rank,
    .largest_buffer = largest_buffer,
    .address = address,
    .connect = connect_ranks,
    .allocate = allocate,
    .touch = prefault,
    .write = write_buffer,
    .copy = copy_buffer,
    .view = view_buffer,
    .start = start,
    .transfer = transfer,
    .wait = wait_ranks,
    .reserve_events = reserve_events,
    .record_event = record_event,
    .time_between_events = time_between_events,
    .close = close_rank,
};
