#include "lead/members.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/protocol.h"
#include "base/hostlist.h"
#include "base/machine.h"
#include "judge/judge.h"
#include "lead/jobs.h"

/* Descriptors besides those of the members. */
enum { SPARE_FILES = 48 };
enum { MOST_UNSENT_BYTES = 1 << 20 };

void lead_record(struct lead *lead, json_t *record)
{
    struct error err;
    bool incident = fact_kind(record) == FACT_INCIDENT;
    if (incident && check_is(lead->check, CHECK_LONG_RUNNING))
        fact_stamp_incident(record);
    if (!facts_apply(&lead->facts, record, &err))
        fprintf(stderr, "a fact was left out: %s\n", err.message);
    else if (incident || !lead->keeps_facts)
        agent_tell_command(lead->agent, json_pack("{ss sO}", "type", "fact", "record", record));
    json_decref(record);
}

void lead_catch_up(struct lead *lead)
{
    double until_s = lead->now_s + lead->agent->terms.silence_s / 3;
    while (channel_unsent_bytes(&lead->agent->to_command) > MOST_UNSENT_BYTES && !lead->stopping &&
           lead->now_s < until_s)
        uv_run(lead->agent->loop, UV_RUN_ONCE);
}

const struct inventory *lead_usable_node(const struct lead *lead, size_t index)
{
    const struct member *member = &lead->members.at[index];
    const struct inventory *node = facts_node(&lead->facts, member->node);
    if (member->presence == MEMBER_OUT || member->retired || !node || !node->probed || node->probe_problem.cause)
        return NULL;
    return lead->backend == BACKEND_NCCL && (node->cuda_problem.cause || node->nccl_problem.cause) ? NULL : node;
}

void lead_members_fit_for(const struct lead *lead, enum work work, int_list *members)
{
    AUTO_JSON *unfit = judge_excluded_nodes(&lead->facts, &lead->catalog);
    EACH (member, &lead->members)
        if (lead_usable_node(lead, (size_t)(member - lead->members.at)) &&
            !((member->barred | exclusions_of_node(unfit, member->node)) & work))
            *PUSH(members) = member - lead->members.at;
}

void lead_healthy_members(const struct lead *lead, int_list *members)
{
    lead_members_fit_for(lead, WORK_WITH_OTHERS, members);
}

void members_send(const struct member *member, json_t *message)
{
    if (member->wire)
        conn_send(member->wire, message);
    else if (member->presence == MEMBER_PRESENT)
        agent_on_message(member->lead->agent, message);
}

static void settle_debt(struct member *member)
{
    member->lead->running -= member->owes_answer;
    member->owes_answer = false;
}

static void put_out(struct member *member)
{
    member->presence = MEMBER_OUT;
    conn_close(member->wire);
    member->wire = NULL;
    settle_debt(member);
    jobs_lose(member->lead, member);
}

static void lose(struct member *member, const char *cause, const char *why)
{
    struct lead *lead = member->lead;
    if (member->presence >= MEMBER_GONE)
        return;
    lead->awaited -= member->presence == MEMBER_AWAITED;
    member->presence = MEMBER_GONE;
    lead->last_loss_s = lead->now_s;
    error_set(&member->loss, cause, "%s", why);
}

static bool is_out_of_touch(const struct member *member)
{
    return member->presence == MEMBER_GONE &&
           (streq(member->loss.cause, "node-lost") || streq(member->loss.cause, "port-blocked"));
}

/* When most of the others are out of touch at once, the fault is as likely the lead's. True if it names none of them.
 */
static bool doubt_the_lead(struct lead *lead)
{
    AUTO(list_free) string_list lost = {0};
    size_t followers = 0;
    bool had_joined = false;
    EACH (member, &lead->members) {
        followers += member->presence != MEMBER_OUT && member != &lead->members.at[lead->own];
        had_joined |= is_out_of_touch(member) && member->join;
        if (is_out_of_touch(member))
            *PUSH(&lost) = member->node;
    }
    /* Of two nodes with nobody to ask, the one that still reports is the likelier to be well. */
    if (2 * lost.count <= followers || (followers == 1 && had_joined && !lead->may_resign && !lead->agent->epoch))
        return false;
    AUTO_FREE char *names = hostlist_compress(&lost);
    AUTO_FREE char *detail =
        xformat("%s %s the lead, %s, at port %d", names, had_joined ? "lost touch with" : "could not connect to",
                lead->members.at[lead->own].node, listener_port(lead->agent->listener));
    if (lead->may_resign && !lead->spool_folder && !lead->stopping) {
        lead->resigned = true;
        lead->lost_touch = had_joined || facts_check_end(&lead->facts, check_with(CHECK_RUNS_FIRST));
        lead_stop(lead, END_LEAD_LOST, detail);
    } else if (!lead->stopping) {
        lead_record(lead, fact_incident(lead->check, had_joined ? "connect-failed" : "port-blocked", NULL, detail));
    }
    return true;
}

static void settle_losses(struct lead *lead)
{
    bool unnamed = doubt_the_lead(lead);
    AUTO_JSON *named = json_object();
    EACH (member, &lead->members) {
        if (member->presence != MEMBER_GONE)
            continue;
        bool explained = is_out_of_touch(member) ? unnamed : lead->stopping;
        if (!explained && !json_object_get(named, member->node))
            lead_record(lead, fact_incident(lead->check, member->loss.cause, member->node, member->loss.message));
        json_object_set_new(named, member->node, json_true());
        put_out(member);
    }
    lead->last_loss_s = NAN;
}

/* A little longer than the wires' beats are apart, so that nodes that go together are seen together. */
void members_tick(struct lead *lead)
{
    if (lead->now_s - lead->last_loss_s > (lead->stopping ? 0 : lead->agent->terms.silence_s / 6 + 0.5))
        settle_losses(lead);
}

static void hear(struct member *member, json_t *message)
{
    const char *error = json_get_text(message, "error");
    if (member->presence != MEMBER_PRESENT)
        return;
    if (message_is(message, "leaving"))
        lose(member, "preempted", "its agent got SIGTERM, as from a scheduler or a shutdown");
    else if (message_is(message, "answer") && error)
        lose(member, "delivery-failed", error);
    else if (message_is(message, "answer"))
        settle_debt(member);
    else
        jobs_receive(member->lead, member, message);
}

void lead_hear_own_agent(struct lead *lead, json_t *message)
{
    hear(&lead->members.at[lead->own], message);
}

static void member_spoke(void *member, struct control_conn *wire, json_t *message)
{
    hear(member, message);
}

static void member_left(void *owner, struct control_conn *wire, const char *why)
{
    struct member *member = owner;
    AUTO_FREE char *detail = xformat("it stopped answering: %s", why);
    member->wire = NULL;
    lose(member, "node-lost", detail);
}

bool lead_admit(struct lead *lead, struct control_conn *wire, const json_t *join)
{
    static const struct conn_events events = {.on_message = member_spoke, .on_closed = member_left};
    const char *tag = json_get_text(join, "tag");
    int64_t index = tag ? json_get_int(lead->member_indexes, tag) : UNKNOWN;
    struct member *member = index < 0 ? NULL : &lead->members.at[index];
    if (!member || member->presence != MEMBER_AWAITED)
        return false;
    member->presence = MEMBER_PRESENT;
    member->wire = wire;
    member->join = json_incref((json_t *)join);
    lead->awaited--;
    conn_hand_over(wire, &events, member);
    return true;
}

void members_open(struct lead *lead, const json_t *begin)
{
    AUTO_JSON *sharers = json_object();
    size_t index;
    json_t *pair;
    lead->member_indexes = json_object();
    lead->last_loss_s = NAN;
    json_array_foreach (json_object_get(begin, "members"), index, pair) {
        const char *tag = json_string_value(json_array_get(pair, 0)),
                   *node = json_string_value(json_array_get(pair, 1));
        int64_t local = json_count_up(sharers, node, 1);
        uint64_t barred = exclusions_of_node(json_object_get(begin, "retired"), node);
        *PUSH(&lead->members) = (struct member){.lead = lead,
                                                .tag = xstrdup(tag),
                                                .node = xstrdup(node),
                                                .local = local,
                                                .barred = barred,
                                                .retired = (barred & WORK_ALL) == WORK_ALL};
        json_object_set_new(lead->member_indexes, tag, json_integer((json_int_t)index));
    }
    EACH (member, &lead->members)
        member->sharers = json_get_int(sharers, member->node);
    lead->own = (size_t)json_get_int(lead->member_indexes, lead->agent->tag);
    lead->awaited = lead->members.count - 1;
    AUTO_FREE char *host = machine_public_name();
    lead->members.at[lead->own].presence = MEMBER_PRESENT;
    lead->members.at[lead->own].join = json_pack("{so sO?}", "host", json_text(host), "place", lead->agent->place);
}

bool members_gather(struct lead *lead)
{
    const char *own = lead->members.at[lead->own].node;
    int64_t files = raise_file_limit();
    if (lead->awaited && files < (int64_t)lead->members.count + SPARE_FILES)
        return FAIL(&lead->refusal,
                    "%s may open %" PRId64 " files, too few to lead %zu agents; raise its hard limit (ulimit -Hn)", own,
                    files, lead->members.count);
    /* They try for the terms' silence. The time starts again with each that joins, so that a crowd is no fault. */
    double since_s = lead->now_s;
    while (lead->awaited && !lead->stopping && lead->now_s - since_s < lead->agent->terms.silence_s + 1) {
        size_t awaited = lead->awaited;
        uv_run(lead->agent->loop, UV_RUN_ONCE);
        since_s = lead->awaited < awaited ? lead->now_s : since_s;
    }
    if (lead->stopping)
        return false;
    bool met_before = facts_check_end(&lead->facts, check_with(CHECK_RUNS_FIRST));
    EACH (member, &lead->members) {
        if (member->presence != MEMBER_AWAITED)
            continue;
        AUTO_FREE char *why =
            xformat("it answers the launcher, but %s connect to the lead, %s, at port %d",
                    met_before ? "can no longer" : "can't", own, listener_port(lead->agent->listener));
        lose(member, met_before ? "node-lost" : "port-blocked", why);
    }
    settle_losses(lead);
    return !lead->stopping;
}

void members_deliver(struct lead *lead, json_t *piece)
{
    EACH (member, &lead->members) {
        member->owes_answer = member->presence == MEMBER_PRESENT;
        lead->running += member->owes_answer;
        members_send(member, piece);
    }
    while (lead->running)
        uv_run(lead->agent->loop, UV_RUN_ONCE);
}

void members_resign(struct lead *lead)
{
    AUTO_JSON *resign = json_pack("{ss}", "type", "resign");
    EACH (member, &lead->members)
        if (member->wire)
            conn_send(member->wire, resign);
}

void members_close(struct lead *lead)
{
    settle_losses(lead);
    EACH (member, &lead->members) {
        conn_close(member->wire);
        json_decref(member->join);
        free(member->tag);
        free(member->node);
    }
    list_free(&lead->members);
    json_decref(lead->member_indexes);
}

size_t lead_gpu_count(const struct lead *lead, const struct inventory *node)
{
    int64_t ranks = lead->facts.request.plan.ranks;
    return lead->backend != BACKEND_NCCL ? 0 : ranks > 0 ? MIN(node->gpus.count, (size_t)ranks) : node->gpus.count;
}
