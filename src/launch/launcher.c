#include "launch/launcher.h"

const struct launcher *const launchers[] = {
    &local_launcher, &ssh_launcher, &mpi_launcher, &slurm_launcher, &kubernetes_launcher, NULL,
};

const struct launcher *launcher_find(const char *name)
{
    for (const struct launcher *const *launcher = launchers; *launcher; launcher++)
        if (streq((*launcher)->name, name))
            return *launcher;
    return NULL;
}

bool launcher_is_local(const char *name)
{
    const struct launcher *launcher = launcher_find(name);
    return launcher && launcher->is_local;
}
