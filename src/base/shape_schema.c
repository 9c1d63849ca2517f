#include "base/shape_schema.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

struct writer {
    enum schema_kind kind;
    json_t *definitions;
    struct set shapes; /* the addresses of those that have a definition */
    string_list names; /* of their definitions, in the same order */
};

static void describe_record(struct writer *writer, const struct shape *shape, json_t *schema);

/* A shape is defined once, under the first key that has it. */
static json_t *reference(struct writer *writer, const struct field *field)
{
    struct label address;
    snprintf(address.text, sizeof address.text, "%p", (const void *)field->shape);
    if (set_add(&writer->shapes, address.text)) {
        AUTO_TEXT name = {0};
        text_add(&name, "%s", field->key);
        while (json_object_get(writer->definitions, name.data))
            text_add(&name, "_");
        json_t *definition = json_object();
        strings_add(&writer->names, name.data);
        json_object_set_new(writer->definitions, name.data, definition);
        describe_record(writer, field->shape, definition);
    }
    return json_pack("{so}", "$ref",
                     json_sprintf("#/$defs/%s", writer->names.at[set_position(&writer->shapes, address.text)]));
}

static json_t *type_schema(const char *type, const char *other)
{
    return other ? json_pack("{s[ss]}", "type", type, other) : json_pack("{ss}", "type", type);
}

static json_t *bound(double value)
{
    return value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *number_schema(const struct field *field, const char *other)
{
    json_t *schema = type_schema(field->kind == FIELD_INT || field->kind == FIELD_BYTES ? "integer" : "number", other);
    json_object_set_new(schema, "minimum", bound(field->least));
    if (field->most > 0)
        json_object_set_new(schema, "maximum", bound(field->most));
    return schema;
}

static json_t *choice_schema(const struct field *field, bool nullable)
{
    json_t *choices = json_array();
    for (const char *const *choice = field->choices; *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    if (nullable)
        json_array_append_new(choices, json_null());
    return json_pack("{so}", "enum", choices);
}

static json_t *variables_schema(bool typed)
{
    if (!typed)
        return json_pack("{ss s{ss}}", "type", "object", "additionalProperties", "type", "string");
    return json_pack("{s[sss] s{s[sss]} s{ss}}", "type", "object", "array", "string", "additionalProperties", "type",
                     "string", "number", "boolean", "items", "type", "string");
}

static json_t *item_schema(struct writer *writer, const struct field *field, bool nullable)
{
    bool typed = writer->kind == SCHEMA_TYPED;
    const char *null = nullable ? "null" : NULL;
    switch (field->kind) {
    case FIELD_TEXT:
        if (typed && field->joined)
            return json_pack("{s[ss] s{ss}}", "type", "string", "array", "items", "type", "string");
        return type_schema("string", typed ? "number" : null);
    case FIELD_BOOL:
        return type_schema("boolean", NULL);
    case FIELD_INT:
    case FIELD_REAL:
        return number_schema(field, null);
    case FIELD_BYTES:
    case FIELD_SECONDS:
        return number_schema(field, typed ? "string" : null);
    case FIELD_CHOICE:
        return choice_schema(field, nullable);
    case FIELD_RECORD:
        return reference(writer, field);
    case FIELD_VARIABLES:
        return variables_schema(typed);
    case FIELD_TREE:
        break;
    }
    return type_schema("object", null);
}

static void describe_record(struct writer *writer, const struct shape *shape, json_t *schema)
{
    bool typed = writer->kind == SCHEMA_TYPED;
    AUTO_JSON *properties = json_object(), *required = json_array();
    for (const struct field *field = shape->fields; field->key; field++) {
        bool always_there = !typed && !shape->quiet && !field->quiet;
        bool nullable = field->list ? !typed && field->kind != FIELD_TEXT && field->kind != FIELD_CHOICE
                                    : always_there && !field->must_be_known;
        json_t *property = item_schema(writer, field, nullable);
        if (field->list) {
            json_t *item = property;
            property = type_schema("array", typed && field->kind != FIELD_RECORD ? "string" : NULL);
            json_object_set_new(property, "items", item);
        }
        json_object_set_new(properties, field->key, property);
        if (always_there || field->must_be_known || (typed && field->needed))
            json_array_append_new(required, json_string(field->key));
    }
    json_object_set_new(schema, "type", json_string("object"));
    json_object_set(schema, "properties", properties);
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    if (typed)
        json_object_set_new(schema, "additionalProperties", json_false());
}

json_t *shape_schema(const struct shape *shape, enum schema_kind kind, const char *title, const char *description)
{
    AUTO_JSON *definitions = json_object();
    struct writer writer = {.kind = kind, .definitions = definitions};
    json_t *schema = json_pack("{ss ss ss}", "$schema", "https://json-schema.org/draft/2020-12/schema", "title", title,
                               "description", description);
    describe_record(&writer, shape, schema);
    set_free(&writer.shapes);
    strings_free(&writer.names);
    json_object_set(schema, "$defs", definitions);
    return schema;
}
