/* Sampling a GPU's sensors while it is under load. A value that the driver does not report stays unknown, and is listed
 * in the sensors' `unread`. */
#pragma once

#include "gpu/gpu.h"
#include "model/records/gpu_test.h"

/* A zeroed sampler is closed, and every function but sampler_open then does nothing. */
struct sensor_sampler {
    struct sensors *sensors; /* where the results go */
    const struct gpu_management_ops *management;
    struct gpu_monitor monitor;
    struct gpu_sensor_reading first;
    double power_sum_w, clock_sum_mhz;
};

void sampler_open(struct sensor_sampler *sampler, const char *pci, struct sensors *sensors);
/* Samples the temperature, power, clock and throttling. Call it during the sustained load. */
void sampler_read_sensors(struct sensor_sampler *sampler);
/* Samples the PCIe link. Call it during a copy, because an idle link slows down to save power. */
void sampler_read_pcie(struct sensor_sampler *sampler);
/* Records the ECC errors and Xids since sampler_open. */
void sampler_read_errors(struct sensor_sampler *sampler);
void sampler_close(struct sensor_sampler *sampler);
