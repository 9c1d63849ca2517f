/* status, collect and cancel: the commands for a run that was detached. */
#include "agent/protocol.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "launch/detached.h"
#include "report/progress.h"

static const double FIRST_POLL_S = 0.25, LAST_POLL_S = 15, JOB_PATIENCE_S = 300;

/* -1 to go on, or else the exit code. */
static int read_call(struct arguments *arguments, int command, int argc, char **argv, const char *about,
                     const char *examples)
{
    struct error err;
    int code = terminal_read_call(arguments, command, argc, argv, about, examples);
    if (code >= 0 || arguments->operands.count == 1)
        return code;
    error_set(&err, NULL, "%s needs one run's folder", argv[0]);
    return terminal_refuse(err.message);
}

static bool await_end(const struct ticket *ticket, double patience_s, struct sighting *sighting, struct error *err)
{
    double until_s = clock_now_s() + patience_s, poll_s = FIRST_POLL_S;
    while (detached_look(ticket, sighting, err)) {
        if (!sighting->running || clock_now_s() >= until_s) {
            terminal_progress(NULL);
            return true;
        }
        terminal_progress(sighting->words);
        sighting_free(sighting);
        clock_sleep_s(poll_s);
        poll_s = fmin(1.2 * poll_s, LAST_POLL_S);
    }
    terminal_progress(NULL);
    return false;
}

/* A collection that was cut short has kept some of them already. */
static void keep_messages(struct session *session, const struct ticket *ticket, const json_t *messages)
{
    int64_t records = ticket->records;
    for (size_t i = 0; i < json_array_size(messages); i++) {
        const json_t *message = json_array_get(messages, i);
        const char *node = json_get_text(message, "node"), *line = json_get_text(message, "line");
        if (message_is(message, "fact") && records++ >= session->facts.records)
            session_record(session, json_incref(json_object_get(message, "record")));
        else if (message_is(message, "log") && node && line && records >= session->facts.records)
            session_log(session, node, line);
    }
}

static int finish(const struct arguments *arguments, const struct ticket *ticket, const struct sighting *sighting)
{
    const char *folder = arguments->operands.at[0];
    struct error err;
    AUTO_SESSION session = {0};
    if (sighting->lost_node && !detached_cancel(ticket, false, &err))
        return terminal_refuse(err.message);
    if (ticket->job && !folder_has(folder, "journal.jsonl")) {
        bool failed = sighting->reason == END_LEAD_LOST;
        error_set(&err, NULL, "%s, and left no journal in %s%s", sighting->words, folder,
                  !failed                           ? ""
                  : folder_has(folder, "slurm.log") ? "; slurm.log there says why"
                                                    : ", which must be on a file system that the nodes share");
        terminal_refuse(err.message);
        return detached_forget(ticket, folder, &err) ? EXIT_INCOMPLETE : terminal_refuse(err.message);
    }
    if (!folder_has(folder, "journal.jsonl")) {
        error_set(&err, NULL,
                  "%s has lost its journal.jsonl, without which the run's records in %s on %s can't be judged", folder,
                  ticket->spool, ticket->node);
        return terminal_refuse(err.message);
    }
    if (!session_resume(&session, arguments, folder, &err))
        return terminal_refuse(err.message);
    if (ticket->started && !streq(ticket->started, session.facts.request.started))
        return terminal_refuse("the folder's journal is of another run than its detached.json");
    session.of_batch_job = ticket->job;
    session.kubernetes = &ticket->kubernetes;
    keep_messages(&session, ticket, sighting->messages);
    if (session.facts.end.reason == UNKNOWN && sighting->lost_node)
        session_record(&session, fact_incident(UNKNOWN, "node-lost", sighting->lost_node, sighting->words));
    if (session.facts.end.reason == UNKNOWN)
        session_record(&session, fact_end(sighting->reason, sighting->words, NAN));
    int code = session_finish(&session, stdout);
    if (!*session.trouble.message && !detached_forget(ticket, folder, &err))
        terminal_refuse(err.message);
    return code;
}

static int collect(const struct arguments *arguments, const struct ticket *ticket, double patience_s, bool *ended)
{
    struct error err;
    AUTO_SIGHTING sighting = {0};
    bool seen = await_end(ticket, patience_s, &sighting, &err);
    *ended = seen && !sighting.running;
    if (*ended)
        return finish(arguments, ticket, &sighting);
    if (seen)
        error_set(&err, NULL, "the run has not ended: %s. `collect --wait` waits for it", sighting.words);
    terminal_refuse(err.message);
    return EXIT_INCOMPLETE;
}

int command_collect(int argc, char **argv)
{
    static const char about[] =
        "Usage: shakedown collect DIR [FLAGS]\n\n"
        "Fetches a detached run into its folder, gives its verdict, and removes what it left on the nodes.";
    AUTO_ARGUMENTS arguments = {0};
    AUTO_TICKET ticket = {0};
    struct error err;
    bool ended;
    int code = read_call(&arguments, FOR_COLLECT, argc, argv, about,
                         "  shakedown collect results/2026-01-05T10-21-07 --wait\n");
    if (code >= 0)
        return code;
    if (!ticket_exists(arguments.operands.at[0]))
        return report_saved_run(&arguments);
    return ticket_read(&ticket, arguments.operands.at[0], &err)
               ? collect(&arguments, &ticket, arguments.wait ? INFINITY : 0, &ended)
               : terminal_refuse(err.message);
}

int command_cancel(int argc, char **argv)
{
    static const char about[] =
        "Usage: shakedown cancel DIR [FLAGS]\n\nStops a detached run, and collects what it has measured.";
    AUTO_ARGUMENTS arguments = {0};
    AUTO_TICKET ticket = {0};
    struct error err;
    bool ended;
    int code = read_call(&arguments, FOR_CANCEL, argc, argv, about, "  shakedown cancel results/2026-01-05T10-21-07\n");
    if (code >= 0)
        return code;
    const char *folder = arguments.operands.at[0];
    if (!(ticket_exists(folder) || FAIL(&err, "%s has no detached run that is yet to be collected", folder)) ||
        !ticket_read(&ticket, folder, &err) || !detached_cancel(&ticket, false, &err))
        return terminal_refuse(err.message);
    AUTO_SIGHTING sighting = {0};
    if (!ticket.job && await_end(&ticket, ticket.timeout_s, &sighting, &err) && sighting.running &&
        !detached_cancel(&ticket, true, &err))
        return terminal_refuse(err.message);
    code = collect(&arguments, &ticket, ticket.job ? JOB_PATIENCE_S : ticket.timeout_s, &ended);
    return ended && code != EXIT_WRONG_CALL ? EXIT_PASS : code;
}

static char *latest_progress(const char *folder, const struct sighting *sighting)
{
    AUTO_FACTS facts;
    AUTO_FREE char *journal = xformat("%s/journal.jsonl", folder);
    struct error ignored; /* a queued job has no journal yet */
    facts_init(&facts);
    if (!facts_read_journal(&facts, journal, &ignored))
        return NULL;
    for (size_t i = 0; i < json_array_size(sighting->messages); i++)
        if (message_is(json_array_get(sighting->messages, i), "fact"))
            facts_apply(&facts, json_object_get(json_array_get(sighting->messages, i), "record"), &ignored);
    return progress_so_far(&facts);
}

static bool look(const char *folder, struct sighting *sighting, struct error *err)
{
    AUTO_TICKET ticket = {0};
    if (ticket_exists(folder))
        return ticket_read(&ticket, folder, err) && detached_look(&ticket, sighting, err);
    sighting->running = folder_is_in_use(folder);
    sighting->words = xstrdup(sighting->running ? "a command is attached to it" : "its folder has all of it");
    return folder_has(folder, "journal.jsonl") ||
           FAIL(err, "%s is not a run's folder: it has no detached.json and no journal.jsonl", folder);
}

int command_status(int argc, char **argv)
{
    static const char about[] =
        "Usage: shakedown status DIR [FLAGS]\n\nSays whether a run is still going, and how far it is.";
    AUTO_ARGUMENTS arguments = {0};
    AUTO_SIGHTING sighting = {0};
    struct error err;
    int code = read_call(&arguments, FOR_STATUS, argc, argv, about, "  shakedown status results/2026-01-05T10-21-07\n");
    if (code >= 0)
        return code;
    if (!look(arguments.operands.at[0], &sighting, &err))
        return terminal_refuse(err.message);
    AUTO_FREE char *progress = latest_progress(arguments.operands.at[0], &sighting);
    const char *state = sighting.running ? "running" : "ended";
    AUTO_JSON *status =
        json_pack("{ss so so}", "state", state, "detail", json_text(sighting.words), "progress", json_text(progress));
    AUTO_FREE char *json = json_document(status);
    AUTO_FREE char *line =
        sighting.running ? xformat("%s: %s%s%s", state, sighting.words, progress ? "; " : "", progress ? progress : "")
                         : xformat("%s: `shakedown collect` gives the verdict", state);
    AUTO_TEXT plain = {0};
    text_add_plain(&plain, line);
    text_add(&plain, "\n");
    return terminal_print(arguments.json ? json : plain.data);
}
