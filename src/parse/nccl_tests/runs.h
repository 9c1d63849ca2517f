/* The runs of nccl-tests in one log, and which of them each line belongs to.
 *
 * Runs usually follow each other. When nccl-tests was built without MPI, every process prints a run of its own, all
 * at once; those are told apart by their prefixes where they have any, and else by what each is still waiting for. */
#pragma once

#include "base/text.h"
#include "parse/logs/exit_messages.h"
#include "parse/logs/shell_commands.h"
#include "parse/nccl_tests/identify_collective.h"

struct run {
    struct sweep sweep;
    struct clues clues;
    choice_list columns;
    char *stream;
    int64_t task;
    int64_t first_line, last_line;
    bool has_settings, has_header, has_footer, has_average;
    bool interleaved;
    int64_t garbled_rows, first_garbled_line;
    int64_t odd_header_line; /* a header with columns that are missing or unknown, or 0 */
    int64_t tuned_bytes;     /* the size that the sweep's algorithm is of */
    struct node_routes routes;
    struct death death;
    bool silent; /* it printed nothing, and is known only from the report of its end */
    struct text partial_row;
    int64_t partial_line;
};

enum run_part { PART_NAME, PART_SETTINGS, PART_DEVICE, PART_HEADER, PART_ROW, PART_FOOTER, PART_AVERAGE };

struct runs {
    LIST(struct run *) all;
    json_t *latest; /* the index of each stream's newest run */
    int64_t line;
    struct transcript transcript;
    int hinted; /* from the lines since the last run began, for the one that comes next */
};

void runs_init(struct runs *runs);
void runs_free(struct runs *runs);
/* The newest run of a stream, or NULL. */
struct run *runs_latest(const struct runs *runs, const char *stream);
/* The run that takes a line of that kind, which may be a new one. `value` is a row's size or a device's rank. */
struct run *runs_place(struct runs *runs, const char *stream, int64_t task, enum run_part part, int64_t value);
/* The newest run of any stream, or NULL. */
struct run *runs_newest(const struct runs *runs);
/* A new run that takes none of the lines of a table. */
struct run *runs_begin_silent(struct runs *runs);
/* Gives a report to the run that it is about, which may be a new one, unless that has a weightier one. The report is
 * left for the caller to free. */
void runs_place_death(struct runs *runs, struct death *death);
/* Marks as interleaved the runs whose lines overlap, and those of any task but the first. */
void runs_find_interleaved(struct runs *runs);
