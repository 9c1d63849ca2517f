#include "python/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/task.h"
#include "base/child.h"
#include "base/file.h"
#include "base/shell.h"
#include "model/embedded_files.h"
#include "node/affinity.h"
#include "node/gpu_users.h"

/* The data loader's sockets go two folders below ours, and a socket's whole path must fit in 108 bytes. */
enum { LONGEST_PARENT = 48 };

static bool write_file(const char *folder, const char *name, const char *content, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    if (!folder_make(parent, err))
        return false;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool written = (file >= 0 && write_all(file, content, strlen(content))) ||
                   FAIL(err, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return written;
}

static bool unpack(const char *folder, const json_t *start, struct error *err)
{
    for (const struct builtin_file *file = workload_files; file->path; file++)
        if (!write_file(folder, file->path, file->content, err))
            return false;
    AUTO_JSON *public = json_copy((json_t *)start);
    json_object_del(public, "env");
    AUTO_FREE char *line = json_line(public);
    return write_file(folder, "start.json", line, err);
}

/* A folder with the program and its task, for the caller to free. */
static char *make_scratch(struct agent_channel *relay)
{
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        struct error ignored;
        if (!parents[i] || *parents[i] != '/' || strlen(parents[i]) > LONGEST_PARENT)
            continue;
        AUTO_FREE char *folder = xformat("%s/shakedown-py.XXXXXX", parents[i]);
        if (!mkdtemp(folder))
            continue;
        agent_channel_send(relay, json_pack("{ss so}", "type", "litter", "path", json_text(folder)));
        if (unpack(folder, relay->task, &ignored))
            return xstrdup(folder);
        path_remove(folder);
    }
    return NULL;
}

/* Its own GPU, or all of the task's. */
static bool gpus_are_idle(const json_t *task, const char *own, struct error *err)
{
    const json_t *others = json_object_get(task, "pci");
    for (size_t i = 0; i <= json_array_size(others) && !json_get_bool(task, "use_busy_gpus"); i++) {
        const char *pci = i ? json_string_value(json_array_get(others, i - 1)) : own;
        if (pci && !gpu_is_idle(pci, err))
            return FAIL_IN(err, "the GPU at %s", pci);
    }
    return true;
}

/* It returns only if Python could not be started. */
static void exec_python(struct task_context *context, const json_t *task, struct error *err)
{
    struct agent_channel *relay = context->channel;
    const char *named = json_get_text(task, "program"), *pci = context->pci;
    AUTO_FREE char *at_home =
        named && starts_with(named, "~/") && getenv("HOME") ? xformat("%s%s", getenv("HOME"), named + 1) : NULL;
    const char *program = at_home                                                  ? at_home
                          : named                                                  ? named
                          : program_exists("python3") || !program_exists("python") ? "python3"
                                                                                   : "python";
    if (!gpus_are_idle(task, pci, err))
        return;
    AUTO_FREE char *scratch = make_scratch(relay);
    if (!scratch) {
        error_set(err, "delivery-failed",
                  "none of $TMPDIR, /tmp, /var/tmp and /dev/shm has room for a few small files");
        return;
    }
    struct affinity affinity;
    affinity_read(&affinity);
    affinity_bind(&affinity, &(struct device){.pci = (char *)pci}, 1);
    relay->bootstrap.announce(&relay->bootstrap, "starting Python",
                              json_number_value(json_object_get(task, "hang_timeout_s")) + PYTHON_START_S);
    agent_channel_send(relay, json_pack("{ss s{ss}}", "type", "fact", "record", "cause_if_it_dies", "python-missing"));
    fcntl(CHILD_CHANNEL, F_SETFD, 0);
    execlp(program, program, "-B", "-u", scratch, NULL);
    error_set(err, "python-missing", "cannot run %s: %s", program, strerror(errno));
}

static bool work(struct task_context *context, const json_t *task, struct error *err)
{
    exec_python(context, task, err);
    context->events.on_failure(context->events.owner, err, NULL);
    return true;
}

static bool trains_on_gpus(const json_t *task)
{
    return json_get_bool(task, "gpus") && json_object_get(task, "model");
}

static const struct task_type python_task = {"python", work, .logs_nccl_paths = trains_on_gpus,
                                             .runs_collectives = true};

const struct check python_hooks = {.tasks = TASK_TYPES(&python_task)};
