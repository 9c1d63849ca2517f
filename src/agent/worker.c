#include "agent/worker.h"

#include <signal.h>
#include <sys/prctl.h>

#include "agent/task.h"

bool worker_run(struct error *err)
{
    /* If the agent died before this call, the channel is closed, and the first write to it ends us. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A scheduler sends SIGTERM to every process of a job. The agent handles it. If the worker died of it, that would
     * look like a crash. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    AUTO(agent_channel_close) struct agent_channel channel;
    if (!agent_channel_open(&channel, err))
        return false;
    const json_t *task = channel.start.payload;
    const struct task_type *type = task_type_of(task);
    if (!type)
        return FAIL(err, "the worker was given a task that this version of shakedown does not know");
    struct task_context context;
    task_context_init(&context, &channel);
    if (!type->work(&context, json_object_get(task, type->name), err))
        return false;
    /* An exit status of 0 does not show that the task finished, because a library may call exit(0). */
    agent_channel_send(MESSAGE(FINISHED));
    return true;
}
