/* Asking Slurm about its nodes and about a job. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/regex.h"
#include "base/shell.h"
#include "launch/launcher.h"
#include "launch/slurm/slurm.h"
#include "parse/topology.h"

/* Longer than Slurm's own wait for a controller that is down, so that the error is in its words. */
static const double ANSWER_S = 30, DETECT_S = 5;
/* For a node that has just been resumed. */
static const double RESUME_S = 120;

/* Each node's [state, reason] by name, in Slurm's order. Without `partition`, those of the default one if `usual`. */
static json_t *read_nodes(const char *partition, bool usual, double within_s, struct error *err)
{
    AUTO_PROGRAM sinfo = {.silence_s = within_s};
    words_add(&sinfo.words, "sinfo", "--noheader", "--Node", "--format=%N|%P|%T|%E", NULL);
    words_add_option(&sinfo.words, "--partition", partition);
    if (!program_run(&sinfo, err))
        return NULL;
    AUTO(strings_free) string_list lines = {0};
    json_t *nodes = json_object();
    split(text_string(&sinfo.output), "\n", &lines);
    EACH (line, &lines) {
        char *rest = *line, *name = strsep(&rest, "|"), *in = strsep(&rest, "|"), *state = strsep(&rest, "|");
        if (rest && (partition || !usual || strchr(in, '*')))
            json_object_set_new(nodes, name,
                                json_pack("[oo]", json_text(state), json_text(streq(rest, "none") ? NULL : rest)));
    }
    return nodes;
}

json_t *slurm_read_nodes(struct error *err)
{
    return read_nodes(NULL, false, ANSWER_S, err);
}

void slurm_read_topology(switch_port_list *plugs)
{
    AUTO_PROGRAM scontrol = {.silence_s = ANSWER_S};
    AUTO_LINES lines = {0};
    struct error ignored; /* many clusters have none, and the check then says that it had none */
    words_add(&scontrol.words, "scontrol", "show", "topology", NULL);
    if (program_run(&scontrol, &ignored) &&
        !(lines_open_string(&lines, "scontrol", text_string(&scontrol.output), SIZE_MAX, &ignored) &&
          topology_read(&lines, plugs, &ignored)))
        switch_ports_free(plugs);
}

bool slurm_knows(const string_list *hosts)
{
    struct error ignored;
    AUTO_JSON *nodes = program_exists("sinfo") ? read_nodes(NULL, false, DETECT_S, &ignored) : NULL;
    bool known = json_object_size(nodes) && !hosts->count;
    EACH (host, hosts)
        known |= json_object_get(nodes, *host) != NULL;
    return known;
}

/* A state ends in * if the node does not answer, and in other signs for power saving, which a job undoes. */
static char *trouble_of(const json_t *node, bool may_wait, bool reserved)
{
    static const char *const passing[] = {"allocated", "mixed", "completing", "planned", "reserved", NULL};
    const char *state = json_string_value(json_array_get(node, 0)),
               *reason = json_string_value(json_array_get(node, 1));
    if (!state)
        return NULL;
    AUTO_FREE char *word = xstrndup(state, strspn(state, "abcdefghijklmnopqrstuvwxyz_"));
    bool free = streq(word, "idle") || (reserved && (streq(word, "reserved") || streq(word, "maint")));
    if (!strchr(state, '*') && (free || (may_wait && name_index(passing, word) >= 0)))
        return NULL;
    return xformat("Slurm has it as %s%s%s%s", word, strchr(state, '*') ? ", not responding" : "", reason ? ": " : "",
                   reason ? reason : "");
}

bool slurm_node_is_down(const json_t *nodes, const char *node)
{
    const char *state = json_string_value(json_array_get(json_object_get(nodes, node), 0));
    return state && (strchr(state, '*') || starts_with(state, "down"));
}

char *slurm_node_trouble(const char *node)
{
    struct error ignored;
    AUTO_JSON *nodes = slurm_read_nodes(&ignored);
    return slurm_node_is_down(nodes, node) ? trouble_of(json_object_get(nodes, node), true, true) : NULL;
}

/* The value after " KEY=" in a record of scontrol's, up to the next space. */
static void read_field(const char *record, const char *key, char *value, size_t size)
{
    AUTO_FREE char *label = xformat(" %s=", key);
    const char *start = strstr(record, label);
    start = start ? start + strlen(label) : "";
    snprintf(value, size, "%.*s", (int)strcspn(start, " \n"), start);
}

static bool add_reserved_nodes(const char *reservation, string_list *hosts, struct error *err)
{
    AUTO_PROGRAM scontrol = {.silence_s = ANSWER_S};
    AUTO_FREE char *which = xformat("reservation=%s", reservation);
    words_add(&scontrol.words, "scontrol", "--oneliner", "show", which, NULL);
    if (!program_run(&scontrol, err))
        return FAIL_IN(err, "--reservation %s", reservation);
    AUTO_FREE char *notation = xcalloc(1, scontrol.output.length + 1);
    read_field(text_string(&scontrol.output), "Nodes", notation, scontrol.output.length + 1);
    return hostlist_expand(notation, hosts, err) || FAIL_IN(err, "--reservation %s", reservation);
}

/* After `scontrol ... RESUME`, a node is "idle*" until the controller has heard from it. */
static bool is_resuming(const json_t *nodes, const string_list *names)
{
    EACH (name, names)
        if (streq(json_string_value(json_array_get(json_object_get(nodes, *name), 0)), "idle*"))
            return true;
    return false;
}

static json_t *await_suspects(const struct plan *plan, bool usual, struct error *err)
{
    for (double until_s = clock_now_s() + RESUME_S;; clock_sleep_s(1)) {
        json_t *nodes = read_nodes(plan->slurm.partition, usual, ANSWER_S, err);
        if (!is_resuming(nodes, &plan->suspects) || clock_now_s() > until_s)
            return nodes;
        json_decref(nodes);
    }
}

static bool sort_nodes(struct plan *plan, struct error *err)
{
    struct slurm_plan *slurm = &plan->slurm;
    bool named = plan->hosts || plan->hostfile, all = plan_node_count(plan) == ALL_NODES;
    AUTO(strings_free) string_list wanted = {0}, excluded = {0}, chosen = {0};
    if (!named && !all)
        return plan->nodes || FAIL(err, "Slurm needs the nodes to test: --nodes N, --nodes all or --hosts LIST");
    if (!launcher_named_hosts(plan, &wanted, err) ||
        (slurm->exclude && !hostlist_expand(slurm->exclude, &excluded, err)) ||
        (!named && slurm->reservation && !add_reserved_nodes(slurm->reservation, &wanted, err)))
        return false;
    AUTO_JSON *nodes = await_suspects(plan, !wanted.count, err);
    if (!nodes)
        return false;
    const char *name;
    json_t *node;
    json_object_foreach (nodes, name, node)
        if (!named && !slurm->reservation)
            strings_add(&wanted, name);
    EACH (host, &wanted) {
        AUTO_FREE char *trouble = trouble_of(json_object_get(nodes, *host), !all, slurm->reservation);
        if (strings_have(&excluded, *host))
            continue;
        if (!json_object_get(nodes, *host))
            return FAIL(err, "Slurm has no node %s%s%s", *host, slurm->partition ? " in the partition " : "",
                        slurm->partition ? slurm->partition : "");
        if (trouble)
            *PUSH(&slurm->unavailable) = xformat("%s: %s", *host, trouble);
        else
            strings_add(&chosen, *host);
    }
    if (!chosen.count && !slurm->unavailable.count)
        return FAIL(err, "no node is left to test%s%s", slurm->partition ? " in the partition " : "",
                    slurm->partition ? slurm->partition : "");
    if (plan_node_count(plan) > 0 && plan_node_count(plan) <= (int64_t)chosen.count) {
        launcher_take_first(plan, &chosen, "", err);
        strings_free(&slurm->unavailable);
    } else if (plan_node_count(plan) > (int64_t)(chosen.count + slurm->unavailable.count)) {
        return launcher_take_first(plan, &chosen, "hosts that were named", err);
    }
    free(plan->hosts);
    free(plan->nodes);
    plan->hosts = chosen.count ? hostlist_compress(&chosen) : NULL;
    plan->nodes = chosen.count ? xformat("%zu", chosen.count) : NULL;
    replace_string(&plan->hostfile, NULL);
    return true;
}

bool slurm_choose_nodes(struct plan *plan, struct error *err)
{
    if (!sort_nodes(plan, err))
        return false;
    /* An option or an administrator can make the job smaller than was asked. */
    if (plan->nodes)
        plan->expect.nodes = MAX(plan->expect.nodes, plan_node_count(plan) + (int64_t)plan->slurm.unavailable.count);
    return true;
}

/* scontrol's line on the job, for the caller to free. For the id of a job array, it prints a line for each task. */
static char *job_record(const char *id, struct error *err)
{
    AUTO_PROGRAM scontrol = {.silence_s = ANSWER_S};
    words_add(&scontrol.words, "scontrol", "--oneliner", "--details", "show", "job", id, NULL);
    if (!program_run(&scontrol, err))
        return NULL;
    AUTO_FREE char *opening = xformat("\nJobId=%s ", id);
    const char *output = text_string(&scontrol.output), *own = strstr(output, opening);
    own = own ? own + 1 : output;
    const char *next = strstr(own, "\nJobId=");
    return next ? xstrndup(own, (size_t)(next - own)) : xstrdup(own);
}

/* From a list such as "gpu:h100:8(IDX:0-7),nic:2(IDX:0,2)". What has no device files reads "NAME(CNT:4)". */
static json_t *read_devices(const char *list)
{
    struct regex *item = regex_literal("(?:^|,)([^:,()]+)(?::[^:,()]+)?:([1-9]\\d{0,5})\\([^)]*\\)");
    json_t *counts = json_object();
    bool mixed = false;
    for (const char *rest = list; regex_find(item, rest); rest = regex_end(item, 0)) {
        AUTO_FREE char *name = regex_text(item, 1);
        mixed |= json_count_up(counts, name, regex_int(item, 2)) > 0;
    }
    regex_destroy(item);
    return json_pack("{so sb}", "counts", counts, "mixed", mixed);
}

json_t *slurm_job_gres(const char *id, struct error *err)
{
    AUTO_FREE char *record = job_record(id, err);
    if (!record)
        return NULL;
    struct regex *group = regex_literal(" Nodes=(\\S+) CPU_IDs=\\S* Mem=\\d+ GRES=(\\S*)");
    AUTO_JSON *gres = json_object();
    bool read = true;
    for (const char *rest = record; read && regex_find(group, rest); rest = regex_end(group, 0)) {
        AUTO_FREE char *notation = regex_text(group, 1), *list = regex_text(group, 2);
        AUTO(strings_free) string_list nodes = {0};
        AUTO_JSON *devices = read_devices(list);
        read = hostlist_expand(notation, &nodes, err);
        EACH (node, &nodes)
            json_object_set(gres, *node, devices);
    }
    regex_destroy(group);
    read = read && (json_object_size(gres) || FAIL(err, "scontrol lists no nodes for it"));
    return read ? json_incref(gres) : NULL;
}

bool slurm_job_read(const char *id, struct slurm_job *job, struct error *err)
{
    *job = (struct slurm_job){.state = "GONE"};
    AUTO_FREE char *record = job_record(id, err);
    if (!record)
        return strstr(err->message, "Invalid job id");
    read_field(record, "JobState", job->state, sizeof job->state);
    read_field(record, "Reason", job->reason, sizeof job->reason);
    read_field(record, "StartTime", job->start, sizeof job->start);
    read_field(record, "BatchHost", job->batch_host, sizeof job->batch_host);
    /* A job that is being pre-empted is only COMPLETING, as any other that ends. */
    char preempted[32];
    read_field(record, "PreemptTime", preempted, sizeof preempted);
    if (*preempted && !streq(preempted, "None"))
        snprintf(job->reason, sizeof job->reason, "Preempted");
    return *job->state || FAIL(err, "scontrol does not give the state of job %s", id);
}

bool slurm_job_is_live(const struct slurm_job *job)
{
    static const char *const live[] = {"PENDING", "CONFIGURING", "RUNNING", "RESIZING", NULL};
    return name_index(live, job->state) >= 0;
}

char *slurm_job_words(const char *id, const struct slurm_job *job)
{
    static const char *const meanings[][2] = {
        {"Resources", "other jobs have the nodes"},
        {"Priority", "other jobs are ahead of it"},
        {"ReqNodeNotAvail", "some of its nodes are down, drained or reserved"},
        {"Nodes_required", "some of its nodes are down, drained or reserved"},
        {"PartitionNodeLimit", "the partition does not have or allow that many nodes"},
        {"PartitionTimeLimit", "it asks for more time than the partition allows; lower --time"},
        {"PartitionConfig", "the partition can't give what it asks for"},
        {"PartitionDown", "the partition is down"},
        {"Reservation", "its reservation has not begun"},
        {"BeginTime", "its time to begin has not come"},
        {"JobHeld", "it is held"},
        {"Assoc", "a limit of the account holds it back"},
        {"QOS", "a limit of the quality of service holds it back"},
        {"None", "Slurm has yet to consider it"},
    };
    if (!streq(job->state, "PENDING"))
        return xformat("job %s is %s", id, job->state);
    const char *meaning = "Slurm holds it back";
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        meaning = starts_with(job->reason, meanings[i][0]) ? meanings[i][1] : meaning;
    bool dated = *job->start >= '0' && *job->start <= '9';
    return xformat("job %s is queued: %s (%s)%s%s", id, meaning, job->reason, dated ? "; it should start at " : "",
                   dated ? job->start : "");
}

enum ending slurm_job_ending(const char *id, const struct slurm_job *job, struct error *detail)
{
    if (streq(job->state, "TIMEOUT") || streq(job->state, "DEADLINE") || streq(job->reason, "TimeLimit")) {
        error_set(detail, NULL, "job %s reached its time limit in Slurm", id);
        return END_TIME_LIMIT;
    }
    if (streq(job->state, "PREEMPTED") || streq(job->state, "SUSPENDED") || streq(job->reason, "Preempted")) {
        error_set(detail, NULL, "Slurm pre-empted job %s", id);
        return END_PREEMPTED;
    }
    bool cancelled = streq(job->state, "CANCELLED") || streq(job->state, "COMPLETING");
    error_set(detail, NULL, cancelled ? "job %s was cancelled" : "job %s ended before the run did, as %s", id,
              job->state);
    return cancelled ? END_INTERRUPTED : END_LEAD_LOST;
}
