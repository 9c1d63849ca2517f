/* Slurm: inside an allocation, or from a login node with an allocation of our own that lasts as long as we do.
 *
 * The agents are started in several steps, so that the loss of a node, which can abort or hang its step, takes as few
 * others with it as can be. */
#include "launch/slurm/slurm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/regex.h"
#include "base/shell.h"
#include "base/tree.h"
#include "launch/copy_binary.h"
#include "launch/launcher.h"

/* Each srun takes a few ports and threads of the login node. */
enum { USUAL_STEPS = 64 };

/* A busy controller drops some requests. */
enum { GRES_ATTEMPTS = 3 };

static const double QUEUE_POLL_S = 5, IMAGE_PULL_S = 1200;

struct allocation {
    struct launch *launch;
    struct child *salloc; /* NULL inside another's allocation, and once it has ended */
    char *id, *nodes;
    struct text said;
    double asked_s;
    json_t *gres;
    bool ended;
};

static bool nodes_of_allocation(struct request *request, struct error *err)
{
    const struct plan *plan = &request->plan;
    const char *notation = getenv("SLURM_JOB_NODELIST");
    AUTO(strings_free) string_list ours = {0}, named = {0}, excluded = {0};
    if (!notation || !hostlist_expand(notation, &ours, err))
        return notation ? FAIL_IN(err, "SLURM_JOB_NODELIST")
                        : FAIL(err, "SLURM_JOB_ID is set, and SLURM_JOB_NODELIST is not");
    if (!launcher_named_hosts(plan, &named, err) ||
        (plan->slurm.exclude && !hostlist_expand(plan->slurm.exclude, &excluded, err)))
        return false;
    EACH (host, named.count ? &named : &ours) {
        if (named.count && !strings_have(&ours, *host))
            return FAIL(err, "%s is not in this job's allocation, %s", *host, notation);
        if (!strings_have(&excluded, *host))
            strings_add(&request->nodes, *host);
    }
    return (request->nodes.count || FAIL(err, "--exclude leaves no node of this job's allocation, %s", notation)) &&
           launcher_take_first(plan, &request->nodes, "nodes of this job's allocation", err);
}

static bool discover(struct request *request, struct error *err)
{
    if (!program_exists("srun"))
        return FAIL(err, "--on slurm needs srun, which is not on the PATH");
    /* The flag becomes --gres, which Slurm 26.05 refuses beside these. */
    if (request->plan.slurm.gpus > 0) {
        unsetenv("SALLOC_GPUS_PER_NODE");
        unsetenv("SBATCH_GPUS_PER_NODE");
    }
    return getenv("SLURM_JOB_ID") ? nodes_of_allocation(request, err) : slurm_choose_nodes(&request->plan, err);
}

static void salloc_spoke(void *owner, const char *line)
{
    static const char *const openings[] = {"Pending job allocation ", "Granted job allocation "};
    struct allocation *allocation = owner;
    for (size_t i = 0; i < COUNT_OF(openings) && !allocation->id; i++) {
        const char *id = strstr(line, openings[i]);
        allocation->id = id ? xstrdup(id + strlen(openings[i])) : NULL;
    }
    AUTO_FREE char *clean = redact(&allocation->launch->redactor, line);
    if (strstr(line, "error") || !starts_with(line, "salloc: ") || strstr(line, "option") || strstr(line, "revoked"))
        text_add_item(&allocation->said, " ", "%.300s", clean);
    allocation->launch->events->on_log(allocation->launch->owner, NULL, line);
}

static void holder_spoke(void *owner, const char *line)
{
    struct allocation *allocation = owner;
    AUTO(strings_free) string_list words = {0};
    split(line, " ", &words);
    if (words.count == 3 && streq(words.at[0], "allocated")) {
        replace_string(&allocation->id, words.at[1]);
        replace_string(&allocation->nodes, words.at[2]);
    }
}

static void salloc_ended(void *owner, const struct child_end *end)
{
    ((struct allocation *)owner)->salloc = NULL;
}

static void say_why_it_queues(struct allocation *allocation)
{
    struct launch *launch = allocation->launch;
    struct slurm_job job;
    struct error ignored;
    if (!allocation->id || launch->now_s < allocation->asked_s || !slurm_job_read(allocation->id, &job, &ignored))
        return;
    AUTO_FREE char *words = slurm_job_words(allocation->id, &job);
    allocation->asked_s = launch->now_s + (streq(job.reason, "None") ? 1 : QUEUE_POLL_S);
    launch_waiting(launch, "waiting: %s", words);
}

/* salloc's command reads our end of a pipe, so that the job is given back however we die. */
static void allocate(struct allocation *allocation)
{
    static const struct child_events events = {
        .on_line = holder_spoke, .on_output = salloc_spoke, .on_end = salloc_ended};
    struct launch *launch = allocation->launch;
    struct request *request = launch->request;
    AUTO(strings_free) string_list words = {0};
    struct error err;
    words_add(&words, "salloc", "--no-bell", NULL);
    if (request->dry_run)
        *PUSH(&words) = xformat("--immediate=%.0f", ceil(launch->terms.silence_s));
    slurm_job_options(&request->plan, &words);
    words_add(&words, "sh", "-c", "echo allocated \"$SLURM_JOB_ID\" \"$SLURM_JOB_NODELIST\"; exec cat", NULL);
    allocation->asked_s = launch->now_s + 0.5;
    /* A SIGTERM that comes just as its command ends can leave salloc hanging, so the end of its input goes first. */
    allocation->salloc =
        child_start(&launch->loop, &words, &(string_list){0}, LOOSELY_TETHERED, &events, allocation, &err);
    if (!allocation->salloc)
        text_add(&allocation->said, "%s", err.message);
    for (; allocation->salloc && !allocation->nodes && !launch->stopping; launch_turn(launch))
        say_why_it_queues(allocation);
    if (allocation->nodes && !hostlist_expand(allocation->nodes, &request->nodes, &err))
        launch_stop(launch, END_REFUSED, "the nodes of job %s: %s", allocation->id, err.message);
    else if (!allocation->nodes) /* without an id, the job was never taken */
        launch_stop(launch, allocation->id || request->dry_run ? END_INTERRUPTED : END_REFUSED,
                    "Slurm gave no nodes: %s", text_string(&allocation->said));
}

static void step_words(const struct launch *launch, const struct seat *first, size_t seats, const string_list *shell,
                       string_list *words)
{
    const struct allocation *allocation = launch->own;
    AUTO(list_free) string_list nodes = {0};
    for (size_t i = 0; i < seats; i++)
        *PUSH(&nodes) = first[i].node;
    slurm_step_words(&(struct slurm_step){&launch->request->plan, allocation->id, allocation->gres, &nodes}, words);
    EACH (word, shell)
        strings_add(words, *word);
}

/* Slurm holds a job's first step, on whichever node, while any node of the job does not respond. srun prints nothing
 * meanwhile, and is slow to try again once that node is set down. */
static bool may_be_held_by_another_node(const struct line *line)
{
    const struct launch *launch = line->launch;
    struct error ignored;
    AUTO_JSON *nodes = slurm_read_nodes(&ignored);
    AUTO(strings_free) string_list of_job = {0};
    const struct allocation *allocation = launch->own;
    const char *notation = allocation->nodes ? allocation->nodes : getenv("SLURM_JOB_NODELIST");
    if (slurm_node_is_down(nodes, launch->seats.at[line->first_seat].node) || !notation ||
        !hostlist_expand(notation, &of_job, &ignored))
        return false;
    EACH (node, &of_job)
        if (slurm_node_is_down(nodes, *node))
            return true;
    return false;
}

static const char *blame(const struct line *line, const char *last_words)
{
    static const char *const node_down[] = {"Required node not available",
                                            "Requested node configuration is not available", "NODE FAILURE", NULL};
    static const char *const no_answer[] = {"Socket timed out", "Communication connection failure", "Zero Bytes", NULL};
    if (strstr(last_words, "pyxis") && (strstr(last_words, "import") || strstr(last_words, "No such file")))
        return "image-pull-failed";
    bool timed_out = contains_any(last_words, no_answer);
    if (contains_any(last_words, node_down) || (timed_out && strstr(last_words, "Task launch for")))
        return "node-unreachable";
    /* What did not answer is then the controller, which many steps at once may have kept busy. */
    if (timed_out || (line->never_spoke && may_be_held_by_another_node(line)))
        return NULL;
    return line->never_spoke ? "node-unreachable" : "launch-failed";
}

static void read_gres(struct allocation *allocation)
{
    struct launch *launch = allocation->launch;
    struct error err = {0};
    for (int attempt = 0; attempt < GRES_ATTEMPTS && !allocation->gres && !launch->stopping; attempt++) {
        for (double until_s = launch->now_s + attempt; launch->now_s < until_s && !launch->stopping;)
            launch_turn(launch);
        allocation->gres = slurm_job_gres(allocation->id, &err);
    }
    /* If that leaves GPUs out, hello finds them on the PCI bus and says so. */
    if (!allocation->gres && !launch->stopping)
        launch_note(launch,
                    "the agents get only the GPUs that job %s asked for, because Slurm did not list its GPUs: %s",
                    allocation->id, err.message);
}

static void check_gpus_per_node(const struct allocation *allocation)
{
    int64_t wanted = allocation->launch->request->plan.slurm.gpus;
    EACH (node, &allocation->launch->request->nodes) {
        int64_t gpus = slurm_node_gpus(allocation->gres, *node);
        if (json_object_get(allocation->gres, *node) && gpus < wanted)
            launch_stop(allocation->launch, END_REFUSED,
                        "--gpus-per-node is %" PRId64 ", but job %s has %" PRId64 " GPU%s on %s. Ask salloc or sbatch "
                        "for more, or leave the flag out",
                        wanted, allocation->id, gpus, plural(gpus), *node);
    }
}

/* A step asks for the same devices on each of its nodes, so nodes that differ are in different steps. */
static void add_seats(const struct allocation *allocation)
{
    const json_t *previous = NULL;
    EACH (node, &allocation->launch->request->nodes) {
        const json_t *devices = json_object_get(allocation->gres, *node);
        launch_add_seat(allocation->launch, *node, *node)->starts_line =
            devices != previous && !json_equal(devices, previous);
        previous = devices;
    }
}

static void announce_nodes(struct launch *launch)
{
    launch_announce_nodes(launch);
    EACH (entry, &launch->request->plan.slurm.unavailable) {
        size_t length = strcspn(*entry, ":");
        AUTO_FREE char *node = xstrndup(*entry, length);
        launch->events->on_record(launch->owner, fact_of_node(node));
        launch_incident(launch, "node-unavailable", node, *entry + length + strspn(*entry + length, ": "));
    }
}

static void start(struct launch *launch)
{
    const struct plan *plan = &launch->request->plan;
    struct allocation *allocation = launch->own = xcalloc(1, sizeof *allocation);
    *allocation = (struct allocation){.launch = launch, .id = xstrdup(getenv("SLURM_JOB_ID"))};
    if (!allocation->id && plan->nodes)
        allocate(allocation);
    if (launch->request->nodes.count) {
        read_gres(allocation);
        check_gpus_per_node(allocation);
    }
    add_seats(allocation);
    announce_nodes(launch);
    slurm_step_prepare_environment();
    size_t steps = plan->slurm.steps > 0 ? (size_t)plan->slurm.steps : USUAL_STEPS;
    /* The end of its input ends the agents in order, which a signal to srun would not. But srun can hang. */
    delivery_run(launch,
                 &(struct courier){step_words, blame, (launch->seats.count + steps - 1) / steps, LOOSELY_TETHERED,
                                   2 * launch->terms.silence_s + (plan->image ? IMAGE_PULL_S : 0)});
}

static bool has_ended(struct launch *launch)
{
    struct allocation *allocation = launch->own;
    struct slurm_job job;
    struct error ignored;
    if (allocation->ended || !allocation->id || !slurm_job_read(allocation->id, &job, &ignored) ||
        slurm_job_is_live(&job))
        return allocation->ended;
    allocation->ended = launch->stopping = launch->hurried = true;
    launch->reason = slurm_job_ending(allocation->id, &job, &launch->detail);
    return true;
}

/* Whether a node of the step was alive to report that its agent was killed. In a step of several nodes, that also
 * happens when srun ends the step because another of them failed. */
static bool step_was_cancelled(const struct line *line)
{
    const char *said = text_string(&line->said);
    return regex_matches(" CANCELLED AT |: tasks? [0-9,-]+: Killed", said) && !strstr(said, "NODE FAILURE");
}

/* Why a seat's step may have taken it along, for the caller to free. NULL if the loss is its node's own. */
static char *shared_fate(const struct launch *launch, const struct seat *seat)
{
    struct line *line = seat->line;
    if (line->seats == 1)
        return step_was_cancelled(line) ? xstrdup(line_last_words(line)) : NULL;
    struct error ignored;
    AUTO_JSON *nodes = slurm_read_nodes(&ignored);
    if (slurm_node_is_down(nodes, seat->node))
        return NULL;
    bool answered = false;
    for (size_t i = 0; i < line->seats; i++) {
        const struct seat *mate = &launch->seats.at[line->first_seat + i];
        if (slurm_node_is_down(nodes, mate->node))
            return xformat("it shared a job step with %s, which is down", mate->node);
        answered |= mate->here != NULL;
    }
    /* srun lingers after it has aborted a step. */
    if (!line->open || step_was_cancelled(line) || strstr(text_string(&line->said), "abort"))
        return xformat("its job step of %zu nodes ended as a whole: %s", line->seats, line_last_words(line));
    return answered ? NULL : xformat("none of the %zu nodes of its job step answers", line->seats);
}

static void excuse(struct launch *launch, json_t *incident)
{
    EACH (seat, &launch->seats) {
        AUTO_FREE char *why =
            seat->line && streq(seat->node, json_get_text(incident, "node")) ? shared_fate(launch, seat) : NULL;
        if (why)
            tree_merge_new(incident, json_pack("{ss so}", "cause", "connection-lost", "detail", json_text(why)));
    }
}

static void clean_up(struct launch *launch)
{
    struct allocation *allocation = launch->own;
    if (!allocation)
        return;
    if (allocation->salloc) {
        child_close_input(allocation->salloc);
        if (allocation->nodes)
            child_kill_after(allocation->salloc, 30);
        else
            child_terminate(allocation->salloc, 30);
    }
    while (allocation->salloc)
        launch_turn(launch);
    free(allocation->id);
    free(allocation->nodes);
    json_decref(allocation->gres);
    text_free(&allocation->said);
    free(allocation);
}

const struct launcher slurm_launcher = {.name = "slurm",
                                        .discover = discover,
                                        .start = start,
                                        .has_ended = has_ended,
                                        .excuse = excuse,
                                        .clean_up = clean_up};
