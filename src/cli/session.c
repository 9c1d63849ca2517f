#include "cli/session.h"

#include "base/clock.h"
#include "cli/terminal.h"
#include "judge/judge.h"
#include "launch/drain.h"

static void note_trouble(struct session *session, const struct error *err)
{
    if (!*session->trouble.message)
        session->trouble = *err;
}

static void note_secrets(struct session *session)
{
    secrets_note_environment(&session->redactor);
    secrets_note_request(&session->redactor, &session->arguments->request);
}

bool session_open(struct session *session, const struct arguments *arguments, bool always_folder, struct error *err)
{
    session->arguments = arguments;
    facts_init(&session->facts);
    note_secrets(session);
    session->kubernetes = &arguments->request.plan.kubernetes;
    session->opened_s = arguments->request.command == COMMAND_ANALYZE ? NAN : clock_now_s();
    return catalog_load(&session->catalog, err) &&
           (!(arguments->out || always_folder) || folder_open(&session->folder, arguments->out, err));
}

void session_begin(struct session *session)
{
    session_record(session, fact_create(FACT_PLAN, request_write_public(&session->arguments->request)));
}

bool session_resume(struct session *session, const struct arguments *arguments, const char *folder, struct error *err)
{
    AUTO_FREE char *journal = xformat("%s/journal.jsonl", folder);
    session->arguments = arguments;
    session->opened_s = NAN;
    facts_init(&session->facts);
    note_secrets(session);
    return catalog_load(&session->catalog, err) && folder_reopen(&session->folder, folder, err) &&
           facts_read_journal(&session->facts, journal, err);
}

void session_record(struct session *session, json_t *record)
{
    AUTO_JSON *owned = record;
    struct error err;
    secrets_hide_in_fact(&session->redactor, owned);
    /* A lead knows only its own part of the time. */
    if (fact_kind(owned) == FACT_END && !isnan(session->opened_s))
        json_object_set_new(owned, "duration_s", json_real(clock_now_s() - session->opened_s));
    if (!facts_apply(&session->facts, owned, &err)) {
        note_trouble(session, &err);
        return;
    }
    /* After a gap, a journal must not go on to an end record. */
    if (!*session->trouble.message && !folder_journal(&session->folder, owned, &err))
        note_trouble(session, &err);
    if (session->on_record)
        session->on_record(session, owned);
}

void session_log(struct session *session, const char *node, const char *printed)
{
    struct error err;
    AUTO_FREE char *line = redact(&session->redactor, printed);
    if (!folder_log(&session->folder, node ? node : "launcher", line, &err))
        note_trouble(session, &err);
    if (node && session->on_log)
        session->on_log(session, line);
}

/* A node that a batch job drained may have been repaired and resumed by the time that its run is collected. */
static void settle_drains(struct session *session)
{
    struct result *result = &session->result;
    const struct request *request = &result->request;
    bool on_kubernetes = streq(request->launcher, "kubernetes");
    if (request->command != COMMAND_RUN ||
        !(request->plan.slurm.drain || on_kubernetes || streq(request->launcher, "slurm")))
        return;
    AUTO_RESULT stored = {0};
    AUTO_FREE char *path = xformat("%s/%s", session->folder.path, report_file_name(FORMAT_JSON));
    struct error ignored; /* a job that was killed has left none */
    if (session->of_batch_job && result_read(&stored, path, &ignored)) {
        EACH (drain, &stored.drains)
            *PUSH(&result->drains) = *drain;
        stored.drains.count = 0;
    } else {
        drain_faulty_nodes(result, on_kubernetes ? session->kubernetes : NULL,
                           request->plan.slurm.drain && !session->of_batch_job);
    }
}

int session_finish(struct session *session, FILE *text_stream)
{
    struct error err;
    judge_facts(&session->facts, &session->catalog, &session->result);
    settle_drains(session);
    bool saved = folder_write_reports(&session->folder, &session->result, &err);
    if (!saved)
        note_trouble(session, &err);
    if (session->facts.end.reason == END_REFUSED)
        return terminal_refuse(session->facts.end.detail);

    enum format format = (enum format)session->arguments->format;
    int code = terminal_report(format == FORMAT_TEXT ? text_stream : stdout, format, &session->result,
                               saved ? session->folder.path : NULL);
    if (!*session->trouble.message)
        return code;
    /* A verdict that could not be kept is no pass to a script that would go on to read it. */
    int refused = terminal_refuse(session->trouble.message);
    return code == EXIT_FAIL ? code : refused;
}

void session_close(struct session *session)
{
    result_free(&session->result);
    redactor_free(&session->redactor);
    folder_close(&session->folder);
    facts_free(&session->facts);
    catalog_free(&session->catalog);
}
