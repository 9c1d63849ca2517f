/* Watching a GPU through NVML while it works. What NVML does not tell stays unknown, and is listed as unread. */
#pragma once

#include "gpu/nvidia/nvml.h"
#include "model/records/gpu_test.h"

struct watch {
    struct sensors *sensors;
    struct nvml_watch nvml;
    struct nvml_reading first;
    double power_sum_w, clock_sum_mhz;
};

void watch_open(struct watch *watch, const char *pci, struct sensors *sensors);
/* During the sustained load. */
void watch_sample(struct watch *watch);
/* During a copy, since an idle link slows down to save power. */
void watch_link(struct watch *watch);
/* The ECC errors and Xids so far. */
void watch_errors(struct watch *watch);
void watch_close(struct watch *watch);
