/* Prints progress, results, errors and help. */
#pragma once

#include <stdio.h>

#include "cli/arguments.h"

/* The width in columns, or 0 unless the stream is a terminal that can move its cursor. */
int terminal_width(FILE *stream);
/* Prints progress to stderr. On a terminal, each line replaces the last, and NULL clears it. */
void terminal_progress(const char *line);
/* Prints a line to stderr that progress does not overwrite. */
void terminal_note(const char *line);
/* Prints to stdout. Returns the exit code. */
int terminal_print(const char *text);
struct report_style terminal_style(FILE *stream, const char *folder);
/* Both return the exit code that the verdict calls for. */
int terminal_verdict(FILE *stream, const char *report, int verdict);
/* `folder` is where the reports were saved, and `source` where a saved result was read from. Either may be NULL. */
int terminal_report(FILE *stream, enum format format, const struct result *result, const char *folder,
                    const char *source);
/* Prints an error to stderr, and returns EXIT_USAGE. */
int terminal_error(const char *message);
/* Parses a command's flags. Returns -1 to continue, or the exit code after it has printed an error or the help. The
 * help has `about` before the flags and `examples` after them. */
int terminal_parse_arguments(struct arguments *arguments, int command, int argc, char **argv, const char *about,
                             const char *examples);
