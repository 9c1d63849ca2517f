#include "base/json.h"

#include "base/text.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    AUTO_TEXT plain = {0};
    text_add_plain(&plain, text);
    return json_string(text_string(&plain));
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_int(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

int64_t json_count_up(json_t *counts, const char *key, int64_t more)
{
    int64_t before = MAX(json_get_int(counts, key), 0);
    json_object_set_new(counts, key, json_integer(before + more));
    return before;
}

struct refusal json_refusal(const json_error_t *reason)
{
    struct refusal refusal;
    if (json_error_code(reason) == json_error_stack_overflow)
        snprintf(refusal.text, sizeof refusal.text, "nested more than %d deep", JSON_PARSER_MAX_DEPTH);
    else
        snprintf(refusal.text, sizeof refusal.text, "this is not JSON: %s", reason->text);
    return refusal;
}

json_t *json_member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, json_object());
    return json_object_get(object, key);
}

void json_group_add(json_t *groups, const char *key, json_t *value)
{
    if (!json_object_get(groups, key))
        json_object_set_new_nocheck(groups, key, json_array());
    json_array_append_new(json_object_get(groups, key), value);
}

static int append(const char *bytes, size_t length, void *text)
{
    text_add_bytes(text, bytes, length);
    return 0;
}

static char *dump(const json_t *value, size_t layout)
{
    struct text text = {0};
    /* Ten digits are more than any clock here resolves, and print 235.26 as it was read. */
    json_dump_callback(value, append, &text, layout | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    text_add(&text, "\n");
    return text_take(&text);
}

char *json_line(const json_t *value)
{
    return dump(value, JSON_COMPACT);
}

char *json_document(const json_t *value)
{
    return dump(value, JSON_INDENT(2));
}

void json_trim_nulls(json_t *array)
{
    for (size_t count = json_array_size(array); count && json_is_null(json_array_get(array, count - 1)); count--)
        json_array_remove(array, count - 1);
}
