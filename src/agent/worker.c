#include "agent/worker.h"

#include <signal.h>
#include <sys/prctl.h>

#include "agent/task.h"

bool worker_run(struct error *err)
{
    /* If the agent died before this call, the channel is closed, and the first write to it ends us. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A scheduler sends SIGTERM to every process of a job. That is for the agent to act on, and must not look like a
     * crash. */
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    sigprocmask(SIG_BLOCK, &held, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    AUTO(agent_channel_close) struct agent_channel channel;
    if (!agent_channel_open(&channel, err))
        return false;
    const json_t *task = json_object_get(channel.task, "task");
    const struct task_type *type = task_type_of(task);
    if (!type)
        return FAIL(err, "this release does not know the worker's task");
    struct task_context context;
    task_context_init(&context, &channel);
    if (!type->work(&context, json_object_get(task, type->name), err))
        return false;
    /* A library may call exit(0), so the exit status does not show it. */
    agent_channel_send(&channel, json_pack("{ss}", "type", "finished"));
    return true;
}
