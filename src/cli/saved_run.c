#include "cli/saved_run.h"

#include <sys/stat.h>

#include "base/file.h"
#include "cli/arguments.h"
#include "compare/compare.h"
#include "judge/judge.h"
#include "model/secrets.h"
#include "report/report.h"
#include "report/run_folder_lock.h"

static bool judge_journal(const char *path, struct catalog *catalog, struct result *result, struct error *err)
{
    AUTO_FACTS facts;
    facts_init(&facts);
    bool read = catalog_load_once(catalog, err) && facts_read_journal(&facts, path, err);
    if (read)
        judge_facts(&facts, catalog, result);
    return read;
}

static bool read_result(const char *path, struct catalog *catalog, struct result *result, struct error *err)
{
    struct stat status;
    AUTO_FREE char *saved = xformat("%s/%s", path, report_file_name(FORMAT_JSON));
    AUTO_FREE char *journal = xformat("%s/journal.jsonl", path);
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return result_read(result, path, err);
    if (folder_has(path, report_file_name(FORMAT_JSON)))
        return result_read(result, saved, err);
    if (folder_has(path, "journal.jsonl"))
        return judge_journal(journal, catalog, result, err);
    return FAIL(err, "%s is not a run's folder: it has no result.json and no journal.jsonl", path);
}

bool saved_run_read_with(const char *path, struct catalog *catalog, struct result *result, struct error *err)
{
    if (!read_result(path, catalog, result, err) || !folder_check_run(path, &result->request, err))
        return false;
    secrets_hide_in_record(&result_shape, result);
    return true;
}

bool saved_run_read(const char *path, struct result *result, struct error *err)
{
    AUTO(catalog_free) struct catalog catalog = {0};
    return saved_run_read_with(path, &catalog, result, err);
}

bool saved_run_load_baseline(struct plan *plan, struct error *err)
{
    AUTO_RESULT accepted = {0};
    if (!plan->baseline)
        return true;
    if (!saved_run_read(plan->baseline, &accepted, err))
        return FAIL_IN(err, "--baseline");
    if (accepted.verdict == STATUS_FAIL)
        return FAIL(err,
                    "--baseline: the run in %s failed, so it can't be a baseline. Repair and retest the nodes, then "
                    "make a baseline with `shakedown report RUN RETEST --out DIR`",
                    plan->baseline);
    baseline_free(&plan->accepted);
    baseline_make(&plan->accepted, &accepted, plan->baseline);
    baseline_condense(&plan->accepted);
    replace_string(&plan->baseline, NULL);
    return true;
}
