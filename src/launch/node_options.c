/* Reading the options about nodes that all launchers share: --hosts, --hostfile, --exclude, --nodes and --topology. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hostfile.h"
#include "base/hostlist.h"
#include "base/limits.h"
#include "launch/launcher.h"
#include "parse/switch_topology.h"

bool launcher_named_hosts(const struct plan *plan, string_list *hosts, struct error *err)
{
    if (plan->hosts && !hostlist_expand(plan->hosts, hosts, err))
        return FAIL_IN(err, "--hosts");
    return !plan->hostfile || hostfile_read(plan->hostfile, hosts, err);
}

bool launcher_excluded_hosts(const struct plan *plan, struct set *excluded, struct error *err)
{
    AUTO(strings_free) string_list hosts = {0};
    if (plan->slurm.exclude && !hostlist_expand(plan->slurm.exclude, &hosts, err))
        return false;
    EACH (host, &hosts)
        set_add(excluded, *host);
    return true;
}

bool launcher_take_first(const struct plan *plan, string_list *hosts, const char *source, struct error *err)
{
    int64_t count = plan_node_count(plan);
    if (count > (int64_t)hosts->count)
        return FAIL(err, "--nodes %" PRId64 " is more than the %zu %s", count, hosts->count, source);
    while (count > 0 && (int64_t)hosts->count > count)
        free(hosts->at[--hosts->count]);
    return true;
}

bool launcher_read_topology_file(struct request *request, struct error *err)
{
    AUTO_LINES lines = {0};
    return !request->plan.topology ||
           (lines_open_whole(&lines, request->plan.topology, MOST_TOPOLOGY_BYTES, err) &&
            topology_read(&lines, &request->switch_ports, err)) ||
           FAIL_IN(err, "--topology");
}
