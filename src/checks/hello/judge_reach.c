/* Whether the nodes resolve and reach each other. Each calls a few and is called by as many, which tells a node that
 * can't be reached from one that can't reach. */
#include "base/hostlist.h"
#include "base/text.h"
#include "checks/hello/check.h"
#include "judge/findings.h"

struct complaints {
    size_t calls, failures;
    const char *other, *why; /* of one failure */
};

struct standing {
    struct complaints in, out;
    bool lost, blamed;
};

static void note(struct complaints *tally, const char *other, const char *why)
{
    tally->calls++;
    if (why) {
        tally->failures++;
        tally->other = other;
        tally->why = why;
    }
}

static bool always_failed(const struct complaints *tally)
{
    return tally->calls && tally->failures == tally->calls;
}

/* There is one more than there are nodes, for a name that is none of theirs. */
static struct standing *standing_of(const struct facts *facts, struct standing *standings, const char *name)
{
    const struct inventory *node = facts_node(facts, name);
    return &standings[node ? (size_t)(node - facts->nodes.at) : facts->nodes.count];
}

static void judge_names(struct judge *judge)
{
    AUTO(list_free) string_list callers = {0};
    const char *example = NULL;
    EACH (node, &judge->facts->nodes) {
        const char *own = NULL;
        EACH (peer, &node->peers)
            own = peer->unresolved ? peer->unresolved : own;
        if (own)
            *PUSH(&callers) = node->name;
        example = example ? example : own;
    }
    AUTO_FREE char *names = hostlist_compress(&callers);
    if (example)
        finding_add(judge, "dns-failed", NULL, NULL, "%s can't resolve the host name of another node (%s)", names,
                    example);
}

static void judge_other_failures(struct judge *judge, struct standing *standings)
{
    size_t count = 0;
    AUTO_TEXT pairs = {0};
    EACH (node, &judge->facts->nodes) {
        EACH (peer, &node->peers) {
            const struct standing *from = &standings[node - judge->facts->nodes.at],
                                  *to = standing_of(judge->facts, standings, peer->node);
            if (peer->unreached && !to->lost && !to->blamed && !from->lost && !from->blamed && count++ < 3)
                text_add_item(&pairs, "; ", "%s to %s at %s", node->name, peer->node, peer->unreached);
        }
    }
    if (count)
        finding_add(judge, "port-blocked", NULL, NULL, "%zu connection%s between nodes failed: %s", count,
                    plural((int64_t)count), pairs.data);
}

void judge_reach(struct judge *judge)
{
    const struct facts *facts = judge->facts;
    AUTO_FREE struct standing *standings = xcalloc(facts->nodes.count + 1, sizeof *standings);
    EACH (incident, &facts->incidents)
        standing_of(facts, standings, incident->node)->lost = true;
    size_t successes = 0;
    EACH (node, &facts->nodes) {
        EACH (peer, &node->peers) {
            struct standing *from = &standings[node - facts->nodes.at], *to = standing_of(facts, standings, peer->node);
            if (peer->unreached && (to->lost || from->lost))
                continue;
            note(&from->out, peer->node, peer->unreached);
            note(&to->in, node->name, peer->unreached);
            successes += !peer->unreached;
        }
    }
    for (size_t i = 0; i < facts->nodes.count; i++) {
        const struct inventory *node = &facts->nodes.at[i];
        struct standing *own = &standings[i];
        const struct inventory *called = facts_node(facts, own->out.other);
        own->blamed = true;
        if (2 * successes >= facts->nodes.count && always_failed(&own->in))
            finding_add(judge, "port-blocked", node->name, NULL,
                        "no node that tried can connect to it, such as %s at %s", own->in.other, own->in.why);
        else if (always_failed(&own->out) && own->out.calls > 1 && called &&
                 !always_failed(&standings[called - facts->nodes.at].in))
            finding_add(judge, "port-blocked", node->name, NULL,
                        "it can connect to none of %zu nodes that others reach, such as %s at %s", own->out.calls,
                        own->out.other, own->out.why);
        else
            own->blamed = false;
    }
    judge_other_failures(judge, standings);
    judge_names(judge);
}
