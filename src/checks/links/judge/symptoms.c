#include "checks/links/judge/symptoms.h"

void symptoms_add(struct symptoms *symptoms, const struct reading *reading)
{
    if (reading->outcome == OUTCOME_DEAD)
        symptoms->dead++;
    else if (reading->outcome == OUTCOME_STALLED)
        symptoms->stalled++;
    else if (reading->lost > 0)
        symptoms->lossy++;
    else
        symptoms->slow++;
    symptoms->detail = reading->detail ? reading->detail : symptoms->detail;
}

const char *symptoms_cause(const struct symptoms *symptoms)
{
    int all = symptoms->slow + symptoms->lossy + symptoms->dead + symptoms->stalled;
    /* A link that works in some readings and fails in others is reported as link-errors. */
    return symptoms->dead == all                               ? "link-down"
           : symptoms->stalled == all                          ? "mtu-mismatch"
           : 2 * (symptoms->slow - symptoms->resending) >= all ? "link-slow"
                                                               : "link-errors";
}

bool is_fast_from_host(double from_host, double from_gpu)
{
    return from_host >= fmax(SLOW_SHARE, (1 + from_gpu) / 2);
}
