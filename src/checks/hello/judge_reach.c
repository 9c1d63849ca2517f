/* Judges whether the nodes resolve and reach each other. Each node connects to a few others, and as many connect to it.
 * That shows whether a node cannot be reached, or cannot reach the others. */
#include "base/hostlist.h"
#include "base/text.h"
#include "checks/hello/judge.h"
#include "judge/findings.h"

struct attempts {
    size_t count, failures;
    const char *other, *error; /* the other node and the error of the last failure */
};

struct node_state {
    struct attempts in, out;
    bool lost, blamed;
};

static void count_attempt(struct attempts *attempts, const char *other, const char *error)
{
    attempts->count++;
    if (error) {
        attempts->failures++;
        attempts->other = other;
        attempts->error = error;
    }
}

static bool always_failed(const struct attempts *attempts)
{
    return attempts->count && attempts->failures == attempts->count;
}

/* `states` has one extra entry at its end, for a name that belongs to no node. */
static struct node_state *state_of(const struct facts *facts, struct node_state *states, const char *name)
{
    const struct inventory *node = facts_node(facts, name);
    return &states[node ? (size_t)(node - facts->nodes.at) : facts->nodes.count];
}

static void judge_dns(struct judge *judge)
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
        finding_add(judge, "dns-failed", NULL, NULL, "%s cannot resolve the host name of another node (%s)", names,
                    example);
}

static void judge_other_failures(struct judge *judge, struct node_state *states)
{
    size_t count = 0;
    AUTO_TEXT pairs = {0};
    EACH (node, &judge->facts->nodes) {
        EACH (peer, &node->peers) {
            const struct node_state *from = &states[node - judge->facts->nodes.at],
                                    *to = state_of(judge->facts, states, peer->node);
            if (peer->unreached && !to->lost && !to->blamed && !from->lost && !from->blamed && count++ < 3)
                text_add_item(&pairs, "; ", "%s to %s at %s", node->name, peer->node, peer->unreached);
        }
    }
    if (count)
        finding_add(judge, "port-blocked", NULL, NULL, "%zu connection%s between nodes failed: %s", count,
                    plural((int64_t)count), pairs.data);
}

void hello_judge_reach(struct judge *judge)
{
    const struct facts *facts = judge->facts;
    AUTO_FREE struct node_state *states = xcalloc(facts->nodes.count + 1, sizeof *states);
    EACH (incident, &facts->incidents)
        state_of(facts, states, incident->node)->lost = true;
    size_t successes = 0;
    EACH (node, &facts->nodes) {
        EACH (peer, &node->peers) {
            struct node_state *from = &states[node - facts->nodes.at], *to = state_of(facts, states, peer->node);
            if (peer->unreached && (to->lost || from->lost))
                continue;
            count_attempt(&from->out, peer->node, peer->unreached);
            count_attempt(&to->in, node->name, peer->unreached);
            successes += !peer->unreached;
        }
    }
    for (size_t i = 0; i < facts->nodes.count; i++) {
        const struct inventory *node = &facts->nodes.at[i];
        struct node_state *own = &states[i];
        const struct inventory *called = facts_node(facts, own->out.other);
        own->blamed = true;
        if (2 * successes >= facts->nodes.count && always_failed(&own->in))
            finding_add(judge, "port-blocked", node->name, NULL,
                        "every connection to this node failed, for example from %s to %s", own->in.other,
                        own->in.error);
        else if (always_failed(&own->out) && own->out.count > 1 && called &&
                 !always_failed(&states[called - facts->nodes.at].in))
            finding_add(judge, "port-blocked", node->name, NULL,
                        "this node cannot connect to any of %zu nodes that other nodes can reach, for example %s at %s",
                        own->out.count, own->out.other, own->out.error);
        else
            own->blamed = false;
    }
    judge_other_failures(judge, states);
    judge_dns(judge);
}
