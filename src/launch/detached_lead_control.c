#include "launch/detached_lead_control.h"

#include <inttypes.h>

#include "base/json_tree.h"
#include "base/program.h"
#include "base/shell.h"

/* A little more than the three seconds that `ask_lead` can take. */
static const double SCRIPT_TIME_S = 4;

/* The scripts below get the lead's spool folder as $1 and its process id as $2. Each exits with an error if one of its
 * steps fails.
 *
 * The process id may have gone to another process, so the lead is recognised by its open `messages` file. That needs
 * only the shell. If somebody has removed the file, it also needs readlink. */
#define DEFINE_IS_ALIVE                                                                                             \
    "lead_runs() { for f in /proc/$2/fd/*; do [ \"$f\" -ef \"$1/messages\" ] && return; [ -e \"$1/messages\" ] || " \
    "case $(readlink \"$f\") in *\"${1##*/}/messages (deleted)\") return 0; esac; done; false; }; "
#define MARK_RUNNING "shakedown runs"
#define MARK_ENDED "shakedown has ended"

/* Prints the messages and then the state. The state was read first, so if it is MARK_ENDED the messages are complete.
 * A missing spool folder counts as removed only if its parent exists: a home folder may not be mounted yet. */
#define PRINT_MESSAGES                                                                     \
    "if [ -d \"$1\" ]; then cat \"$1/messages\" || exit; elif ! [ -x \"${1%/*}\" ]; then " \
    "echo \"${1%/*} does not exist\" >&2; exit 1; fi; echo; echo \"$state\""

static const char find_process[] =
    DEFINE_IS_ALIVE "state=\"" MARK_ENDED "\"; lead_runs \"$@\" && state=\"" MARK_RUNNING "\"; " PRINT_MESSAGES;

/* A login may not see the lead's process, for example from another container. So this script removes the file `alive`,
 * which a running lead creates again within moments. */
static const char ask_lead[] =
    "state=\"" MARK_ENDED "\"; [ -d \"$1\" ] && { rm -f \"$1/alive\" || exit; for try in 1 2 3; do "
    "sleep 1 || exit; [ -e \"$1/alive\" ] && state=\"" MARK_RUNNING "\" && break; done; }; " PRINT_MESSAGES;

static const char kill_lead[] = DEFINE_IS_ALIVE "lead_runs \"$@\" && kill -9 $2; true";
static const char request_stop[] = "[ -d \"$1\" ] || exit 0; : >\"$1/cancel\"";
static const char remove_spool[] =
    "rm -f \"$1/messages\" \"$1/cancel\" \"$1/alive\"; [ -d \"$1\" ] || exit 0; rmdir \"$1\"";

static bool run_script(const struct detached_handle *handle, const char *script, struct program *program,
                       struct error *err)
{
    AUTO_TEXT command = {0};
    text_add(&command, "exec sh -c");
    shell_add_word(&command, script);
    shell_add_word(&command, "shakedown");
    shell_add_word(&command, handle->spool);
    text_add(&command, " %" PRId64, handle->pid);
    program->silence_s = handle->timeout_s + SCRIPT_TIME_S;
    strings_add(&program->variables, "SSH_ASKPASS_REQUIRE=never");
    return detached_ops(handle)->shell_words(handle, command.data, &program->words, err) &&
           (program_run(program, err) || FAIL_IN(err, "cannot check the run on its lead node %s", handle->node));
}

/* False unless the script got to its last line. */
static bool read_status(const struct detached_handle *handle, const char *script, struct detached_status *status,
                        struct error *err)
{
    AUTO_PROGRAM program = {0};
    AUTO(strings_free) string_list lines = {0};
    if (!run_script(handle, script, &program, err))
        return false;
    split(text_string(&program.output), "\n", &lines);
    status->running = strings_have(&lines, MARK_RUNNING);
    json_array_clear(status->messages);
    EACH (line, &lines) {
        AUTO_JSON *message = json_loads(*line, 0, NULL);
        if (json_is_object(message))
            json_array_append(status->messages, message);
    }
    return status->running || strings_have(&lines, MARK_ENDED) ||
           FAIL(err, "cannot check the run on its lead node %s: the answer was cut short", handle->node);
}

static bool has_end_record(const json_t *messages)
{
    json_t *message;
    EACH_JSON (message, messages)
        if (fact_kind(message_record(message)) == FACT_END)
            return true;
    return false;
}

bool detached_lead_get_status(const struct detached_handle *handle, struct detached_status *status, struct error *err)
{
    if (!read_status(handle, find_process, status, err))
        return false;
    if (!status->running && !has_end_record(status->messages) && !read_status(handle, ask_lead, status, err))
        return false;
    status->summary = xformat(status->running ? "%s leads the run" : "the lead agent on %s has ended", handle->node);
    status->reason = END_LEAD_LOST;
    return true;
}

bool detached_lead_cancel(const struct detached_handle *handle, bool force, struct error *err)
{
    AUTO_PROGRAM program = {0};
    return run_script(handle, force ? kill_lead : request_stop, &program, err);
}

bool detached_lead_remove(const struct detached_handle *handle, const char *folder, struct error *err)
{
    AUTO_PROGRAM program = {0};
    return run_script(handle, remove_spool, &program, err);
}
