#include "backend/host/memlock.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/units.h"

bool memlock_check(int64_t bytes, struct error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || (rlim_t)bytes <= limit.rlim_cur)
        return true;
    /* CAP_IPC_LOCK lifts the limit, but not inside a user namespace, so ask the kernel. No page is touched. */
    void *trial = mmap(NULL, (size_t)bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (trial != MAP_FAILED)
        munmap(trial, (size_t)bytes);
    else if (errno == EAGAIN || errno == EPERM)
        return FAIL_AS(err, "memlock-low", "a process may lock %s of memory (ulimit -l), but RDMA needs at least %s",
                       bytes_label((int64_t)limit.rlim_cur).text, bytes_label(bytes).text);
    return true;
}
