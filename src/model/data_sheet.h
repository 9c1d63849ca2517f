/* What one GPU of a model should do by itself: an entry of `data_sheets` in hardware.yaml. */
#pragma once

#include "model/records/gpu_test.h"

struct data_sheet {
    char *name, *match;
    struct figures peak;     /* of the precisions, without sparsity, and of the memory */
    double host_gbs;         /* one way, raw */
    struct figures measured; /* on healthy GPUs of this model */
    double share;            /* of the peak TFLOPS, as measured. An entry with it counts as measured throughout */
    double estimated_share;  /* the same, where nobody has measured it */
    char *source;
};

extern const struct shape data_sheet_shape;

/* What a healthy GPU gives, or NaN if the sheet does not say. */
double data_sheet_expected(const struct data_sheet *sheet, enum figure figure);
/* Whether that was measured, and not derived from the peak. */
bool data_sheet_is_measured(const struct data_sheet *sheet, enum figure figure);
