#include "parse/nccl_tests/interleaved.h"

#include <string.h>

#include "base/text.h"

void intrusions_init(struct intrusions *intrusions)
{
    *intrusions = (struct intrusions){
        /* "[time] host:pid:tid [device] ...". The host is the end of group 2, which may start with the row's end. */
        .debug_line = regex_literal(
            "(\\[\\d{4}-[^\\]]{5,30}\\] )?(?<![^\\s\\]])([^\\s:\\[\\]]+):\\d+:\\d+ (?:\\[-?\\d+\\] |NCCL )|"
            "NCCL version \\d"),
        .row_end =
            regex_literal("^(?:N/A|none|sum|prod|max|min|avg|mulsum|float|half|double|-?[\\d.]*(?:e[-+]\\d\\d)?)"),
        .hosts = json_object(),
    };
}

void intrusions_free(struct intrusions *intrusions)
{
    regex_destroy(intrusions->debug_line);
    regex_destroy(intrusions->row_end);
    json_decref(intrusions->hosts);
}

void intrusions_add_host(struct intrusions *intrusions, const char *host)
{
    json_object_set_new(intrusions->hosts, host, json_true());
}

const char *intrusions_known_host(const struct intrusions *intrusions, const char *word)
{
    for (size_t glued = 0; word[glued] && glued < 32; glued++)
        if (json_object_get(intrusions->hosts, word + glued))
            return word + glued;
    return NULL;
}

const char *intrusions_find(struct intrusions *intrusions, const char *text)
{
    struct regex *line = intrusions->debug_line;
    if (!strstr(text, "NCCL ") || !regex_find(line, text))
        return NULL;
    AUTO_FREE char *word = regex_text(line, 2);
    const char *start = regex_start(line, 0);
    if (!word || regex_start(line, 1))
        return start;
    /* nccl-tests prints no space after a cell, so the host's name is glued to it, and may itself start with digits. */
    /* No piece of a row starts a line with a letter and no space, so "agpu1" is not taken for "gpu1" there. */
    if (start == text && *word > '9' && !starts_with(word, "N/A"))
        intrusions_add_host(intrusions, word);
    const char *known = intrusions_known_host(intrusions, word);
    if (known)
        return start + (known - word);
    if (start == text + strspn(text, " ")) {
        intrusions_add_host(intrusions, word);
        return start;
    }
    regex_find(intrusions->row_end, word);
    return start + (regex_end(intrusions->row_end, 0) - word);
}
