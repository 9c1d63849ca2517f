/* Finds the hosts in a hostfile that is a table, as a spreadsheet, sinfo or kubectl writes one. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct host_table {
    size_t columns; /* 0 until a header has been read */
    size_t host_column;
    char separator; /* a space stands for any run of blanks */
};

/* False unless the line is a header that has a column of hosts. */
bool host_table_read_header(struct host_table *table, const char *line);
/* The row's cell in the column of hosts; empty for an empty row. The caller frees it. NULL after an error. */
char *host_table_cell(const struct host_table *table, const char *row, struct error *err);
/* Whether a row above the header is a caption. A spreadsheet pads a caption with empty cells. */
bool host_table_is_caption(const struct host_table *table, const char *row);
