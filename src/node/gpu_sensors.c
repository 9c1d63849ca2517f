#include "node/gpu_sensors.h"

enum { MOST_XIDS = 16, MOST_EVENTS = 256 };

void watch_open(struct watch *watch, const char *pci, struct sensors *sensors)
{
    struct error err;
    *watch = (struct watch){.sensors = sensors};
    if (!nvml_watch_open(pci, &watch->nvml, &err)) {
        *PUSH(&sensors->unread) = xformat("throttling, ECC errors and Xids under load: %s", err.message);
        return;
    }
    struct nvml_reading *first = &watch->first;
    nvml_read(&watch->nvml, first);
    sensors->power_limit_w = first->power_limit_w;
    sensors->max_clock_mhz = first->max_clock_mhz;
    if (!watch->nvml.events)
        strings_add(&sensors->unread, "Xids under load, which NVML does not report here");
    if (!first->tells_slowdowns)
        strings_add(&sensors->unread, "throttling under load, which NVML does not report here");
}

void watch_sample(struct watch *watch)
{
    struct sensors *sensors = watch->sensors;
    struct nvml_reading now;
    if (!watch->nvml.device)
        return;
    nvml_read(&watch->nvml, &now);
    sensors->samples = MAX(sensors->samples, 0) + 1;
    sensors->max_temperature_c = fmax(sensors->max_temperature_c, now.temperature_c);
    watch->power_sum_w += now.power_w;
    watch->clock_sum_mhz += now.clock_mhz;
    sensors->mean_power_w = watch->power_sum_w / (double)sensors->samples;
    sensors->mean_clock_mhz = watch->clock_sum_mhz / (double)sensors->samples;
    if (now.tells_slowdowns)
        sensors->throttled_samples = MAX(sensors->throttled_samples, 0) + (now.slowdowns[0] != NULL);
    for (const char *const *slowdown = now.slowdowns; *slowdown; slowdown++)
        if (!strings_have(&sensors->slowdowns, *slowdown))
            strings_add(&sensors->slowdowns, *slowdown);
}

void watch_link(struct watch *watch)
{
    struct sensors *sensors = watch->sensors;
    struct nvml_link link;
    if (!watch->nvml.device)
        return;
    nvml_read_link(&watch->nvml, &link);
    sensors->pcie_generation = MAX(sensors->pcie_generation, link.generation);
    sensors->pcie_width = MAX(sensors->pcie_width, link.width);
    sensors->max_pcie_generation = MAX(sensors->max_pcie_generation, link.max_generation);
    sensors->max_pcie_width = MAX(sensors->max_pcie_width, link.max_width);
}

static void count_rise(int64_t *rise, long long first, long long now)
{
    if (first >= 0 && now >= first)
        *rise = now - first;
}

void watch_errors(struct watch *watch)
{
    struct sensors *sensors = watch->sensors;
    struct nvml_reading now;
    long long xid;
    if (!watch->nvml.device)
        return;
    for (int event = 0; event < MOST_EVENTS && nvml_next_xid(&watch->nvml, &xid); event++) {
        bool known = false;
        EACH (seen, &sensors->xids)
            known |= *seen == xid;
        if (!known && sensors->xids.count < MOST_XIDS)
            *PUSH(&sensors->xids) = xid;
    }
    nvml_read(&watch->nvml, &now);
    count_rise(&sensors->corrected_errors, watch->first.corrected_errors, now.corrected_errors);
    count_rise(&sensors->uncorrected_errors, watch->first.uncorrected_errors, now.uncorrected_errors);
}

void watch_close(struct watch *watch)
{
    nvml_watch_close(&watch->nvml);
}
