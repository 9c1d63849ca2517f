#include "launch/detached.h"

#include <errno.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shell.h"
#include "launch/kubernetes/kube.h"
#include "launch/launcher.h"
#include "launch/slurm/slurm.h"
#include "report/run_folder_lock.h"

static const char ticket_name[] = TICKET_NAME, program_name[] = ".shakedown";

static const double SLURM_ANSWER_S = 120, ASKING_S = 4;

#define TICKET(...) FIELD(struct ticket, __VA_ARGS__)
static const struct shape ticket_shape = {
    .size = sizeof(struct ticket),
    .quiet = true,
    .fields = SHAPE_FIELDS(TICKET(started, TEXT), TICKET(job, TEXT), TICKET(node, TEXT), TICKET(host, TEXT),
                           TICKET(ssh_command, TEXT), TICKET(directory, TEXT), TICKET(spool, TEXT), TICKET(pid, INT),
                           TICKET(records, INT), TICKET(timeout_s, REAL),
                           TICKET(kubernetes, RECORD, .shape = &kubernetes_plan_shape)),
};

bool ticket_exists(const char *folder)
{
    return folder_has(folder, ticket_name);
}

bool ticket_read(struct ticket *ticket, const char *folder, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, ticket_name);
    AUTO_DOCUMENT document = {0};
    struct stat status;
    shape_init(&ticket_shape, ticket);
    /* It names a command to run, which must be our own user's. */
    if (stat(path, &status) == 0 && status.st_uid != geteuid())
        return FAIL(err, "%s is another user's, who alone can follow that run", path);
    if (!document_load(&document, path, NULL, err) || !shape_read_document(&ticket_shape, ticket, &document, err))
        return false;
    bool whole = ticket->job ? *ticket->job != '-'
                             : ticket->node && ticket->spool && ticket->pid > 0 && ticket->records > 0 &&
                                   ticket->timeout_s > 0 && !(ticket->host && *ticket->host == '-') &&
                                   (!ticket->kubernetes.name || ticket->host);
    return (whole || FAIL(err, "%s names neither a job nor a lead", path)) &&
           (kubernetes_plan_check(&ticket->kubernetes, err) || FAIL_IN(err, "%s", path));
}

void ticket_free(struct ticket *ticket)
{
    shape_clear(&ticket_shape, ticket);
}

static bool ticket_write(const struct ticket *ticket, const char *folder, struct error *err)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, ticket_name);
    AUTO_JSON *record = shape_write(&ticket_shape, ticket);
    AUTO_FREE char *text = json_document(record);
    mode_t usual = umask(0077); /* the ssh command may hold a password */
    bool written = file_replace(path, text, err);
    umask(usual);
    return written;
}

bool detached_submit(const struct request *request, const char *folder, struct ticket *ticket, struct error *err)
{
    AUTO_FREE char *absolute = realpath(folder, NULL);
    if (!absolute)
        return FAIL(err, "cannot find %s: %s", folder, strerror(errno));
    AUTO_FREE char *program = xformat("%s/%s", absolute, program_name);
    AUTO_PROGRAM sbatch = {.silence_s = SLURM_ANSWER_S};
    AUTO_FREE char *script = slurm_script(request, program, absolute, true, &sbatch.variables, err);
    sbatch.input = script;
    words_add(&sbatch.words, "sbatch", "--parsable", "--export=ALL", NULL);
    if (!script || !file_copy_self(program, 0700, err) || !program_run(&sbatch, err)) {
        unlink(program);
        return false;
    }
    const char *id = text_string(&sbatch.output);
    shape_init(&ticket_shape, ticket);
    ticket->job = xstrndup(id, strcspn(id, ";\n"));
    if (ticket_write(ticket, folder, err))
        return true;
    /* Without its ticket, nothing would keep other commands out of the job's folder. */
    struct error ignored;
    return FAIL_IN(err, detached_cancel(ticket, false, &ignored) ? "job %s was cancelled" : "job %s was submitted, but",
                   ticket->job);
}

bool detached_leave(const struct launch *launch, const char *folder, int64_t records, struct error *err)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    struct ticket ticket = {.started = launch->request->started,
                            .directory = directory,
                            .node = launch->lead->node,
                            .host = launch->lead->host,
                            .ssh_command = launch->request->plan.ssh_command,
                            .spool = (char *)json_get_text(launch->detached, "folder"),
                            .pid = json_get_int(launch->detached, "pid"),
                            .records = records,
                            .timeout_s = launch->terms.silence_s};
    shape_init(&kubernetes_plan_shape, &ticket.kubernetes);
    if (launch->launcher == &kubernetes_launcher) {
        const struct kubernetes_plan *plan = &launch->request->plan.kubernetes;
        ticket.kubernetes.kubectl = plan->kubectl;
        ticket.kubernetes.context = plan->context;
        ticket.kubernetes.namespace_name = plan->namespace_name;
        ticket.kubernetes.name = plan->name;
        ticket.kubernetes.workload = MAX(plan->workload, WORKLOAD_JOB);
        ticket.kubernetes.keep = plan->keep;
    }
    return ticket_write(&ticket, folder, err) ||
           FAIL_IN(err, "the run goes on in %s on %s, but", ticket.spool, ticket.node);
}

/* The scripts below get the lead's folder as $1 and its process id as $2. Each ends with an error where a step fails.
 *
 * The lead is known by its open file, since its id may have gone to another process. That takes only the shell, unless
 * somebody has removed the file. */
#define LEAD_RUNS                                                                                                   \
    "lead_runs() { for f in /proc/$2/fd/*; do [ \"$f\" -ef \"$1/messages\" ] && return; [ -e \"$1/messages\" ] || " \
    "case $(readlink \"$f\") in *\"${1##*/}/messages (deleted)\") return 0; esac; done; false; }; "
#define RUNS "shakedown runs"
#define ENDED "shakedown has ended"

/* It prints the messages and then the state, which it reads first, so that a lead that has ended has written all. A
 * folder that is not there is gone only if the one above it is there: a home folder may be waiting to be mounted. */
#define PRINT_MESSAGES                                                                     \
    "if [ -d \"$1\" ]; then cat \"$1/messages\" || exit; elif ! [ -x \"${1%/*}\" ]; then " \
    "echo \"${1%/*} is not there\" >&2; exit 1; fi; echo; echo \"$state\""

static const char quick_look[] =
    LEAD_RUNS "state=\"" ENDED "\"; lead_runs \"$@\" && state=\"" RUNS "\"; " PRINT_MESSAGES;

/* A login may not see the lead's process, as in another container. So the lead itself is asked: while it runs, it makes
 * the file `alive` again within moments. */
static const char ask_lead[] =
    "state=\"" ENDED "\"; [ -d \"$1\" ] && { rm -f \"$1/alive\" || exit; for try in 1 2 3; do "
    "sleep 1 || exit; [ -e \"$1/alive\" ] && state=\"" RUNS "\" && break; done; }; " PRINT_MESSAGES;

static bool add_exec_words(const struct ticket *ticket, const char *command, string_list *words, struct error *err)
{
    AUTO_KUBECTL kubectl = {0};
    if (!kubectl_open(&kubectl, &ticket->kubernetes, err))
        return false;
    kubectl_words(&kubectl, words);
    words_add(words, "exec", "--container=" CONTAINER, ticket->host, "--", "sh", "-c", command, NULL);
    return true;
}

/* Why the lead's pod can't be asked any more; no cause if it can, or if that is not known. */
static struct trouble fate_of_pod(const struct ticket *ticket)
{
    AUTO_KUBECTL kubectl = {0};
    struct error ignored;
    AUTO_JSON *pod = ticket->kubernetes.name && kubectl_open(&kubectl, &ticket->kubernetes, &ignored)
                         ? kubectl_json(&kubectl, NULL, &ignored, "get", "pod", ticket->host, "--ignore-not-found",
                                        "--output=json", NULL)
                         : NULL;
    /* While its container runs, the records are there for a later attempt. */
    bool stays = tree_at(tree_find(tree_at(pod, "status.containerStatuses"), "name", CONTAINER), "state.running") &&
                 !tree_at(pod, "metadata.deletionTimestamp");
    return stays ? (struct trouble){0} : pod_excuse(pod);
}

static bool run_at_lead(const struct ticket *ticket, const char *script, struct program *program, struct error *err)
{
    AUTO_TEXT command = {0};
    text_add(&command, "exec sh -c");
    shell_add_word(&command, script);
    shell_add_word(&command, "shakedown");
    shell_add_word(&command, ticket->spool);
    text_add(&command, " %" PRId64, ticket->pid);
    program->silence_s = ticket->timeout_s + ASKING_S;
    strings_add(&program->variables, "SSH_ASKPASS_REQUIRE=never");
    if (ticket->ssh_command && ticket->directory)
        words_add(&program->words, "sh", "-c", "cd \"$0\" 2>/dev/null; exec \"$@\"", ticket->directory, NULL);
    if (ticket->kubernetes.name) {
        if (!add_exec_words(ticket, command.data, &program->words, err))
            return false;
    } else if (ticket->host)
        ssh_words(ticket->ssh_command, ticket->host, ticket->timeout_s, command.data, &program->words);
    else
        words_add(&program->words, "sh", "-c", command.data, NULL);
    return program_run(program, err) || FAIL_IN(err, "cannot ask %s, which leads the run", ticket->node);
}

/* False unless the script got to its last line. */
static bool read_lead(const struct ticket *ticket, const char *script, struct sighting *sighting, struct error *err)
{
    AUTO_PROGRAM program = {0};
    AUTO(strings_free) string_list lines = {0};
    if (!run_at_lead(ticket, script, &program, err))
        return false;
    split(text_string(&program.output), "\n", &lines);
    sighting->running = strings_have(&lines, RUNS);
    json_array_clear(sighting->messages);
    EACH (line, &lines) {
        AUTO_JSON *message = json_loads(*line, 0, NULL);
        if (json_is_object(message))
            json_array_append(sighting->messages, message);
    }
    return sighting->running || strings_have(&lines, ENDED) ||
           FAIL(err, "cannot ask %s, which leads the run: its answer was cut short", ticket->node);
}

static bool has_end_record(const json_t *messages)
{
    json_t *message;
    EACH_JSON (message, messages)
        if (fact_kind(json_object_get(message, "record")) == FACT_END)
            return true;
    return false;
}

static bool look_at_lead(const struct ticket *ticket, struct sighting *sighting, struct error *err)
{
    if (!read_lead(ticket, quick_look, sighting, err) ||
        !(sighting->running || has_end_record(sighting->messages) || read_lead(ticket, ask_lead, sighting, err))) {
        struct trouble fate = fate_of_pod(ticket);
        sighting->words = xformat("the records of the lead, %s, are lost: %s", ticket->node, fate.words);
        sighting->reason = streq(fate.cause, "preempted") ? END_PREEMPTED : END_LEAD_LOST;
        return fate.cause != NULL;
    }
    sighting->words = xformat(sighting->running ? "%s leads the run" : "the lead, %s, has ended", ticket->node);
    sighting->reason = END_LEAD_LOST;
    return true;
}

static bool look_at_job(const struct ticket *ticket, struct sighting *sighting, struct error *err)
{
    struct slurm_job job;
    struct error detail;
    if (!slurm_job_read(ticket->job, &job, err))
        return FAIL_IN(err, "cannot ask Slurm about job %s", ticket->job);
    /* A job that outlives the loss of a node does so even if that node ran its script. */
    AUTO_FREE char *trouble = *job.batch_host && (streq(job.state, "RUNNING") || streq(job.state, "NODE_FAIL"))
                                  ? slurm_node_trouble(job.batch_host)
                                  : NULL;
    sighting->running =
        !trouble && (slurm_job_is_live(&job) || streq(job.state, "COMPLETING") || streq(job.state, "SUSPENDED"));
    sighting->reason = trouble ? END_LEAD_LOST : slurm_job_ending(ticket->job, &job, &detail);
    sighting->lost_node = trouble ? xstrdup(job.batch_host) : NULL;
    sighting->words = trouble ? xformat("job %s lost the node that ran its script. %s", ticket->job, trouble)
                      : sighting->running ? slurm_job_words(ticket->job, &job)
                                          : xstrdup(detail.message);
    return true;
}

bool detached_look(const struct ticket *ticket, struct sighting *sighting, struct error *err)
{
    sighting->messages = json_array();
    return ticket->job ? look_at_job(ticket, sighting, err) : look_at_lead(ticket, sighting, err);
}

void sighting_free(struct sighting *sighting)
{
    free(sighting->words);
    free(sighting->lost_node);
    json_decref(sighting->messages);
    *sighting = (struct sighting){0};
}

bool detached_cancel(const struct ticket *ticket, bool force, struct error *err)
{
    AUTO_PROGRAM program = {.silence_s = SLURM_ANSWER_S};
    if (!ticket->job)
        return run_at_lead(ticket,
                           force ? LEAD_RUNS "lead_runs \"$@\" && kill -9 $2; true"
                                 : "[ -d \"$1\" ] || exit 0; : >\"$1/cancel\"",
                           &program, err) ||
               fate_of_pod(ticket).cause;
    words_add(&program.words, "scancel", "--quiet", ticket->job, NULL);
    return program_run(&program, err);
}

static bool release_pods(const struct kubernetes_plan *plan, struct error *err)
{
    AUTO_KUBECTL kubectl = {0};
    if (!kubectl_open(&kubectl, plan, err))
        return false;
    if (plan->keep)
        return kube_set_standing(&kubectl, plan->name, STANDING_KEPT, err) || kubectl_found_none(err);
    if (!kube_remove_run(&kubectl, plan->name, plan->workload, err))
        return false;
    kube_remove_namespace(&kubectl);
    return true;
}

bool detached_forget(const struct ticket *ticket, const char *folder, struct error *err)
{
    AUTO_PROGRAM program = {0};
    AUTO_FREE char *path = xformat("%s/%s", folder, ticket_name), *copy = xformat("%s/%s", folder, program_name);
    if (ticket->kubernetes.name && !release_pods(&ticket->kubernetes, err))
        return false;
    if (!ticket->job && !ticket->kubernetes.name &&
        !run_at_lead(ticket, "rm -f \"$1/messages\" \"$1/cancel\" \"$1/alive\"; [ -d \"$1\" ] || exit 0; rmdir \"$1\"",
                     &program, err))
        return false;
    unlink(copy);
    return unlink(path) == 0 || FAIL(err, "cannot remove %s: %s", path, strerror(errno));
}
