/* Changes that keep most of a text's structure, so that they get past its syntax to the code behind. */
#include <string.h>

#include "fuzz.h"

struct span {
    size_t start, end;
};

size_t fuzz_random(uint64_t *state, size_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return below ? (size_t)(*state >> 33) % below : 0;
}

/* The run of characters around a place that has none of `edges`. */
static struct span span_at(const struct text *text, size_t place, const char *edges)
{
    struct span span = {place, place};
    while (span.start && !strchr(edges, text->data[span.start - 1]))
        span.start--;
    while (span.end < text->length && !strchr(edges, text->data[span.end]))
        span.end++;
    return span;
}

/* A word, a number, or a short string with its quotes. */
static struct span word_at(const struct text *text, size_t place)
{
    return span_at(text, place, " \t\n,:=|[]{}()");
}

static struct span line_at(const struct text *text, size_t place)
{
    struct span span = span_at(text, place, "\n");
    span.end += span.end < text->length;
    return span;
}

/* In JSON on one line, the value of the next key, or else the word. */
static struct span value_after(const struct text *text, size_t place)
{
    const char *key_end = strstr(text_string(text) + place, "\":");
    if (!key_end)
        return word_at(text, place);
    struct span span = {.start = (size_t)(key_end + 2 - text->data)};
    json_error_t stop;
    AUTO_JSON *value = json_loads(key_end + 2, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &stop);
    span.end = span.start + (value ? (size_t)stop.position : 0);
    return span;
}

static void replace(struct text *text, struct span span, const char *bytes, size_t length)
{
    struct text changed = {0};
    text_add_bytes(&changed, text_string(text), span.start);
    text_add_bytes(&changed, bytes, length);
    text_add_bytes(&changed, text_string(text) + span.end, text->length - span.end);
    text_free(text);
    *text = changed;
}

static void replace_by(struct text *text, struct span span, const struct text *other, struct span piece)
{
    replace(text, span, text_string(other) + piece.start, piece.end - piece.start);
}

static const char *const values[] = {
    "null", "9223372036854775807", "0",  "1e308", "1e-308", "[{}]", "[null]", "[]", "{}", "\"\"", "\"x\"", "1", "2",
    "4096", "2147483648",          "-1", "true",  "false"};

void fuzz_sweep(const struct target *target, const struct text *seed, size_t value_count, struct set *seen)
{
    AUTO_FREE char *before = xstrdup("");
    for (const char *end = text_string(seed); (end = strstr(end + (*end != '\0'), "\":"));) {
        size_t place = (size_t)(end - seed->data);
        struct span name = span_at(seed, place, "\"");
        AUTO_FREE char *key = xstrndup(seed->data + name.start, name.end - name.start),
                       *pair = xformat("%s %s", before, key);
        replace_string(&before, key);
        for (size_t i = set_add(seen, pair) ? 0 : SIZE_MAX; i < MIN(value_count, COUNT_OF(values)); i++) {
            AUTO_TEXT input = {0};
            text_add_bytes(&input, seed->data, seed->length);
            replace(&input, value_after(seed, place), values[i], strlen(values[i]));
            fuzz_run(target, input.data, input.length);
        }
    }
}

void fuzz_mutate(struct text *input, const struct text *other, uint64_t *state)
{
    static const char *const words[] = {"",  "0", "-1", "nan", "inf", "99999999999999999999", "%s%n", "\xff", "\033[",
                                        "[", "]", "\"", "\\",  "\r",  "9223372036854775807",  "&a",   "*a",   "#"};
    size_t place = fuzz_random(state, input->length), there = fuzz_random(state, other->length);
    const char *value = values[fuzz_random(state, COUNT_OF(values))],
               *word = words[fuzz_random(state, COUNT_OF(words))];
    struct span line = line_at(input, place), one = {place, MIN(place + 1, input->length)};
    char byte = (char)fuzz_random(state, 256);
    switch (fuzz_random(state, 12)) {
    case 0:
        replace(input, one, &byte, 1);
        break;
    case 1:
        replace(input, (struct span){place, place}, word, strlen(word));
        break;
    case 2:
        replace(input, word_at(input, place), word, strlen(word));
        break;
    case 3:
        replace_by(input, word_at(input, place), other, word_at(other, there));
        break;
    case 4:
        replace_by(input, value_after(input, place), other, value_after(other, there));
        break;
    case 5:
        replace(input, line, "", 0);
        break;
    case 6:
        replace_by(input, (struct span){line.start, line.start}, other, line_at(other, there));
        break;
    case 7:
        replace(input, (struct span){place, byte & 1 ? input->length : line.end}, "", 0);
        break;
    default:
        replace(input, value_after(input, place), value, strlen(value));
    }
}
