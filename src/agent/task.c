#include "agent/task.h"

const struct task_type *task_type_of(const json_t *task)
{
    if (json_object_size(task) != 1)
        return NULL;
    EACH_HOOK (check, tasks)
        for (const struct task_type *const *type = check->tasks; *type; type++)
            if (json_object_get(task, (*type)->name))
                return *type;
    return NULL;
}

static void send_fact(void *channel, json_t *record)
{
    agent_channel_send(channel, json_pack("{ss so}", "type", "fact", "record", record));
}

static void send_failure(void *channel, const struct error *err, const char *device)
{
    struct worker_stop stop = {.kind = streq(err->cause, "rank-hung") ? STOP_STALLED : STOP_FAILED,
                               .process = UNKNOWN,
                               .device = (char *)device,
                               .cause = (char *)err->cause,
                               .detail = (char *)err->message};
    agent_channel_send(channel, json_pack("{ss so}", "type", "stopped", "stop", shape_write(&stop_shape, &stop)));
}

void task_context_init(struct task_context *context, struct agent_channel *channel)
{
    *context = (struct task_context){.channel = channel,
                                     .bootstrap = &channel->bootstrap,
                                     .events = {send_fact, send_failure, channel},
                                     .first_gpu = json_get_int(channel->task, "first_gpu"),
                                     .nic = json_get_text(channel->task, "nic"),
                                     .pci = json_get_text(channel->task, "pci")};
}

void task_send_inventory(struct task_context *context, const struct inventory *node, const char *const *keys)
{
    AUTO_JSON *all = shape_write(&inventory_shape, node);
    json_t *record = fact_of_node(context->bootstrap->node);
    for (; *keys; keys++)
        json_object_set(record, *keys, json_object_get(all, *keys));
    send_fact(context->channel, record);
}
