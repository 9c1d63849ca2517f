/* The worker reads the speed and sends it as a fact. The variable FAN_RPM stands in for a sensor. */
#include <stdlib.h>

#include "agent/task.h"
#include "base/units.h"
#include "checks/fans/check.h"

static bool read_fan(struct task_context *context, const json_t *task, struct error *err)
{
    struct inventory node;
    const char *sensor = getenv("FAN_RPM");
    shape_init(&inventory_shape, &node);
    if (sensor && parse_int(sensor, &node.fan_rpm))
        task_send_inventory(context, &node, (const char *[]){"fan_rpm", NULL});
    shape_clear(&inventory_shape, &node);
    return true;
}

const struct task_type fans_task_type = {"fans", .work = read_fan};
