#include "lead/jobs.h"

#include <string.h>

#include "agent/protocol.h"
#include "agent/task.h"
#include "lead/sweep_log.h"

/* After one rank stalls, the others' deadlines follow within moments, unless they are stuck. After an error, they get
 * just long enough to report their own, which may be the real cause. */
static const double STALL_GRACE_S = 5, FAILURE_GRACE_S = 1;

struct job *jobs_add(struct lead *lead, json_t *task, const char *doing, double within_s)
{
    struct job *job = PUSH(&lead->jobs);
    *job = (struct job){.task = task, .sweep = UNKNOWN, .doing = doing, .within_s = within_s};
    EACH (variable, &lead->facts.request.plan.env)
        strings_add(&job->env, *variable);
    if (lead->facts.request.plan.python) /* its environment has the NCCL that training will use */
        variable_set(&job->env, "SHAKEDOWN_PYTHON", lead->facts.request.plan.python);
    return job;
}

static json_int_t job_id(const struct lead *lead, const struct job *job)
{
    return lead->first_job + (job - lead->jobs.at);
}

static bool opens_a_node(const struct job *job, const struct process *process)
{
    return process == job->processes.at || process[-1].member != process->member;
}

static void send_to(const struct lead *lead, const struct process *process, json_t *message)
{
    members_send(&lead->members.at[process->member], message);
}

/* Left to itself, NCCL also takes a port of another link layer, such as the Ethernet of a virtual machine on Azure,
 * and can't connect that to a peer's InfiniBand. This gives the NCCL_IB_HCA that keeps it off, or NULL if none is
 * needed. The ports' names differ from node to node. */
static char *choice_of_compute_ports(const struct inventory *node)
{
    AUTO(list_free) nic_list compute = {0};
    AUTO_TEXT names = {0};
    bool mixed = false;
    compute_nics(node, &compute);
    if (!inventory_has_rdma(node) || (*compute.at)->kind == NIC_EFA || inventory_hca_choice(node))
        return NULL;
    EACH (nic, &node->nics)
        mixed |= nic->kind != NIC_IP && nic->kind != (*compute.at)->kind && nic->up && !nic_is_blocked(node, nic);
    EACH (nic, &compute)
        text_add_item(&names, ",", "%s", (*nic)->name);
    return mixed ? xformat("NCCL_IB_HCA==%s", names.data) : NULL;
}

/* The job's, over those that the platform has on that node. */
static json_t *variables_for(const struct lead *lead, const struct job *job, const char *name)
{
    const struct inventory *node = facts_node(&lead->facts, name);
    json_t *variables = json_array();
    for (size_t i = 0; node && !job->type->without_platform_env && i < node->profile.count; i++) {
        AUTO_FREE char *variable = xstrndup(node->profile.at[i], strcspn(node->profile.at[i], "="));
        if (!variable_get(&job->env, variable))
            json_array_append_new(variables, json_text(node->profile.at[i]));
    }

    AUTO_FREE char *choice =
        node && job->type->runs_collectives && lead->backend == BACKEND_NCCL && !variable_get(&job->env, "NCCL_IB_HCA")
            ? choice_of_compute_ports(node)
            : NULL;
    if (choice)
        json_array_append_new(variables, json_text(choice));
    EACH (variable, &job->env)
        json_array_append_new(variables, json_text(*variable));
    return variables;
}

static void start_job(struct lead *lead, struct job *job)
{
    if (job->started || lead->stopping)
        return;
    job->started = true;
    job->type = task_type_of(job->task);
    AUTO_JSON *sharers = json_object();
    EACH (process, &job->processes)
        json_count_up(sharers, lead->members.at[process->member].node, 1);
    lead->running += job->processes.count;
    lead->marching += job->in_step;
    EACH (first, &job->processes) {
        if (!opens_a_node(job, first))
            continue;
        const char *node = lead->members.at[first->member].node;
        AUTO_JSON *variables = variables_for(lead, job, node);
        json_t *workers = json_array();
        for (size_t i = (size_t)(first - job->processes.at);
             i < job->processes.count && job->processes.at[i].member == first->member; i++)
            json_array_append_new(workers,
                                  json_pack("{sI sI so ss*}", "process", (json_int_t)i, "first_gpu",
                                            (json_int_t)job->processes.at[i].first_gpu, "nic",
                                            json_text(job->processes.at[i].nic), "pci", job->processes.at[i].pci));
        AUTO_JSON *start =
            json_pack("{ss sI sO sO ss sI sO sI ss sf so}", "type", "start", "job", job_id(lead, job), "task",
                      job->task, "env", variables, "node", node, "processes", (json_int_t)job->processes.count,
                      "local_processes", json_object_get(sharers, node), "nodes", (json_int_t)json_object_size(sharers),
                      "doing", job->doing, "within_s", job->within_s, "workers", workers);
        if (job->in_step)
            json_object_set_new(start, "in_step", json_true());
        send_to(lead, first, start);
    }
}

void job_start_early(struct lead *lead, struct job *job)
{
    start_job(lead, job);
    json_decref(job->task);
    job->task = NULL;
}

static void answer(struct lead *lead, struct job *job, bool everyone)
{
    json_t *values = json_array();
    EACH (process, &job->processes) {
        json_array_append_new(values, process->value);
        process->value = NULL;
    }
    json_trim_nulls(values);
    job->arrived = 0;
    AUTO_JSON *whole =
        json_pack("{ss sI so sb}", "type", "values", "job", job_id(lead, job), "values", values, "everyone", everyone);
    AUTO_JSON *bare = json_pack("{ss sI s[]}", "type", "values", "job", job_id(lead, job), "values");
    EACH (process, &job->processes)
        if (opens_a_node(job, process))
            send_to(lead, process, everyone || process == job->processes.at ? whole : bare);
}

static void march_on(struct lead *lead)
{
    if (!lead->halted || lead->halted < lead->marching)
        return;
    lead->halted = 0;
    EACH (job, &lead->jobs)
        if (job->in_step && !job->excused)
            answer(lead, job, true);
}

static void excuse(struct lead *lead, struct job *job)
{
    if (!job->in_step || job->excused || !lead->marching)
        return;
    job->excused = true;
    lead->marching--;
    lead->halted -= job->arrived == job->processes.count;
    march_on(lead);
}

static void gather(const struct job *job, const struct process *process, json_t *report)
{
    json_object_set_new(report, "process", json_integer(process - job->processes.at));
    json_array_append_new(job->reports, report);
}

static void stop_job(struct lead *lead, struct job *job, double grace_s, bool accuse)
{
    AUTO_JSON *stop =
        json_pack("{ss sI sf sb}", "type", "stop", "job", job_id(lead, job), "grace_s", grace_s, "accuse", accuse);
    job->stopping = true;
    EACH (process, &job->processes)
        if (opens_a_node(job, process))
            send_to(lead, process, stop);
    excuse(lead, job);
}

void jobs_lose(struct lead *lead, const struct member *member)
{
    EACH (job, &lead->jobs) {
        size_t running = lead->running;
        EACH (process, &job->processes) {
            if (&lead->members.at[process->member] == member && !process->ended) {
                process->ended = true;
                lead->running--;
                struct worker_stop stop = {
                    .kind = STOP_LOST, .process = UNKNOWN, .node = member->node, .detail = "was lost"};
                if (job->reports)
                    gather(job, process, json_pack("{so}", "stop", shape_write(&stop_shape, &stop)));
            }
        }
        if (running == lead->running)
            continue;
        if (job->sweep != UNKNOWN && !lead->facts.sweeps.at[job->sweep].complete)
            lead_record(lead, fact_sweep_lost(job->sweep, member->node));
        stop_job(lead, job, 0, false);
    }
}

void jobs_stop_all(struct lead *lead)
{
    EACH (job, &lead->jobs)
        stop_job(lead, job, 0, false);
}

bool jobs_run(struct lead *lead)
{
    EACH (job, &lead->jobs)
        start_job(lead, job);
    while (lead->running)
        uv_run(lead->agent->loop, UV_RUN_ONCE);
    EACH (job, &lead->jobs) {
        sweep_log_conclude(lead, job);
        EACH (process, &job->processes)
            json_decref(process->value);
        list_free(&job->processes);
        json_decref(job->task);
        strings_free(&job->env);
    }
    lead->first_job += (int64_t)lead->jobs.count;
    list_free(&lead->jobs);
    lead->marching = lead->halted = 0;
    lead_catch_up(lead);
    return !lead->stopping;
}

static void arrive(struct lead *lead, struct job *job, struct process *arrival, const json_t *message)
{
    if (arrival->value || job->stopping)
        return;
    arrival->value = json_incref(json_object_get(message, "value"));
    if (++job->arrived < job->processes.count)
        return;
    if (!job->in_step) {
        answer(lead, job, json_get_bool(message, "everyone"));
        return;
    }
    lead->halted++;
    march_on(lead);
}

static void record_lone_stop(struct lead *lead, const struct job *job, const struct worker_stop *stop)
{
    if (stop->kind == STOP_ENDED)
        return;
    AUTO_FREE char *detail = xformat("its worker %s", stop->detail);
    if (job->type->record_stop)
        job->type->record_stop(lead, stop);
    else
        lead_record(lead, fact_worker_incident(lead->check, "launch-failed", stop->node, detail));
}

static void record_stop(struct lead *lead, struct job *job, const struct process *process, const json_t *message)
{
    struct worker_stop stop;
    struct error ignored;
    shape_init(&stop_shape, &stop);
    shape_read(&stop_shape, &stop, json_object_get(message, "stop"), &ignored);
    stop.process = process - job->processes.at;
    replace_string(&stop.node, lead->members.at[process->member].node);
    if (job->reports) {
        gather(job, process, json_pack("{so}", "stop", shape_write(&stop_shape, &stop)));
    } else if (job->sweep == UNKNOWN) {
        record_lone_stop(lead, job, &stop);
    } else {
        const struct sweep *sweep = &lead->facts.sweeps.at[job->sweep];
        const struct device *device = sweep_device(sweep, stop.process);
        if (!stop.device && device && !sweep->external && sweep->options.threads * sweep->options.gpus == 1)
            stop.device = xstrdup(device->name);
        lead_record(lead, fact_of_sweep(FACT_STOP, job->sweep, shape_write(&stop_shape, &stop)));
    }
    bool hang = stop.kind == STOP_STALLED || stop.kind == STOP_SILENT;
    if (!job->stopping)
        stop_job(lead, job, hang ? STALL_GRACE_S : FAILURE_GRACE_S, hang);
    shape_clear(&stop_shape, &stop);
}

void jobs_receive(struct lead *lead, const struct member *member, json_t *message)
{
    int64_t index = json_get_int(message, "job") - lead->first_job, number = json_get_int(message, "process");
    if (index < 0 || index >= (int64_t)lead->jobs.count || number < 0 ||
        number >= (int64_t)lead->jobs.at[index].processes.count)
        return;
    struct job *job = &lead->jobs.at[index];
    struct process *process = &job->processes.at[number];
    const char *line = json_get_text(message, "line");
    if (&lead->members.at[process->member] != member || process->ended)
        return;
    if (message_is(message, "exchange")) {
        arrive(lead, job, process, message);
    } else if (message_is(message, "fact") && job->on_report) {
        job->on_report(job->owner, (size_t)number, json_object_get(message, "record"));
    } else if (message_is(message, "fact") && job->reports) {
        gather(job, process, json_copy(json_object_get(message, "record")));
    } else if (message_is(message, "fact")) {
        lead_record(lead, json_incref(json_object_get(message, "record")));
    } else if (message_is(message, "log") && line) {
        sweep_log_line(job, member->node, line);
        if (job->lines_wanted && !strstr(line, " NCCL INFO ")) {
            job->lines_wanted--;
            gather(job, process, json_pack("{ss ss}", "node", member->node, "line", line));
        }
        agent_tell_command(lead->agent, json_pack("{ss ss ss}", "type", "log", "node", member->node, "line", line));
    } else if (message_is(message, "route") && job->reports) {
        gather(job, process, json_pack("{sO?}", "route", json_object_get(message, "route")));
    } else if (message_is(message, "route")) {
        sweep_log_route(job, member->node, json_object_get(message, "route"));
    } else if (message_is(message, "stopped")) {
        record_stop(lead, job, process, message);
    } else if (message_is(message, "ended")) {
        process->ended = true;
        lead->running--;
        excuse(lead, job);
    }
}
