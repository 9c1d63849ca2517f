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

struct json_error_text {
    char text[JSON_ERROR_TEXT_LENGTH + 32];
};

/* Why jansson could not load a text, for a message. */
struct json_error_text json_describe_error(const json_error_t *reason);
/* The object under `key`, which starts empty. It is borrowed. */
json_t *json_member(json_t *object, const char *key);
/* One line, or an indented document. Both end with a newline and are the caller's to free. */
char *json_line(const json_t *value);
char *json_document(const json_t *value);
/* Removes the nulls at the end of an array. */
void json_trim_nulls(json_t *array);
