#include "agent/nccl_log_filter.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/task.h"
#include "base/text.h"
#include "parse/logs/nccl_paths.h"

static const char *setting(const string_list *variables, const char *name)
{
    const char *value = variable_get(variables, name);
    value = value ? value : getenv(name);
    return value && *value ? value : NULL;
}

struct overhearing overhear_prepare(const json_t *task, string_list *variables)
{
    const struct task_type *type = task_type_of(task);
    struct overhearing overhearing = {.listens = type && type->logs_nccl_paths &&
                                                 type->logs_nccl_paths(json_object_get(task, type->name))};
    const char *level = setting(variables, "NCCL_DEBUG"), *subsystems = setting(variables, "NCCL_DEBUG_SUBSYS");
    const char *file = variable_get(variables, "NCCL_DEBUG_FILE");
    bool has_own_file = file && *file;
    shape_init(&route_shape, &overhearing.route);
    /* Only the plan's debug file is the operator's wish. One from the environment or nccl.conf would hide NCCL's path
     * from us. It may also be a FIFO whose reader leaves after the first worker, so that the next one hangs. */
    if (!has_own_file && (overhearing.listens || getenv("NCCL_DEBUG_FILE")))
        variable_set(variables, "NCCL_DEBUG_FILE", "/dev/stdout");
    if (!overhearing.listens || (level && has_own_file))
        return overhearing;
    if (level && (!strcasecmp(level, "INFO") || !strcasecmp(level, "TRACE"))) {
        AUTO_FREE char *more = subsystems && *subsystems != '^' ? xformat("%s,INIT", subsystems) : NULL;
        if (more)
            variable_set(variables, "NCCL_DEBUG_SUBSYS", more);
        return overhearing;
    }
    overhearing.hides_info = true;
    overhearing.hides_version = !level;
    variable_set(variables, "NCCL_DEBUG", "INFO");
    variable_set(variables, "NCCL_DEBUG_SUBSYS", "INIT,ENV");
    variable_set(variables, "NCCL_DEBUG_FILE", "/dev/stdout");
    return overhearing;
}

bool overhear_line(struct overhearing *overhearing, const char *line)
{
    const char *mark = overhearing->listens ? strstr(line, " NCCL INFO ") : NULL;
    if (!mark)
        return !overhearing->hides_version || (*line && !starts_with(line, "NCCL version "));
    const char *message = mark + strlen(" NCCL INFO ");
    if (nccl_route_wants(message))
        nccl_route_read(&overhearing->route, message, NULL, 0);
    return !overhearing->hides_info || (!overhearing->hides_version && starts_with(message, "NCCL version "));
}

json_t *overhear_finish(struct overhearing *overhearing)
{
    const struct route *route = &overhearing->route;
    json_t *message = route->channels.count || route->network
                          ? json_pack("{ss so}", "type", "route", "route", shape_write(&route_shape, route))
                          : NULL;
    shape_clear(&route_shape, &overhearing->route);
    return message;
}
