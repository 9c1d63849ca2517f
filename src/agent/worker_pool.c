#include "agent/worker_pool.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"

#include "agent/nccl_log_filter.h"
#include "agent/protocol.h"
#include "agent/task.h"
#include "base/machine.h"
#include "model/secrets.h"
#include "model/sweep.h"

/* A worker watches its own deadline, and gets this long beyond it to say so. After a failure, it gets this long to
 * abort its communicator. */
static const double GRACE_S = 3;

struct worker {
    struct worker_pool *pool;
    struct child *child; /* NULL if it never started */
    uv_timer_t timer;
    int64_t job, process;
    int64_t memory_kills; /* the machine's, when it started */
    char *doing, *last_output;
    char *shared_memory; /* the pattern of its files in /dev/shm, if it may make any */
    double within_s;
    bool exchanging, finished, stopped;
    bool told_to_stop, accused;
    struct overhearing overhearing;
};

struct worker_pool {
    uv_loop_t *loop;
    struct cleanup *cleanup;
    void (*to_lead)(void *owner, json_t *message);
    void *owner;
    LIST(struct worker *) workers;
    struct redactor redactor; /* it knows the secrets that only this node has */
};

struct worker_pool *worker_pool_create(uv_loop_t *loop, struct cleanup *cleanup, void (*to_lead)(void *, json_t *),
                                       void *owner)
{
    struct worker_pool *pool = xcalloc(1, sizeof *pool);
    *pool = (struct worker_pool){.loop = loop, .cleanup = cleanup, .to_lead = to_lead, .owner = owner};
    secrets_note_environment(&pool->redactor);
    return pool;
}

void worker_pool_destroy(struct worker_pool *pool)
{
    list_free(&pool->workers);
    redactor_free(&pool->redactor);
    free(pool);
}

/* Takes the message's reference. */
static void tell_lead(const struct worker *worker, json_t *message)
{
    AUTO_JSON *owned = message;
    json_object_set_new(owned, "job", json_integer(worker->job));
    json_object_set_new(owned, "process", json_integer(worker->process));
    worker->pool->to_lead(worker->pool->owner, owned);
}

static void report_stop(struct worker *worker, enum stop_kind kind, const char *cause, const char *detail)
{
    struct worker_stop stop = {
        .kind = (int)kind, .process = worker->process, .cause = (char *)cause, .detail = (char *)detail};
    worker->stopped = true;
    uv_timer_stop(&worker->timer);
    tell_lead(worker, json_pack("{ss so}", "type", "stopped", "stop", shape_write(&stop_shape, &stop)));
}

static void deadline_passed(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    bool silent = !worker->exchanging && (worker->accused || !worker->told_to_stop);
    AUTO_FREE char *detail = xformat("%s while %s", silent ? "stopped answering" : "was ended", worker->doing);
    report_stop(worker, silent ? STOP_SILENT : worker->exchanging ? STOP_WAITING : STOP_ENDED, NULL, detail);
    child_kill_after(worker->child, 0);
}

/* While it waits at an exchange it can't be late: whoever it waits for is. */
static void watch(struct worker *worker)
{
    if (worker->stopped || (worker->told_to_stop && !worker->exchanging))
        return;
    if (worker->told_to_stop)
        uv_timer_start(&worker->timer, deadline_passed, 0, 0);
    else if (worker->exchanging || worker->within_s <= 0)
        uv_timer_stop(&worker->timer);
    else
        uv_timer_start(&worker->timer, deadline_passed, (uint64_t)(fmin(worker->within_s + GRACE_S, 1e9) * 1e3), 0);
}

/* Left to the janitor, since the storage may hang. */
static void note_litter(const struct worker *worker, const char *path)
{
    const char *name = path ? strrchr(path, '/') : NULL;
    AUTO_FREE char *folder = name ? xstrndup(path, (size_t)(name - path)) : NULL;
    /* The second is what the OpenMP library of a Python worker leaves. */
    if (folder && (starts_with(name + 1, "shakedown-") || starts_with(name + 1, "__KMP_REGISTERED_LIB_")))
        cleanup_watch(worker->pool->cleanup, folder, name + 1);
}

static void worker_spoke(void *data, json_t *message)
{
    struct worker *worker = data;
    if (worker->stopped)
        return;
    if (message_is(message, "doing")) {
        replace_string(&worker->doing, json_get_text(message, "doing"));
        worker->within_s = json_number_value(json_object_get(message, "within_s"));
        watch(worker);
    } else if (message_is(message, "litter")) {
        note_litter(worker, json_get_text(message, "path"));
    } else if (message_is(message, "finished")) {
        worker->finished = true;
    } else if (message_is(message, "stopped")) {
        const json_t *stop = json_object_get(message, "stop");
        AUTO_FREE char *detail = xformat("stopped while %s: %s", worker->doing, json_get_text(stop, "detail"));
        json_object_set_new((json_t *)stop, "detail", json_text(detail));
        worker->stopped = true;
        uv_timer_stop(&worker->timer);
        child_kill_after(worker->child, GRACE_S);
        tell_lead(worker, json_incref(message));
    } else {
        worker->exchanging = message_is(message, "exchange");
        watch(worker);
        tell_lead(worker, json_incref(message));
    }
}

static void worker_printed(void *data, const char *printed)
{
    struct worker *worker = data;
    if (!overhear_line(&worker->overhearing, printed))
        return;
    AUTO_FREE char *line = redact(&worker->pool->redactor, printed);
    if (*line)
        replace_string(&worker->last_output, line);
    tell_lead(worker, json_pack("{ss so}", "type", "log", "line", json_text(line)));
}

static void forget_worker(uv_handle_t *timer)
{
    struct worker *worker = timer->data;
    struct worker_pool *pool = worker->pool;
    EACH (slot, &pool->workers)
        if (*slot == worker)
            *slot = pool->workers.at[--pool->workers.count];
    json_t *route = overhear_finish(&worker->overhearing);
    if (route)
        tell_lead(worker, route);
    tell_lead(worker, json_pack("{ss}", "type", "ended"));
    free(worker->doing);
    free(worker->last_output);
    free(worker->shared_memory);
    free(worker);
}

static void worker_ended(void *data, const struct child_end *end)
{
    struct worker *worker = data;
    AUTO_TEXT detail = {0};
    if (end->unkillable) {
        text_add(&detail, "pid %d is still there after SIGKILL; it was %s", end->pid, worker->doing);
        report_stop(worker, STOP_UNKILLABLE, NULL, detail.data);
    } else if (!worker->stopped && end->signal == SIGTERM) {
        report_stop(worker, STOP_FAILED, "preempted", "got SIGTERM as it started");
    } else if (!worker->stopped && end->signal == SIGKILL && machine_memory_kills() > worker->memory_kills) {
        text_add(&detail, "died of SIGKILL while %s, as the kernel ran out of memory", worker->doing);
        report_stop(worker, STOP_FAILED, "out-of-memory", detail.data);
    } else if (!worker->stopped && (end->signal || end->status || !worker->finished)) {
        if (end->signal)
            text_add(&detail, "died of signal %d (%s)", end->signal, strsignal(end->signal));
        else
            text_add(&detail, "exited with status %d", end->status);
        text_add(&detail, " while %s", worker->doing);
        if (worker->last_output)
            text_add(&detail, "; its last line: %.300s", worker->last_output);
        report_stop(worker, STOP_CRASHED, NULL, detail.data);
    }
    if (worker->shared_memory)
        cleanup_remove(worker->pool->cleanup, "/dev/shm", worker->shared_memory);
    worker->stopped = true;
    uv_close((uv_handle_t *)&worker->timer, forget_worker);
}

static void never_started(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    report_stop(worker, STOP_FAILED, "launch-failed", worker->doing);
    uv_close((uv_handle_t *)timer, forget_worker);
}

static void start_worker(struct worker_pool *pool, json_t *start, const json_t *which, const string_list *variables,
                         const struct overhearing *overhearing)
{
    static const struct child_events events = {
        .on_message = worker_spoke, .on_output = worker_printed, .on_end = worker_ended};
    struct worker *worker = *PUSH(&pool->workers) = xcalloc(1, sizeof *worker);
    *worker = (struct worker){.pool = pool,
                              .overhearing = *overhearing,
                              .job = json_get_int(start, "job"),
                              .process = json_get_int(which, "process"),
                              .memory_kills = machine_memory_kills(),
                              .doing = xstrdup(json_get_text(start, "doing")),
                              .within_s = json_number_value(json_object_get(start, "within_s"))};
    uv_timer_init(pool->loop, &worker->timer);
    worker->timer.data = worker;

    struct error err;
    worker->child = child_start_self(pool->loop, "worker", variables, &events, worker, &err);
    if (!worker->child) {
        free(worker->doing);
        worker->doing = xformat("never ran: %s", err.message);
        worker->stopped = true;
        uv_timer_start(&worker->timer, never_started, 0, 0);
        return;
    }
    const struct task_type *type = task_type_of(json_object_get(start, "task"));
    if (type && type->leaves_shared_memory) {
        /* libfabric's shm provider names its regions PID:UID:N, and a process that was killed leaves them behind. */
        worker->shared_memory = xformat("%d:%u:*", child_pid(worker->child), getuid());
        cleanup_watch(pool->cleanup, "/dev/shm", worker->shared_memory);
    }
    json_t *task = json_copy(start);
    json_object_update(task, (json_t *)which);
    child_send(worker->child, task);
    watch(worker);
}

static void start_job(struct worker_pool *pool, json_t *start, const char *libraries)
{
    AUTO(strings_free) string_list variables = {0};
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(start, "env"), index, item)
        strings_add(&variables, json_string_value(item));
    secrets_note_given(&pool->redactor, &variables);
    if (libraries) {
        const char *others = variable_get(&variables, "LD_LIBRARY_PATH");
        others = others ? others : getenv("LD_LIBRARY_PATH");
        AUTO_FREE char *path = xformat("%s%s%s", libraries, others && *others ? ":" : "", others ? others : "");
        variable_set(&variables, "LD_LIBRARY_PATH", path);
    }
    struct overhearing overhearing = overhear_prepare(json_object_get(start, "task"), &variables);
    json_array_foreach (json_object_get(start, "workers"), index, item)
        start_worker(pool, start, item, &variables, &overhearing);
}

static void answer(struct worker *worker, json_t *message)
{
    bool listens = json_get_bool(message, "everyone") || worker->process == 0;
    child_send(worker->child, listens ? json_incref(message) : json_pack("{s[]}", "values"));
    worker->exchanging = false;
    watch(worker);
}

static void stop_worker(struct worker *worker, const json_t *message)
{
    uint64_t grace_ms =
        worker->exchanging ? 0 : (uint64_t)(json_number_value(json_object_get(message, "grace_s")) * 1e3);
    if (worker->told_to_stop && uv_timer_get_due_in(&worker->timer) <= grace_ms)
        return;
    worker->told_to_stop = true;
    worker->accused = json_get_bool(message, "accuse");
    uv_timer_start(&worker->timer, deadline_passed, grace_ms, 0);
}

void worker_pool_stop_all(struct worker_pool *pool)
{
    EACH (worker, &pool->workers)
        if (!(*worker)->stopped)
            stop_worker(*worker, NULL);
}

bool worker_pool_is_idle(const struct worker_pool *pool)
{
    return !pool->workers.count;
}

void worker_pool_on_message(struct worker_pool *pool, json_t *message, const char *libraries)
{
    if (message_is(message, "start")) {
        start_job(pool, message, libraries);
        return;
    }
    EACH (worker, &pool->workers) {
        if ((*worker)->job != json_get_int(message, "job") || (*worker)->stopped)
            continue;
        if (message_is(message, "values"))
            answer(*worker, message);
        else if (message_is(message, "stop"))
            stop_worker(*worker, message);
    }
}
