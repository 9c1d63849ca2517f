#include "dl/libfabric.h"

#include <stdlib.h>

static struct fabric fabric;

bool fabric_ok(long code, const char *call, struct error *err)
{
    if (code >= 0)
        return true;
    bool peer_gone = code == -FI_ECONNRESET || code == -FI_ENOTCONN || code == -FI_ECANCELED || code == -EPIPE ||
                     code == -FI_ECONNREFUSED || code == -FI_ESHUTDOWN;
    const char *cause = peer_gone ? "peer-lost" : code == -FI_ENOMEM ? "out-of-memory" : "collective-failed";
    return FAIL_AS(err, cause, "%s failed: %s", call, fabric.fi_strerror((int)-code));
}

const struct fabric *fabric_load(struct error *err)
{
#define NEEDED(name) LIBRARY_NEEDED(, name, )
    typedef struct fabric library_table;
    static const struct library_call calls[] = {FABRIC_CALLS(NEEDED){0}};
    static const char *const also[] = {"/opt/amazon/efa/lib", "/opt/amazon/efa/lib64", NULL};
    static const struct library_search search = {"libfabric.so.1", "SHAKEDOWN_LIBFABRIC", NULL, also,
                                                 "libfabric-missing"};
    static bool ready;
    if (!ready) {
        /* Distributions link the PSM libraries into libfabric. Without these settings, those catch fatal signals, write
         * a file and exit with 1. */
        setenv("IPATH_NO_BACKTRACE", "1", 0);
        setenv("HFI_NO_BACKTRACE", "1", 0);
        ready = library_load(&search, calls, &fabric, fabric.path, sizeof fabric.path, err);
    }
    return ready ? &fabric : NULL;
}
