#include "base/yaml_document.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/limits.h"
#include "base/lines.h"
#include "base/regex.h"
#include "base/units.h"

struct loader {
    struct document *document;
    const char *source;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors;
    int64_t alias_bytes_left; /* the bytes that aliases may still repeat */
    struct error *err;
};

static struct label address_key(const json_t *value)
{
    struct label key;
    snprintf(key.text, sizeof key.text, "%p", (const void *)value);
    return key;
}

static void note_line(struct loader *loader, const json_t *value, size_t line)
{
    map_put(&loader->document->lines, address_key(value).text, (int64_t)line);
}

int64_t document_line(const struct document *document, const json_t *value)
{
    return map_get(&document->lines, address_key(value).text, 1);
}

static bool is_unquoted(const struct document *document, const json_t *value)
{
    return map_get(&document->unquoted, address_key(value).text, false);
}

static size_t event_line(const struct loader *loader)
{
    return loader->event.start_mark.line + 1;
}

/* The first line, up to `last`, that opens or closes a block of code in Markdown; or 0. */
static size_t fence_line(const char *source, size_t last)
{
    for (size_t line = 1; line <= last && *source; line++) {
        source += strspn(source, " ");
        if (starts_with(source, "```") || starts_with(source, "~~~"))
            return line;
        source += strcspn(source, "\n");
        source += *source != '\0';
    }
    return 0;
}

static bool next_event(struct loader *loader)
{
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(&loader->parser, &loader->event))
        return true;
    const yaml_parser_t *parser = &loader->parser;
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) /* this kind of error has a byte offset and no line */
        for (size_t i = 0; i < parser->problem_offset && loader->source[i]; i++)
            line += loader->source[i] == '\n';
    size_t fence = fence_line(loader->source, line);
    if (fence)
        return FAIL(loader->err, "%s:%zu: this is a Markdown fence, not YAML; keep only the lines between the fences",
                    loader->document->name, fence);
    if (strstr(parser->problem, "UTF-8")) {
        AUTO_FREE char *command = utf8_conversion_command(loader->document->name, "WINDOWS-1252");
        return FAIL(loader->err,
                    "%s:%zu: this line is not UTF-8. Save the file as UTF-8, or convert it from its own encoding, for "
                    "example with `%s`",
                    loader->document->name, line, command);
    }
    const char *hint = strstr(loader->source, "\n\t") ? " (indent with spaces, not tabs)" : "";
    return FAIL(loader->err, "%s:%zu: this is not YAML: %s%s", loader->document->name, line, parser->problem, hint);
}

static bool check_depth(const struct loader *loader, int depth)
{
    return depth <= MOST_YAML_DEPTH || FAIL(loader->err, "%s:%zu: nested more than %d deep", loader->document->name,
                                            event_line(loader), MOST_YAML_DEPTH);
}

/* What an alias repeats counts against the limits as if it were written out. */
static bool check_alias_size(struct loader *loader, json_t *value, size_t key_length, int depth)
{
    const char *key;
    size_t index;
    json_t *member;
    loader->alias_bytes_left -= (int64_t)(1 + key_length + json_string_length(value));
    if (loader->alias_bytes_left < 0)
        return FAIL(loader->err, "%s:%zu: aliases repeat more than the limit of %s", loader->document->name,
                    event_line(loader), bytes_label(MOST_YAML_BYTES).text);
    json_object_foreach (value, key, member)
        if (!check_alias_size(loader, member, strlen(key), depth + 1))
            return false;
    json_array_foreach (value, index, member)
        if (!check_alias_size(loader, member, 0, depth + 1))
            return false;
    return check_depth(loader, depth + !json_is_string(value));
}

static json_t *load_value(struct loader *loader, int depth);

static bool load_member(struct loader *loader, json_t *mapping, int depth)
{
    const char *name = loader->document->name;
    size_t line = event_line(loader);
    if (loader->event.type != YAML_SCALAR_EVENT)
        return FAIL(loader->err, "%s:%zu: a key must be a plain word", name, line);
    AUTO_FREE char *key = xstrdup((const char *)loader->event.data.scalar.value);
    const json_t *earlier = json_object_get(mapping, key);
    if (earlier)
        return FAIL(loader->err, "%s:%zu: '%s' is already set on line %" PRId64, name, line, key,
                    document_line(loader->document, earlier));
    json_t *value = next_event(loader) ? load_value(loader, depth) : NULL;
    if (value) {
        note_line(loader, value, line);
        json_object_set_new(mapping, key, value);
    }
    return value != NULL;
}

/* YAML's `<<: *anchor` gives a mapping the keys that it does not set itself. */
static bool merge_keys(struct loader *loader, json_t *mapping)
{
    AUTO_JSON *merged = json_incref(json_object_get(mapping, "<<"));
    if (!merged)
        return true;
    if (!json_is_object(merged))
        return FAIL(loader->err, "%s:%" PRId64 ": << needs the alias of one mapping", loader->document->name,
                    document_line(loader->document, merged));
    json_object_del(mapping, "<<");
    return json_object_update_missing(mapping, merged) == 0;
}

static bool load_children(struct loader *loader, json_t *parent, int depth)
{
    if (!check_depth(loader, depth))
        return false;
    while (next_event(loader)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT || loader->event.type == YAML_SEQUENCE_END_EVENT)
            return merge_keys(loader, parent);
        if (json_is_object(parent) ? !load_member(loader, parent, depth)
                                   : json_array_append_new(parent, load_value(loader, depth)) != 0)
            return false;
    }
    return false;
}

/* YAML does not take curly quotes as quotes, and would leave them in the value. Returns NULL if the text has none. */
static json_t *strip_curly_quotes(const char *text)
{
    static const char *const pairs[][2] = {{"\u201c", "\u201d"}, {"\u2018", "\u2019"}, {"\u201e", "\u201c"}};
    enum { QUOTE = 3 };
    size_t length = strlen(text);
    for (size_t i = 0; i < COUNT_OF(pairs) && length >= 2UL * QUOTE; i++)
        if (starts_with(text, pairs[i][0]) && streq(text + length - QUOTE, pairs[i][1]))
            return json_stringn(text + QUOTE, length - 2UL * QUOTE);
    return NULL;
}

static json_t *load_scalar(struct loader *loader)
{
    const char *text = (const char *)loader->event.data.scalar.value;
    bool plain = loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    json_t *stripped = plain ? strip_curly_quotes(text) : NULL, *value = stripped ? stripped : json_text(text);
    /* Every scalar gets an entry, because it may have the address of one that was freed. */
    map_put(&loader->document->unquoted, address_key(value).text, plain && !stripped);
    return value;
}

/* The value that starts at the current event. */
static json_t *load_value(struct loader *loader, int depth)
{
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_ALIAS_EVENT) {
        json_t *anchored = json_object_get(loader->anchors, (const char *)event->data.alias.anchor);
        if (!anchored)
            error_set(loader->err, NULL, "%s:%zu: no anchor is named '%s'", loader->document->name, event_line(loader),
                      (const char *)event->data.alias.anchor);
        return anchored && check_alias_size(loader, anchored, 0, depth) ? json_incref(anchored) : NULL;
    }
    bool scalar = event->type == YAML_SCALAR_EVENT, mapping = event->type == YAML_MAPPING_START_EVENT;
    AUTO_FREE char *anchor = xstrdup((const char *)(scalar    ? event->data.scalar.anchor
                                                    : mapping ? event->data.mapping_start.anchor
                                                              : event->data.sequence_start.anchor));
    AUTO_JSON *value = scalar ? load_scalar(loader) : mapping ? json_object() : json_array();
    note_line(loader, value, event_line(loader));
    if (!scalar && !load_children(loader, value, depth + 1))
        return NULL;
    if (anchor)
        json_object_set(loader->anchors, anchor, value);
    return json_incref(value);
}

static bool load_stream(struct loader *loader)
{
    struct document *document = loader->document;
    while (next_event(loader)) {
        const yaml_event_t *event = &loader->event;
        if (event->type == YAML_STREAM_END_EVENT)
            return true;
        bool empty = event->type == YAML_SCALAR_EVENT && !event->data.scalar.length;
        if (empty || event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT ||
            event->type == YAML_DOCUMENT_END_EVENT)
            continue;
        if (document->root)
            return FAIL(loader->err, "%s:%zu: a second YAML document starts here; a file may have only one",
                        document->name, event_line(loader));
        document->root = load_value(loader, 0);
        if (!document->root)
            return false;
    }
    return false;
}

/* Comments are never used, so bytes in them that are not UTF-8 must not make libyaml refuse the file. */
static void blank_invalid_comment(char *line)
{
    AUTO_JSON *utf8 = json_string(line);
    char *comment = utf8 ? NULL : *line == '#' ? line : strstr(line, " #");
    size_t quotes = 0;
    for (const char *c = line; comment && c < comment; c++)
        quotes += *c == '"' || *c == '\'';
    for (char *c = comment; c && *c && quotes % 2 == 0; c++)
        *c = (char)((unsigned char)*c < 0x80 ? *c : '?');
}

static bool read_source(const char *name, const char *content, struct text *source, struct error *err)
{
    AUTO_LINES lines = {0};
    if (content ? !lines_open_string(&lines, name, content, SIZE_MAX, err)
                : !lines_open_whole(&lines, name, MOST_YAML_BYTES, err))
        return false;
    while (lines_next(&lines)) {
        blank_invalid_comment(lines.line.data);
        text_add(source, "%s\n", lines.line.data);
    }
    return lines_check(&lines, err);
}

/* JSON escapes a character beyond U+FFFF as a surrogate pair, which YAML refuses. This puts in YAML's own escape. */
static void rewrite_surrogate_pairs(struct text *source)
{
    AUTO_JSON *json = json_loads(text_string(source), 0, NULL);
    if (!json)
        return;
    AUTO_FREE char *whole = text_take(source);
    struct regex *escape = regex_create_or_abort("\\\\(?:u([Dd][89ABab]..)\\\\u(....)|.)");
    const char *rest = whole;
    for (const char *end = strchr(rest, '\0'); regex_find_from(escape, rest, (size_t)(end - rest), 0);
         rest = regex_end(escape, 0)) {
        AUTO_FREE char *high = regex_text(escape, 1), *low = regex_text(escape, 2);
        text_add_bytes(source, rest, (size_t)((high ? regex_start : regex_end)(escape, 0) - rest));
        if (high)
            text_add(source, "\\U%08lX",
                     0x10000 + ((strtoul(high, NULL, 16) & 0x3ff) << 10 | (strtoul(low, NULL, 16) & 0x3ff)));
    }
    text_add(source, "%s", rest);
    regex_destroy(escape);
}

bool document_load(struct document *document, const char *name, const char *content, struct error *err)
{
    *document = (struct document){.name = xstrdup(name)};
    AUTO_TEXT source = {0};
    if (!read_source(name, content, &source, err))
        return false;
    rewrite_surrogate_pairs(&source);
    AUTO_JSON *anchors = json_object();
    struct loader loader = {.document = document,
                            .source = text_string(&source),
                            .anchors = anchors,
                            .alias_bytes_left = MOST_YAML_BYTES,
                            .err = err};
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)loader.source, source.length);
    bool loaded = load_stream(&loader);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    if (!document->root)
        document->root = json_object();
    return loaded;
}

void document_free(struct document *document)
{
    free(document->name);
    json_decref(document->root);
    map_free(&document->lines);
    map_free(&document->unquoted);
    *document = (struct document){0};
}

static json_t *typed_scalar(const char *text)
{
    if (!*text || streq(text, "~"))
        return json_null();
    if (!strcasecmp(text, "true") || !strcasecmp(text, "false"))
        return json_boolean(!strcasecmp(text, "true"));
    /* An octal number, as in the defaultMode of a Kubernetes volume. */
    if (text[0] == '0' && text[1] && !text[strspn(text, "01234567")])
        return json_integer(strtoll(text, NULL, 8));
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    return value ? value : json_string(text);
}

json_t *document_typed(const struct document *document, const json_t *value)
{
    const char *key;
    size_t index;
    json_t *member;
    if (json_is_string(value))
        return is_unquoted(document, value) ? typed_scalar(json_string_value(value)) : json_deep_copy(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    json_object_foreach ((json_t *)value, key, member)
        json_object_set_new(copy, key, document_typed(document, member));
    json_array_foreach (value, index, member)
        json_array_append_new(copy, document_typed(document, member));
    return copy;
}

bool document_is_null(const struct document *document, const json_t *value)
{
    const char *text = json_string_value(value);
    return (streq(text, "~") || streq(text, "null")) && is_unquoted(document, value);
}
