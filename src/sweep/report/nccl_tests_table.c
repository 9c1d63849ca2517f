#include "sweep/report/nccl_tests_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

static void add_settings(const struct sweep *sweep, struct text *out)
{
    static const char *const blocking[] = {
        [BLOCKING_WAIT_AND_BARRIER] = "each operation is waited for, and followed by a barrier",
        [BLOCKING_WAIT] = "each operation is waited for",
        [BLOCKING_EACH_ITERATION] = "each iteration is waited for, and followed by a barrier that is not timed"};
    const struct sweep_options *options = &sweep->options;
    bool factor = options->step_factor > 1;
    text_add(out,
             "# nThread %" PRId64 " nGpus %" PRId64 " minBytes %" PRId64 " maxBytes %" PRId64 " step: %" PRId64 "(%s) ",
             options->threads, options->gpus, options->min_bytes, options->max_bytes,
             factor ? options->step_factor : options->step_bytes, factor ? "factor" : "bytes");
    text_add(out,
             "warmup iters: %" PRId64 " iters: %" PRId64 " agg iters: %" PRId64 " validation: %" PRId64
             " graph: %" PRId64 " unalign: %" PRId64 "\n",
             options->warmup_iters, options->iters, options->agg_iters, options->check_iters, options->graph_launches,
             options->unalign);
    if (options->blocking > 0)
        text_add(out, "# Blocking Enabled: %s\n", blocking[options->blocking]);
    if (options->per_iter)
        text_add(out, "# Per-Iteration Report: each iteration at its slowest rank, less the first %" PRId64 "\n",
                 options->per_iter_skip);
    if (options->parallel_init)
        text_add(out, "# Parallel Init Enabled: each thread connects its own ranks\n");
    /* These variables affect the expected bandwidth, so `analyze` reads them back. */
    EACH (setting, &sweep->settings) {
        text_add(out, "# NCCL setting: ");
        text_add_plain(out, *setting);
        text_add(out, "\n");
    }
}

/* The length of a PCI address without its function number, as in 0000:18:00. */
static int slot_length(const char *pci)
{
    return (int)strcspn(pci, ".");
}

static const char *pci_of(const struct device *device)
{
    return device->pci ? device->pci : "0000:00:00";
}

static void add_devices(const struct sweep *sweep, struct text *out)
{
    text_add(out, "#\n# Using devices\n");
    EACH (device, &sweep->devices) {
        AUTO_FREE char *line =
            xformat("#  Rank %2" PRId64 " Group %2" PRId64 " Pid %6" PRId64 " on %10s device %2" PRId64 " [%.*s] %s",
                    device->rank, device->group, device->pid, device->node, device->ordinal,
                    slot_length(pci_of(device)), pci_of(device), device->model);
        text_add_plain(out, line);
        text_add(out, "\n");
    }
    if (sweep->memory_limit_bytes != UNKNOWN)
        text_add(out, "#\n# Reducing maxBytes to %" PRId64 " due to memory limitation\n", sweep->memory_limit_bytes);
}

static void add_titles(const struct sweep_options *options, const char *const *cells, struct text *out)
{
    text_add(out, "# %10s  %12s  %8s  %6s  %6s", cells[0], cells[1], cells[2], cells[3], cells[4]);
    for (int placement = 0; placement < 2; placement++) {
        text_add(out, "  %7s  %6s  %6s  %6s", cells[5], cells[6], cells[7], cells[8]);
        if (options->per_iter)
            text_add(out, "  %7s  %7s  %7s  %7s", cells[9], cells[10], cells[11], cells[12]);
    }
    text_add(out, " %*s\n", options->report_timestamps ? 19 : 0, options->report_timestamps ? cells[13] : "");
}

/* 22809 for "NCCL 2.28.9", else 0. */
static int library_code(const struct sweep *sweep)
{
    AUTO(strings_free) string_list parts = {0};
    int64_t code = 0, part;
    split(sweep->backend == BACKEND_NCCL && sweep->library ? sweep->library : "", " .", &parts);
    EACH (text, &parts)
        code = parse_int(*text, &part) ? code * 100 + part : code;
    return (int)code;
}

void table_head(const struct sweep *sweep, const char *program, struct text *out)
{
    const struct sweep_options *options = &sweep->options;
    text_add(out, "# shakedown version %s", SHAKEDOWN_VERSION);
    if (sweep->backend == BACKEND_NCCL)
        text_add(out, " nccl-library=%d\n", library_code(sweep));
    else
        text_add(out, " on host memory, no GPU (%s)\n", sweep->library);
    text_add(out, "# Collective test starting: %s\n", program);
    add_settings(sweep, out);
    add_devices(sweep, out);
    if (options->per_iter)
        text_add(out, "#\n#%95s%58s\n", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)");
    else
        text_add(out, "#\n#%74s%31s%10s\n", "out-of-place", "in-place", "");
    add_titles(options,
               (const char *[]){"size", "count", "type", "redop", "root", options->report_cputime ? "cputime" : "time",
                                "algbw", "busbw", "#wrong", "i_min", "i_max", "i_p99", "i_cv%", "timestamp"},
               out);
    add_titles(options,
               (const char *[]){"(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(us)", "(us)",
                                "(%)", "%Y-%m-%d %H:%M:%S"},
               out);
}

/* Prints as many decimals as fit, up to two. A value that is still too wide gets an exponent. */
static void add_number(double value, int width, struct text *out)
{
    for (int decimals = 2; decimals >= 0; decimals--) {
        if (snprintf(NULL, 0, "%.*f", decimals, value) <= width) {
            text_add(out, "  %*.*f", width, decimals, value);
            return;
        }
    }
    text_add(out, "  %*.*e", width, width - 6, value);
}

static double shown_time_us(const struct sweep *sweep, const struct timing *timing)
{
    return sweep->options.report_cputime ? timing->cpu_time_us : timing->time_us;
}

static const char *op_cell(const struct sweep *sweep, const struct row *row)
{
    return row->op != UNKNOWN ? redop_names[row->op] : sweep->collective == HYPERCUBE ? "" : "none";
}

void table_row(const struct sweep *sweep, const struct row *row, struct text *out)
{
    text_add(out, "%12" PRId64 "  %12" PRId64 "  %8s  %6s  %6" PRId64, row->bytes, row->count,
             datatype_names[row->type], op_cell(sweep, row), row->root);
    for (int in_place = 0; in_place < 2; in_place++) {
        const struct timing *timing = in_place ? &row->in_place : &row->out_of_place;
        add_number(shown_time_us(sweep, timing), 7, out);
        add_number(timing->algbw_gbs, 6, out);
        add_number(timing->busbw_gbs, 6, out);
        if (timing->wrong == UNKNOWN)
            text_add(out, "  %5s", "N/A");
        else
            text_add(out, "  %6g", (double)timing->wrong);
        const struct spread *spread = &timing->iterations;
        const double values[] = {spread->min_us, spread->max_us, spread->p99_us, spread->cv_percent};
        for (size_t i = 0; sweep->options.per_iter && i < COUNT_OF(values); i++)
            add_number(values[i], 7, out);
    }
    if (sweep->options.report_timestamps)
        text_add(out, "%21s", clock_label("%Y-%m-%d %H:%M:%S").text);
    text_add(out, "\n");
}

static void add_memory(const char *name, int64_t bytes, struct text *out)
{
    static const char *const units[] = {"B", "KB", "MB", "GB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit < 3; unit++)
        amount /= 1024;
    text_add(out, "%s %.*f %s", name, amount < 10 ? 2 : amount < 100, amount, units[unit]);
}

static const char *average_word(const struct sweep *sweep)
{
    if (isnan(sweep->options.min_avg_busbw_gbs))
        return "";
    return sweep_average_too_low(&sweep->options, sweep->avg_busbw_gbs) ? "FAILED" : "OK";
}

void table_foot(const struct sweep *sweep, const char *program, struct text *out)
{
    text_add(out, "# Out of bounds values : %" PRId64 " %s\n", sweep->out_of_bounds,
             sweep->out_of_bounds ? "FAILED" : "OK");
    text_add(out, "# Avg bus bandwidth    : %g %s\n#\n", sweep->avg_busbw_gbs, average_word(sweep));
    text_add(out, "# Collective test concluded: %s\n", program);
    const int_list *used = &sweep->memory_used_bytes;
    if (used->count == 3) {
        add_memory("# GPU memory usage     : Initialization", used->at[0], out);
        add_memory(" | User-Allocated", used->at[1], out);
        add_memory(" | Collective", used->at[2], out);
        add_memory(" | Total ", used->at[0] + used->at[1] + used->at[2], out);
        text_add(out, "\n");
    }
    text_add(out, "#\n\n");
}

static json_t *number_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *row_json(const struct sweep *sweep, const struct row *row)
{
    AUTO_FREE char *root = xformat("%6" PRId64, row->root);
    json_t *object = json_pack("{sI sI ss ss ss}", "size", (json_int_t)row->bytes, "count", (json_int_t)row->count,
                               "type", datatype_names[row->type], "redop", op_cell(sweep, row), "root", root);
    for (int in_place = 0; in_place < 2; in_place++) {
        const struct timing *timing = in_place ? &row->in_place : &row->out_of_place;
        const struct spread *spread = &timing->iterations;
        json_object_set_new(object, in_place ? "in_place" : "out_of_place",
                            json_pack("{so so so so}", sweep->options.report_cputime ? "cpu_time" : "time",
                                      number_json(shown_time_us(sweep, timing)), "alg_bw",
                                      number_json(timing->algbw_gbs), "bus_bw", number_json(timing->busbw_gbs),
                                      "nwrong", number_json(timing->wrong == UNKNOWN ? NAN : (double)timing->wrong)));
        if (sweep->options.per_iter)
            json_object_set_new(object, in_place ? "in_place_per_iter" : "out_of_place_per_iter",
                                json_pack("{sI sf sf sf sf sf sf sf sf}", "skipped_iterations",
                                          (json_int_t)sweep->options.per_iter_skip, "min_us", spread->min_us, "max_us",
                                          spread->max_us, "avg_us", spread->mean_us, "p50_us", spread->p50_us, "p95_us",
                                          spread->p95_us, "p99_us", spread->p99_us, "stdev_us",
                                          spread->cv_percent * spread->mean_us / 100, "cv_pct", spread->cv_percent));
    }
    json_object_set_new(object, "actual_iterations", json_integer(sweep->options.iters));
    json_object_set_new(object, "experiment_name", json_string(""));
    return object;
}

/* nccl-tests writes its booleans as strings. */
static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static json_t *config_json(const struct sweep *sweep)
{
    const struct sweep_options *options = &sweep->options;
    bool factor = options->step_factor > 1;
    json_t *devices = json_array();
    EACH (device, &sweep->devices)
        json_array_append_new(devices, json_pack("{sI sI sI so sI ss# so}", "rank", (json_int_t)device->rank, "group",
                                                 (json_int_t)device->group, "pid", (json_int_t)device->pid, "hostname",
                                                 json_text(device->node), "device", (json_int_t)device->ordinal,
                                                 "device_hex", pci_of(device), slot_length(pci_of(device)),
                                                 "device_info", json_text(device->model)));
    json_t *config =
        json_pack("{ss ss ss so}", "blocking_collectives", truth(options->blocking > 0), "per_iter_timing",
                  truth(options->per_iter), "parallel_init", truth(options->parallel_init), "devices", devices);
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {{"nthreads", options->threads},
                   {"ngpus", options->gpus},
                   {"minimum_bytes", options->min_bytes},
                   {"maximum_bytes", options->max_bytes},
                   {factor ? "step_factor" : "step_bytes", factor ? options->step_factor : options->step_bytes},
                   {"warmup_iters", options->warmup_iters},
                   {"iterations", options->iters},
                   {"aggregated_iterations", options->agg_iters},
                   {"validation", options->check_iters},
                   {"graph", options->graph_launches},
                   {"per_iter_skip", options->per_iter_skip}};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(config, numbers[i].key, json_integer(numbers[i].value));
    return config;
}

json_t *table_json(const struct sweep *sweep, const string_list *arguments, const char *started, const char *ended)
{
    json_t *words = json_array(), *results = json_array(), *errors = json_array();
    EACH (argument, arguments)
        json_array_append_new(words, json_text(*argument));
    EACH (row, &sweep->rows)
        json_array_append_new(results, row_json(sweep, row));
    EACH (stop, &sweep->stops)
        if (stop->kind != STOP_ENDED && stop->kind != STOP_WAITING)
            json_array_append_new(errors, json_text(stop->detail));
    json_t *file = json_pack("{si ss so s[] si so so so ss}", "version", 3, "start_time", started, "args", words, "env",
                             "nccl_version", library_code(sweep), "config", config_json(sweep), "results", results,
                             "errors", errors, "end_time", ended);
    if (!sweep->complete)
        return file;
    const char *average = average_word(sweep);
    json_object_set_new(
        file, "out_of_bounds",
        json_pack("{sI ss}", "count", (json_int_t)sweep->out_of_bounds, "okay", truth(!sweep->out_of_bounds)));
    json_object_set_new(file, "average_bus_bandwidth",
                        json_pack("{so ss}", "bandwidth", number_json(sweep->avg_busbw_gbs), "okay",
                                  *average ? truth(streq(average, "OK")) : "unchecked"));
    return file;
}
