/* Usage: simulate-report FORMAT NODES [NODE:RAIL:PERCENT...]. Prints the report of a made-up fabric of 8 rails, in
 * which those NICs run at that share of a healthy one's rate. */
#include "report/report.h"

#include <stdio.h>

#include "world.h"

static bool slow_down(struct world *world, const char *fault)
{
    AUTO(strings_free) string_list words = {0};
    int64_t node, rail, percent;
    split(fault, ":", &words);
    if (words.count != 3 || !parse_int(words.at[0], &node) || !parse_int(words.at[1], &rail) ||
        !parse_int(words.at[2], &percent) || (size_t)node >= world->nodes || (size_t)rail >= world->rails)
        return false;
    struct world_nic *nic = world_nic(world, (size_t)node, (size_t)rail);
    nic->sends = nic->receives = (double)percent / 100;
    return true;
}

int main(int argc, char **argv)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    AUTO(world_free) struct world world = {0};
    struct error err;
    int64_t nodes = 0;
    int format = argc > 2 ? name_index(format_names, argv[1]) : -1;
    bool understood = format >= 0 && parse_int(argv[2], &nodes) && nodes > 1 && catalog_load(&catalog, &err);
    if (understood)
        world_init(&world, (size_t)nodes, 8, MAX((size_t)nodes / 32, 1), 1);
    for (int i = 3; understood && i < argc; i++)
        understood = slow_down(&world, argv[i]);
    if (!understood) {
        fprintf(stderr, "usage: simulate-report FORMAT NODES [NODE:RAIL:PERCENT...]\n");
        return 2;
    }
    world.from_gpus = true;
    world_run(&world, &catalog);
    AUTO_FREE char *report = report_render((enum format)format, &world.result, &(struct report_style){0});
    return fputs(report, stdout) < 0;
}
