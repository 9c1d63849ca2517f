/* One round of pairs: a job for each, and their reports made into readings. */
#include <stdlib.h>

#include "base/text.h"
#include "checks/links/run.h"

/* What the reports of a pair come to. Each array is by process. */
struct account {
    int64_t stages[2], lost, resent[2];
    double gbs[2], latency_us[2], cpu_wait[2];
    char *unconfirmed;
    json_t *counters[2];
};

struct bout {
    size_t ports[2];
    enum purpose purpose;
    bool longer;
    json_t *stops;
    struct account account;
    bool started;
};

typedef LIST(struct bout) bout_list;

static size_t member_of(const json_t *members, const struct port *port)
{
    return (size_t)json_get_int(members, port->node);
}

static int64_t gpu_index(const struct inventory *node, const struct port *port)
{
    EACH (gpu, &node->gpus)
        if (streq(gpu->name, port->gpu))
            return gpu - node->gpus.at;
    return 0;
}

static void take_report(void *owner, size_t process, const json_t *report)
{
    struct account *account = owner;
    size_t from = json_get_int(report, "from") == 1;
    const json_t *gbs = json_object_get(report, "gbs"), *latency = json_object_get(report, "latency_us");
    account->stages[process] = MAX(account->stages[process], json_get_int(report, "stage"));
    account->lost += MAX(json_get_int(report, "lost"), 0);
    account->resent[process] += MAX(json_get_int(report, "resent"), 0);
    account->cpu_wait[from] = fmax(account->cpu_wait[from], json_number_value(json_object_get(report, "cpu_wait")));
    account->gbs[from] = gbs ? json_number_value(gbs) : account->gbs[from];
    account->latency_us[from] = latency ? json_number_value(latency) : account->latency_us[from];
    if (!account->unconfirmed)
        account->unconfirmed = xstrdup(json_get_text(report, "unconfirmed"));
    if (!account->counters[process])
        account->counters[process] = json_incref(json_object_get(report, "counters"));
}

static void add_job(struct lead *lead, const json_t *members, struct bout *bout)
{
    struct link_end_task ends[2] = {0};
    struct process processes[2];
    for (size_t i = 0; i < 2; i++) {
        const struct port *port = &lead->facts.links.ports.at[bout->ports[i]];
        const struct inventory *node = facts_node(&lead->facts, port->node);
        for (size_t n = 0; n < MAX(port->group.count, 1); n++)
            *PUSH(&ends[i].nics) = *inventory_nic(node, port->group.count ? port->group.at[n] : port->nic);
        processes[i] = (struct process){.member = member_of(members, port), .first_gpu = gpu_index(node, port)};
    }
    struct link_task task = {.backend = bout->purpose == PURPOSE_HOST ? BACKEND_HOST : (int)lead->backend,
                             .duration_s =
                                 lead->facts.request.plan.links.duration_s * (bout->longer ? LONGER_FACTOR : 1),
                             .duplex = purpose_is_duplex(bout->purpose),
                             .ends = {ends, 2}};
    struct job *job = link_job_add(lead, &task, bout->stops);
    job->on_report = take_report;
    job->owner = &bout->account;
    job->in_step = true;
    for (size_t i = 0; i < 2; i++) {
        *PUSH(&job->processes) = processes[i];
        list_free(&ends[i].nics);
    }
    job_start_early(lead, job);
}

/* Two NICs of one GPU would share its PCIe link, so their pairs take turns. */
static bool claim_gpus(const struct lead *lead, const struct bout *bout, json_t *claimed)
{
    const struct port *first = &lead->facts.links.ports.at[bout->ports[0]],
                      *second = &lead->facts.links.ports.at[bout->ports[1]];
    if (!first->gpu || !second->gpu || bout->purpose == PURPOSE_HOST)
        return true;
    AUTO_FREE char *one = xformat("%s/%s", first->node, first->gpu),
                   *other = xformat("%s/%s", second->node, second->gpu);
    if (json_object_get(claimed, one) || json_object_get(claimed, other))
        return false;
    json_object_set_new(claimed, one, json_true());
    json_object_set_new(claimed, other, json_true());
    return true;
}

static bool run_bouts(struct lead *lead, const json_t *members, const bout_list *bouts)
{
    for (bool waiting = true; waiting;) {
        AUTO_JSON *claimed = json_object();
        waiting = false;
        EACH (bout, bouts) {
            const struct port *ports = lead->facts.links.ports.at;
            if (bout->started || !lead_usable_node(lead, member_of(members, &ports[bout->ports[0]])) ||
                !lead_usable_node(lead, member_of(members, &ports[bout->ports[1]])))
                continue;
            bout->started = claim_gpus(lead, bout, claimed);
            waiting |= !bout->started;
            if (bout->started)
                add_job(lead, members, bout);
        }
        if (!jobs_run(lead))
            return false;
    }
    return true;
}

static void record_counters(struct lead *lead, size_t port, size_t partner, const json_t *counters)
{
    size_t i;
    json_t *gain;
    json_array_foreach (counters, i, gain) {
        json_t *record =
            fact_create(FACT_COUNTERS, json_pack("{sI sI}", "port", (json_int_t)port, "partner", (json_int_t)partner));
        json_object_update(record, gain);
        lead_record(lead, record);
    }
}

/* A worker's own trouble is its node's, which then takes no further part. */
static enum outcome failure_of(struct lead *lead, const struct bout *bout, const struct account *account,
                               const json_t *stop)
{
    if (!stop)
        return OUTCOME_VOID;
    size_t process = json_get_int(stop, "process") == 1;
    int64_t least = MIN(account->stages[0], account->stages[1]);
    /* Of the direction that failed. */
    int64_t receiver = account->stages[isnan(account->gbs[0])];
    struct port *port = &lead->facts.links.ports.at[bout->ports[process]];
    if (stop_may_be_network(stop) && account->stages[process] >= LINK_OPENED)
        return least < LINK_READY                               ? OUTCOME_VOID
               : least >= LINK_PINGED && receiver < LINK_FLOWED ? OUTCOME_STALLED
                                                                : OUTCOME_DEAD;
    if (bout->purpose == PURPOSE_HOST || port->absent)
        return OUTCOME_VOID;
    lead_record_stop(lead, stop);
    /* A node's ports are adjacent. */
    while (port > lead->facts.links.ports.at && streq(port[-1].node, port->node))
        port--;
    for (const char *node = port->node;
         port < lead->facts.links.ports.at + lead->facts.links.ports.count && streq(port->node, node); port++)
        port->absent = true;
    return OUTCOME_VOID;
}

static void record_bout(struct lead *lead, const struct bout *bout, int64_t number)
{
    struct account account = bout->account;
    bool duplex = purpose_is_duplex(bout->purpose);
    /* A duplex stream has one set of figures, which holds for both directions. */
    if (duplex) {
        account.gbs[1] = account.gbs[0];
        account.cpu_wait[1] = account.cpu_wait[0];
    }
    for (size_t process = 0; process < 2; process++)
        record_counters(lead, bout->ports[process], bout->ports[!process], account.counters[process]);
    const json_t *stop = reports_first_stop(bout->stops), *fields = json_object_get(stop, "stop");
    enum outcome failure = failure_of(lead, bout, &account, stop);
    AUTO_FREE char *why = stop ? xformat("%s %s", json_get_text(fields, "node"), json_get_text(fields, "detail"))
                               : xstrdup("a node of the pair was lost");
    for (size_t from = 0; from < 2; from++) {
        bool measured = account.gbs[from] > 0;
        struct reading reading = {.from = (int64_t)bout->ports[from],
                                  .to = (int64_t)bout->ports[!from],
                                  .round = number,
                                  .purpose = (int)bout->purpose,
                                  .outcome = OUTCOME_MEASURED,
                                  .back = from && !duplex,
                                  .longer = bout->longer,
                                  .gbs = account.gbs[from],
                                  .latency_us = account.latency_us[from],
                                  .lost = account.lost ? account.lost : UNKNOWN,
                                  .resent = account.resent[from] ? account.resent[from] : UNKNOWN,
                                  .cpu_wait = account.cpu_wait[from]};
        /* The counters are compared only once both directions are done. */
        if (!measured || !(account.gbs[!from] > 0)) {
            reading.outcome = (int)failure;
            reading.detail = why;
            reading.cpu_wait = fmax(account.cpu_wait[0], account.cpu_wait[1]);
        } else if (account.unconfirmed) {
            reading.outcome = OUTCOME_UNCONFIRMED;
            reading.detail = account.unconfirmed;
        }
        lead_record(lead, fact_create(FACT_LINK, shape_write(&reading_shape, &reading)));
    }
}

bool link_run_round(struct lead *lead, const json_t *members, const pairing_list *round)
{
    int64_t number = links_rounds(&lead->facts.links) + 1;
    bool going = true;
    for (int again = 0; going && again < 2; again++) {
        AUTO(list_free) bout_list bouts = {0};
        EACH (pair, round)
            if (!again || pair->again != UNKNOWN)
                *PUSH(&bouts) = (struct bout){.ports = {pair->first, pair->second},
                                              .purpose = again ? (enum purpose)pair->again : pair->purpose,
                                              .longer = pair->longer,
                                              .stops = json_array(),
                                              .account = {.gbs = {NAN, NAN}, .latency_us = {NAN, NAN}}};
        going = run_bouts(lead, members, &bouts);
        EACH (bout, &bouts) {
            if (going)
                record_bout(lead, bout, number);
            json_decref(bout->stops);
            json_decref(bout->account.counters[0]);
            json_decref(bout->account.counters[1]);
            free(bout->account.unconfirmed);
        }
    }
    lead_catch_up(lead);
    return going && !lead->stopping;
}
