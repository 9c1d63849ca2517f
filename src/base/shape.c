#include "base/shape.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_tree.h"
#include "base/text.h"

typedef LIST(char) any_list;

size_t field_item_size(const struct field *field)
{
    static const size_t sizes[] = {
        [FIELD_TEXT] = sizeof(char *),   [FIELD_BOOL] = sizeof(bool),
        [FIELD_INT] = sizeof(int64_t),   [FIELD_BYTES] = sizeof(int64_t),
        [FIELD_REAL] = sizeof(double),   [FIELD_SECONDS] = sizeof(double),
        [FIELD_CHOICE] = sizeof(int),    [FIELD_VARIABLES] = sizeof(string_list),
        [FIELD_TREE] = sizeof(json_t *),
    };
    return field->kind == FIELD_RECORD ? field->shape->size : sizes[field->kind];
}

static void item_init(const struct field *field, void *item)
{
    memset(item, 0, field_item_size(field));
    if (field->kind == FIELD_INT || field->kind == FIELD_BYTES)
        *(int64_t *)item = UNKNOWN;
    else if (field->kind == FIELD_REAL || field->kind == FIELD_SECONDS)
        *(double *)item = NAN;
    else if (field->kind == FIELD_CHOICE)
        *(int *)item = UNKNOWN;
    else if (field->kind == FIELD_RECORD)
        shape_init(field->shape, item);
}

void shape_init(const struct shape *shape, void *record)
{
    memset(record, 0, shape->size);
    for (const struct field *field = shape->fields; field->key; field++)
        if (!field->list)
            item_init(field, (char *)record + field->offset);
}

void *field_push(const struct field *field, void *list)
{
    void *item = list_push(list, field_item_size(field));
    item_init(field, item);
    return item;
}

static void item_free(const struct field *field, void *item)
{
    if (field->kind == FIELD_TEXT)
        replace_string(item, NULL);
    else if (field->kind == FIELD_RECORD)
        shape_clear(field->shape, item);
    else if (field->kind == FIELD_VARIABLES)
        strings_free(item);
    else if (field->kind == FIELD_TREE)
        json_decref(*(json_t **)item);
}

void field_pop(const struct field *field, void *slot)
{
    any_list *list = slot;
    item_free(field, list->at + --list->count * field_item_size(field));
}

void field_clear(const struct field *field, void *slot)
{
    if (!field->list) {
        item_free(field, slot);
        item_init(field, slot);
        return;
    }
    any_list *list = slot;
    for (size_t i = 0; i < list->count; i++)
        item_free(field, list->at + i * field_item_size(field));
    list_free(list);
}

void shape_clear(const struct shape *shape, void *record)
{
    for (const struct field *field = shape->fields; field->key; field++)
        field_clear(field, (char *)record + field->offset);
}

static void item_copy(const struct field *field, void *copy, const void *item)
{
    if (field->kind == FIELD_TEXT)
        *(char **)copy = xstrdup(*(char *const *)item);
    else if (field->kind == FIELD_RECORD)
        shape_copy(field->shape, copy, item);
    else if (field->kind == FIELD_VARIABLES)
        EACH (variable, (const string_list *)item)
            strings_add(copy, *variable);
    else if (field->kind == FIELD_TREE)
        *(json_t **)copy = json_deep_copy(*(json_t *const *)item);
    else
        memcpy(copy, item, field_item_size(field));
}

void shape_copy(const struct shape *shape, void *copy, const void *record)
{
    shape_init(shape, copy);
    for (const struct field *field = shape->fields; field->key; field++) {
        void *to = (char *)copy + field->offset;
        const void *from = (const char *)record + field->offset;
        const any_list *list = from;
        if (!field->list)
            item_copy(field, to, from);
        else
            for (size_t i = 0; i < list->count; i++)
                item_copy(field, field_push(field, to), list->at + i * field_item_size(field));
    }
}

static json_t *item_write(const struct field *field, const void *item)
{
    switch (field->kind) {
    case FIELD_TEXT:
        return json_text(*(char *const *)item);
    case FIELD_BOOL:
        return json_boolean(*(const bool *)item);
    case FIELD_INT:
    case FIELD_BYTES:
        return *(const int64_t *)item < 0 ? json_null() : json_integer(*(const int64_t *)item);
    case FIELD_REAL:
    case FIELD_SECONDS:
        return isfinite(*(const double *)item) ? json_real(*(const double *)item) : json_null();
    case FIELD_CHOICE:
        return json_text(*(const int *)item < 0 ? NULL : field->choices[*(const int *)item]);
    case FIELD_RECORD:
        return shape_write(field->shape, item);
    case FIELD_VARIABLES:
        return tree_of_pairs(item);
    case FIELD_TREE:
        return *(json_t *const *)item ? json_deep_copy(*(json_t *const *)item) : json_null();
    }
    return json_null();
}

static bool is_empty(const json_t *value)
{
    return json_is_null(value) || json_is_false(value) || (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

json_t *shape_write(const struct shape *shape, const void *record)
{
    json_t *object = json_object();
    for (const struct field *field = shape->fields; field->key; field++) {
        const void *slot = (const char *)record + field->offset;
        AUTO_JSON *value = field->list ? json_array() : item_write(field, slot);
        const any_list *list = slot;
        for (size_t i = 0; field->list && i < list->count; i++)
            json_array_append_new(value, item_write(field, list->at + i * field_item_size(field)));
        if (!((shape->quiet || field->quiet) && is_empty(value)))
            json_object_set(object, field->key, value);
    }
    return object;
}

void shape_visit_texts(const struct shape *shape, void *record, void (*visit)(void *, const char *, char **),
                       void *owner)
{
    for (const struct field *field = shape->fields; field->key; field++) {
        char *slot = (char *)record + field->offset;
        any_list items = field->list ? *(any_list *)slot : (any_list){slot, 1};
        for (size_t i = 0; i < items.count; i++) {
            void *item = items.at + i * field_item_size(field);
            if (field->kind == FIELD_TEXT && *(char **)item)
                visit(owner, field->key, item);
            else if (field->kind == FIELD_RECORD)
                shape_visit_texts(field->shape, item, visit, owner);
            else if (field->kind == FIELD_VARIABLES)
                EACH (variable, (string_list *)item)
                    visit(owner, field->key, variable);
        }
    }
}
