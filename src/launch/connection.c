/* The lines to the agents: writing messages to them, and telling their messages from what else comes back. */
#include <string.h>

#include "agent/protocol.h"
#include "base/shell.h"
#include "launch/launch.h"

enum { MOST_SAID = 500 };

static const double END_GRACE_S = 3;

static void other_text(void *owner, const char *printed)
{
    struct line *line = owner;
    struct launch *launch = line->launch;
    if (!printed[strspn(printed, " \r@")])
        return;
    AUTO_FREE char *text = redact(&launch->redactor, printed);
    if (line->said.length + strlen(text) > MOST_SAID)
        text_truncate(&line->said, 0);
    if (!strstr(text, "Permanently added") && !strstr(text, "lacks support for cpu binding"))
        text_add_item(&line->said, " ", "%.*s", (int)MIN(strcspn(text, "\r"), MOST_SAID), text);
    AUTO_FREE char *labelled = xformat("%s: %s", launch->seats.at[line->first_seat].node, text);
    launch->events->on_log(launch->owner, NULL, labelled);
}

static void text_arrived(void *owner, const char *text)
{
    struct line *line = owner;
    struct launch *launch = line->launch;
    struct frame frame;
    int64_t index = frame_read(text, &frame) ? json_get_int(launch->seat_indexes, frame.tag) : UNKNOWN;
    if (index < 0) {
        other_text(line, text);
        return;
    }
    struct seat *seat = &launch->seats.at[index];
    if (seat->line != line || seat->state == SEAT_OUT || seat->partial.length > LONGEST_WIRE_MESSAGE)
        return;
    seat->heard_s = launch->now_s;
    text_add_bytes(&seat->partial, frame.piece, strlen(frame.piece));
    if (!frame.last)
        return;
    AUTO_FREE char *whole = text_take(&seat->partial);
    AUTO_JSON *message = json_loads(whole, 0, NULL);
    if (message)
        seat_hear(launch, seat, message);
    else
        seat_hear_script(launch, seat, whole);
}

static void note_end(struct line *line)
{
    line->open = false;
    line->child = NULL;
    line->wire = NULL;
    line->ended_s = line->launch->now_s;
}

static void child_ended(void *owner, const struct child_end *end)
{
    struct line *line = owner;
    line->end = *end;
    note_end(line);
}

static struct line *add_line(struct launch *launch, struct seat *first, size_t seats)
{
    struct line *line = *PUSH(&launch->lines) = xcalloc(1, sizeof *line);
    *line =
        (struct line){.launch = launch, .first_seat = (size_t)(first - launch->seats.at), .seats = seats, .open = true};
    for (struct seat *seat = first; seat < first + seats; seat++) {
        seat->line = line;
        seat->state = SEAT_CALLING;
        seat->since_s = launch->now_s;
        seat->attempts++;
        text_truncate(&seat->partial, 0);
    }
    return line;
}

struct line *line_start(struct launch *launch, struct seat *first, size_t seats, const string_list *words,
                        enum parent_death_signal tether)
{
    static const struct child_events events = {.on_line = text_arrived, .on_output = other_text, .on_end = child_ended};
    /* With no terminal either, ssh and the jump hosts' ssh have no way to ask anything. */
    static char *no_prompt[] = {"SSH_ASKPASS_REQUIRE=never"};
    struct line *line = add_line(launch, first, seats);
    struct error err;
    line->child =
        child_start(&launch->loop, words, &(string_list){no_prompt, COUNT_OF(no_prompt)}, tether, &events, line, &err);
    if (!line->child) {
        note_end(line);
        text_add(&line->said, "%s", err.message);
    }
    return line;
}

void line_start_here(struct launch *launch, struct seat *seat)
{
    AUTO(strings_free) string_list words = {0};
    agent_words(seat->tag, launch->terms.silence_s, &words);
    line_start(launch, seat, 1, &words, UNTETHERED)->fed = true;
}

static void wire_spoke(void *line, struct control_conn *wire, json_t *message)
{
    if (json_get_text(message, "out"))
        text_arrived(line, json_get_text(message, "out"));
}

static void wire_ended(void *owner, struct control_conn *wire, const char *why)
{
    struct line *line = owner;
    text_add_item(&line->said, "; ", "%s", why);
    note_end(line);
}

void line_adopt(struct launch *launch, struct seat *seat, struct control_conn *wire)
{
    static const struct conn_events events = {.on_message = wire_spoke, .on_closed = wire_ended};
    struct line *line = add_line(launch, seat, 1);
    line->wire = wire;
    line->fed = true;
    conn_hand_over(wire, &events, line);
}

void line_send(struct line *line, const json_t *message)
{
    AUTO_JSON *wrapped = line->wire ? json_pack("{sO?}", "in", message) : NULL;
    if (line->wire)
        conn_send(line->wire, wrapped);
    else if (line->child && line->fed && message)
        child_send(line->child, json_incref((json_t *)message));
    else if (line->child && line->fed)
        child_write(line->child, "\n", 1);
}

void line_dismiss(struct line *line)
{
    AUTO_JSON *dismissal = json_pack("{sb}", "dismissed", true);
    line->fed = false;
    if (line->wire)
        conn_send(line->wire, dismissal);
    else if (line->child)
        child_close_input(line->child);
}

void line_end(struct line *line)
{
    line_dismiss(line);
    if (line->child) {
        child_terminate(line->child, END_GRACE_S);
    } else if (line->wire) {
        conn_close(line->wire);
        note_end(line);
    }
}

const char *line_last_words(struct line *line)
{
    if (!line->said.length)
        text_add(&line->said, "its launcher ended with %s", child_end_label(&line->end).text);
    return line->said.data;
}
