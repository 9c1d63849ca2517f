#include "dl/pmix.h"

#include <limits.h>
#include <stdlib.h>

#include "base/memory.h"

static struct pmix {
    PMIX_CALLS(LIBRARY_POINTER)
} pmix;

bool pmix_load(struct error *err)
{
    typedef struct pmix library_table;
    static const struct library_call calls[] = {PMIX_CALLS(LIBRARY_NEEDED){0}};
    static const char *const also[] = {"/opt/amazon/pmix/lib", "/opt/amazon/pmix/lib64", "/opt/pmix/lib",
                                       "/opt/hpcx/ompi/lib",   "/usr/lib64/openmpi/lib", NULL};
    static const struct library_search search = {"libpmix.so.2", "SHAKEDOWN_LIBPMIX", NULL, also, "launch-failed"};
    char path[PATH_MAX];
    return library_load(&search, calls, &pmix, path, sizeof path, err);
}

static bool pmix_ok(int status, const char *call, struct error *err)
{
    return status == 0 ||
           FAIL(err, "%s failed: %s. Try setting SHAKEDOWN_LIBPMIX to the path of the launcher's own libpmix.so.2",
                call, pmix.PMIx_Error_string(status));
}

#define PMIX(call, ...) pmix_ok(pmix.call(__VA_ARGS__), #call, err)

char *pmix_broadcast(const char *key, const char *text, struct error *err)
{
    struct pmix_name name;
    if (!PMIX(PMIx_Init, &name, NULL, 0))
        return NULL;
    struct pmix_datum mine = {.type = PMIX_TYPE_STRING, .data.string = (char *)text}, *got = NULL;
    bool first = name.rank == 0;
    name.rank = 0;
    /* The second fence keeps rank 0's value there until all have fetched it. */
    bool shared = (!first || PMIX(PMIx_Put, PMIX_SCOPE_GLOBAL, key, &mine)) &&
                  pmix_ok(pmix.PMIx_Commit(), "PMIx_Commit", err) && PMIX(PMIx_Fence, NULL, 0, NULL, 0) &&
                  (first || PMIX(PMIx_Get, &name, key, NULL, 0, &got)) && PMIX(PMIx_Fence, NULL, 0, NULL, 0);
    AUTO_FREE char *fetched = got && got->type == PMIX_TYPE_STRING ? got->data.string : NULL;
    free(got);
    pmix.PMIx_Finalize(NULL, 0);
    return shared ? xstrdup(first ? text : fetched ? fetched : "") : NULL;
}
