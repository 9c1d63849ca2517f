#include "parse/logs/diagnosis.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/lines.h"

/* Limits on memory. Beyond them, lines are still counted, but are no longer told apart. */
enum { MOST_UNKNOWN_KINDS = 20, MOST_GROUPS = 2000, MOST_HOSTS = 1 << 16, MOST_RANKS = 1 << 20, MOST_RANGES = 12 };

/* All lines that report the same error. */
struct error_group {
    const char *cause, *explains;
    int role, status;
    bool either_end;
    char *node, *device, *quote; /* of the first line */
    int64_t count;
    struct map hosts, peers;  /* how many of its lines name each */
    unsigned char *reporters; /* a bit for each rank, if its lines name ranks */
    int64_t last_rank;
    bool is_pending, fatal;
};

void diagnosis_init(struct diagnosis *diagnosis, const struct catalog *catalog)
{
    *diagnosis = (struct diagnosis){
        .matcher = log_matcher_for(catalog),
        /* The host, as NCCL, nccl-tests, syslog, kubectl, Open MPI and pdsh print it. */
        .host = regex_create_or_abort(
            "(?<host>[A-Za-z0-9][\\w.-]*+):\\d+:\\d+ \\[(?<gpu>\\d+)\\] |(?<host>[\\w.-]++): Test [A-Z]|"
            "\\d\\d:\\d\\d:\\d\\d\\S* (?<host>[\\w.-]+) [\\w-]+(?:\\[\\d+\\])?: |^\\[pod/(?<host>[^/\\]]+)|"
            "^\\[(?<host>[\\w.-]+):\\d+\\] |^(?!NVRM|srun|slurmstepd)(?<host>[a-z][a-z\\d.-]*\\d[a-z\\d.-]*): "),
        .init = regex_create_or_abort("NCCL INFO .*\\bcomm 0x\\w+ rank (\\d{1,7}) n[rR]anks (\\d{1,7})\\b"),
        .world = regex_create_or_abort("\\b(?:WORLD_SIZE|world_size)[=: ]+(\\d{1,7})\\b"),
    };
}

void diagnosis_reset(struct diagnosis *diagnosis)
{
    EACH (group, &diagnosis->groups) {
        free(group->node);
        free(group->device);
        free(group->quote);
        free(group->reporters);
        map_free(&group->hosts);
        map_free(&group->peers);
    }
    list_free(&diagnosis->groups);
    map_free(&diagnosis->indexes);
    diagnosis->unknown_kinds = 0;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    diagnosis_reset(diagnosis);
    log_matcher_free(&diagnosis->matcher);
    regex_destroy(diagnosis->host);
    regex_destroy(diagnosis->init);
    regex_destroy(diagnosis->world);
    set_free(&diagnosis->hosts);
    map_free(&diagnosis->rank_hosts);
    *diagnosis = (struct diagnosis){0};
}

static struct error_group *find_or_add_group(struct diagnosis *diagnosis, const char *key, bool *is_new)
{
    int64_t index = map_get(&diagnosis->indexes, key, -1);
    *is_new = index < 0;
    if (index >= 0)
        return &diagnosis->groups.at[index];
    map_put(&diagnosis->indexes, key, (int64_t)diagnosis->groups.count);
    struct error_group *group = PUSH(&diagnosis->groups);
    *group = (struct error_group){.last_rank = UNKNOWN};
    return group;
}

/* The key for an unknown error: its words, without the numbers and addresses that differ between repeats. */
static char *unknown_error_key(const char *words)
{
    struct text key = {0};
    text_add(&key, "?");
    for (const char *word = words; *word && key.length < 100; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (strcspn(word, "0123456789") >= length)
            text_add(&key, "%.*s ", (int)MIN(length, 100), word);
        word += length;
    }
    return text_take(&key);
}

static char *key_of(struct diagnosis *diagnosis, const struct log_rule *rule, const struct regex *match,
                    const char *host, const char *device)
{
    if (rule->role == ROLE_REPEAT)
        return xstrdup("echo");
    if (rule->role != ROLE_ERROR) {
        /* The kernel gives a GPU's address with and without its function. */
        bool apart = rule->each && diagnosis->groups.count < MOST_GROUPS;
        return xformat("%s %d %d %s %.*s", rule->cause, rule->role, rule->status, apart && host ? host : "",
                       apart && device ? (int)strcspn(device, ".") : 0, device ? device : "");
    }
    char *key = unknown_error_key(regex_start(match, 0));
    if (!map_has(&diagnosis->indexes, key) && diagnosis->unknown_kinds++ >= MOST_UNKNOWN_KINDS)
        replace_string(&key, "? more");
    return key;
}

static void count_name(struct map *names, const char *name)
{
    if (names->count < MOST_HOSTS || map_has(names, name))
        map_add(names, name, 1);
}

static void note_reporter(struct error_group *group, const struct regex *match)
{
    AUTO_FREE char *digits = regex_named(match, "rank");
    int64_t rank = digits ? strtoll(digits, NULL, 10) : UNKNOWN;
    if (rank < 0 || rank >= MOST_RANKS)
        return;
    group->reporters = group->reporters ? group->reporters : xcalloc(MOST_RANKS / 8, 1);
    group->reporters[rank / 8] |= (unsigned char)(1 << rank % 8);
    group->last_rank = MAX(group->last_rank, rank);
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
        map_free(&diagnosis->rank_hosts);
    diagnosis->ranks = ranks;
    AUTO_FREE char *rank = regex_text(diagnosis->init, 1);
    set_add(&diagnosis->hosts, line->host);
    map_put(&diagnosis->rank_hosts, rank, set_position(&diagnosis->hosts, line->host));
}

bool diagnosis_read(struct diagnosis *diagnosis, const struct log_line *line)
{
    const struct regex *match;
    learn_ranks(diagnosis, line);
    const struct log_rule *rule = log_matcher_find(&diagnosis->matcher, line->text, &match);
    if (!rule || rule->role == ROLE_HARMLESS)
        return false;
    AUTO_FREE char *prefix_gpu = NULL, *host = host_in(diagnosis, line, &prefix_gpu),
                   *peer = regex_named(match, "peer");
    AUTO_FREE char *device = regex_named(match, "device"), *own_gpu = regex_named(match, "gpu");
    if (!device && (own_gpu || (prefix_gpu && rule->each)))
        device = xformat("gpu%s", own_gpu ? own_gpu : prefix_gpu);
    AUTO_FREE char *key = key_of(diagnosis, rule, match, host, device);
    bool is_new;
    struct error_group *group = find_or_add_group(diagnosis, key, &is_new);
    if (is_new) {
        const char *text = line->text + strspn(line->text, " \t");
        /* For a very long line, quote the part that matched. */
        text = regex_start(match, 0) > text + 300 ? regex_start(match, 0) - 100 : text;
        group->cause = rule->cause ? rule->cause : "unrecognized-error";
        group->explains = rule->explains;
        group->role = rule->role;
        group->status = log_rule_status(diagnosis->matcher.catalog, rule);
        group->either_end = rule->either_end;
        group->node = xstrdup(host);
        group->device = xstrdup(device);
        group->quote = quote_line(line->file, line->number, text);
    }
    group->count++;
    group->is_pending = true;
    count_name(&group->hosts, host);
    count_name(&group->peers, peer);
    note_reporter(group, match);
    return true;
}

void diagnosis_add_exit(struct diagnosis *diagnosis, const char *cause, const char *node, const char *quote,
                        bool specific)
{
    EACH (known, &diagnosis->groups)
        if (known->role == ROLE_CAUSE && streq(known->quote, quote))
            return;
    AUTO_FREE char *key = xformat("exit %s %d", cause, specific);
    bool is_new;
    struct error_group *group = find_or_add_group(diagnosis, key, &is_new);
    group->count++;
    if (!is_new)
        return;
    group->cause = cause;
    group->role = !specific ? ROLE_EXIT : streq(cause, "rank-crashed") && !node ? ROLE_SYMPTOM : ROLE_CAUSE;
    group->status =
        log_rule_status(diagnosis->matcher.catalog, &(struct log_rule){.cause = (char *)cause, .status = UNKNOWN});
    group->node = xstrdup(node);
    group->quote = xstrdup(quote);
}

void diagnosis_note_outcome(struct diagnosis *diagnosis, bool survived)
{
    EACH (group, &diagnosis->groups) {
        group->fatal |= group->is_pending && !survived;
        group->is_pending = false;
    }
}

static void add_repeats(struct text *text, const struct error_group *group)
{
    const struct map_item *most_named = NULL;
    if (group->count > 1)
        text_add(text, ". This is the first of %" PRId64 " such lines", group->count);
    if (group->hosts.count > 1) {
        AUTO(strings_free) string_list hosts = {0};
        EACH (host, &group->hosts)
            strings_add(&hosts, host->key);
        strings_sort(&hosts);
        AUTO_FREE char *list = hostlist_compress(&hosts);
        text_add(text, ", from %zu hosts (%.200s%s)", hosts.count, list, strlen(list) > 200 ? "..." : "");
    }
    EACH (peer, &group->peers)
        most_named = !most_named || peer->value > most_named->value ? peer : most_named;
    if (most_named && group->hosts.count > 1 && 2 * most_named->value > group->count)
        text_add(text, ". %" PRId64 " of them name the peer %s, so look there first", most_named->value,
                 most_named->key);
}

static bool has_reported(const struct error_group *group, int64_t rank)
{
    return group->reporters[rank / 8] >> rank % 8 & 1;
}

/* A rank that never reached the collective reports no timeout, so the silent ranks are the suspects. Returns their
 * host if they are all on one, or else NULL. */
static const char *add_silent_ranks(struct text *text, const struct diagnosis *diagnosis,
                                    const struct error_group *group)
{
    int64_t ranks = MAX(diagnosis->ranks, group->last_rank + 1), silent = 0, ranges = 0;
    AUTO_TEXT list = {0};
    const char *only_host = NULL;
    for (int64_t rank = 0; rank < ranks; rank++) {
        if (has_reported(group, rank))
            continue;
        AUTO_FREE char *number = xformat("%" PRId64, rank);
        int64_t position = map_get(&diagnosis->rank_hosts, number, -1);
        const char *host = position < 0 ? NULL : diagnosis->hosts.at[position];
        only_host = !silent++ || streq(host, only_host) ? host : NULL;
        bool opens = !rank || has_reported(group, rank - 1),
             closes = rank + 1 == ranks || has_reported(group, rank + 1);
        ranges += opens;
        if (ranges <= MOST_RANGES && (opens || closes))
            text_add_item(&list, opens ? ", " : "-", "%s", number);
    }
    /* If most ranks are silent, it is more likely that their logs are missing. */
    if (2 * silent > ranks) {
        text_add(text,
                 ". Only %" PRId64 " of %" PRId64 " ranks report it. Analyze the logs of all ranks to find the cause",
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

static int priority_of(const struct error_group *group)
{
    static const int priorities[] = {[ROLE_CAUSE] = 5, [ROLE_SECONDARY] = 4, [ROLE_SYMPTOM] = 3, [ROLE_ERROR] = 2,
                                     [ROLE_EXIT] = 1,  [ROLE_REPEAT] = 0,    [ROLE_HINT] = -1,   [ROLE_HARMLESS] = -1};
    return priorities[group->role];
}

static void add_follow_on_errors(struct text *text, const struct diagnosis *diagnosis, int top)
{
    AUTO_TEXT others = {0};
    EACH (group, &diagnosis->groups)
        if (priority_of(group) >= 0 && priority_of(group) < top && group->role != ROLE_ERROR)
            text_add_item(&others, ", ", "%" PRId64 " line%s of %s", group->count, plural(group->count),
                          group->role == ROLE_REPEAT ? "lost connections and aborts" : group->cause);
    if (others.length)
        text_add(text, ". Later errors that follow from this one: %s", others.data);
}

static void describe_group(const struct diagnosis *diagnosis, const struct error_group *group,
                           struct diagnosis_options options, struct incident *incident, struct text *text)
{
    *incident = (struct incident){.check = UNKNOWN, .status = group->status};
    const char *cause = group->cause, *node = group->either_end && options.live ? NULL : group->node;
    text_add(text, "%s", group->quote);
    add_repeats(text, group);
    if (group->role == ROLE_SYMPTOM)
        node = group->reporters ? add_silent_ranks(text, diagnosis, group) : NULL;
    if (group->role == ROLE_REPEAT) {
        node = NULL;
        text_add(text, ". This error follows from an error on another rank, which these logs do not show");
    }
    if (group->role == ROLE_ERROR && !group->fatal && group->status > STATUS_WARN) {
        incident->status = STATUS_WARN;
        text_add(text, ". This error did not stop any run");
    }
    EACH (hint, &diagnosis->groups) {
        if (hint->role == ROLE_HINT && streq(hint->explains, cause)) {
            cause = hint->cause;
            text_add(text, ". An earlier line shows why: %s", hint->quote);
        }
    }
    incident->cause = xstrdup(cause);
    incident->node = xstrdup(node);
    incident->device = group->either_end && options.live ? NULL : xstrdup(group->device);
}

void diagnosis_conclude(struct diagnosis *diagnosis, struct diagnosis_options options, incident_list *incidents)
{
    int top = options.ending_known ? 2 : 0;
    diagnosis_note_outcome(diagnosis, false);
    EACH (group, &diagnosis->groups)
        if (group->status >= STATUS_INCOMPLETE && (group->role != ROLE_ERROR || group->fatal))
            top = MAX(top, priority_of(group));
    bool first = true;
    EACH (group, &diagnosis->groups) {
        bool unknown = group->role == ROLE_ERROR || group->role == ROLE_REPEAT;
        if ((priority_of(group) < top && group->role != ROLE_ERROR) || group->role == ROLE_HINT ||
            (unknown && options.live))
            continue;
        struct text text = {0};
        struct incident *incident = PUSH(incidents);
        describe_group(diagnosis, group, options, incident, &text);
        if (first && priority_of(group) == top && incident->status >= STATUS_INCOMPLETE) {
            add_follow_on_errors(&text, diagnosis, top);
            first = false;
        }
        incident->detail = text_take(&text);
    }
}
