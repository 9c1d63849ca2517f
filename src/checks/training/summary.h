/* Describes trainings in words, for the result and the reports. */
#pragma once

#include "base/units.h"
#include "model/records/training.h"

/* The results of one training in a line. The caller frees it. */
char *training_summary(const struct training *training);
/* Such as "data loading in the application". */
const char *bottleneck_label(int bottleneck);
/* A time in milliseconds, in the unit that fits it. */
struct label ms_label(double ms);
