/* `shakedown prepare`, the first step of a batch script. It moves any earlier run out of the job's folder. If the job
 * then fails to start, nobody can mistake the earlier verdict for this job's. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/saved_run.h"
#include "cli/terminal.h"
#include "report/run_folder.h"

/* Slurm sets SLURM_RESTART_COUNT in a job that it has requeued. */
static bool failed_before_requeue(const char *path)
{
    AUTO_RESULT earlier = {0};
    struct error ignored; /* it may have been requeued before it wrote anything */
    return getenv("SLURM_RESTART_COUNT") && saved_run_read(path, &earlier, &ignored) && earlier.verdict == STATUS_FAIL;
}

int command_prepare_job(int argc, char **argv)
{
    struct error err = {.message = "prepare needs one folder"};
    AUTO_FOLDER folder = {0};
    if (argc == 2 && failed_before_requeue(argv[1])) {
        error_set(&err, NULL,
                  "this job had found a fault when it was requeued, so it will not run again. "
                  "To see the fault, run: shakedown report %s",
                  argv[1]);
        terminal_error(err.message);
        return EXIT_FAIL;
    }
    return argc == 2 && folder_claim(&folder, argv[1], &err) ? EXIT_PASS : terminal_error(err.message);
}
