/* `shakedown bench`: runs one collective over a range of sizes, with the flags and the output of nccl-tests. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shell.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/terminal.h"
#include "model/sweep_support.h"
#include "sweep/report/nccl_tests_table.h"

static const char about[] =
    "Usage: shakedown bench COLLECTIVE [FLAGS]\n\n"
    "Measures one collective over a range of sizes, with the flags and the table of nccl-tests. The table\n"
    "goes to stdout and the verdict to stderr. A symlink named COLLECTIVE_perf runs this command. Under\n"
    "mpirun, srun or torchrun, each process is a rank.\n\n"
    "Collectives: all_reduce, all_gather, reduce_scatter, broadcast, reduce, alltoall, gather, scatter,\n"
    "sendrecv, hypercube";
static const char examples[] = "  shakedown bench all_reduce -b 8 -e 8G -f 2 -g 8\n"
                               "  shakedown bench alltoall -b 1M -e 1G -f 2 --ranks 8 --json\n"
                               "  shakedown bench all_reduce -b 1G -e 8G -f 2 --hosts 'gpu[01-04]' --ranks 8\n"
                               "  shakedown bench all_gather -b 1K -e 64M -f 4 --ranks 2 --backend host\n";

static const char time_format[] = "%Y-%m-%d %H:%M:%S";

struct table {
    FILE *stream;
    const char *program;
};

static void print_table(struct session *session, const json_t *record)
{
    struct table *table = session->owner;
    int kind = fact_kind(record);
    if (kind != FACT_ROW && kind != FACT_SWEEP)
        return;
    const struct sweep *sweep = &session->facts.sweeps.at[0];
    bool ends = json_get_bool(record, "complete");
    AUTO_TEXT out = {0};
    if (json_get_bool(record, "opened"))
        table_head(sweep, table->program, &out);
    else if (kind == FACT_ROW)
        table_row(sweep, &sweep->rows.at[sweep->rows.count - 1], &out);
    else if (ends)
        table_foot(sweep, table->program, &out);
    fputs(text_string(&out), table->stream);
    fflush(table->stream);
}

/* NCCL's debug lines go where nccl-tests would have put them, but never into the middle of a row. */
static void print_log(struct session *session, const char *line)
{
    const struct table *table = session->owner;
    AUTO_TEXT plain = {0};
    text_add_plain(&plain, line);
    fprintf(table->stream, "%s\n", text_string(&plain));
    fflush(table->stream);
}

static const char *variable(const struct request *request, const char *name)
{
    const char *value = variable_get(&request->plan.env, name);
    value = value ? value : getenv(name);
    return value && *value ? value : NULL;
}

static bool read_split(const char *setting, struct sweep_options *options, struct error *err)
{
    static const char signs[] = "&|%/";
    for (int split = 0; split_names[split]; split++) {
        size_t length = *setting == signs[split] ? 1 : strlen(split_names[split]);
        if (length > 1 && strncasecmp(setting, split_names[split], length) != 0)
            continue;
        options->split = split;
        if (parse_int(setting + length + strspn(setting + length, " "), &options->split_by) && options->split_by >= 0)
            return true;
    }
    return FAIL(err, "NCCL_TESTS_SPLIT: '%s' is not AND, OR, MOD or DIV (or &, |, %%, /) followed by a number",
                setting);
}

static bool read_variables(struct request *request, struct error *err)
{
    static const char *const fields[][2] = {{"NCCL_TESTS_DEVICE", "first_device"},
                                            {"NCCL_TESTS_MIN_BW", "min_avg_busbw_gbs"}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *value = variable(request, fields[i][0]);
        if (value && !shape_set(&sweep_options_shape, &request->bench, fields[i][1], value, err))
            return FAIL_IN(err, "%s", fields[i][0]);
    }
    const char *mask = variable(request, "NCCL_TESTS_SPLIT_MASK"), *split = variable(request, "NCCL_TESTS_SPLIT");
    if (!mask)
        return !split || read_split(split, &request->bench, err);
    /* nccl-tests reads the mask as hexadecimal, with or without 0x. */
    AUTO_FREE char *setting = xformat("AND %s%s", strncasecmp(mask, "0x", 2) == 0 ? "" : "0x", mask);
    return read_split(setting, &request->bench, err) ||
           FAIL(err, "NCCL_TESTS_SPLIT_MASK: '%s' is not a hexadecimal number", mask);
}

static bool read_collective(struct arguments *arguments, const char *link, struct error *err)
{
    const string_list *operands = &arguments->operands;
    if (operands->count > (link ? 0 : 1))
        return FAIL(err, "'%s' is neither a flag nor a flag's value", operands->at[link ? 0 : 1]);
    if (!link && !operands->count)
        return FAIL(err, "bench needs a collective, as in: shakedown bench all_reduce -b 8 -e 8G -f 2 -g 8");
    arguments->request.collective = collective_of_program(link ? link : operands->at[0]);
    return arguments->request.collective != UNKNOWN ||
           shape_set(&request_shape, &arguments->request, "collective", operands->at[0], err);
}

/* Like nccl-tests, it never overwrites a file, and takes the next free name. */
static char *free_json_path(const char *asked, struct error *err)
{
    size_t length = strlen(asked);
    if (length < 5 || strcasecmp(asked + length - 5, ".json") != 0) {
        error_set(err, NULL, "-J (output_file): '%s' does not end in .json, and JSON is the only supported format",
                  asked);
        return NULL;
    }
    AUTO_FREE char *path = xstrdup(asked);
    for (int attempt = 0; access(path, F_OK) == 0; attempt++) {
        free(path);
        path = xformat("%s.%d", asked, attempt);
    }
    /* The file is created now, so that a wrong path is found before the run. */
    return file_replace(path, "", err) || FAIL_IN(err, "-J (output_file)") ? xstrdup(path) : NULL;
}

static bool write_table_json(const struct session *session, const char *path, const char *started, struct error *err)
{
    AUTO(strings_free) string_list words = {0};
    /* The stored command line is used, because its secrets have been removed. */
    if (session->facts.request.call && !shell_split(session->facts.request.call, &words, err))
        return false;
    if (!session->facts.sweeps.count)
        return unlink(path) == 0 || FAIL(err, "cannot remove %s: %s", path, strerror(errno));
    AUTO_JSON *file = table_json(&session->facts.sweeps.at[0], &words, started, clock_label(time_format).text);
    AUTO_FREE char *text = json_document(file);
    return file_replace(path, text, err);
}

/* A script that was written for nccl-tests stops at any exit code but 0. It did not ask for a verdict on bandwidth,
 * so the lack of one must not stop it. */
static bool only_lacks_a_verdict(const struct result *result)
{
    static const char *const causes[] = {"sweep-too-small", "no-expectation", "single-rank", "results-unchecked", NULL};
    EACH (finding, &result->findings)
        if (finding->status == STATUS_INCOMPLETE && name_index(causes, finding->cause) < 0)
            return false;
    return result->benchmarks.count && result->benchmarks.at[0].complete && isnan(result->request.min_busbw_gbs) &&
           !result->request.plan.strict;
}

static int bench(int argc, char **argv, const char *link)
{
    struct error err;
    AUTO_ARGUMENTS arguments = {0};
    struct request *request = &arguments.request;
    int code = terminal_parse_arguments(&arguments, FOR_BENCH, argc, argv, about, examples);
    if (code >= 0)
        return code;
    request->command = COMMAND_BENCH;
    request->bench.percentiles = arguments.out || arguments.format != FORMAT_TEXT;
    if (!read_collective(&arguments, link, &err) || !read_variables(request, &err) ||
        !sweep_options_check(&request->bench, (enum collective)request->collective, &err))
        return terminal_error(err.message);
    struct table table = {.stream = arguments.format == FORMAT_TEXT ? stdout : stderr};
    AUTO_SESSION session = {.on_record = print_table, .on_log = print_log, .owner = &table};
    AUTO_FOLLOWER follower = {0};
    code = follow_prepare(&follower, &arguments);
    if (code >= 0)
        return code;
    /* If the nodes are not known yet, the lead makes this check later. */
    if (request->nodes.count && !ranks_support((int64_t)request->nodes.count * MAX(request->plan.ranks, 1),
                                               (enum collective)request->collective, &request->bench, &err))
        return terminal_error(err.message);

    AUTO_FREE char *program = link ? xstrdup(link) : xformat("%s_perf", collective_names[request->collective]);
    table.program = program;
    struct label started = clock_label(time_format);
    AUTO_FREE char *json_path = arguments.table_json ? free_json_path(arguments.table_json, &err) : NULL;
    if ((arguments.table_json && !json_path) || !session_open(&session, &arguments, false, &err))
        return terminal_error(err.message);
    if (json_path)
        fprintf(table.stream, "# Writing JSON output to %s\n", json_path);
    follow_run(&follower, &session);
    if (json_path && !write_table_json(&session, json_path, started.text, &err))
        session.save_error = err;
    code = session_finish(&session, stderr);
    return link && code == EXIT_INCOMPLETE && only_lacks_a_verdict(&session.result) ? EXIT_PASS : code;
}

int command_bench(int argc, char **argv)
{
    return bench(argc, argv, NULL);
}

int command_bench_as_link(int argc, char **argv)
{
    const char *slash = strrchr(argv[0], '/');
    return bench(argc, argv, slash ? slash + 1 : argv[0]);
}
