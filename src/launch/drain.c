#include "launch/drain.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/shell.h"
#include "launch/kubernetes/kubectl.h"
#include "launch/slurm/slurm.h"

/* Without a cap in the plan: one node in so many, and at least two. */
enum { NODES_PER_DRAINED = 10, LEAST_CAP = 2, REASON_BYTES = 200 };
#define ANSWER_S 30
#define REASON_MARK "shakedown: "

/* One line of ASCII without quotes, since scontrol strips those and sinfo's readers split on the bar. */
static char *reason_of(const struct finding *finding)
{
    AUTO_FREE char *whole = xformat(REASON_MARK "%s%s%s: %s", finding->cause, finding->device ? " " : "",
                                    finding->device ? finding->device : "", finding->evidence);
    const char *stop = strstr(whole, ". ");
    char *reason = xstrndup(whole, MIN(stop ? (size_t)(stop - whole) : strlen(whole), REASON_BYTES));
    for (char *letter = reason; *letter; letter++)
        if (*letter < ' ' || *letter > '~' || strchr("\"'|", *letter))
            *letter = ' ';
    return reason;
}

static void update_words(string_list *words, const char *node, const char *state, const char *reason)
{
    words_add(words, "scontrol", "update", NULL);
    *PUSH(words) = xformat("NodeName=%s", node);
    *PUSH(words) = xformat("State=%s", state);
    if (reason)
        *PUSH(words) = xformat("Reason=%s", reason);
}

/* Without a reason, it is the line that undoes the other. The operator's own kubectl command may hold a token. */
static char *update_line(const struct kubernetes_plan *kubernetes, const char *node, const char *reason)
{
    AUTO(strings_free) string_list words = {0};
    struct text line = {0};
    if (kubernetes) {
        words_add(&words, "kubectl", reason ? "cordon" : "uncordon", node, NULL);
        words_add_option(&words, "--context", kubernetes->context);
    } else {
        update_words(&words, node, reason ? "DRAIN" : "RESUME", reason);
    }
    EACH (word, &words) {
        /* Only the value is quoted, as people write it. */
        size_t key = strchr(*word, '=') ? strcspn(*word, "=") + 1 : 0;
        AUTO_TEXT value = {0};
        shell_add_word(&value, *word + key);
        text_add_item(&line, " ", "%.*s%s", (int)key, *word, value.data);
    }
    return text_take(&line);
}

static void settle(struct drain *drain, enum drain_outcome outcome, const char *detail)
{
    drain->outcome = (int)outcome;
    replace_string(&drain->detail, detail);
}

/* False, with the outcome settled, unless Slurm has the node and nobody has taken it out of service. */
static bool is_in_service(struct drain *drain, const json_t *nodes)
{
    const json_t *node = json_object_get(nodes, drain->node);
    const char *state = json_string_value(json_array_get(node, 0)),
               *reason = json_string_value(json_array_get(node, 1));
    if (state && !reason && !starts_with(state, "drain") && !starts_with(state, "down") && !starts_with(state, "fail"))
        return true;
    AUTO_FREE char *why = state ? xformat("Slurm already has it as %s: %s", state, reason ? reason : "no reason given")
                                : xstrdup("Slurm has no node of that name");
    settle(drain, DRAIN_LEFT, why);
    return false;
}

/* The same for Kubernetes, whose `nodes` say by name whether each is cordoned. */
static bool is_schedulable(struct drain *drain, const json_t *nodes)
{
    const json_t *cordoned = json_object_get(nodes, drain->node);
    if (!json_is_false(cordoned))
        settle(drain, DRAIN_LEFT, cordoned ? "it is cordoned already" : "Kubernetes has no node of that name");
    return json_is_false(cordoned);
}

static json_t *read_cordons(struct kubectl *kubectl, const struct kubernetes_plan *plan, struct error *err)
{
    AUTO_JSON *items = kubectl_open(kubectl, plan, err) ? kubectl_list(kubectl, "nodes", NULL, err) : NULL;
    json_t *nodes = items ? json_object() : NULL, *node;
    EACH_JSON (node, items)
        json_object_set_new(nodes, tree_text(node, "metadata.name"),
                            json_boolean(json_is_true(tree_at(node, "spec.unschedulable"))));
    return nodes;
}

static void run_cordon(struct drain *drain, const struct kubectl *kubectl)
{
    struct error err;
    bool done = kubectl_run(kubectl, NULL, NULL, &err, "cordon", drain->node, NULL);
    settle(drain, done ? DRAIN_DONE : DRAIN_REFUSED, done ? NULL : err.message);
}

static void run_drain(struct drain *drain, const char *reason)
{
    AUTO_PROGRAM scontrol = {.silence_s = ANSWER_S};
    struct error err;
    update_words(&scontrol.words, drain->node, "DRAIN", reason);
    if (program_run(&scontrol, &err))
        settle(drain, DRAIN_DONE, NULL);
    else
        settle(drain, DRAIN_REFUSED, err.message);
}

/* A fault that most nodes have is likelier to be the plan's, or the test's. */
static int64_t cap_of(const struct result *result, int64_t faulty, char **why)
{
    int64_t nodes = (int64_t)result->nodes.count, cap = result->request.plan.slurm.max_drained;
    if (cap == UNKNOWN && faulty > 1 && 2 * faulty > nodes) {
        *why = xstrdup("more than half of the nodes are faulty; --max-drained would allow it");
        return 0;
    }
    cap = cap == UNKNOWN ? MAX(nodes / NODES_PER_DRAINED, LEAST_CAP) : cap;
    *why = xformat("a run drains at most %" PRId64 " node%s; --max-drained sets that", cap, plural(cap));
    return cap;
}

void drain_faulty_nodes(struct result *result, const struct kubernetes_plan *kubernetes, bool act)
{
    AUTO_JSON *reasons = json_object();
    EACH (finding, &result->findings) {
        AUTO_FREE char *reason =
            finding->drainable && !json_object_get(reasons, finding->node) ? reason_of(finding) : NULL;
        if (reason)
            json_object_set_new(reasons, finding->node, json_text(reason));
    }
    if (!json_object_size(reasons))
        return;
    struct error err;
    AUTO_FREE char *capped = NULL;
    AUTO_KUBECTL kubectl = {0};
    AUTO_JSON *nodes = kubernetes ? read_cordons(&kubectl, kubernetes, &err) : slurm_read_nodes(&err);
    int64_t room = cap_of(result, (int64_t)json_object_size(reasons), &capped);
    const char *node;
    json_t *reason;
    json_object_foreach (reasons, node, reason) {
        struct drain *drain = PUSH(&result->drains);
        *drain = (struct drain){.node = xstrdup(node), .outcome = DRAIN_PROPOSED};
        if (nodes && !(kubernetes ? is_schedulable : is_in_service)(drain, nodes))
            continue;
        drain->command = update_line(kubernetes, node, json_string_value(reason));
        drain->undo = update_line(kubernetes, node, NULL);
        if (act && !nodes)
            settle(drain, DRAIN_REFUSED, err.message);
        else if (act && !room)
            settle(drain, DRAIN_PROPOSED, capped);
        else if (act && kubernetes)
            run_cordon(drain, &kubectl);
        else if (act)
            run_drain(drain, json_string_value(reason));
        room -= drain->outcome == DRAIN_DONE;
    }
}
