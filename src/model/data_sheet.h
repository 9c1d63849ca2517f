/* The expected performance of one GPU model. Each is an entry of `data_sheets` in hardware.yaml. */
#pragma once

#include "model/records/gpu_test.h"

struct data_sheet {
    char *name, *match;
    struct gpu_rates peak;     /* the peak TFLOPS without sparsity, and the peak memory bandwidth */
    double host_gbs;           /* the raw rate to the host, in one direction */
    struct gpu_rates measured; /* what healthy GPUs of this model were measured at */
    double share;              /* the measured share of the peak TFLOPS. It makes all figures count as measured */
    double estimated_share;    /* an estimate of that share, for a model that nobody has measured */
    char *source;
};

extern const struct shape data_sheet_shape;

/* The figure that a healthy GPU reaches, or NaN if the data sheet has none. */
double data_sheet_expected(const struct data_sheet *sheet, enum gpu_rate rate);
/* Whether the expected figure was measured. If not, it is derived from the peak. */
bool data_sheet_is_measured(const struct data_sheet *sheet, enum gpu_rate rate);
