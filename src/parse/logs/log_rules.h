/* Holding a line against the catalogue's signs. */
#pragma once

#include "base/regex.h"
#include "model/catalog.h"

struct signs {
    const struct catalog *catalog;

    LIST(struct regex *) each;
};

#define AUTO_SIGNS AUTO(signs_free) struct signs

/* It borrows the catalogue, and compiles nothing until the first line. */
static inline struct signs signs_of(const struct catalog *catalog)
{
    return (struct signs){.catalog = catalog};
}

void signs_free(struct signs *signs);
/* The first sign that the line shows, or NULL. `match` then has its named groups. */
const struct log_rule *signs_find(struct signs *signs, const char *line, const struct regex **match);
/* Its own, or else its cause's. */
int sign_status(const struct catalog *catalog, const struct log_rule *sign);
