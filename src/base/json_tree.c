#include "base/json_tree.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/text.h"

json_t *tree_at(const json_t *tree, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *member = json_object_getn(tree, path, length);
    return path[length] ? tree_at(member, path + length + 1) : member;
}

const char *tree_text(const json_t *tree, const char *path)
{
    return json_string_value(tree_at(tree, path));
}

json_t *tree_find(const json_t *list, const char *key, const char *value)
{
    json_t *item;
    EACH_JSON (item, list)
        if (streq(json_get_text(item, key), value))
            return item;
    return NULL;
}

static void merge_item(json_t *list, const json_t *item, size_t earlier)
{
    const char *key = json_get_text(item, "mountPath") ? "mountPath" : "name";
    json_t *match = tree_find(list, key, json_get_text(item, key));
    for (size_t i = 0; i < earlier && !match; i++)
        if (json_equal(json_array_get(list, i), item))
            return;
    if (match)
        tree_merge(match, item);
    else
        json_array_append_new(list, json_deep_copy(item));
}

void tree_merge(json_t *tree, const json_t *patch)
{
    const char *key;
    json_t *value, *item;
    json_object_foreach ((json_t *)patch, key, value) {
        json_t *old = json_object_get(tree, key);
        size_t earlier = json_array_size(old);
        if (json_is_null(value)) {
            json_object_del(tree, key);
        } else if (json_is_object(value)) {
            if (!json_is_object(old))
                json_object_set_new(tree, key, json_object());
            tree_merge(json_object_get(tree, key), value);
        } else if (json_is_array(value) && json_is_array(old)) {
            EACH_JSON (item, value)
                merge_item(old, item, earlier);
        } else {
            json_object_set_new(tree, key, json_deep_copy(value));
        }
    }
}

void tree_merge_new(json_t *tree, json_t *patch)
{
    tree_merge(tree, patch);
    json_decref(patch);
}

json_t *tree_of_pairs(const string_list *pairs)
{
    json_t *mapping = json_object();
    EACH (pair, pairs) {
        size_t length = strcspn(*pair, "=");
        AUTO_FREE char *name = xstrndup(*pair, length);
        json_object_set_new(mapping, name, json_text(*pair + length + 1));
    }
    return mapping;
}

static int append(void *text, unsigned char *bytes, size_t length)
{
    text_add_bytes(text, (const char *)bytes, length);
    return 1;
}

/* Whether a YAML 1.1 parser could take the unquoted text for a number, a date, a boolean or null. */
static bool is_ambiguous(const char *text)
{
    static const char *const words[] = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!strcasecmp(text, words[i]))
            return true;
    return !isalpha((unsigned char)*text) && *text != '/';
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool is_text)
{
    yaml_event_t event;
    yaml_scalar_style_t style = !is_text             ? YAML_PLAIN_SCALAR_STYLE
                                : strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
                                : is_ambiguous(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                                     : YAML_ANY_SCALAR_STYLE;
    yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, (int)strlen(text), 1, 1, style);
    yaml_emitter_emit(emitter, &event);
}

static void emit(yaml_emitter_t *emitter, const json_t *value)
{
    yaml_event_t event;
    const char *key;
    json_t *member;
    if (json_is_object(value)) {
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_MAPPING_STYLE);
        yaml_emitter_emit(emitter, &event);
        json_object_foreach ((json_t *)value, key, member) {
            emit_scalar(emitter, key, true);
            emit(emitter, member);
        }
        yaml_mapping_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else if (json_is_array(value)) {
        yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE);
        yaml_emitter_emit(emitter, &event);
        EACH_JSON (member, value)
            emit(emitter, member);
        yaml_sequence_end_event_initialize(&event);
        yaml_emitter_emit(emitter, &event);
    } else {
        AUTO_FREE char *other = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        emit_scalar(emitter, other ? other : json_string_value(value), !other);
    }
}

char *tree_yaml(const json_t *tree)
{
    struct text text = {0};
    yaml_emitter_t emitter;
    yaml_event_t event;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append, &text);
    yaml_emitter_set_width(&emitter, -1);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 0);
    yaml_emitter_emit(&emitter, &event);
    emit(&emitter, tree);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_delete(&emitter);
    return text_take(&text);
}
