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

struct json_error_text json_describe_error(const json_error_t *reason)
{
    struct json_error_text message;
    if (json_error_code(reason) == json_error_stack_overflow)
        snprintf(message.text, sizeof message.text, "nested more than %d deep", JSON_PARSER_MAX_DEPTH);
    else
        snprintf(message.text, sizeof message.text, "this is not JSON: %s", reason->text);
    return message;
}

json_t *json_member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, json_object());
    return json_object_get(object, key);
}

static char *dump(const json_t *value, size_t layout)
{
    /* Ten digits are more precise than any of our clocks, and print 235.26 exactly as it was read. */
    AUTO_FREE char *text = json_dumps(value, layout | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    return xformat("%s\n", text ? text : "");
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
