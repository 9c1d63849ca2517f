/* The workers of a simulated agent. They send the same messages as real workers, in the same order. */
#include "crowd.h"
#include "model/facts.h"
#include "sweep/worker/sample.h"
#include "sweep/worker/worker.h"

enum { PARTS = 8, NVLINK_PAIR_GBS = 360, NIC_GBS = 48, NODE_BUSBW_GBS = 480, FABRIC_BUSBW_GBS = 375 };

struct worker {
    const struct crowd_agent *agent;
    const struct message *start;
    const json_t *values;
    int64_t step, process, gpu;
};

static void send_to_lead(const struct worker *worker, struct message *message)
{
    message->job = worker->start->job;
    message->process = worker->process;
    conn_send_message(worker->agent->conn, message);
}

static void send_fact(const struct worker *worker, json_t *record)
{
    send_to_lead(worker, MESSAGE(FACT, .payload = record));
    json_decref(record);
}

static bool exchange(const struct worker *worker, json_t *value, enum audience audience)
{
    send_to_lead(worker, MESSAGE(EXCHANGE, .payload = value, .everyone = audience == TO_EVERYONE));
    json_decref(value);
    return true;
}

static json_t *gpu_address(int64_t gpu)
{
    return json_sprintf("0000:%02x:00.0", 0x10 + (int)gpu);
}

static void describe_node(const struct worker *worker, bool examined)
{
    json_t *node = fact_of_node(worker->agent->name), *addresses = json_array(), *gpus = json_array(),
           *nics = json_array();
    for (int i = 0; i < PARTS; i++) {
        json_array_append_new(addresses, gpu_address(i));
        json_array_append_new(gpus, json_pack("{so ss so sI si si so}", "name", json_sprintf("gpu%d", i), "model",
                                              "NVIDIA H100 80GB HBM3", "pci", gpu_address(i), "memory_bytes",
                                              (json_int_t)80 << 30, "capability", 90, "nvlinks_up", 18, "pci_path",
                                              json_sprintf("pci0000:00/root%d/switch%d/gpu", i, i)));
        json_array_append_new(nics, json_pack("{so ss si sb si so so}", "name", json_sprintf("mlx5_%d", i), "kind",
                                              "infiniband", "gbit", 400, "up", true, "mtu", 4096, "guid",
                                              json_sprintf("%015llx%d", (long long)worker->agent->number, i),
                                              "pci_path", json_sprintf("pci0000:00/root%d/switch%d/nic", i, i)));
    }
    json_object_update_new(node, json_pack("{sb so so so ss si si}", "probed", true, "pci_gpus", addresses, "gpus",
                                           gpus, "nics", nics, "driver", "570.86.15", "cuda_version", 12080,
                                           "nccl_version", 22809));
    if (examined)
        json_object_set_new(
            node, "health",
            json_pack("{sb ss si}", "examined", true, "peer_memory", "nvidia_peermem", "verbs_devices", PARTS));
    send_fact(worker, node);
}

static void send_row(const struct worker *worker, const struct sweep_task *task)
{
    AUTO_JSON *samples = json_array();
    struct error ignored;
    struct row row;
    for (size_t i = 0; i < json_array_size(worker->values); i++)
        json_array_extend(samples, json_array_get(json_array_get(worker->values, i), 0));
    shape_init(&row_shape, &row);
    row.bytes = task->options.max_bytes;
    row.count = row.bytes / 4;
    row.type = task->options.type;
    for (int in_place = 0; in_place < 2; in_place++)
        samples_merge(samples, &task->options, (enum collective)task->collective, (int64_t)json_array_size(samples),
                      row.bytes, in_place ? &row.in_place : &row.out_of_place, &ignored);
    send_fact(worker, fact_of_sweep(FACT_ROW, task->id, shape_write(&row_shape, &row)));
    shape_clear(&row_shape, &row);
}

static json_t *samples_of(const struct worker *worker, const struct sweep_task *task)
{
    double at_one_us = collective_busbw_gbs((enum collective)task->collective, task->options.max_bytes,
                                            worker->start->start.processes, 1);
    double time_us = at_one_us / (worker->start->start.nodes > 1 ? FABRIC_BUSBW_GBS : NODE_BUSBW_GBS);
    AUTO_JSON *sample =
        json_pack("{sf sf sf si}", "time_us", time_us, "thread_time_us", time_us, "cpu_time_us", 2.5, "wrong", 0);
    return json_pack("[[O][O]]", sample, sample);
}

static void send_nccl_paths(const struct worker *worker)
{
    bool across = worker->start->start.nodes > 1;
    AUTO_JSON *fields =
        json_pack("{s[ss*] ss sb sb si si}", "channels", "P2P", across ? "NET/IB" : NULL, "network", "IB", "nvls", true,
                  "spans_nodes", across, "used_nics", across << worker->gpu, "direct_nics", across << worker->gpu);
    AUTO_MESSAGE message = {.type = MESSAGE_NCCL_PATHS};
    struct error ignored;
    shape_init(&nccl_paths_shape, &message.nccl_paths);
    shape_read(&nccl_paths_shape, &message.nccl_paths, fields, &ignored);
    send_to_lead(worker, &message);
}

/* Reports only the largest size of the sweep. */
static bool sweep(const struct worker *worker, const struct sweep_task *task)
{
    enum { DEVICES, OFFERS, AGREEMENT, BUFFERS, SAMPLES = BUFFERS + 5, CONCLUSION, OVER };
    bool first = worker->process == 0;
    if (first && worker->step == OFFERS) {
        json_t *devices = json_array();
        for (size_t i = 0; i < json_array_size(worker->values); i++)
            json_array_extend(devices, json_array_get(worker->values, i));
        send_fact(worker,
                  fact_of_sweep(FACT_SWEEP, task->id,
                                json_pack("{ss si so}", "library", "NCCL 2.28.9", "groups", 1, "devices", devices)));
    } else if (first && worker->step == BUFFERS) {
        send_fact(worker, fact_of_sweep(FACT_SWEEP, task->id, json_pack("{sb}", "opened", true)));
    } else if (first && worker->step == CONCLUSION) {
        send_row(worker, task);
    } else if (first && worker->step == OVER) {
        send_fact(worker,
                  fact_of_sweep(FACT_SWEEP, task->id, json_pack("{sb si}", "complete", true, "out_of_bounds", 0)));
    }
    if (worker->step == OVER)
        send_nccl_paths(worker);
    switch (worker->step) {
    case DEVICES:
        return exchange(worker,
                        json_pack("[{sI si ss sI so so ss}]", "rank", (json_int_t)worker->process, "group", 0, "node",
                                  worker->agent->name, "ordinal", (json_int_t)worker->gpu, "name",
                                  json_sprintf("gpu%d", (int)worker->gpu), "pci", gpu_address(worker->gpu), "model",
                                  "NVIDIA H100 80GB HBM3"),
                        TO_FIRST);
    case OFFERS:
        return exchange(worker, json_pack("[I[n]]", (json_int_t)task->options.max_bytes), TO_FIRST);
    case AGREEMENT:
        return exchange(worker, first ? json_sprintf("%0256d", 0) : json_null(), TO_EVERYONE);
    case SAMPLES:
        return exchange(worker, samples_of(worker, task), TO_FIRST);
    default:
        return worker->step < OVER && exchange(worker, json_null(), TO_FIRST);
    }
}

static void send_link_reading(const struct worker *worker, int64_t peer, double gbs)
{
    json_int_t own = worker->process;
    send_fact(worker, json_pack("{sI sI sf}", "from", own, "to", (json_int_t)peer, "latency_us", 5.0));
    send_fact(worker, json_pack("{sI sI sf}", "from", (json_int_t)peer, "to", own, "gbs", gbs));
}

static bool test_link(const struct worker *worker, bool within_node)
{
    if (worker->step == 0)
        return exchange(worker, json_pack("[in]", 1 << 28), TO_EVERYONE);
    if (within_node && worker->step < PARTS)
        send_link_reading(worker, (worker->process + worker->step) % PARTS, NVLINK_PAIR_GBS);
    else if (!within_node && worker->step == 3)
        send_link_reading(worker, !worker->process, NIC_GBS);
    return worker->step < (within_node ? PARTS + 1 : 4) && exchange(worker, json_null(), TO_FIRST);
}

bool crowd_work(const struct crowd_agent *agent, const struct crowd_job *job, const json_t *values)
{
    const json_t *task = job->start->payload, *link = json_object_get(task, "link");
    struct sweep_task sweep_task;
    struct error ignored;
    bool going = false, sweeps = json_object_get(task, "sweep");
    shape_init(&sweep_task_shape, &sweep_task);
    if (sweeps)
        shape_read(&sweep_task_shape, &sweep_task, json_object_get(task, "sweep"), &ignored);
    EACH (assignment, &job->start->start.workers) {
        struct worker worker = {agent, job->start, values, job->step, assignment->process, assignment->first_gpu};
        if (sweeps)
            going = sweep(&worker, &sweep_task);
        else if (link)
            going = test_link(&worker, !json_array_size(json_object_get(link, "ends")));
        else
            describe_node(&worker, json_object_get(task, "doctor"));
        if (!going)
            send_to_lead(&worker, MESSAGE(ENDED));
    }
    shape_clear(&sweep_task_shape, &sweep_task);
    return going;
}
