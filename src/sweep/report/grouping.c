/* Sweeps of the same test, grouped so that a report can show them as one. */
#include "base/text.h"
#include "sweep/report/report.h"
#include <stdlib.h>

static int worst_first(const void *a, const void *b)
{
    const struct sweep *first = *(const struct sweep *const *)a, *second = *(const struct sweep *const *)b;
    double first_gbs = fmax(first->busbw_gbs, 0), second_gbs = fmax(second->busbw_gbs, 0);
    if (first->status != second->status)
        return second->status - first->status;
    return first_gbs != second_gbs ? (first_gbs > second_gbs) - (first_gbs < second_gbs)
                                   : (first > second) - (first < second);
}

void group_sweeps(const struct result *result, sweep_set_list *families)
{
    AUTO_JSON *places = json_object();
    EACH (sweep, &result->benchmarks) {
        if (sweep->locates != UNKNOWN)
            continue;
        AUTO_FREE char *test = sweep_test(sweep), *key = xformat("%s\n%s", sweep->check ? sweep->check : "", test);
        if (!json_object_get(places, key)) {
            json_object_set_new_nocheck(places, key, json_integer((json_int_t)families->count));
            PUSH(families)->test = xstrdup(test);
        }
        *PUSH(&families->at[json_get_int(places, key)].sweeps) = sweep;
    }
    EACH (family, families)
        qsort(family->sweeps.at, family->sweeps.count, sizeof *family->sweeps.at, worst_first);
}

void sweep_sets_free(sweep_set_list *families)
{
    EACH (family, families) {
        free(family->test);
        list_free(&family->sweeps);
    }
    list_free(families);
}
