#include "node/health.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/regex.h"
#include "base/units.h"
#include "gpu/nvidia/nvml.h"
#include "node/probe.h"

enum { MOST_KERNEL_LINES = 200, MOST_GIDS = 256, CAP_IPC_LOCK_BIT = 14 };

/* Group 1 of the first line of a system file that has the pattern, for the caller to free; or NULL. */
static char *find_in(const char *path, const char *pattern)
{
    AUTO_FREE char *real = system_path_resolve(path);
    AUTO_LINES lines = {0};
    struct error ignored;
    if (!real || !lines_open(&lines, real, 1 << 16, &ignored))
        return NULL;
    struct regex *regex = regex_literal(pattern);
    char *found = NULL;
    while (!found && lines_next(&lines))
        found = regex_find(regex, text_string(&lines.line)) ? regex_text(regex, 1) : NULL;
    regex_destroy(regex);
    return found;
}

static bool has(const char *path, const char *pattern)
{
    AUTO_FREE char *found = pattern ? find_in(path, pattern) : system_path_resolve(path);
    return found;
}

void health_read_machine(struct health *health)
{
    health->kernel = system_file_read("/proc/sys/kernel/osrelease");
    health->product = system_file_read("/sys/class/dmi/id/product_name");
    health->serial = system_file_read("/sys/class/dmi/id/product_serial");
    health->bios = system_file_read("/sys/class/dmi/id/bios_version");
    health->arm = has("/proc/cpuinfo", "^(CPU implementer)");
    health->virtual = has("/proc/cpuinfo", "^flags\\b.* (hypervisor)\\b") || has("/sys/hypervisor/type", "(\\w)") ||
                      has("/sys/class/dmi/id/sys_vendor", "(QEMU|VMware|Xen)");
    health->in_container = has("/.dockerenv", NULL) || has("/run/.containerenv", NULL) ||
                           getenv("KUBERNETES_SERVICE_HOST") || getenv("APPTAINER_CONTAINER") ||
                           getenv("SINGULARITY_CONTAINER");
}

static void examine_limits(struct health *health, bool matters)
{
    AUTO_FREE char *limit = find_in("/proc/self/limits", "^Max locked memory +(\\S+)");
    AUTO_FREE char *capabilities = find_in("/proc/self/status", "^CapEff:\\s*([[:xdigit:]]+)");
    bool exempt = capabilities && (strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK_BIT & 1);
    if (!limit || exempt || !parse_int(limit, &health->memlock_bytes))
        health->memlock_bytes = UNKNOWN;
    if (!limit && matters)
        health_add_unread(health, SOURCE_MEMLOCK, "the limit on locked memory; `ulimit -l` shows it");

    AUTO_FREE char *folder = health->offline ? NULL : system_path_resolve("/dev/shm");
    AUTO_FREE char *size = folder ? NULL : find_in("/proc/mounts", "^\\S+ /dev/shm \\S+ \\S*\\bsize=(\\w+)");
    struct statvfs disk;
    if (folder && statvfs(folder, &disk) == 0 && disk.f_blocks) {
        health->shm_bytes = (int64_t)(disk.f_blocks * disk.f_frsize);
        /* With no inode left, no file can be made in the space that is free. */
        health->shm_free_bytes = disk.f_files && !disk.f_favail ? 0 : (int64_t)(disk.f_bavail * disk.f_frsize);
    } else if (!size || !parse_bytes(size, &health->shm_bytes)) {
        health->shm_bytes = UNKNOWN;
    }
    if (health->shm_bytes == UNKNOWN && matters)
        health_add_unread(health, SOURCE_SHM, "the size of /dev/shm; `df -h /dev/shm` shows it");
}

/* Whether a kept line has the same GPU and Xid as the record, and is as fatal. */
static bool repeats_xid(const struct health *health, const char *record)
{
    const char *xid = strstr(record, "NVRM: Xid");
    AUTO_FREE char *start = xid ? xstrndup(xid, strcspn(xid, ",") + 1) : NULL;
    EACH (line, &health->kernel_lines)
        if (start && strstr(*line, start) && !strstr(*line, "Nonfatal") == !strstr(record, "Nonfatal"))
            return true;
    return false;
}

/* A record is "LEVEL,NUMBER,MICROSECONDS,FLAGS;TEXT". */
static void keep_kernel_line(struct health *health, const char *record)
{
    static const char *const marks[] = {"NVRM: Xid", "SXid", "fallen off the bus", NULL};
    const char *text = strchr(record, ';'), *number = strchr(record, ','),
               *time = number ? strchr(number + 1, ',') : NULL;
    /* Thousands of harmless Xids must leave room for a fatal one. */
    if (!contains_any(record, marks) ||
        (health->kernel_lines.count >= MOST_KERNEL_LINES / 2 && repeats_xid(health, record)))
        return;
    if (health->kernel_lines.count == MOST_KERNEL_LINES)
        free(health->kernel_lines.at[--health->kernel_lines.count]);
    bool is_raw = *record >= '0' && *record <= '9' && text && time && time < text;
    *PUSH(&health->kernel_lines) =
        is_raw ? xformat("[%.0f s after boot] %.400s", strtod(time + 1, NULL) / 1e6, text + 1) : xstrndup(record, 400);
}

static void examine_kernel_log(struct health *health)
{
    AUTO_FREE char *path = system_path_resolve("/dev/kmsg");
    AUTO_TEXT log = {0};
    AUTO(strings_free) string_list records = {0};
    int descriptor = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (descriptor < 0) {
        health_add_unread(
            health, SOURCE_KERNEL_LOG,
            "the kernel's log, so an Xid would go unnoticed; `sudo dmesg | shakedown analyze -` reads it");
        return;
    }
    char piece[8192];
    /* EPIPE says that some records were overwritten, and the next read goes on. */
    for (ssize_t length; log.length < 64 * MIB &&
                         ((length = read(descriptor, piece, sizeof piece)) > 0 || (length < 0 && errno == EPIPE));)
        text_add_bytes(&log, piece, (size_t)MAX(length, 0));
    close(descriptor);
    split(text_string(&log), "\n", &records);
    EACH (record, &records)
        keep_kernel_line(health, *record);
}

/* Only where all of the machine's processes are in sight. */
static int64_t find_fabric_manager(const struct health *health)
{
    AUTO(strings_free) string_list processes = {0};
    if (health->in_container || health->virtual || !has("/proc/1/comm", "^(systemd|init)$") ||
        !system_folder_list("/proc", &processes))
        return UNKNOWN;
    EACH (process, &processes) {
        AUTO_FREE char *name =
            **process >= '1' && **process <= '9' ? system_file_read("/proc/%s/comm", *process) : NULL;
        if (name && starts_with(name, "nv-fabricmanage"))
            return 1;
    }
    return 0;
}

static void examine_modules(struct health *health)
{
    static const char *const modules[][2] = {{"/sys/module/nvidia_peermem", "nvidia_peermem"},
                                             {"/sys/kernel/mm/memory_peers/nv_mem", "nv_peer_mem"},
                                             {"/sys/kernel/mm/memory_peers/nv_mem_nc", "nv_peer_mem"},
                                             {"/sys/module/efa_nv_peermem", "efa_nv_peermem"}};
    for (size_t i = 0; i < COUNT_OF(modules) && !health->peer_memory; i++)
        health->peer_memory = has(modules[i][0], NULL) ? xstrdup(modules[i][1]) : NULL;
    if (!health->peer_memory)
        health->peer_memory = find_in("/proc/modules", "^(nvidia_peermem|nv_peer_mem) ");
    AUTO_FREE char *driver = system_file_read("/proc/driver/nvidia/version");
    health->open_driver = driver ? strstr(driver, "Open Kernel Module") != NULL : UNKNOWN;
    health->fabric_manager = health->nvswitches > 0 ? find_fabric_manager(health) : UNKNOWN;

    AUTO(strings_free) string_list devices = {0};
    system_folder_list("/dev/infiniband", &devices);
    health->verbs_devices = 0;
    EACH (device, &devices)
        health->verbs_devices += starts_with(*device, "uverbs");
}

static char *read_gid_file(const struct nic *nic, const char *folder, int index)
{
    AUTO_FREE char *file = xformat("%s/%d", folder, index);
    return probe_port_file(nic->name, file);
}

static void examine_gids(struct nic *nic)
{
    for (int index = 0; index < MOST_GIDS; index++) {
        AUTO_FREE char *address = read_gid_file(nic, "gids", index);
        /* An empty entry is all zeroes, or only the link-local prefix. */
        if (!address || !address[strspn(address, "0:")] || streq(address, "fe80:0000:0000:0000:0000:0000:0000:0000"))
            continue;
        *PUSH(&nic->gids) = (struct gid){index, xstrdup(address), read_gid_file(nic, "gid_attrs/types", index),
                                         read_gid_file(nic, "gid_attrs/ndevs", index)};
    }
}

static void examine_interfaces(struct health *health)
{
    AUTO(list_free) interface_list interfaces = {0};
    probe_interfaces(health->offline, &interfaces);
    for (size_t order = 0; order < interfaces.count; order++)
        EACH (interface, &interfaces)
            if (interface->order == order)
                *PUSH(&health->interfaces) = (struct interface_health){
                    xstrdup(interface->name), *interface->address ? xstrdup(interface->address) : NULL, interface->up,
                    starts_with(interface->subnet, "169.254.")};
}

void health_read_system(struct inventory *node)
{
    struct health *health = &node->health;
    bool has_rdma = false;
    EACH (nic, &node->nics) {
        has_rdma |= nic->kind != NIC_IP;
        if (nic->kind == NIC_ROCE || nic->kind == NIC_INFINIBAND)
            examine_gids(nic);
    }
    health->examined = true;
    health_read_pci(node);
    examine_modules(health);
    examine_interfaces(health);
    examine_limits(health, has_rdma || health->gpus.count);
    if (health->gpus.count || has("/proc/driver/nvidia", NULL) || (health->offline && has("/dev/kmsg", NULL)))
        examine_kernel_log(health);
}

void health_read_gpus(struct inventory *node)
{
    struct error err;
    size_t answered = 0;
    EACH (gpu, &node->health.gpus) {
        struct nvml_health found;
        unsigned users, pid;
        if (!nvml_gpu_health(gpu->pci, &found, &err)) {
            gpu->unanswered = xstrdup(err.message);
            continue;
        }
        answered++;
        gpu->vbios = *found.vbios ? xstrdup(found.vbios) : NULL;
        gpu->serial = *found.serial ? xstrdup(found.serial) : NULL;
        gpu->uuid = *found.uuid ? xstrdup(found.uuid) : NULL;
        gpu->ecc_enabled = found.ecc_enabled;
        gpu->uncorrected_errors = found.uncorrected_errors;
        gpu->remap_pending = found.remap_pending;
        gpu->remap_failed = found.remap_failed;
        for (const char *const *name = found.slowdowns; *name; name++)
            strings_add(&gpu->slowdowns, *name);
        gpu->users = nvml_gpu_users(gpu->pci, &users, &pid, &err) ? (int64_t)users : UNKNOWN;
    }
    if (node->health.gpus.count && !answered)
        health_add_unread(&node->health, SOURCE_NVML,
                          "ECC, remapped rows and throttling (%s); `nvidia-smi -q` shows them", err.message);
}

void health_read_driver_files(struct inventory *node)
{
    AUTO(strings_free) string_list listed = {0};
    node->driver = find_in("/proc/driver/nvidia/version", "^NVRM version:.*? (\\d+\\.\\d+(?:\\.\\d+)?) ");
    bool has_list = system_folder_list("/proc/driver/nvidia/gpus", &listed);
    EACH (address, has_list ? &listed : &node->pci_gpus) {
        AUTO_FREE char *path = xformat("/proc/driver/nvidia/gpus/%s/information", *address);
        struct gpu gpu = {.name = xformat("gpu%zu", node->gpus.count),
                          .model = find_in(path, "^Model:\\s*(.*\\S)"),
                          .uuid = find_in(path, "^GPU UUID:\\s*(GPU-[[:xdigit:]-]{36})"),
                          .pci = xstrdup(*address),
                          .memory_bytes = UNKNOWN,
                          .capability = UNKNOWN,
                          .pci_path = probe_pci_path(*address),
                          .link_gbs = NAN,
                          .host_link_gbs = NAN,
                          .nvlinks_up = UNKNOWN};
        /* Only the driver could say, but these are the models that are built onto a Grace CPU. */
        gpu.c2c = gpu.model && contains_any(gpu.model, (const char *[]){"GH200", "GB200", "GB300", NULL});
        *PUSH(&node->gpus) = gpu;
    }
    if (node->gpus.count && !node->driver)
        health_add_unread(
            &node->health, SOURCE_DRIVER_FILES,
            "whether the driver is loaded, as the copy has no proc/driver/nvidia/version; `nvidia-smi` shows it");
    if (node->gpus.count)
        health_add_unread(&node->health, SOURCE_NVML,
                          "what only the driver can say, such as ECC and NVLinks; `shakedown doctor "
                          "--capture FILE` on the node saves that too");
}
