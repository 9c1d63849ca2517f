/* Finds the columns of an nccl-tests table, which depend on the release and the flags, and reads a row with them. */
#pragma once

#include "model/sweep.h"

enum column {
    COLUMN_SIZE,
    COLUMN_COUNT,
    COLUMN_TYPE,
    COLUMN_REDOP,
    COLUMN_ROOT,
    COLUMN_TIME,
    COLUMN_CPUTIME,
    COLUMN_ALGBW,
    COLUMN_BUSBW,
    COLUMN_WRONG,
    COLUMN_ERROR,
    COLUMN_MIN,
    COLUMN_MAX,
    COLUMN_P99,
    COLUMN_CV,
    COLUMN_TIMESTAMP,
    COLUMN_OTHER,
    COLUMN_EXTRA /* a word after the last column that we know, which may or may not have a cell under it */
};

enum row_state {
    ROW_WHOLE,
    ROW_PARTIAL, /* valid so far, but its end is missing */
    ROW_GARBLED
};

/* `text` starts at the word "size". False if the header lacks a column that the metrics need. */
bool columns_from_header(const char *text, choice_list *columns);
/* For rows that were pasted without their header. False if the row has no layout that nccl-tests ever had. */
bool columns_from_row(const char *text, choice_list *columns);
/* `text` starts at the size. `row` is initialised by the caller, and is filled only in part unless it is whole. */
enum row_state columns_read_row(const choice_list *columns, const char *text, struct row *row);
