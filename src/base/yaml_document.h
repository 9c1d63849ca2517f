/* Loads a YAML file as a JSON tree, with the line number of each value. Every scalar is a string, so `no` and `010`
 * keep their spelling until a shape gives them a type. An empty value is the empty string. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/map.h"

struct document {
    char *name;
    json_t *root; /* an empty object for an empty file */
    /* The keys of these two are the addresses of the values. */
    struct map lines, unquoted;
};

#define AUTO_DOCUMENT AUTO(document_free) struct document

/* Reads the file at `name`, or `content` if that is not NULL. It must be freed even if this fails. */
bool document_load(struct document *document, const char *name, const char *content, struct error *err);
/* The line number of a value in the tree. For a member of a mapping, it is the line of the key. */
int64_t document_line(const struct document *document, const json_t *value);
/* A copy of a value in which unquoted numbers, booleans and nulls have their YAML types. */
json_t *document_typed(const struct document *document, const json_t *value);
/* Whether the value is an unquoted `null` or `~`. */
bool document_is_null(const struct document *document, const json_t *value);
void document_free(struct document *document);
