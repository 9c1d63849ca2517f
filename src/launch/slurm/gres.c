/* Reading which GPUs and other devices (GRES) a running job has on each of its nodes. */
#include "base/hostlist.h"
#include "base/regex.h"
#include "launch/slurm/slurm.h"

/* Reads a list such as "gpu:h100:8(IDX:0-7),nic:2(IDX:0,2)". A resource without device files reads "NAME(CNT:4)", and
 * is skipped. */
static void read_devices(const char *list, struct slurm_devices *devices)
{
    struct regex *item = regex_create_or_abort("(?:^|,)([^:,()]+)(?::[^:,()]+)?:([1-9]\\d{0,5})\\([^)]*\\)");
    for (const char *rest = list; regex_find(item, rest); rest = regex_end(item, 0)) {
        AUTO_FREE char *name = regex_text(item, 1);
        devices->mixed |= map_has(&devices->counts, name);
        map_add(&devices->counts, name, regex_int(item, 2));
    }
    regex_destroy(item);
}

bool slurm_gres_read(struct slurm_gres *gres, const char *job, struct error *err)
{
    AUTO_FREE char *record = slurm_job_record(job, err);
    if (!record)
        return false;
    struct regex *group = regex_create_or_abort(" Nodes=(\\S+) CPU_IDs=\\S* Mem=\\d+ GRES=(\\S*)");
    bool valid = true;
    for (const char *rest = record; valid && regex_find(group, rest); rest = regex_end(group, 0)) {
        AUTO_FREE char *hostlist = regex_text(group, 1), *list = regex_text(group, 2);
        AUTO(strings_free) string_list nodes = {0};
        read_devices(list, PUSH(&gres->groups));
        valid = hostlist_expand(hostlist, &nodes, err);
        EACH (node, &nodes)
            map_put(&gres->group_of_node, *node, (int64_t)gres->groups.count - 1);
    }
    regex_destroy(group);
    valid = valid && (gres->group_of_node.count || FAIL(err, "scontrol lists no nodes for the job"));
    if (!valid)
        slurm_gres_free(gres);
    return valid;
}

void slurm_gres_free(struct slurm_gres *gres)
{
    EACH (devices, &gres->groups)
        map_free(&devices->counts);
    list_free(&gres->groups);
    map_free(&gres->group_of_node);
}

const struct slurm_devices *slurm_gres_of(const struct slurm_gres *gres, const char *node)
{
    int64_t group = map_get(&gres->group_of_node, node, -1);
    return group < 0 ? NULL : &gres->groups.at[group];
}

int64_t slurm_gres_gpus(const struct slurm_gres *gres, const char *node)
{
    const struct slurm_devices *devices = slurm_gres_of(gres, node);
    return devices ? map_get(&devices->counts, "gpu", 0) : 0;
}

bool slurm_devices_equal(const struct slurm_devices *a, const struct slurm_devices *b)
{
    if (!a || !b)
        return a == b;
    EACH (item, &a->counts)
        if (map_get(&b->counts, item->key, -1) != item->value)
            return false;
    return a->counts.count == b->counts.count && a->mixed == b->mixed;
}
