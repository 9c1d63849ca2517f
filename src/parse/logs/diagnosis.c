#include "parse/logs/diagnosis.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/lines.h"

/* Beyond these, lines are counted with the last that was kept. */
enum { MOST_UNKNOWN_KINDS = 20, MOST_TRACES = 2000, MOST_HOSTS = 1 << 16, MOST_RANKS = 1 << 20, MOST_RANGES = 12 };

/* The lines that say the same. */
struct trace {
    const char *cause, *explains;
    int role, status;
    bool either_end;
    char *node, *device, *quote; /* of the first */
    int64_t count;
    json_t *hosts, *peers;
    unsigned char *reporters; /* a bit for each rank, if its lines name ranks */
    int64_t last_rank;
    bool unsettled, fatal;
};

void diagnosis_init(struct diagnosis *diagnosis, const struct catalog *catalog)
{
    *diagnosis = (struct diagnosis){
        .signs = signs_of(catalog),
        /* As NCCL, nccl-tests, syslog, kubectl, Open MPI and pdsh name it. */
        .host = regex_literal(
            "(?<host>[A-Za-z0-9][\\w.-]*+):\\d+:\\d+ \\[(?<gpu>\\d+)\\] |(?<host>[\\w.-]++): Test [A-Z]|"
            "\\d\\d:\\d\\d:\\d\\d\\S* (?<host>[\\w.-]+) [\\w-]+(?:\\[\\d+\\])?: |^\\[pod/(?<host>[^/\\]]+)|"
            "^\\[(?<host>[\\w.-]+):\\d+\\] |^(?!NVRM|srun|slurmstepd)(?<host>[a-z][a-z\\d.-]*\\d[a-z\\d.-]*): "),
        .init = regex_literal("NCCL INFO .*\\bcomm 0x\\w+ rank (\\d{1,7}) n[rR]anks (\\d{1,7})\\b"),
        .world = regex_literal("\\b(?:WORLD_SIZE|world_size)[=: ]+(\\d{1,7})\\b"),
        .indexes = json_object(),
        .rank_hosts = json_object(),
    };
}

void diagnosis_forget(struct diagnosis *diagnosis)
{
    EACH (trace, &diagnosis->traces) {
        free(trace->node);
        free(trace->device);
        free(trace->quote);
        free(trace->reporters);
        json_decref(trace->hosts);
        json_decref(trace->peers);
    }
    list_free(&diagnosis->traces);
    json_object_clear(diagnosis->indexes);
    diagnosis->unknown_kinds = 0;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    diagnosis_forget(diagnosis);
    signs_free(&diagnosis->signs);
    regex_destroy(diagnosis->host);
    regex_destroy(diagnosis->init);
    regex_destroy(diagnosis->world);
    json_decref(diagnosis->indexes);
    json_decref(diagnosis->rank_hosts);
    *diagnosis = (struct diagnosis){0};
}

static struct trace *trace_of(struct diagnosis *diagnosis, const char *key, bool *is_new)
{
    int64_t index = json_get_int(diagnosis->indexes, key);
    *is_new = index < 0;
    if (index >= 0)
        return &diagnosis->traces.at[index];
    json_object_set_new_nocheck(diagnosis->indexes, key, json_integer((json_int_t)diagnosis->traces.count));
    struct trace *trace = PUSH(&diagnosis->traces);
    *trace = (struct trace){.hosts = json_object(), .peers = json_object(), .last_rank = UNKNOWN};
    return trace;
}

/* An unknown error's own words, without the numbers and addresses in which its repeats differ. */
static char *gist_of(const char *words)
{
    struct text gist = {0};
    text_add(&gist, "?");
    for (const char *word = words; *word && gist.length < 100; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (strcspn(word, "0123456789") >= length)
            text_add(&gist, "%.*s ", (int)MIN(length, 100), word);
        word += length;
    }
    return text_take(&gist);
}

static char *key_of(struct diagnosis *diagnosis, const struct log_rule *sign, const struct regex *match,
                    const char *host, const char *device)
{
    if (sign->role == ROLE_ECHO)
        return xstrdup("echo");
    if (sign->role != ROLE_ERROR) {
        /* The kernel gives a GPU's address with and without its function. */
        bool apart = sign->each && diagnosis->traces.count < MOST_TRACES;
        return xformat("%s %d %d %s %.*s", sign->cause, sign->role, sign->status, apart && host ? host : "",
                       apart && device ? (int)strcspn(device, ".") : 0, device ? device : "");
    }
    char *gist = gist_of(regex_start(match, 0));
    if (!json_object_get(diagnosis->indexes, gist) && diagnosis->unknown_kinds++ >= MOST_UNKNOWN_KINDS)
        replace_string(&gist, "? more");
    return gist;
}

static void count_name(json_t *names, const char *name)
{
    if (name && (json_object_size(names) < MOST_HOSTS || json_object_get(names, name)))
        json_count_up(names, name, 1);
}

static void note_reporter(struct trace *trace, const struct regex *match)
{
    AUTO_FREE char *digits = regex_named(match, "rank");
    int64_t rank = digits ? strtoll(digits, NULL, 10) : UNKNOWN;
    if (rank < 0 || rank >= MOST_RANKS)
        return;
    trace->reporters = trace->reporters ? trace->reporters : xcalloc(MOST_RANKS / 8, 1);
    trace->reporters[rank / 8] |= (unsigned char)(1 << rank % 8);
    trace->last_rank = MAX(trace->last_rank, rank);
}

static char *host_in(struct diagnosis *diagnosis, const struct log_line *line, char **gpu)
{
    bool named = regex_find(diagnosis->host, line->text);
    *gpu = named ? regex_named(diagnosis->host, "gpu") : NULL;
    return line->host ? xstrdup(line->host) : named ? regex_named(diagnosis->host, "host") : NULL;
}

static void learn_ranks(struct diagnosis *diagnosis, const struct log_line *line)
{
    if (regex_find(diagnosis->world, line->text))
        diagnosis->ranks = MAX(diagnosis->ranks, MIN(regex_int(diagnosis->world, 1), MOST_RANKS));
    int64_t ranks = line->host && regex_find(diagnosis->init, line->text) ? regex_int(diagnosis->init, 2) : 0;
    if (!ranks || ranks < diagnosis->ranks || ranks > MOST_RANKS || regex_int(diagnosis->init, 1) >= ranks)
        return;
    if (ranks > diagnosis->ranks)
        json_object_clear(diagnosis->rank_hosts);
    diagnosis->ranks = ranks;
    AUTO_FREE char *rank = regex_text(diagnosis->init, 1);
    json_object_set_new(diagnosis->rank_hosts, rank, json_text(line->host));
}

bool diagnosis_read(struct diagnosis *diagnosis, const struct log_line *line)
{
    const struct regex *match;
    learn_ranks(diagnosis, line);
    const struct log_rule *sign = signs_find(&diagnosis->signs, line->text, &match);
    if (!sign || sign->role == ROLE_HARMLESS)
        return false;
    AUTO_FREE char *prefix_gpu = NULL, *host = host_in(diagnosis, line, &prefix_gpu),
                   *peer = regex_named(match, "peer");
    AUTO_FREE char *device = regex_named(match, "device"), *own_gpu = regex_named(match, "gpu");
    if (!device && (own_gpu || (prefix_gpu && sign->each)))
        device = xformat("gpu%s", own_gpu ? own_gpu : prefix_gpu);
    AUTO_FREE char *key = key_of(diagnosis, sign, match, host, device);
    bool is_new;
    struct trace *trace = trace_of(diagnosis, key, &is_new);
    if (is_new) {
        const char *text = line->text + strspn(line->text, " \t");
        /* In a very long line, the part that matched. */
        text = regex_start(match, 0) > text + 300 ? regex_start(match, 0) - 100 : text;
        trace->cause = sign->cause ? sign->cause : "unrecognized-error";
        trace->explains = sign->explains;
        trace->role = sign->role;
        trace->status = sign_status(diagnosis->signs.catalog, sign);
        trace->either_end = sign->either_end;
        trace->node = xstrdup(host);
        trace->device = xstrdup(device);
        trace->quote = quote_line(line->file, line->number, text);
    }
    trace->count++;
    trace->unsettled = true;
    count_name(trace->hosts, host);
    count_name(trace->peers, peer);
    note_reporter(trace, match);
    return true;
}

void diagnosis_add_death(struct diagnosis *diagnosis, const char *cause, const char *node, const char *quote,
                         bool telling)
{
    EACH (known, &diagnosis->traces)
        if (known->role == ROLE_CAUSE && streq(known->quote, quote))
            return;
    AUTO_FREE char *key = xformat("death %s %d", cause, telling);
    bool is_new;
    struct trace *trace = trace_of(diagnosis, key, &is_new);
    trace->count++;
    if (!is_new)
        return;
    trace->cause = cause;
    trace->role = !telling ? ROLE_DEATH : streq(cause, "rank-crashed") && !node ? ROLE_SYMPTOM : ROLE_CAUSE;
    trace->status =
        sign_status(diagnosis->signs.catalog, &(struct log_rule){.cause = (char *)cause, .status = UNKNOWN});
    trace->node = xstrdup(node);
    trace->quote = xstrdup(quote);
}

void diagnosis_settle(struct diagnosis *diagnosis, bool outlived)
{
    EACH (trace, &diagnosis->traces) {
        trace->fatal |= trace->unsettled && !outlived;
        trace->unsettled = false;
    }
}

static void add_repeats(struct text *text, const struct trace *trace)
{
    const char *name, *commonest = NULL;
    json_t *count;
    if (trace->count > 1)
        text_add(text, ". It is the first of %" PRId64 " such lines", trace->count);
    if (json_object_size(trace->hosts) > 1) {
        AUTO(strings_free) string_list hosts = {0};
        json_object_foreach (trace->hosts, name, count)
            strings_add(&hosts, name);
        strings_sort(&hosts);
        AUTO_FREE char *list = hostlist_compress(&hosts);
        text_add(text, ", from %zu hosts (%.200s%s)", hosts.count, list, strlen(list) > 200 ? "..." : "");
    }
    json_object_foreach (trace->peers, name, count)
        commonest = !commonest || json_integer_value(count) > json_get_int(trace->peers, commonest) ? name : commonest;
    if (commonest && json_object_size(trace->hosts) > 1 && 2 * json_get_int(trace->peers, commonest) > trace->count)
        text_add(text, ". %" PRId64 " of them name the peer %s, so look there first",
                 json_get_int(trace->peers, commonest), commonest);
}

static bool has_reported(const struct trace *trace, int64_t rank)
{
    return trace->reporters[rank / 8] >> rank % 8 & 1;
}

/* A rank that never came to the collective does not time out in it. Returns the one host of all such ranks, or NULL. */
static const char *add_silent_ranks(struct text *text, const struct diagnosis *diagnosis, const struct trace *trace)
{
    int64_t ranks = MAX(diagnosis->ranks, trace->last_rank + 1), silent = 0, ranges = 0;
    AUTO_TEXT list = {0};
    const char *only_host = NULL;
    for (int64_t rank = 0; rank < ranks; rank++) {
        if (has_reported(trace, rank))
            continue;
        AUTO_FREE char *number = xformat("%" PRId64, rank);
        const char *host = json_get_text(diagnosis->rank_hosts, number);
        only_host = !silent++ || streq(host, only_host) ? host : NULL;
        bool opens = !rank || has_reported(trace, rank - 1),
             closes = rank + 1 == ranks || has_reported(trace, rank + 1);
        ranges += opens;
        if (ranges <= MOST_RANGES && (opens || closes))
            text_add_item(&list, opens ? ", " : "-", "%s", number);
    }
    /* Where most are silent, their logs are likelier to be missing. */
    if (2 * silent > ranks) {
        text_add(text, ". Only %" PRId64 " of %" PRId64 " ranks report it, so give the logs of all ranks",
                 ranks - silent, ranks);
        return NULL;
    }
    if (silent)
        text_add(text, ". Of %" PRId64 " ranks, %s %s%s did not report it%s%s", ranks, silent > 1 ? "ranks" : "rank",
                 list.data, ranges > MOST_RANGES ? " and more" : "", only_host ? ", on " : "",
                 only_host ? only_host : "");
    else
        text_add(text, ". All %" PRId64 " ranks %sreport it", ranks, diagnosis->ranks ? "" : "that the logs show ");
    return only_host;
}

static int weight_of(const struct trace *trace)
{
    static const int weights[] = {[ROLE_CAUSE] = 5, [ROLE_SEQUEL] = 4, [ROLE_SYMPTOM] = 3, [ROLE_ERROR] = 2,
                                  [ROLE_DEATH] = 1, [ROLE_ECHO] = 0,   [ROLE_HINT] = -1,   [ROLE_HARMLESS] = -1};
    return weights[trace->role];
}

static void add_set_aside(struct text *text, const struct diagnosis *diagnosis, int top)
{
    AUTO_TEXT others = {0};
    EACH (trace, &diagnosis->traces)
        if (weight_of(trace) >= 0 && weight_of(trace) < top && trace->role != ROLE_ERROR)
            text_add_item(&others, ", ", "%" PRId64 " line%s of %s", trace->count, plural(trace->count),
                          trace->role == ROLE_ECHO ? "lost connections and aborts" : trace->cause);
    if (others.length)
        text_add(text, ". Set aside as following from it: %s", others.data);
}

static void conclude_trace(const struct diagnosis *diagnosis, const struct trace *trace, struct conclusion how,
                           struct incident *incident, struct text *text)
{
    *incident = (struct incident){.check = UNKNOWN, .status = trace->status};
    const char *cause = trace->cause, *node = trace->either_end && how.live ? NULL : trace->node;
    text_add(text, "%s", trace->quote);
    add_repeats(text, trace);
    if (trace->role == ROLE_SYMPTOM)
        node = trace->reporters ? add_silent_ranks(text, diagnosis, trace) : NULL;
    if (trace->role == ROLE_ECHO) {
        node = NULL;
        text_add(text, ". That only follows from an error on another rank, which these logs do not show");
    }
    if (trace->role == ROLE_ERROR && !trace->fatal && trace->status > STATUS_WARN) {
        incident->status = STATUS_WARN;
        text_add(text, ". No run ended of it");
    }
    EACH (hint, &diagnosis->traces) {
        if (hint->role == ROLE_HINT && streq(hint->explains, cause)) {
            cause = hint->cause;
            text_add(text, ". Before it: %s", hint->quote);
        }
    }
    incident->cause = xstrdup(cause);
    incident->node = xstrdup(node);
    incident->device = trace->either_end && how.live ? NULL : xstrdup(trace->device);
}

void diagnosis_conclude(struct diagnosis *diagnosis, struct conclusion how, incident_list *incidents)
{
    int top = how.ending_known ? 2 : 0;
    diagnosis_settle(diagnosis, false);
    EACH (trace, &diagnosis->traces)
        if (trace->status >= STATUS_INCOMPLETE && (trace->role != ROLE_ERROR || trace->fatal))
            top = MAX(top, weight_of(trace));
    bool first = true;
    EACH (trace, &diagnosis->traces) {
        bool unknown = trace->role == ROLE_ERROR || trace->role == ROLE_ECHO;
        if ((weight_of(trace) < top && trace->role != ROLE_ERROR) || trace->role == ROLE_HINT || (unknown && how.live))
            continue;
        struct text text = {0};
        struct incident *incident = PUSH(incidents);
        conclude_trace(diagnosis, trace, how, incident, &text);
        if (first && weight_of(trace) == top && incident->status >= STATUS_INCOMPLETE) {
            add_set_aside(&text, diagnosis, top);
            first = false;
        }
        incident->detail = text_take(&text);
    }
}
