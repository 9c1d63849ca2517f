#include "parse/logs/exit_messages.h"

#include <stdlib.h>

#include "base/text.h"

#define FAULT "(?:Segmentation fault|Bus error|Illegal instruction|Floating point exception|Aborted)"
#define SRUN_TASKS "srun: error: \\S+ tasks? [-\\d,]+: "
#define SLURM_CANCELLED "(?:JOB|STEP) \\S+ ON \\S+ CANCELLED AT "
#define MPIRUN "\\b(?:mpirun|mpiexec|orterun|prterun) "
#define OUR_PROGRAM "(?:_perf(?:_mpi)?|\\b(?:mpirun|mpiexec|srun|orted|prted))"
/* A shell gives the signal's name on a line of its own, or after the script's line and the process's id. */
#define SHELL_SAYS(what) "(?:(?:^|: |\\d )\\s{0,20}" what "(?: +\\(core dumped\\))?\\s*$|line \\d+: +\\d+ " what ")"

/* The first that matches counts. Group 1 is a node that failed. Slurm also says "error" of much that is harmless. */
static const struct {
    enum death_weight weight;
    const char *cause, *pattern;
} reports[] = {
    {DEATH_TELLING, "time-limit", SLURM_CANCELLED "\\S+ DUE TO TIME LIMIT|PBS: job killed: walltime"},
    {DEATH_TELLING, "interrupted", SLURM_CANCELLED "\\S+ DUE TO PREEMPTION"},
    {DEATH_TELLING, "out-of-memory", SRUN_TASKS "Out Of Memory|Detected \\d+ oom[-_]kill event"},
    {DEATH_TELLING, "rank-crashed",
     "srun: error: Node failure on (?:([\\w.-]+)\\s*$)?|" SLURM_CANCELLED "\\S+ DUE TO NODE FAILURE|"
     "(?:ORTE|PRTE) has lost communication with a remote daemon"},
    {DEATH_TELLING, "rank-crashed",
     SRUN_TASKS FAULT "|(?:exited on signal|Caught signal|KILLED BY SIGNAL:) (?:[4678]|11)\\b|\\] Signal: " FAULT
                      "|EXIT STRING: " FAULT "|" SHELL_SAYS(FAULT)},
    {DEATH_TELLING, "launch-failed",
     "srun: error: (?:Unable to (?:allocate resources|create (?:job )?step|confirm allocation)|Task launch for|"
     "Application launch failed|task \\d+ launch failed)|error: execve\\(\\): |pyxis: (?:couldn't start "
     "container|container start failed)|"
     "sbatch: error: Batch job submission failed"},
    {DEATH_TELLING, "launch-failed",
     MPIRUN "was unable to (?:launch|find|start)|(?:ORTE|PRTE) was unable to reliably start|"
            "There are not enough slots available|An? (?:ORTE|PRTE) daemon has unexpectedly failed|"
            "(?:mpirun|prterun) has detected an attempt to run as root|execvp error on file|"
            "An error occurred in MPI_Init|Fatal error in P?MPI_Init"},
    {DEATH_TELLING, "launch-failed",
     OUR_PROGRAM ": (?:(?:command )?not found|No such file or directory|Permission denied|cannot execute|"
                 "error while loading shared libraries|symbol lookup error)|command not found: \\S{0,200}" OUR_PROGRAM
                 "|(?:Exited with exit code|Exit code:) +12[67]\\b"},
    {DEATH_VAGUE, "interrupted",
     SLURM_CANCELLED
     "|" SRUN_TASKS "(?:Terminated|Interrupt|Hangup)|exited on signal (?:1|2|15)\\b|"
     "srun: (?:forcing job termination|Job step aborted)|(?:mpirun|prterun): Forwarding signal (?:2|15)\\b"},
    {DEATH_VAGUE, "rank-crashed",
     SRUN_TASKS "\\w|exited on signal \\d|Primary job +terminated normally, but|" MPIRUN
                "(?:detected that one or more processes exited|has exited due to process rank)|"
                "MPI_ABORT was invoked on rank|BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES"},
    {DEATH_VAGUE, "rank-crashed",
     "failed \\(exitcode: -?[1-9]|(?:command terminated|ssh exited) with exit code [1-9]|"
     "^\\S+ exited with code [1-9]\\d*\\s*$|" SHELL_SAYS("Killed")},
    {DEATH_RETRIED, "launch-failed",
     "\\bssh: (?:connect to host \\S+ port \\d+:|Could not resolve hostname)|Host key verification failed|"
     "Permission denied \\(publickey"},
};

void deaths_init(struct deaths *deaths)
{
    *deaths = (struct deaths){0};
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        *PUSH(&deaths->reports) = regex_literal(reports[i].pattern);
}

void deaths_free(struct deaths *deaths)
{
    EACH (report, &deaths->reports)
        regex_destroy(*report);
    list_free(&deaths->reports);
}

bool deaths_find(struct deaths *deaths, const char *line, struct death *death)
{
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        struct regex *report = deaths->reports.at[i];
        if (!regex_find(report, line))
            continue;
        bool names_node = starts_with(regex_start(report, 0), "srun: error: Node failure");
        *death = (struct death){reports[i].weight, reports[i].cause, names_node ? regex_text(report, 1) : NULL, NULL};
        return true;
    }
    return false;
}

void death_free(struct death *death)
{
    free(death->node);
    free(death->detail);
    *death = (struct death){0};
}
