#include "lead/lead.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/protocol.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/tree.h"
#include "lead/jobs.h"

#define SPOOL_ROOM_BYTES (32 * MIB)

void lead_stop(struct lead *lead, enum ending reason, const char *detail)
{
    if (lead->stopping)
        return;
    lead->stopping = true;
    lead->stop_reason = reason;
    error_set(&lead->stop_detail, NULL, "%s", detail);
    members_resign(lead);
    jobs_stop_all(lead);
}

void lead_hear_piece(struct lead *lead, json_t *piece)
{
    json_decref(lead->piece);
    lead->piece = json_incref(piece);
}

/* With no command to do it, a detached lead keeps the time limit, and looks for the file that `cancel` makes. It
 * answers `status` and `collect` by making the file `alive` again when they have removed it. */
static void watch_detached(struct lead *lead)
{
    double timeout_s = lead->facts.request.plan.timeout_s;
    AUTO_FREE char *late = xformat("the run reached its time limit of %g s", timeout_s);
    AUTO_FREE char *alive = xformat("%s/alive", lead->spool_folder);
    mknod(alive, S_IFREG | 0600, 0);
    if (folder_has(lead->spool_folder, "cancel"))
        lead_stop(lead, END_INTERRUPTED, "the run was cancelled");
    else if (clock_now_s() - lead->started_s > timeout_s)
        lead_stop(lead, END_TIME_LIMIT, late);
}

void lead_tick(struct lead *lead, double step_s)
{
    lead->now_s += step_s;
    if (lead->spool_folder) {
        watch_detached(lead);
    } else if (lead->now_s - lead->spoke_s > lead->agent->terms.silence_s / 6) {
        lead->spoke_s = lead->now_s;
        agent_tell_command(lead->agent, json_pack("{ss}", "type", "alive"));
    }
    members_tick(lead);
}

static bool ship_libraries(struct lead *lead)
{
    for (json_int_t number = 0; !lead->stopping; number++) {
        agent_tell_command(lead->agent, json_pack("{ss sI}", "type", "fetch", "number", number));
        while (!lead->piece && !lead->stopping)
            uv_run(lead->agent->loop, UV_RUN_ONCE);
        AUTO_JSON *piece = lead->piece;
        lead->piece = NULL;
        if (!piece || json_get_bool(piece, "done"))
            break;
        members_deliver(lead, piece);
    }
    return !lead->stopping;
}

static bool detach(struct lead *lead)
{
    const char *const folders[] = {getenv("SHAKEDOWN_SPOOL"), getenv("HOME"), "/var/tmp", "/tmp"};
    int spool = -1;
    for (size_t i = 0; i < COUNT_OF(folders) && spool < 0; i++) {
        struct statvfs disk;
        bool roomy = folders[i] && statvfs(folders[i], &disk) == 0 &&
                     (int64_t)(disk.f_bavail * disk.f_frsize) > SPOOL_ROOM_BYTES;
        AUTO_FREE char *folder = roomy ? xformat("%s/shakedown-run.XXXXXX", folders[i]) : NULL;
        AUTO_FREE char *path = folder && mkdtemp(folder) ? xformat("%s/messages", folder) : NULL;
        spool = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
        replace_string(&lead->spool_folder, spool < 0 ? NULL : folder);
    }
    if (spool < 0)
        return FAIL(&lead->refusal, "--detach: %s has no room for the results in its home folder, /var/tmp or /tmp",
                    lead->members.at[lead->own].node);

    agent_tell_command(lead->agent, json_pack("{ss so si}", "type", "detached", "folder", json_text(lead->spool_folder),
                                              "pid", getpid()));
    lead->agent->spool = spool;
    return true;
}

static bool run_check(struct lead *lead, int check)
{
    bool done = facts_check_end(&lead->facts, check);
    lead->check = done ? lead->check : (int)check;
    lead->skipped = NULL;
    if (!checks[check]->run(lead))
        return false;
    if (!done)
        lead_record(lead, fact_check_end(check, lead->skipped));
    return true;
}

/* A retest has nothing to learn from loading the partners alone. */
static bool lacks_its_suspects(struct lead *lead)
{
    const string_list *suspects = &lead->facts.request.plan.suspects;
    if (!suspects->count)
        return false;
    EACH (member, &lead->members)
        if (lead_usable_node(lead, (size_t)(member - lead->members.at)) && strings_have(suspects, member->node))
            return false;
    AUTO_FREE char *names = hostlist_brief(suspects, 200),
                   *detail = xformat("the retest is for %s, which can't take a test, so it stopped", names);
    /* Only a note: the checks that it leaves out are incomplete. */
    json_t *record = fact_incident(check_with(CHECK_RUNS_FIRST), "coverage-short", NULL, detail);
    json_object_set_new(record, "status", json_string(status_names[STATUS_PASS]));
    lead_record(lead, record);
    return true;
}

static bool run_plan(struct lead *lead, const json_t *begin)
{
    const struct request *request = &lead->facts.request;
    if (!members_gather(lead) || (json_get_bool(begin, "libs") && !ship_libraries(lead)) ||
        !run_check(lead, check_with(CHECK_RUNS_FIRST)))
        return false;
    if (request->dry_run)
        return true;
    if (request->command == COMMAND_BENCH)
        return shared_sweep->hooks.run(lead);
    if (json_get_bool(begin, "detach") && !detach(lead))
        return false;
    bool begun = false;
    for (int check = 0; check < check_count; check++) {
        if (!choices_have(&request->plan.checks, check) || facts_check_end(&lead->facts, check))
            continue;
        if (!check_is(check, CHECK_READS_ONLY) && !begun && lacks_its_suspects(lead))
            break;
        begun = !check_is(check, CHECK_READS_ONLY);
        if (!run_check(lead, check))
            return false;
    }
    return true;
}

/* Of the earlier leads' facts it needs only what is done, and which ids are taken. */
static bool take_over(struct lead *lead, const json_t *begin)
{
    AUTO_JSON *plan = fact_create(FACT_PLAN, json_incref(json_object_get(begin, "request")));
    if (!shape_read(&catalog_shape, &lead->catalog, json_object_get(begin, "catalog"), &lead->refusal) ||
        !facts_apply(&lead->facts, plan, &lead->refusal))
        return false;
    for (int64_t id = 0; id < json_get_int(begin, "sweeps"); id++) {
        struct sweep *sweep = PUSH(&lead->facts.sweeps);
        shape_init(&sweep_shape, sweep);
        sweep->id = id;
        *PUSH(&sweep->stops) = (struct worker_stop){.kind = STOP_LOST, .process = UNKNOWN};
    }
    const json_t *name;
    EACH_JSON (name, json_object_get(begin, "checks_done"))
        PUSH(&lead->facts.check_ends)->check = check_named(json_string_value(name));
    lead->check = facts_current_check(&lead->facts);
    return true;
}

void lead_run(struct agent *agent, const json_t *begin)
{
    struct lead lead = {.agent = agent,
                        .started_s = clock_now_s(),
                        .first_job = agent->epoch << 32,
                        .resumed_at_s = json_number_value(json_object_get(begin, "resumed_at_s")),
                        .ranked = json_get_bool(begin, "ranked"),
                        .may_resign = json_get_bool(begin, "may_resign")};
    facts_init(&lead.facts);
    bool finished = take_over(&lead, begin);
    members_open(&lead, begin);
    agent->lead = &lead;
    agent_tell_command(agent, json_pack("{ss}", "type", "leading"));
    finished = finished && run_plan(&lead, begin);
    members_close(&lead);
    if (!lead.stopping || finished)
        lead_record(&lead, fact_end(finished ? END_FINISHED : END_REFUSED, finished ? NULL : lead.refusal.message,
                                    clock_now_s() - lead.started_s));
    else if (lead.spool_folder)
        lead_record(&lead, fact_end(lead.stop_reason, lead.stop_detail.message, clock_now_s() - lead.started_s));
    agent->lead = NULL;
    agent_tell_command(agent, json_pack("{ss sb so}", "type", "done", "lost_touch", lead.lost_touch, "resigned",
                                        json_text(lead.resigned ? lead.stop_detail.message : NULL)));
    json_decref(lead.piece);
    free(lead.spool_folder);
    facts_free(&lead.facts);
    catalog_free(&lead.catalog);
}
