/* `shakedown analyze`: judges nccl-tests tables in existing logs, and finds the root cause of the errors in them. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/limits.h"
#include "cli/commands.h"
#include "cli/saved_run.h"
#include "cli/session.h"
#include "cli/terminal.h"
#include "parse/logs/logs.h"

static const char about[] = "Usage: shakedown analyze LOG... [FLAGS]\n\nJudges each nccl-tests run in the logs. It "
                            "also finds the root cause of errors from NCCL, PyTorch,\nOpen MPI, Slurm, the kernel and "
                            "pods. LOG is a file, a gzip file, a folder, or - for stdin.";
static const char examples[] = "  shakedown analyze all_reduce.log\n"
                               "  shakedown analyze slurm-1234.out --platform eks-efa\n"
                               "  shakedown analyze logs/ dmesg.txt.gz\n"
                               "  kubectl logs nccl-launcher | shakedown analyze - --min-busbw 330 --json\n";

static bool refuse_collective(const struct sweep *sweep, int collective, struct error *err)
{
    AUTO_FREE char *title = sweep_collective_name(sweep);
    return FAIL(err, "%s: this table is %s, not --collective %s", sweep->source, title, collective_names[collective]);
}

/* --collective applies only to tables whose collective is unknown, and it must match at least one table. */
static bool apply_collective_flag(sweep_list *sweeps, int collective, struct error *err)
{
    const struct sweep *other = NULL;
    bool applies = false;
    EACH (sweep, sweeps) {
        if (sweep->candidates.count && !choices_have(&sweep->candidates, collective))
            return refuse_collective(sweep, collective, err);
        if (sweep->collective == UNKNOWN) {
            sweep->collective = collective;
            list_free(&sweep->candidates);
        }
        applies |= sweep->collective == collective && sweep->rows.count;
        if (!other && sweep->collective != collective)
            other = sweep;
    }
    return applies || !other || refuse_collective(other, collective, err);
}

static bool read_file(struct logs *logs, struct redactor *redactor, const char *path, bool *unrecognized,
                      struct error *err)
{
    AUTO_LINES lines = {0};
    *unrecognized = false;
    if (!lines_open(&lines, path, LONGEST_LOG_LINE, err))
        return false;
    lines.redactor = redactor;
    return logs_read(logs, &lines, unrecognized, err);
}

/* shakedown's own reports quote errors from logs, which must not be counted again. */
static bool is_a_report(const char *path)
{
    static const char *const names[] = {"journal.jsonl", "result.json", "report.md", "report.html", "junit.xml", NULL};
    return name_index(names, strrchr(path, '/') + 1) >= 0;
}

/* Files in the folder that are not logs are added to `skipped`. */
static bool read_folder(struct logs *logs, struct redactor *redactor, const char *folder, string_list *skipped,
                        struct error *err)
{
    AUTO(strings_free) string_list paths = {0};
    size_t before = skipped->count;
    if (!folder_files(folder, &paths, err))
        return false;
    EACH (path, &paths) {
        bool unrecognized = is_a_report(*path);
        if (!unrecognized && !read_file(logs, redactor, *path, &unrecognized, err) && !unrecognized)
            return false;
        if (unrecognized)
            strings_add(skipped, *path);
    }
    return skipped->count - before < paths.count ||
           FAIL(err, "%s: none of its %zu files is a log that can be read", folder, paths.count);
}

static bool read_logs(const struct arguments *arguments, struct logs *logs, string_list *skipped, struct error *err)
{
    AUTO_REDACTOR redactor = {0};
    if (!arguments->operands.count)
        return FAIL(err, "analyze needs a log, or - for stdin");
    EACH (path, &arguments->operands) {
        struct stat file;
        bool unrecognized, is_folder = !streq(*path, "-") && stat(*path, &file) == 0 && S_ISDIR(file.st_mode);
        if (is_folder ? !read_folder(logs, &redactor, *path, skipped, err)
                      : !read_file(logs, &redactor, *path, &unrecognized, err))
            return false;
    }
    int collective = arguments->request.collective;
    return collective == UNKNOWN || apply_collective_flag(&logs->sweeps, collective, err);
}

static void record_node(struct session *session, const char *name)
{
    if (name && !facts_node(&session->facts, name))
        session_record(session, fact_of_node(name));
}

static void record_logs(struct session *session, struct logs *logs, const string_list *skipped)
{
    AUTO(incidents_free) incident_list incidents = {0};
    AUTO(nccl_paths_list_free) nccl_paths_list routes = {0};
    logs_conclude(logs, &incidents);
    nccl_paths_by_node_finish(&logs->loose_routes, &routes);
    EACH (sweep, &logs->sweeps) {
        EACH (device, &sweep->devices)
            record_node(session, device->node);
        session_record(session, fact_of_sweep(FACT_SWEEP, sweep - logs->sweeps.at, shape_write(&sweep_shape, sweep)));
    }
    EACH (route, &routes)
        EACH (node, &route->nodes)
            record_node(session, *node);
    json_t *unread = json_array();
    EACH (path, skipped)
        json_array_append_new(unread, json_text(*path));
    session_record(session, fact_create(FACT_LOGS, json_pack("{so so}", "routes", nccl_paths_list_write(&routes),
                                                             "passed_over", unread)));
    EACH (incident, &incidents) {
        record_node(session, incident->node);
        session_record(session, fact_create(FACT_INCIDENT, shape_write(&incident_shape, incident)));
    }
}

int command_analyze(int argc, char **argv)
{
    struct error err;
    AUTO_ARGUMENTS arguments = {0};
    int code = terminal_parse_arguments(&arguments, FOR_ANALYZE, argc, argv, about, examples);
    if (code >= 0)
        return code;
    arguments.request.command = COMMAND_ANALYZE;

    /* The logs are read before --out is touched, which may be the folder that holds them. */
    AUTO(strings_free) string_list skipped = {0};
    AUTO_SESSION session = {0};
    AUTO_LOGS logs;
    logs_init(&logs, arguments.catalog);
    if (!catalog_load_once(arguments.catalog, &err) || !saved_run_load_baseline(&arguments.request.plan, &err) ||
        !read_logs(&arguments, &logs, &skipped, &err) || !session_open(&session, &arguments, false, &err))
        return terminal_error(err.message);
    session_begin(&session);
    record_logs(&session, &logs, &skipped);
    session_record(&session, fact_end(*session.save_error.message ? END_INTERRUPTED : END_FINISHED,
                                      *session.save_error.message ? session.save_error.message : NULL, NAN));
    return session_finish(&session, stdout);
}
