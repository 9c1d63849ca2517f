#include "cli/saved.h"

#include <sys/stat.h>

#include "base/file.h"
#include "compare/compare.h"
#include "judge/judge.h"
#include "model/secrets.h"
#include "report/report.h"
#include "report/run_folder_lock.h"

static bool judge_journal(const char *path, struct result *result, struct error *err)
{
    AUTO_FACTS facts;
    struct catalog catalog = {0};
    facts_init(&facts);
    bool read = catalog_load(&catalog, err) && facts_read_journal(&facts, path, err);
    if (read)
        judge_facts(&facts, &catalog, result);
    catalog_free(&catalog);
    return read;
}

static bool read_result(const char *path, struct result *result, struct error *err)
{
    struct stat status;
    AUTO_FREE char *saved = xformat("%s/%s", path, report_file_name(FORMAT_JSON));
    AUTO_FREE char *journal = xformat("%s/journal.jsonl", path);
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        return result_read(result, path, err);
    if (folder_has(path, report_file_name(FORMAT_JSON)))
        return result_read(result, saved, err);
    if (folder_has(path, "journal.jsonl"))
        return judge_journal(journal, result, err);
    return FAIL(err, "%s is not a run's folder: it has no result.json and no journal.jsonl", path);
}

bool saved_read(const char *path, struct result *result, struct error *err)
{
    if (!read_result(path, result, err) || !folder_check_run(path, &result->request, err))
        return false;
    secrets_hide_in_record(&result_shape, result);
    return true;
}

bool saved_take_baseline(struct plan *plan, struct error *err)
{
    AUTO_RESULT accepted = {0};
    if (!plan->baseline)
        return true;
    if (!saved_read(plan->baseline, &accepted, err))
        return FAIL_IN(err, "--baseline");
    if (accepted.verdict == STATUS_FAIL)
        return FAIL(err,
                    "--baseline: %s failed, and would make its faults the standard. Once it is repaired, "
                    "`shakedown report RUN RETEST --out DIR` makes one that has passed",
                    plan->baseline);
    baseline_free(&plan->accepted);
    baseline_make(&plan->accepted, &accepted, plan->baseline);
    baseline_condense(&plan->accepted);
    replace_string(&plan->baseline, NULL);
    return true;
}
