/* Which part took which test of the gpu check. */
#include "base/text.h"
#include "checks/gpu/check.h"
#include "judge/table.h"

static void add_gpu_test(struct table *table, const struct gpu_test *gpu)
{
    int status = gpu->complete || gpu->status >= STATUS_INCOMPLETE ? gpu->status : STATUS_SKIP;
    struct entry entry = {table_add_test(table, check_id(&gpu_check), "the load"), status,
                          .load = gpu_test_loaded(gpu) && status != STATUS_SKIP ? LOAD_CARRIED : LOAD_NONE};
    table_enter(table, gpu->node, PART_GPU, gpu->name, entry);
    table_enter(table, gpu->node, PART_NODE, NULL, entry);
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        if (isnan(gpu->measured.of[figure]))
            continue;
        struct test *test = table_add_test(table, check_id(&gpu_check), figure_traits[figure].title);
        test->has_line = true;
        test->figure = gpu->measured.of[figure];
        test->line = gpu->lines.of[figure];
        test->expected = gpu->expected.of[figure];
        test->unit = figure_traits[figure].unit;
        table_enter(table, gpu->node, PART_GPU, gpu->name, (struct entry){test, .status = status});
    }
    /* A fault that only the sensors show must not pass because they can no longer be read. */
    if (gpu->sensors.samples > 0 && !gpu->sensors.unread.count)
        table_enter(table, gpu->node, PART_GPU, gpu->name,
                    (struct entry){table_add_test(table, check_id(&gpu_check), "the sensors"), .status = status});
}

void gpu_list_tests(struct table *table)
{
    EACH (gpu, &table->result->gpus)
        add_gpu_test(table, gpu);
}
