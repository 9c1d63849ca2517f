/* Enters the soak in the table of parts and tests. */
#include "base/text.h"
#include "checks/soak/check.h"
#include "judge/table.h"

void soak_list_tests(struct table *table)
{
    const struct soak *soak = &table->result->soak;
    if (!soak->parts.count)
        return;
    struct test *load = table_add_test(table, check_id(&soak_check), "the soak"),
                *traffic = table_add_test(table, check_id(&soak_check), "the soak between nodes");
    load->has_threshold = traffic->has_threshold = traffic->between_nodes = true;
    bool crossed = false;
    EACH (window, &soak->windows)
        crossed |= window->nodes > 1 && window->collectives.count;
    EACH (part, &soak->parts) {
        struct entry entry = {load, STATUS_PASS, .load = LOAD_CARRIED};
        table_enter(table, part->node, PART_NODE, NULL, entry);
        table_enter(table, part->node, PART_GPU, part->device, entry);
        /* Results of format 1 have no count of sweeps. In their soaks, every node took part in the collectives. */
        if (part->network_sweeps == UNKNOWN ? crossed : part->network_sweeps > 0)
            table_enter(table, part->node, PART_NODE, NULL, (struct entry){traffic, .status = STATUS_PASS});
    }
}
