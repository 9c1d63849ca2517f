/* Prometheus' text format, for node_exporter's textfile collector. That drops the whole file if one series appears
 * twice. */
#include <inttypes.h>
#include <string.h>

#include "compare/metrics.h"
#include "report/report.h"

struct exposition {
    struct text *out;
    char *name, *help; /* of the current metric. The help is written before its first sample */
    struct map seen;   /* how many of its samples have each set of labels */
};

static void begin(struct exposition *page, const char *name, const char *help)
{
    replace_string(&page->name, name);
    replace_string(&page->help, help);
    map_free(&page->seen);
}

/* `pairs` is names and values in turn, and ends with a NULL name. A NULL value is left out. */
static void add_labels(struct text *labels, const char *const *pairs)
{
    for (; *pairs; pairs += 2) {
        AUTO_TEXT plain = {0};
        text_add_plain(&plain, pairs[1] ? pairs[1] : "");
        if (!plain.length)
            continue;
        text_add_item(labels, ",", "%s=\"", pairs[0]);
        for (const char *c = plain.data; *c; c++)
            text_add(labels, "%s%c", strchr("\\\"", *c) ? "\\" : "", *c);
        text_add(labels, "\"");
    }
}

#define SAMPLE(page, value, ...) add_sample((page), (value), (const char *const[]){__VA_ARGS__, NULL})

static void add_sample(struct exposition *page, double value, const char *const *pairs)
{
    AUTO_TEXT labels = {0};
    if (!isfinite(value) || value < 0)
        return;
    if (!page->seen.count)
        text_add(page->out, "# HELP shakedown_%s %s\n# TYPE shakedown_%s gauge\n", page->name, page->help, page->name);
    add_labels(&labels, pairs);
    int64_t repeat = map_add(&page->seen, text_string(&labels), 1);
    if (repeat > 1)
        text_add_item(&labels, ",", "repeat=\"%" PRId64 "\"", repeat);
    text_add(page->out, labels.length ? "shakedown_%s{%s} %.12g\n" : "shakedown_%s%s %.12g\n", page->name,
             text_string(&labels), value);
}

static void add_verdict(struct exposition *page, const struct result *result)
{
    begin(page, "info", "What was tested, and how much of it.");
    SAMPLE(page, 1, "version", result->request.version, "subject", result->subject, "summary", result->summary);
    begin(page, "verdict", "1 for the run's verdict, and 0 for the others.");
    for (int status = STATUS_PASS; status <= STATUS_FAIL; status++)
        SAMPLE(page, result->verdict == status, "verdict", status_names[status]);
    begin(page, "start_time_seconds", "When the run started.");
    SAMPLE(page, request_start_s(&result->request), NULL);
    begin(page, "duration_seconds", "How long the run took.");
    SAMPLE(page, result->duration_s, NULL);
    begin(page, "check", "1 for each check's status, and 0 for the others.");
    EACH (check, &result->checks)
        for (int status = STATUS_SKIP; status <= STATUS_FAIL; status++)
            SAMPLE(page, check->status == status, "check", check->name, "status", status_names[status]);
    begin(page, "finding", "1 for each finding.");
    EACH (finding, &result->findings)
        SAMPLE(page, 1, "cause", finding->cause, "status", status_names[finding->status], "check", finding->check,
               "node", finding->node, "device", finding->device);
}

static void add_coverage(struct exposition *page, const struct coverage *coverage)
{
    static const char *const kinds[] = {"node", "gpu", "nic"}, *const states[] = {"good", "bad", "undecided",
                                                                                  "untested"};
    const struct parts *all[] = {&coverage->nodes, &coverage->gpus, &coverage->nics};
    begin(page, "parts", "How many nodes, GPUs and NICs are good, bad, undecided and untested.");
    for (size_t kind = 0; kind < COUNT_OF(all); kind++) {
        const string_list *lists[] = {&all[kind]->good, &all[kind]->bad, &all[kind]->undecided, &all[kind]->untested};
        for (size_t i = 0; i < COUNT_OF(lists); i++)
            SAMPLE(page, (double)lists[i]->count, "kind", kinds[kind], "standing", states[i]);
    }
    const string_list *nodes[] = {&all[0]->good, &all[0]->bad, &all[0]->undecided, &all[0]->untested};
    begin(page, "node", "1 for each node, labelled good, bad, undecided or untested.");
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        EACH (node, nodes[i])
            SAMPLE(page, 1, "node", *node, "standing", states[i]);
}

static void add_metrics(struct exposition *page, const metric_list *metrics, enum metric_kind kind, bool expected)
{
    AUTO_FREE char *name = xformat("%s%s", expected ? "expected_" : "", metric_descriptions[kind].series),
                   *help = xformat("The %s %s.", expected ? "expected" : "measured", metric_descriptions[kind].words);
    begin(page, name, help);
    EACH (metric, metrics) {
        if (metric->kind != (int)kind)
            continue;
        AUTO_FREE char *collective = metric->sweep ? sweep_collective_name(metric->sweep) : NULL;
        SAMPLE(page, (expected ? metric->expected : metric->value) * metric_descriptions[kind].base_units, "check",
               metric->check, "test", metric->test, "collective", collective, "node", metric->node, "device",
               metric->device);
    }
}

void report_prometheus(const struct result *result, const struct report_style *style, struct text *out)
{
    AUTO_METRICS metrics = {0};
    struct exposition page = {.out = out};
    result_metrics(result, &metrics);
    add_verdict(&page, result);
    add_coverage(&page, &result->coverage);
    for (enum metric_kind kind = 0; kind < METRIC_COUNT; kind++) {
        add_metrics(&page, &metrics, kind, false);
        add_metrics(&page, &metrics, kind, true);
    }
    begin(&page, NULL, NULL);
}
