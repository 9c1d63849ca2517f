#include "gpu/nvidia/nvml.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"

/* More than any GPU has. NVML refuses the numbers that are not a link. */
enum { MOST_NVLINKS = 64 };

static struct nvml {
    NVML_CALLS(LIBRARY_POINTER)
    NVML_OPTIONAL_CALLS(LIBRARY_POINTER)
    char path[PATH_MAX];
} nvml;

static bool nvml_ok(unsigned code, const char *call, struct error *err)
{
    return code == NVML_OK || FAIL(err, "%s failed: %s", call, nvml.nvmlErrorString(code));
}

#define NVML(err, call, ...) nvml_ok(nvml.call(__VA_ARGS__), #call, (err))

static bool load(struct error *err)
{
#define NEEDED(result, name, parameters) {#name, offsetof(struct nvml, name), false},
#define OPTIONAL(result, name, parameters) {#name, offsetof(struct nvml, name), true},
    static const struct library_call calls[] = {NVML_CALLS(NEEDED) NVML_OPTIONAL_CALLS(OPTIONAL){0}};
    static const char *const also[] = {"/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", NULL};
    static const struct library_search search = {"libnvidia-ml.so.1", "SHAKEDOWN_LIBNVML", NULL, also, NULL};
    static bool ready;
    if (!ready)
        ready = library_load(&search, calls, &nvml, nvml.path, sizeof nvml.path, err) && NVML(err, nvmlInit_v2);
    return ready;
}

char *nvml_driver_version(struct error *err)
{
    char version[NVML_VERSION_BYTES];
    return load(err) && NVML(err, nvmlSystemGetDriverVersion, version, sizeof version) ? xstrdup(version) : NULL;
}

bool nvml_gpu_index(const char *pci, unsigned *index, struct error *err)
{
    nvml_device device;
    return load(err) && NVML(err, nvmlDeviceGetHandleByPciBusId_v2, pci, &device) &&
           NVML(err, nvmlDeviceGetIndex, device, index);
}

bool nvml_gpu_users(const char *pci, unsigned *count, unsigned *pid, struct error *err)
{
    nvml_device device;
    if (!load(err) || !NVML(err, nvmlDeviceGetHandleByPciBusId_v2, pci, &device))
        return false;
    /* Twice the room that we claim, since one series of drivers wrote larger entries than its header gave. */
    struct nvml_process processes[64] = {0};
    *count = COUNT_OF(processes) / 2;
    unsigned code = nvml.nvmlDeviceGetComputeRunningProcesses_v2(device, count, processes);
    *pid = processes[0].pid;
    return code == NVML_TOO_MANY || nvml_ok(code, "nvmlDeviceGetComputeRunningProcesses_v2", err);
}

int nvml_nvlinks_up(const char *pci)
{
    struct error ignored;
    nvml_device device;
    int up = -1;
    if (!load(&ignored) || !NVML(&ignored, nvmlDeviceGetHandleByPciBusId_v2, pci, &device))
        return -1;
    for (unsigned link = 0, state; link < MOST_NVLINKS; link++)
        if (nvml.nvmlDeviceGetNvLinkState(device, link, &state) == NVML_OK)
            up = MAX(up, 0) + (state == NVML_ENABLED);
    return up;
}

struct nvml_modes nvml_gpu_modes(const char *pci)
{
    struct nvml_modes modes = {.numa_node = -1};
    struct nvml_c2c_mode c2c;
    struct error ignored;
    nvml_device device;
    unsigned value, pending;
    if (!load(&ignored) || !NVML(&ignored, nvmlDeviceGetHandleByPciBusId_v2, pci, &device))
        return modes;
    modes.mig = nvml.nvmlDeviceGetMigMode(device, &value, &pending) == NVML_OK && value == NVML_MIG_ON;
    modes.virtual = nvml.nvmlDeviceGetVirtualizationMode(device, &value) == NVML_OK &&
                    (value == NVML_PASSED_THROUGH || value == NVML_VIRTUAL_GPU);
    modes.c2c =
        nvml.nvmlDeviceGetC2cModeInfoV && nvml.nvmlDeviceGetC2cModeInfoV(device, &c2c) == NVML_OK && c2c.isC2cEnabled;
    if (modes.c2c && nvml.nvmlDeviceGetNumaNodeId && nvml.nvmlDeviceGetNumaNodeId(device, &value) == NVML_OK)
        modes.numa_node = (int)value;
    return modes;
}

static long long ecc_errors(nvml_device device, unsigned type)
{
    unsigned long long errors;
    return nvml.nvmlDeviceGetTotalEccErrors(device, type, NVML_SINCE_LOADING, &errors) == NVML_OK
               ? (long long)(errors & INT64_MAX)
               : -1;
}

static bool ask_slowdowns(nvml_device device, unsigned long long *slowdowns)
{
    unsigned (*ask)(nvml_device, unsigned long long *) = nvml.nvmlDeviceGetCurrentClocksEventReasons
                                                             ? nvml.nvmlDeviceGetCurrentClocksEventReasons
                                                             : nvml.nvmlDeviceGetCurrentClocksThrottleReasons;
    return ask && ask(device, slowdowns) == NVML_OK;
}

static void name_slowdowns(unsigned long long slowdowns, const char **words)
{
    /* A power cap is not among them, since that is how a GPU runs under full load. */
    static const struct {
        unsigned long long bit;
        const char *words;
    } reasons[] = {{NVML_SLOWED_BY_HARDWARE, "a hardware slowdown"},
                   {NVML_SLOWED_FOR_HEAT, "the driver's thermal limit"},
                   {NVML_SLOWED_BY_HEAT, "the hardware's thermal limit"},
                   {NVML_SLOWED_BY_BRAKE, "the power brake"}};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (slowdowns & reasons[i].bit)
            *words++ = reasons[i].words;
}

/* nvml.h says that a hardware slowdown may also be reported while the clocks change, as they do when a GPU wakes up.
 * So that one counts only if it lasts. */
static void read_lasting_slowdowns(nvml_device device, const char **words)
{
    enum { SAMPLES = 4 };
    unsigned long long slowdowns = 0, again;
    if (!ask_slowdowns(device, &slowdowns))
        return;
    for (int sample = 1; sample < SAMPLES && (slowdowns & NVML_SLOWED_BY_HARDWARE); sample++) {
        clock_sleep_s(0.1);
        if (ask_slowdowns(device, &again))
            slowdowns &= again | ~(unsigned long long)NVML_SLOWED_BY_HARDWARE;
    }
    name_slowdowns(slowdowns, words);
}

bool nvml_gpu_health(const char *pci, struct nvml_health *health, struct error *err)
{
    nvml_device device;
    unsigned current, next, corrected, uncorrected, pending, failed;
    *health =
        (struct nvml_health){.ecc_enabled = -1, .uncorrected_errors = -1, .remap_pending = -1, .remap_failed = -1};
    if (!load(err) || !NVML(err, nvmlDeviceGetHandleByPciBusId_v2, pci, &device))
        return false;
    if (nvml.nvmlDeviceGetEccMode(device, &current, &next) == NVML_OK)
        health->ecc_enabled = current == NVML_ENABLED;
    health->uncorrected_errors = ecc_errors(device, NVML_UNCORRECTED);
    if (nvml.nvmlDeviceGetRemappedRows(device, &corrected, &uncorrected, &pending, &failed) == NVML_OK) {
        health->remap_pending = pending;
        health->remap_failed = failed;
    }
    if (nvml.nvmlDeviceGetSerial(device, health->serial, sizeof health->serial) != NVML_OK)
        *health->serial = '\0';
    if (nvml.nvmlDeviceGetUUID(device, health->uuid, sizeof health->uuid) != NVML_OK)
        *health->uuid = '\0';
    if (nvml.nvmlDeviceGetVbiosVersion(device, health->vbios, sizeof health->vbios) != NVML_OK)
        *health->vbios = '\0';
    read_lasting_slowdowns(device, health->slowdowns);
    return true;
}

bool nvml_watch_open(const char *pci, struct nvml_watch *watch, struct error *err)
{
    nvml_device device;
    nvml_event_set events;
    if (!load(err) || !NVML(err, nvmlDeviceGetHandleByPciBusId_v2, pci, &device))
        return false;
    watch->device = device;
    if (nvml.nvmlEventSetCreate(&events) != NVML_OK)
        return true;
    if (nvml.nvmlDeviceRegisterEvents(device, NVML_XID_EVENT, events) == NVML_OK)
        watch->events = events;
    else
        nvml.nvmlEventSetFree(events);
    return true;
}

static long long count_of(unsigned (*ask)(nvml_device, unsigned *), nvml_device device)
{
    unsigned value;
    return ask(device, &value) == NVML_OK ? (long long)value : -1;
}

static double watts_of(unsigned (*ask)(nvml_device, unsigned *), nvml_device device)
{
    long long milliwatts = count_of(ask, device);
    return milliwatts < 0 ? NAN : (double)milliwatts / 1e3;
}

static double level_of(unsigned (*ask)(nvml_device, unsigned, unsigned *), nvml_device device, unsigned which)
{
    unsigned value;
    return ask && ask(device, which, &value) == NVML_OK ? (double)value : NAN;
}

void nvml_read(const struct nvml_watch *watch, struct nvml_reading *reading)
{
    nvml_device device = watch->device;
    *reading = (struct nvml_reading){.temperature_c = level_of(nvml.nvmlDeviceGetTemperature, device, NVML_GPU_SENSOR),
                                     .power_w = watts_of(nvml.nvmlDeviceGetPowerUsage, device),
                                     .power_limit_w = watts_of(nvml.nvmlDeviceGetEnforcedPowerLimit, device),
                                     .clock_mhz = level_of(nvml.nvmlDeviceGetClockInfo, device, NVML_SM_CLOCK),
                                     .max_clock_mhz = level_of(nvml.nvmlDeviceGetMaxClockInfo, device, NVML_SM_CLOCK),
                                     .corrected_errors = ecc_errors(device, NVML_CORRECTED),
                                     .uncorrected_errors = ecc_errors(device, NVML_UNCORRECTED)};
    unsigned long long slowdowns;
    reading->tells_slowdowns = ask_slowdowns(device, &slowdowns);
    if (reading->tells_slowdowns)
        name_slowdowns(slowdowns, reading->slowdowns);
}

void nvml_read_link(const struct nvml_watch *watch, struct nvml_link *link)
{
    link->generation = count_of(nvml.nvmlDeviceGetCurrPcieLinkGeneration, watch->device);
    link->width = count_of(nvml.nvmlDeviceGetCurrPcieLinkWidth, watch->device);
    link->max_generation = count_of(nvml.nvmlDeviceGetMaxPcieLinkGeneration, watch->device);
    link->max_width = count_of(nvml.nvmlDeviceGetMaxPcieLinkWidth, watch->device);
}

bool nvml_next_xid(const struct nvml_watch *watch, long long *xid)
{
    /* The header does not say what a timeout of 0 is. */
    struct nvml_event event = {0};
    if (!watch->events || nvml.nvmlEventSetWait_v2(watch->events, &event, 1) != NVML_OK)
        return false;
    *xid = (long long)(event.eventData & INT32_MAX);
    return event.eventType == NVML_XID_EVENT;
}

void nvml_watch_close(struct nvml_watch *watch)
{
    if (watch->events)
        nvml.nvmlEventSetFree(watch->events);
    *watch = (struct nvml_watch){0};
}
