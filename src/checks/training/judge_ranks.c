/* Turns notes about single ranks into findings. Each finding blames the smallest part that explains it: a GPU, a node,
 * or no node at all. */
#include <inttypes.h>
#include <stdlib.h>

#include "checks/training/judge.h"

enum { MAX_NODES_BLAMED = 64 };

struct rank_notes rank_notes_for(const struct training *training)
{
    return (struct rank_notes){.of = xcalloc(training->ranks.count, sizeof(char *)), .count = training->ranks.count};
}

void rank_notes_free(struct rank_notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        free(notes->of[i]);
    free(notes->of);
}

void rank_notes_report(struct judge *judge, const struct training *training, const struct rank_notes *notes,
                       const char *cause, const char *label, bool may_be_common)
{
    AUTO_MAP counts = {0};
    AUTO(list_free) int_list first_ranks = {0};
    EACH (rank, &training->ranks)
        if (notes->of[rank->rank] && map_add(&counts, rank->node, 1) == 1)
            *PUSH(&first_ranks) = rank->rank;
    bool widespread = notes->blames_no_node || first_ranks.count > MAX_NODES_BLAMED ||
                      (may_be_common && 2 * first_ranks.count > training->nodes.count);
    EACH (first, &first_ranks) {
        const struct training_rank *rank = &training->ranks.at[*first];
        int64_t others = map_get(&counts, rank->node, 0) - 1;
        AUTO_TEXT extent = {0};
        if (notes->blames_no_node)
            text_add(&extent, ". Most nodes wait almost as long when they train alone");
        else if (widespread && first_ranks.count > 1)
            text_add(&extent, ". The same happened on %zu of the %zu nodes", first_ranks.count, training->nodes.count);
        else if (others)
            text_add(&extent, ". The same happened to %" PRId64 " more rank%s of this node", others, plural(others));
        finding_add(judge, cause, widespread ? NULL : rank->node,
                    widespread || others || notes->blames_no_gpu ? NULL : rank->device, "%s: rank %" PRId64 "%s%s %s%s",
                    label, rank->rank, widespread ? " on " : "", widespread ? rank->node : "", notes->of[*first],
                    text_string(&extent));
        if (widespread)
            return;
    }
}
