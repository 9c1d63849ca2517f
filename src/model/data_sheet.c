#include "model/data_sheet.h"

/* The share of its peak that a healthy GPU reaches. */
static const double USUAL_COMPUTE_SHARE = 0.65, MEMORY_SHARE = 0.8, HOST_SHARE = 0.8;

#define SHEET(...) FIELD(struct data_sheet, __VA_ARGS__)
#define PEAK(key, figure) FIELD_AS(key, struct data_sheet, peak.of[figure], REAL, .least = 1e-9)
const struct shape data_sheet_shape = {
    .size = sizeof(struct data_sheet),
    .fields = SHAPE_FIELDS(
        SHEET(name, TEXT), SHEET(match, TEXT), PEAK("bf16_tflops", FIGURE_BF16), PEAK("fp16_tflops", FIGURE_FP16),
        PEAK("tf32_tflops", FIGURE_TF32), PEAK("memory_gbs", FIGURE_MEMORY), SHEET(host_gbs, REAL, .least = 1e-9),
        SHEET(measured, RECORD, .shape = &positive_figures_shape), SHEET(share, REAL, .least = 0.01, .most = 1),
        SHEET(estimated_share, REAL, .least = 0.01, .most = 1), SHEET(source, TEXT)),
};

double data_sheet_expected(const struct data_sheet *sheet, enum figure figure)
{
    const double *peak = sheet->peak.of;
    if (!isnan(sheet->measured.of[figure]))
        return sheet->measured.of[figure];
    if (figure >= FIGURE_MEMORY)
        return figure == FIGURE_MEMORY ? MEMORY_SHARE * peak[figure] : HOST_SHARE * sheet->host_gbs;
    double share = !isnan(sheet->share)             ? sheet->share
                   : !isnan(sheet->estimated_share) ? sheet->estimated_share
                                                    : USUAL_COMPUTE_SHARE;
    if (figure == FIGURE_SUSTAINED)
        figure = isnan(peak[FIGURE_BF16]) ? FIGURE_FP16 : FIGURE_BF16;
    return share * peak[figure];
}

bool data_sheet_is_measured(const struct data_sheet *sheet, enum figure figure)
{
    return !isnan(sheet->measured.of[figure]) || !isnan(sheet->share);
}
