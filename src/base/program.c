#include "base/program.h"

#include <string.h>

#include "base/child.h"
#include "base/redact.h"

enum { MOST_OUTPUT_BYTES = 1 << 30, MOST_STDERR_BYTES = 600 };

struct program_state {
    struct program *program;
    struct child *child;
    uv_timer_t timer;
    struct child_end end;
    struct redactor redactor;
};

static void on_stdout(void *owner, const char *line)
{
    struct program_state *state = owner;
    struct program *program = state->program;
    if (program->output.length < MOST_OUTPUT_BYTES) {
        text_add(&program->output, "%s\n", line);
        uv_timer_again(&state->timer);
    }
    if (program->echo)
        puts(line);
}

static void on_stderr(void *owner, const char *line)
{
    struct program_state *state = owner;
    struct text *stderr_tail = &state->program->stderr_tail;
    if (state->program->echo)
        on_stdout(owner, line);
    if (!line[strspn(line, "- ")])
        return;
    AUTO_FREE char *clean = redact(&state->redactor, line);
    if (stderr_tail->length + strlen(clean) > MOST_STDERR_BYTES)
        text_truncate(stderr_tail, 0);
    text_add_item(stderr_tail, " ", "%.*s", MOST_STDERR_BYTES, clean);
}

static void on_exit_of_child(void *owner, const struct child_end *end)
{
    struct program_state *state = owner;
    state->end = *end;
    state->child = NULL;
    uv_close((uv_handle_t *)&state->timer, NULL);
}

static void on_timeout(uv_timer_t *timer)
{
    struct program_state *state = timer->data;
    state->program->timed_out = true;
    child_terminate(state->child, 2);
}

bool program_run(struct program *program, struct error *err)
{
    static const struct child_events events = {
        .on_line = on_stdout, .on_output = on_stderr, .on_end = on_exit_of_child};
    const char *name = program->words.at[0];
    struct program_state state = {.program = program};
    uv_loop_t loop;
    if (uv_loop_init(&loop) != 0)
        return FAIL_AS(err, "launch-failed", "cannot run %s: too many open files", name);
    state.child = child_start(&loop, &program->words, &program->variables, DIES_WITH_PARENT, &events, &state, err);
    bool started = state.child != NULL;
    if (started) {
        uint64_t silence_ms = (uint64_t)(program->silence_s * 1e3);
        uv_timer_init(&loop, &state.timer);
        state.timer.data = &state;
        uv_timer_start(&state.timer, on_timeout, silence_ms, silence_ms);
        if (program->on_start)
            program->on_start(program->owner, child_pid(state.child));
        if (program->input)
            child_write(state.child, program->input, strlen(program->input));
        child_close_input(state.child);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    redactor_free(&state.redactor);
    if (!started)
        return false;
    program->status = state.end.signal ? 0 : state.end.status;
    if (program->timed_out)
        return FAIL(err, "%s printed nothing for %g s, so it was stopped", name, program->silence_s);
    if (!state.end.signal && !state.end.status)
        return true;
    if (program->stderr_tail.length)
        return FAIL(err, "%s", program->stderr_tail.data);
    return FAIL(err, "%s ended with %s", name, child_end_label(&state.end).text);
}

void program_free(struct program *program)
{
    strings_free(&program->words);
    strings_free(&program->variables);
    text_free(&program->output);
    text_free(&program->stderr_tail);
}
