#include "cli/retest.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "checks/soak/check.h"
#include "cli/saved.h"
#include "cli/terminal.h"
#include "judge/intermittent.h"
#include "launch/launcher.h"
#include "report/run_folder_lock.h"
#include "signoff/retest_plan.h"

enum { MOST_PARTS_TOLD = 5 };

/* Under the logins that the earlier run used. */
static char *host_list(const struct plan *plan, const string_list *nodes)
{
    AUTO(strings_free) string_list named = {0}, hosts = {0};
    AUTO_JSON *logins = json_object();
    struct error ignored; /* its hostfile may be gone */
    if (!streq(plan->hostfile, "-"))
        launcher_named_hosts(plan, &named, &ignored);
    EACH (host, &named)
        if (strchr(*host, '@'))
            json_object_set_new(logins, strrchr(*host, '@') + 1, json_text(*host));
    EACH (node, nodes)
        strings_add(&hosts, json_get_text(logins, *node) ? json_get_text(logins, *node) : *node);
    return hosts.count ? hostlist_compress(&hosts) : NULL;
}

static bool read_earlier(const char *folder, struct result *earlier, struct error *err)
{
    if (folder_is_in_use(folder))
        return FAIL(err, "the run in %s is still going", folder);
    if (!saved_read(folder, earlier, err))
        return false;
    if (earlier->request.command != COMMAND_RUN)
        return FAIL(err, "%s is not the result of a `run`", folder);
    AUTO(catalog_free) struct catalog catalog = {0};
    if (!catalog_load(&catalog, err))
        return false;
    result_mark_intermittent(earlier, &catalog); /* format 1 did not */
    return result_fails_by(earlier, earlier->verdict) ||
           FAIL(err, "nothing failed in %s, so there is nothing to retest", folder);
}

bool retest_open(struct request *request, struct result *earlier, struct error *err)
{
    struct plan *plan = &request->plan;
    if (!read_earlier(request->retest, earlier, err))
        return FAIL_IN(err, "--retest");
    shape_clear(&plan_shape, plan);
    shape_copy(&plan_shape, plan, &earlier->request.plan);
    strings_free(&plan->env);
    plan->slurm.drain = plan->kubernetes.keep = false;
    replace_string(&plan->kubernetes.name, NULL);
    request->min_busbw_gbs = earlier->request.min_busbw_gbs;
    return true;
}

/* A plan file's variables take the place of the earlier file's. Those of the earlier flags stay. */
static void restore_variables(struct request *request, const struct request *earlier)
{
    string_list *env = &request->plan.env;
    bool restated = env->count;
    EACH (variable, &earlier->plan.env) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        bool by_flag = strings_have(&earlier->env_flags, name);
        if (variable_get(env, name) || (restated && !by_flag))
            continue;
        strings_add(env, *variable);
        if (by_flag)
            strings_add(&request->env_flags, name);
    }
}

static void move_strings(string_list *to, string_list *from)
{
    strings_free(to);
    *to = *from;
    *from = (string_list){0};
}

void retest_limit_request(struct request *request, const struct result *earlier)
{
    struct plan *plan = &request->plan;
    AUTO_RETEST retest = {0};
    retest_choose(earlier, &retest);
    restore_variables(request, &earlier->request);
    strings_free(&plan->slurm.unavailable);
    strings_free(&plan->suspects);
    obstacles_clear(&plan->kubernetes);
    move_strings(&plan->links.parts, &retest.nics);
    list_free(&plan->checks);
    EACH (check, &retest.checks)
        choices_add(&plan->checks, *check);
    if (!plan->on)
        plan->on = xstrdup(earlier->request.launcher);
    AUTO_FREE char *hosts = streq(earlier->request.launcher, "local") ? NULL : host_list(plan, &retest.nodes);
    if (!hosts)
        return;
    move_strings(&plan->suspects, &retest.suspects);
    /* Nodes that were ordered and never came are still owed. */
    plan->expect.nodes = plan->expect.nodes > (int64_t)earlier->nodes.count ? plan->expect.nodes : UNKNOWN;
    replace_string(&plan->hosts, hosts);
    replace_string(&plan->hostfile, NULL);
    replace_string(&plan->nodes, NULL);
}

void retest_ask_for_soak(const struct request *request, const struct result *earlier)
{
    const struct plan *plan = &request->plan;
    double planned_s = plan_has_check(plan, &soak_check) ? plan->soak.duration_s : 0, needed_s = 0;
    AUTO_TEXT faults = {0};
    size_t count = 0;
    EACH (finding, &earlier->findings) {
        if (!(finding->soak_s > planned_s))
            continue;
        AUTO_FREE char *part = part_name(finding->node, finding->device);
        needed_s = fmax(needed_s, finding->soak_s);
        if (count++ < MOST_PARTS_TOLD)
            text_add_item(&faults, ", ", "%s%s%s", finding->cause, *part ? " on " : "", part);
    }
    AUTO_FREE char *note = xformat("%s%s can come and go. Unless the part was replaced, this retest can't clear that "
                                   "without a soak: add --soak %s",
                                   text_string(&faults), count > MOST_PARTS_TOLD ? " and more" : "",
                                   seconds_label(fmax(needed_s, earlier->request.plan.soak.duration_s)).text);
    if (count)
        terminal_note(note);
}
