#include "checks/soak/aggregate.h"

#include "base/stats.h"
#include "base/text.h"

struct held_fault {
    struct soak_fault fault; /* its count is of the times that have not been sent */
    int64_t seen, last_round;
};

static void open_window(struct soak_aggregate *soak_aggregate, double start_s)
{
    shape_clear(&soak_window_shape, &soak_aggregate->window);
    soak_aggregate->window.start_s = start_s;
    soak_aggregate->window.rounds = soak_aggregate->window.nodes = 0;
    list_free(&soak_aggregate->tflops);
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        list_free(&soak_aggregate->busbw_gbs[collective]);
}

void soak_aggregate_open(struct soak_aggregate *soak_aggregate, double duration_s, double from_s,
                         void (*emit)(void *, json_t *), void *owner)
{
    *soak_aggregate = (struct soak_aggregate){.duration_s = duration_s,
                                              .emit = emit,
                                              .owner = owner,
                                              .span_start_s = from_s,
                                              .sums = json_object(),
                                              .network_sweeps = json_object(),
                                              .fault_indexes = json_object()};
    open_window(soak_aggregate, from_s);
}

static char *key_of(const char *cause, const char *node, const char *device)
{
    return xformat("%s\n%s\n%s", cause, node ? node : "", device ? device : "");
}

static void send_fault(struct soak_aggregate *soak_aggregate, struct held_fault *held, bool with_time)
{
    if (!held->fault.count)
        return;
    json_t *fields = shape_write(&soak_fault_shape, &held->fault);
    if (with_time)
        json_object_set_new(fields, "times", json_pack("[O]", json_object_get(fields, "last")));
    soak_aggregate->emit(soak_aggregate->owner, json_pack("{so}", "fault", fields));
    held->fault.count = 0;
}

static struct held_fault *fault_like(struct soak_aggregate *soak_aggregate, const struct finding *finding)
{
    AUTO_FREE char *key = key_of(finding->cause, finding->node, finding->device);
    if (!json_object_get(soak_aggregate->fault_indexes, key)) {
        json_object_set_new_nocheck(soak_aggregate->fault_indexes, key,
                                    json_integer((json_int_t)soak_aggregate->faults.count));
        *PUSH(&soak_aggregate->faults) = (struct held_fault){.fault = {.cause = xstrdup(finding->cause),
                                                                       .node = xstrdup(finding->node),
                                                                       .device = xstrdup(finding->device)},
                                                             .last_round = UNKNOWN};
    }
    return &soak_aggregate->faults.at[json_get_int(soak_aggregate->fault_indexes, key)];
}

/* It counts once in a round, however many sweeps met it. */
static void add_finding(struct soak_aggregate *soak_aggregate, const struct finding *finding, const struct moment *when)
{
    struct held_fault *held = fault_like(soak_aggregate, finding);
    struct soak_fault *fault = &held->fault;
    bool graver = finding->status > fault->status, again = held->last_round == soak_aggregate->round;
    if (graver) {
        fault->status = finding->status;
        fault->drainable = finding->drainable;
        replace_string(&fault->detail, finding->evidence);
        replace_string(&fault->fix, finding->fix);
    }
    if (again)
        return;
    held->last_round = soak_aggregate->round;
    fault->count++;
    fault->last.at_s = when->at_s;
    replace_string(&fault->last.time, when->time);
    if (++held->seen <= SOAK_TIMES || graver)
        send_fault(soak_aggregate, held, held->seen <= SOAK_TIMES);
}

static void add_test(struct soak_aggregate *soak_aggregate, const struct gpu_test *test)
{
    double tflops = test->measured.of[FIGURE_SUSTAINED];
    if (isnan(tflops))
        return;
    AUTO_FREE char *key = key_of("", test->node, test->name);
    const json_t *before = json_object_get(soak_aggregate->sums, key);
    json_object_set_new_nocheck(soak_aggregate->sums, key,
                                json_pack("{so so sf sI}", "node", json_text(test->node), "device",
                                          json_text(test->name), "sum",
                                          json_number_value(json_object_get(before, "sum")) + tflops, "count",
                                          (json_int_t)MAX(json_get_int(before, "count"), 0) + 1));
    *PUSH(&soak_aggregate->tflops) = tflops;
    soak_aggregate->window.max_temperature_c =
        fmax(soak_aggregate->window.max_temperature_c, test->sensors.max_temperature_c);
}

/* The fewest that took part in any of its steps. */
static void count_nodes(struct soak_window *window, int64_t nodes)
{
    window->nodes = window->nodes ? MIN(window->nodes, nodes) : nodes;
}

void soak_aggregate_add(struct soak_aggregate *soak_aggregate, const struct result *step, const struct moment *when)
{
    AUTO_JSON *nodes = json_object();
    /* The gravest first, so that it is the one that speaks for the round. */
    for (int status = STATUS_FAIL; status > STATUS_PASS; status--)
        EACH (finding, &step->findings)
            if (finding->status == status)
                add_finding(soak_aggregate, finding, when);
    EACH (test, &step->gpus) {
        add_test(soak_aggregate, test);
        if (gpu_test_loaded(test))
            json_object_set_new(nodes, test->node, json_true());
    }
    if (json_object_size(nodes))
        count_nodes(&soak_aggregate->window, (int64_t)json_object_size(nodes));
    EACH (sweep, &step->benchmarks) {
        if (sweep_counts(sweep) && sweep->complete && !isnan(sweep->busbw_gbs)) {
            *PUSH(&soak_aggregate->busbw_gbs[sweep->collective]) = sweep->busbw_gbs;
            count_nodes(&soak_aggregate->window, sweep->node_count);
            EACH (node, &sweep->nodes)
                json_count_up(soak_aggregate->network_sweeps, *node, sweep->node_count > 1);
        }
    }
}

static struct range range_of(real_list *values)
{
    return (struct range){percentile(values->at, values->count, 0), median(values->at, values->count),
                          percentile(values->at, values->count, 100)};
}

static void send_window(struct soak_aggregate *soak_aggregate)
{
    struct soak_window *window = &soak_aggregate->window;
    if (!window->rounds)
        return;
    window->tflops = range_of(&soak_aggregate->tflops);
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (soak_aggregate->busbw_gbs[collective].count)
            *PUSH(&window->collectives) =
                (struct soak_traffic){collective, range_of(&soak_aggregate->busbw_gbs[collective])};
    soak_aggregate->emit(soak_aggregate->owner, json_pack("{so}", "window", shape_write(&soak_window_shape, window)));
    open_window(soak_aggregate, window->end_s);
}

static void send_span(struct soak_aggregate *soak_aggregate)
{
    const char *key;
    json_t *sum;
    json_object_foreach (soak_aggregate->sums, key, sum) {
        double tflops = json_number_value(json_object_get(sum, "sum")) / (double)json_get_int(sum, "count");
        json_int_t sweeps = MAX(json_get_int(soak_aggregate->network_sweeps, json_get_text(sum, "node")), 0);
        soak_aggregate->emit(soak_aggregate->owner,
                             json_pack("{s{sO sO s[f] sI}}", "part", "node", json_object_get(sum, "node"), "device",
                                       json_object_get(sum, "device"), "tflops", tflops, "network_sweeps", sweeps));
    }
    json_object_clear(soak_aggregate->sums);
    json_object_clear(soak_aggregate->network_sweeps);
    EACH (held, &soak_aggregate->faults)
        send_fault(soak_aggregate, held, false);
}

/* Whether one of `parts` equal parts of the duration has ended between the two times. */
static bool crosses(const struct soak_aggregate *soak_aggregate, int parts, double from_s, double to_s)
{
    return floor(to_s / soak_aggregate->duration_s * parts) > floor(from_s / soak_aggregate->duration_s * parts);
}

void soak_aggregate_end_round(struct soak_aggregate *soak_aggregate, const struct moment *when)
{
    soak_aggregate->round++;
    soak_aggregate->window.rounds++;
    soak_aggregate->window.end_s = when->at_s;
    replace_string(&soak_aggregate->window.time, when->time);
    if (crosses(soak_aggregate, SOAK_SPANS, soak_aggregate->span_start_s, when->at_s)) {
        send_span(soak_aggregate);
        soak_aggregate->span_start_s = when->at_s;
    }
    if (crosses(soak_aggregate, SOAK_WINDOWS, soak_aggregate->window.start_s, when->at_s))
        send_window(soak_aggregate);
}

void soak_aggregate_close(struct soak_aggregate *soak_aggregate)
{
    send_span(soak_aggregate);
    send_window(soak_aggregate);
    open_window(soak_aggregate, 0);
    EACH (held, &soak_aggregate->faults)
        shape_clear(&soak_fault_shape, &held->fault);
    list_free(&soak_aggregate->faults);
    json_decref(soak_aggregate->sums);
    json_decref(soak_aggregate->network_sweeps);
    json_decref(soak_aggregate->fault_indexes);
}
