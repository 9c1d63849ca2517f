#include "cli/earlier_runs.h"

#include "base/map.h"
#include "cli/saved_run.h"

/* `seen` ends the search where a later run has taken over the folder of an earlier one. */
static bool add_runs_up_to(const char *folder, struct set *seen, string_list *folders)
{
    AUTO_RESULT result = {0};
    struct error ignored;
    if (!set_add(seen, folder) || !saved_run_read(folder, &result, &ignored) ||
        (result.request.retest && !add_runs_up_to(result.request.retest, seen, folders)))
        return false;
    EACH (run, &result.history.runs)
        strings_add(folders, run->folder);
    if (!result.history.runs.count)
        strings_add(folders, folder);
    return true;
}

void earlier_runs_find(const struct result *result, const char *folder, string_list *folders)
{
    AUTO_SET seen = {0};
    set_add(&seen, folder);
    if (result->request.retest && !add_runs_up_to(result->request.retest, &seen, folders))
        strings_free(folders);
}
