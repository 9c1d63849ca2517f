/* The messages between the operator's command, the agents, the one of them that leads, and their workers. Each is a
 * JSON object with a "type". An agent is known by its tag: its node's name, or under mpirun its rank.
 *
 * Over the launcher's line, the agent's stdin and stdout. Under srun all agents read all of it, hence "to".
 * command -> agent  call      epoch, secret, silence_s, ports, interface, listen, exclusive, guarded
 *                   lead      to, request, catalog, members, ...  see lead.h
 *                   follow    epoch, place
 *                   piece     to, and the next piece of --libs     see shelf.h
 *                   stop      to
 *                   an empty line, to show that it lives; the end of the input, to dismiss it
 * agent -> command  started   and from the script before it, plain words: see launch/delivery.c
 *                   here      epoch, machine, place, busy, lead_lives     the answer to a call
 *                   trouble   cause, detail                     it can't take part
 *                   leaving                                     it got SIGTERM
 * lead -> command   leading, alive, fact (record), log (node, line), fetch (number), detached (folder, pid), and last
 *                   done      resigned: why, if it wants another to lead; lost_touch: those nodes had been reached
 *
 * Over the control channel, bootstrap/wire.h.
 * agent -> lead     join      epoch, tag, host, place
 *                   leaving
 *                   answer    error                         to a piece
 *                   exchange  job, process, value, everyone
 *                   fact      job, process, record          of a link task, a report: see measure/link.h
 *                   log       job, process, line
 *                   route     job, process, route           what NCCL's log showed of its paths
 *                   stopped   job, process, stop            a `struct stop`; a worker that finishes has none
 *                   ended     job, process                  always, and last
 * lead -> agent     start     job, task, env, processes, local_processes, nodes, doing, within_s,
 *                             in_step, workers: [{process, first_gpu, nic, pci}]
 *                   values    job, values, everyone         the answer to an exchange, without the nulls at its end
 *                   stop      job, grace_s, accuse          `accuse`: whoever does not speak in that time is silent
 *                   piece
 *                   resign                                  it leads no longer, by its own choice
 *
 * Over descriptor 3.
 * agent -> worker   the start message with node and its entry of workers; then values
 * worker -> agent   exchange, fact, stopped, finished, and
 *                   doing     doing, within_s               its next deadline
 *                   litter    path                          to be removed at the end, should the worker not get to it
 *
 * A task has one key: profile, probe, doctor, sweep, link, external, python or containers. */
#pragma once

#include "base/json.h"
#include "base/text.h"

static inline bool message_is(const json_t *message, const char *type)
{
    return streq(json_get_text(message, "type"), type);
}

/* What agents print shares a stream with login banners, and srun cuts long lines and mixes the pieces. So a message
 * goes as short lines of "@shakedown TAG + PIECE", with a dot for the plus on the last. */
#define FRAME_MARK "@shakedown "

/* The command line of an agent on this machine. */
void agent_words(const char *tag, double silence_s, string_list *words);
/* The caller frees it. */
char *frame_message(const char *tag, const json_t *message);

struct frame {
    char tag[400];
    const char *piece; /* in the line */
    bool last;
};

/* False for any other line. */
bool frame_read(const char *line, struct frame *frame);
