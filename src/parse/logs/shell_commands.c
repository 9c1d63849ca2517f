#include "parse/logs/shell_commands.h"

#include <stdlib.h>
#include <string.h>

#include "model/sweep.h"

#define TEST_PROGRAM "(?:[a-z_]+_perf(?:_mpi)?|shakedown bench)(?=[\\s\"']|$)"

enum { LONGEST_COMMAND = 1 << 16 };

void transcript_init(struct transcript *transcript)
{
    *transcript = (struct transcript){
        /* Group 1 is a prompt, and 2 its host. A # alone starts a comment, and + is the mark of `set -x`. */
        .prompt = regex_literal("^\\s*(?:\\++ |((?:\\([^()]{1,80}\\) ?)*(?:"
                                "\\[?(?:[\\w.-]+|I have no name!)@([\\w.-]+)(?:[: ][^$#%>]{0,200})?\\]? ?[$#%>]|"
                                "(?:[\\w.-]+:)?[~/][^\\s$#%]* ?[$#%]|(?:ba|z)?sh-[\\d.]+[$#]|"
                                "(?:Singularity|Apptainer)>|[$%]|\xe2\x9d\xaf))(?: |$))?"),
        /* NCCL_ALGO has semicolons of its own, as in "ring;allreduce:tree". */
        .separator = regex_literal("&&|\\|\\|?|;(?! ?\\w+:)|((?:^|\\s)#)"),
        .builtin = regex_literal("^\\s*(?:(?:do|then)\\s+)?(?:(unset|export -n)|export|declare -x)\\s"),
        .assignments = regex_literal("^\\s*(?:(?:do|then|time|sudo)\\s+)*+(?:\\w+=(?:\"[^\"]*\"|'[^']*'|\\S)*+\\s*)*+"),
        .starter = regex_literal("^(?:(?:exec|nohup|timeout \\S+)\\s+)*(?:\\S*/)?(?:" TEST_PROGRAM
                                 "|(?:env|-x|mpirun|mpiexec(?:\\.hydra)?|srun|sbatch|torchrun|numactl|"
                                 "(?:docker|podman|singularity|apptainer) (?:run|exec))\\s)"),
        .script = regex_literal("^(?:[.~$\\w]*/|(?:ba)?sh\\s|\\S+\\.sh\\b)"),
        .test = regex_literal("\\b" TEST_PROGRAM),
        /* Groups: env's flag to remove it, MPICH's to set it, the name, and its value. A comma may start the next
         * variable of srun's --export. */
        .setting = regex_literal("(?:(-u |--unset[= ])|(-g?env ))?(?<![\\w${])(NCCL_[A-Z0-9_]+)"
                                 "(?:(?(2)[= ]|=)(?|\"([^\"]*)\"|'([^']*)'|((?:(?!,\\w+=)[\\w^,:;$])*+)))?"),
    };
}

void transcript_free(struct transcript *transcript)
{
    struct regex *regexes[] = {transcript->prompt,  transcript->separator, transcript->builtin, transcript->assignments,
                               transcript->starter, transcript->script,    transcript->test,    transcript->setting};
    for (size_t i = 0; i < COUNT_OF(regexes); i++)
        regex_destroy(regexes[i]);
    text_free(&transcript->continued);
    free(transcript->host);
    strings_free(&transcript->exported);
    strings_free(&transcript->unexported);
    strings_free(&transcript->for_next_run);
}

static void forget_command(struct transcript *transcript)
{
    strings_free(&transcript->for_next_run);
    transcript->started_test = false;
}

enum effect {
    EXPORT,
    UNSET,
    ASSIGN,        /* typed, with no command after it */
    LIST_OR_TRACE, /* the same untyped: a line from `env`, or the trace of an assignment before a command */
    PASS_TO_COMMAND,
};

static void apply(struct transcript *transcript, enum effect effect, const char *name, const char *value)
{
    const char *exported = variable_get(&transcript->exported, name);
    const char *unexported = variable_get(&transcript->unexported, name);
    if (effect == UNSET) {
        variable_set(&transcript->exported, name, "");
        variable_set(&transcript->unexported, name, "");
    } else if (effect == EXPORT && (value || (unexported && *unexported))) {
        variable_set(&transcript->exported, name, value ? value : unexported);
        variable_set(&transcript->unexported, name, "");
    } else if (effect == ASSIGN && value) {
        variable_set(exported && *exported ? &transcript->exported : &transcript->unexported, name, value);
    } else if (effect == LIST_OR_TRACE && value) {
        variable_set(&transcript->for_next_run, name, value);
        variable_set(&transcript->unexported, name, value);
    } else if (value) {
        variable_set(&transcript->for_next_run, name, value);
    }
    /* The later word wins over an earlier line that was taken to be for the next run. */
    const char *lasting = variable_get(&transcript->exported, name);
    if ((effect == UNSET || effect == EXPORT) && lasting && variable_get(&transcript->for_next_run, name))
        variable_set(&transcript->for_next_run, name, lasting);
}

static void apply_each(struct transcript *transcript, enum effect effect, const char *words)
{
    struct regex *setting = transcript->setting;
    for (; regex_find(setting, words); words = regex_end(setting, 0)) {
        AUTO_FREE char *name = regex_text(setting, 3), *value = regex_text(setting, 4);
        bool gone = regex_start(setting, 1) || (value && strchr(value, '$'));
        if (name_index(sweep_setting_names, name) >= 0)
            apply(transcript, effect, name, gone ? "" : value);
    }
}

static void read_command(struct transcript *transcript, const char *command, bool typed)
{
    if (regex_find(transcript->builtin, command)) {
        apply_each(transcript, regex_start(transcript->builtin, 1) ? UNSET : EXPORT, command);
        return;
    }
    if (!regex_find(transcript->assignments, command))
        return;
    const char *program = regex_end(transcript->assignments, 0);
    AUTO_FREE char *assignments = regex_text(transcript->assignments, 0);
    bool starts = regex_find(transcript->starter, program);
    bool starts_test = starts && regex_find(transcript->test, program);
    if (transcript->started_test && (starts_test || strstr(assignments, "NCCL_")))
        forget_command(transcript); /* its output went elsewhere */
    if (!*program)
        apply_each(transcript, typed ? ASSIGN : LIST_OR_TRACE, assignments);
    else if (starts || regex_find(transcript->script, program))
        apply_each(transcript, PASS_TO_COMMAND, starts ? command : assignments);
    transcript->started_test |= starts_test;
}

static void read_prompt(struct transcript *transcript)
{
    AUTO_FREE char *host = regex_text(transcript->prompt, 2);
    forget_command(transcript);
    if (host && transcript->host && !streq(host, transcript->host)) {
        strings_free(&transcript->exported);
        strings_free(&transcript->unexported);
    }
    if (host)
        replace_string(&transcript->host, host);
}

static void read_commands(struct transcript *transcript, const char *line)
{
    if (!regex_find(transcript->prompt, line))
        return;
    bool typed = regex_start(transcript->prompt, 1);
    if (typed)
        read_prompt(transcript);
    struct regex *separator = transcript->separator;
    for (const char *rest = regex_end(transcript->prompt, 0); rest;) {
        bool more = regex_find(separator, rest);
        AUTO_FREE char *command = xstrndup(rest, more ? (size_t)(regex_start(separator, 0) - rest) : strlen(rest));
        rest = more && !regex_start(separator, 1) ? regex_end(separator, 0) : NULL;
        read_command(transcript, command, typed);
    }
}

void transcript_read(struct transcript *transcript, const char *line)
{
    struct text *command = &transcript->continued;
    size_t length = strlen(line);
    while (length && (line[length - 1] == ' ' || line[length - 1] == '\t'))
        length--;
    bool goes_on = length && line[length - 1] == '\\';
    text_add_bytes(command, line, length - goes_on);
    if (goes_on && command->length <= LONGEST_COMMAND)
        return;
    if (command->length <= LONGEST_COMMAND)
        read_commands(transcript, text_string(command));
    text_truncate(command, 0);
}

void transcript_begin_run(struct transcript *transcript, string_list *settings)
{
    if (transcript->continued.length)
        transcript_read(transcript, "");
    for (const char *const *name = sweep_setting_names; *name; name++) {
        const char *value = variable_get(&transcript->for_next_run, *name);
        value = value ? value : variable_get(&transcript->exported, *name);
        if (value && *value)
            variable_set(settings, *name, value);
    }
    forget_command(transcript);
}
