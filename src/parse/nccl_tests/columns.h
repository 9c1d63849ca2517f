/* The columns of an nccl-tests table, which differ between releases and flags, and reading one row by them. */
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
    ROW_PARTIAL, /* right as far as it goes */
    ROW_GARBLED
};

/* `text` starts at the word "size". False if it lacks the columns that a figure needs. */
bool columns_from_header(const char *text, choice_list *columns);
/* For rows that were pasted without their header. False if the row has no layout that nccl-tests ever had. */
bool columns_from_row(const char *text, choice_list *columns);
/* `text` starts at the size. `row` is initialised by the caller, and is filled only in part unless it is whole. */
enum row_state columns_read_row(const choice_list *columns, const char *text, struct row *row);
