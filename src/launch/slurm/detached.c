/* A detached run on Slurm: a batch job that runs a copy of this binary from the run's folder. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shell.h"
#include "launch/slurm/slurm.h"

#define BINARY_COPY ".shakedown"

/* For sbatch and scancel. */
static const double COMMAND_TIMEOUT_S = 120;

static bool owns(const struct detached_handle *handle)
{
    return handle->job != NULL;
}

static bool submit(const struct request *request, const char *folder, struct detached_handle *handle, struct error *err)
{
    AUTO_FREE char *absolute = realpath(folder, NULL);
    if (!absolute)
        return FAIL(err, "cannot find %s: %s", folder, strerror(errno));
    AUTO_FREE char *program = xformat("%s/" BINARY_COPY, absolute);
    AUTO_PROGRAM sbatch = {.silence_s = COMMAND_TIMEOUT_S};
    AUTO_FREE char *script = slurm_script(request, program, absolute, true, &sbatch.variables, err);
    sbatch.input = script;
    words_add(&sbatch.words, "sbatch", "--parsable", "--export=ALL", NULL);
    if (!script || !file_copy_self(program, 0700, err) || !program_run(&sbatch, err)) {
        unlink(program);
        return false;
    }
    const char *id = text_string(&sbatch.output);
    handle->job = xstrndup(id, strcspn(id, ";\n"));
    return true;
}

/* A job that survives the loss of a node stays RUNNING, even if that node ran its batch script. Returns the state of
 * that node if it is down, for the caller to free, or else NULL. */
static char *describe_lost_batch_host(const struct slurm_job *job)
{
    AUTO_SLURM_NODES nodes = {0};
    struct error ignored;
    bool is_lost = *job->batch_host && (streq(job->state, "RUNNING") || streq(job->state, "NODE_FAIL")) &&
                   slurm_nodes_read(&nodes, &ignored) && slurm_node_is_down(&nodes, job->batch_host);
    return is_lost ? slurm_node_describe(slurm_nodes_find(&nodes, job->batch_host)) : NULL;
}

static bool get_status(const struct detached_handle *handle, struct detached_status *status, struct error *err)
{
    struct slurm_job job;
    struct error detail;
    if (!slurm_job_read(handle->job, &job, err))
        return FAIL_IN(err, "cannot ask Slurm about job %s", handle->job);
    AUTO_FREE char *lost = describe_lost_batch_host(&job);
    if (lost) {
        status->running = false;
        status->reason = END_LEAD_LOST;
        status->lost_node = xstrdup(job.batch_host);
        status->summary =
            xformat("job %s lost %s, the node that ran its batch script; %s", handle->job, job.batch_host, lost);
        return true;
    }
    status->running = slurm_job_is_active(&job) || streq(job.state, "COMPLETING") || streq(job.state, "SUSPENDED");
    status->reason = slurm_job_ending(handle->job, &job, &detail);
    status->summary = status->running ? slurm_job_describe(handle->job, &job) : xstrdup(detail.message);
    return true;
}

static bool cancel(const struct detached_handle *handle, bool force, struct error *err)
{
    AUTO_PROGRAM scancel = {.silence_s = COMMAND_TIMEOUT_S};
    words_add(&scancel.words, "scancel", "--quiet", handle->job, NULL);
    return program_run(&scancel, err);
}

static bool remove_binary_copy(const struct detached_handle *handle, const char *folder, struct error *err)
{
    AUTO_FREE char *program = xformat("%s/" BINARY_COPY, folder);
    unlink(program);
    return true;
}

const struct detach_ops slurm_detach_ops = {
    .owns = owns,
    .get_status = get_status,
    .cancel = cancel,
    .remove = remove_binary_copy,
    .submit = submit,
};
