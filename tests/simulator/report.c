/* Usage: simulate-report FORMAT NODES [NODE:RAIL:PERCENT...]. Prints the report of a made-up fabric of 8 rails, in
 * which those NICs run at that share of a healthy one's rate. */
#include "report/report.h"

#include <stdio.h>

#include "sim_fabric.h"

static bool slow_down(struct sim_fabric *sim, const char *fault)
{
    AUTO(strings_free) string_list words = {0};
    int64_t node, rail, percent;
    split(fault, ":", &words);
    if (words.count != 3 || !parse_int(words.at[0], &node) || !parse_int(words.at[1], &rail) ||
        !parse_int(words.at[2], &percent) || (size_t)node >= sim->nodes || (size_t)rail >= sim->rails)
        return false;
    struct sim_nic *nic = sim_nic(sim, (size_t)node, (size_t)rail);
    nic->sends = nic->receives = (double)percent / 100;
    return true;
}

int main(int argc, char **argv)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    AUTO(sim_free) struct sim_fabric sim = {0};
    struct error err;
    int64_t nodes = 0;
    int format = argc > 2 ? name_index(format_names, argv[1]) : -1;
    bool understood = format >= 0 && parse_int(argv[2], &nodes) && nodes > 1 && catalog_load(&catalog, &err);
    if (understood)
        sim_init(&sim, (size_t)nodes, 8, MAX((size_t)nodes / 32, 1), 1);
    for (int i = 3; understood && i < argc; i++)
        understood = slow_down(&sim, argv[i]);
    if (!understood) {
        fprintf(stderr, "usage: simulate-report FORMAT NODES [NODE:RAIL:PERCENT...]\n");
        return 2;
    }
    sim.from_gpus = true;
    sim_run(&sim, &catalog);
    AUTO_FREE char *report = report_render((enum format)format, &sim.result, &(struct report_style){0});
    return fputs(report, stdout) < 0;
}
