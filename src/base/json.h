/* Helpers for jansson. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

#define AUTO_JSON json_auto_t

/* A JSON string. Bytes that are not UTF-8 are replaced. NULL gives null. */
json_t *json_text(const char *text);
/* These three return NULL, -1 or false if the member is absent or has another type. */
const char *json_get_text(const json_t *object, const char *key);
int64_t json_get_int(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
/* Adds to the count under `key`, which starts at 0. Returns what it was before. */
int64_t json_count_up(json_t *counts, const char *key, int64_t more);
struct json_error_text {
    char text[JSON_ERROR_TEXT_LENGTH + 32];
};

/* Why jansson could not load a text, for a message. */
struct json_error_text json_describe_error(const json_error_t *reason);
/* The object under `key`, which starts empty. It is borrowed. */
json_t *json_member(json_t *object, const char *key);
/* Appends `value`, whose reference it takes, to the array under `key`, which starts empty. */
void json_group_add(json_t *groups, const char *key, json_t *value);
/* One line, or an indented document. Both end with a newline and are the caller's to free. */
char *json_line(const json_t *value);
char *json_document(const json_t *value);
/* Removes the nulls at the end of an array. */
void json_trim_nulls(json_t *array);
