/* From what was seen of single ranks to findings that name no more than is at fault. */
#include <inttypes.h>
#include <stdlib.h>

#include "checks/training/judge.h"

enum { MOST_NAMED = 64 };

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

void judge_noted_ranks(struct judge *judge, const struct training *training, const struct rank_notes *notes,
                       const char *cause, const char *label, bool may_be_of_all)
{
    AUTO_JSON *counts = json_object();
    AUTO(list_free) int_list firsts = {0};
    EACH (rank, &training->ranks)
        if (notes->of[rank->rank] && !json_count_up(counts, rank->node, 1))
            *PUSH(&firsts) = rank->rank;
    bool widespread =
        notes->of_no_node || firsts.count > MOST_NAMED || (may_be_of_all && 2 * firsts.count > training->nodes.count);
    EACH (first, &firsts) {
        const struct training_rank *rank = &training->ranks.at[*first];
        int64_t others = json_get_int(counts, rank->node) - 1;
        AUTO_TEXT extent = {0};
        if (notes->of_no_node)
            text_add(&extent, "; most nodes are little better by themselves");
        else if (widespread && firsts.count > 1)
            text_add(&extent, "; it is alike on %zu of the %zu nodes", firsts.count, training->nodes.count);
        else if (others)
            text_add(&extent, "; it is alike for %" PRId64 " more rank%s of the node", others, plural(others));
        finding_add(judge, cause, widespread ? NULL : rank->node,
                    widespread || others || notes->of_no_gpu ? NULL : rank->device, "%s: rank %" PRId64 "%s%s %s%s",
                    label, rank->rank, widespread ? " on " : "", widespread ? rank->node : "", notes->of[*first],
                    text_string(&extent));
        if (widespread)
            return;
    }
}
