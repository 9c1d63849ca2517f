/* The forms are those that gitleaks, detect-secrets and TruffleHog look for. Unlike theirs, no pattern here needs a
 * secret's whole length or its closing quote, since logs cut lines short. */
#include "base/redact.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/regex.h"
#include "base/secret_names.h"

enum {
    SHORTEST_VALUE = 8,   /* a shorter one is likelier a setting, and would be found in other text */
    SHORTEST_TOKEN = 16,  /* with its prefix; a token that was cut shorter than this is of no use to anyone */
    VALUE_PIECE = 10,     /* the shortest part of a known value that is recognized */
    EXAMINED_BYTES = 200, /* how much of a value is read to decide whether it is a secret */
    MOST_KEY_LINES = 200  /* an RSA key of 8,192 bits has 100 */
};

enum pattern {
    KEYWORD,
    SEPARATOR,
    VALUE_END,
    NO_SECRET,
    IDENTIFIER,
    TOKEN,
    URL,
    COMMAND,
    KEY_START,
    KEY_LINE,
    BASE64,
    PATTERN_COUNT
};

_Static_assert((int)PATTERN_COUNT <= (int)REDACTOR_PATTERNS, "a redactor has a place for each pattern");

#define COLOUR "(?:\\x1b\\[[\\d;]*+m)*+"
#define BLANKS COLOUR "[ \\t]*+" COLOUR
#define QUOTE "(?:\\\\*+['\"`]|&quot;|&#39;|%22)"
/* Between two words of a command, as a shell or a Python list has them. */
#define GAP "(?:['\"]?,? ++['\"]?|\",\")"
#define FLAGS "(?:" GAP "[^\\s'\"|;]++){0,12}?" GAP
#define WORD "((?<=')[^']++|(?<=\")[^\"]++|[^\\s'\"]++)"
/* In JSON a word may follow an escaped line break, and in a URL an escaped character. */
#define START "(?:(?<![A-Za-z0-9])|(?<=\\\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\\d\\[]m))"

static const char *const sources[] = {
    [KEYWORD] = "(?i)(?:key|token|secret|pass|pw|auth|cred|cookie|sig|bearer|pat(?![a-z])|sas|jwt|sessionid|configjson)"
                "(?:[\\w-]|\\.(?=\\w))*+",
    /* What may come between a name and its value. enum separator numbers the groups. */
    [SEPARATOR] = "\\G" COLOUR "(?:(?:" QUOTE "?,?\\s*+" QUOTE "?value" QUOTE "?" BLANKS "[:=]|" QUOTE "?\\]?" BLANKS
                  "(?:=>|:=|=(?!=)|%3[Dd])|" QUOTE BLANKS ":|>(?=[^<]{1,200}+</)| \\.{3,}+ )()|" BLANKS
                  ":(?!:)()|" QUOTE ",(?= ?b?" QUOTE ")()|(?: is| was)?[ \\t]())" BLANKS "(?:[bru]?(" QUOTE "))?"
                  "(?:(?i)(?:bearer|basic|token|negotiate|ntlm|apikey|digest|oauth)(?: ++|%20)())?",
    /* A comma or the like may be part of a password, so it ends a value only before a space or another name. */
    [VALUE_END] = "[\\s\\x1b]|</|\\\\[nrt]|&quot;|\\\\*['\"`](?!\\w)|(?<![)\\]}])[)\\]}]++(?=[\\s,;:.'\"]|$)|"
                  "[,;&](?=[\\s'\"]|$|(?:amp;)?[\\w.-]{1,40}+=(?![=\\s]|$))|$",
    /* Placeholders, and source code in a traceback. */
    [NO_SECRET] = "^(?:(?i:none|null|nil|true|false|yes|no|unset|required|optional|value|str|\\W?redacted\\W?)|\\W++|"
                  "<.*>|\\[[A-Z]++\\]|\\$[A-Z_]++|\\$[{(].*|\\{\\w*+\\}?|%s|[\\[{]\\W.*|"
                  "(?:self|args|cfg|config|os|kwargs)\\.[A-Za-z_.]++(?:[(\\[].*)?|[A-Za-z_.]{3,}+[(\\[](?:['\"].*|[A-"
                  "Za-z_.]*+))$",
    [IDENTIFIER] = "(?i)^(?:0x|sha\\d++:|(?:gpu-|mig-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-|(?:[0-9a-f]{1,4}:){3})",
    /* Group 1 is a prefix that ordinary names have too, so the rest must look like a key. */
    [TOKEN] = START
    "(?:(?:((?:hf|npm|gsk|r8|glc|pnu|ops)_|(?:sk|xai|pypi|pul|xapp)-|SG\\.|dapi|eyJ)|"
    "(?:api_org|gh[pousr]|github_pat|pcsk|dckr_[po]at|lsv2_(?:pt|sk)|do[opr]_v1|glsa|sntry[su]|lin_api|"
    "[sr]k_(?:live|test|prod)|rubygems|shp(?:at|ca|pa|ss)|pscale_[a-z]++)_|"
    "(?:nvapi|pplx|gl(?:pat|ptt|rt|dt|cbt|ft|oas|soat|agent|imt|ffct)|xox[abeoprs]|tskey|PMAK|HRKU|"
    "AGE-SECRET-KEY|bedrock-api-key)-|(?:ya29|hv[sb]|dp\\.pt|dt0c01)\\.|sha256~|"
    "AIza|AKCp|cmVmd|LTAI|ABSK|GR1348941|LS0tLS1CRUdJTi)[\\w-](?:[\\w+-]|[./~](?=[\\w-])){7,}+(?:=++(?![\\w('\"]))?|"
    "(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{12,16}+\\b|[\\w~.]{3}\\dQ~[\\w~.-]{20,}+)",
    /* Groups: the user and the password of a login; a password whose host was cut off; the secret of a webhook. */
    [URL] =
        "(?::|%3A)(?://|\\\\/\\\\/|%2F%2F)(?:([^\\s/:@'\"]*+)(?::(?!\\d++[/?])((?:[^\\s/'\"]{1,999}|"
        "[^\\s@'\"]{1,200})))?@(?!sha\\d++:)|(?<=https://|http://)[\\w.-]++:(?!\\d++\\b)(\\w[^\\s/@'\"]{5,}+)(?!\\S)|"
        "(?:hooks\\.slack\\.com/\\w++|discord(?:app)?\\.com/api/webhooks|[\\w-]++\\.webhook\\.office\\.com)/"
        "([\\w@/+-]++))",
    [COMMAND] = "\\b(?|curl" FLAGS "(?:-u|-U|--user|--proxy-user)(?:=|" GAP ")?['\"]?[^\\s:'\"]*+:([^\\s'\"]++)|"
                "sshpass" GAP "-p" GAP "?" WORD "|login" FLAGS "-p(?:=|" GAP ")" WORD "|mysql\\w*+" FLAGS "-p" WORD
                "|redis-cli" FLAGS "-a" GAP WORD "|wandb" GAP "login(?:" GAP "--[\\w-]++)*+" GAP "([\\w-]{20,}+)|"
                "auth=\\(['\"][^'\"]*+" GAP WORD "|creds(?:=|" GAP ")[^\\s:'\"]++:([^\\s'\"]++))",
    [KEY_START] = "(?s)BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?[- ]*+(.*?)(?:(-{4,5} ?END )|$)",
    [KEY_LINE] = "(?<![^\\s:'\"])([A-Za-z0-9+/]{2,}+={0,2})(?:\\\\n)?['\",]*+\\s*+$",
    [BASE64] = "(?<![\\w+/])[A-Za-z0-9+/]{60,}+={0,2}(?!\\w)",
};

enum separator { ASSIGNMENT = 1, COLON, COMMA, SPACE, OPENING_QUOTE, SCHEME };

struct span {
    const char *start, *end;
};

struct search {
    struct redactor *redactor;
    const char *text, *end;
    LIST(struct span) secrets;
};

static struct regex *regex_of(struct redactor *redactor, enum pattern pattern)
{
    if (!redactor->patterns[pattern])
        redactor->patterns[pattern] = regex_create_or_abort(sources[pattern]);
    return redactor->patterns[pattern];
}

/* The first match between `from` and `end`, or NULL. */
static struct regex *find_before(const struct search *search, enum pattern pattern, const char *from, const char *end)
{
    struct regex *regex = regex_of(search->redactor, pattern);
    return regex_find_from(regex, search->text, (size_t)(end - search->text), (size_t)(from - search->text)) ? regex
                                                                                                             : NULL;
}

#define EACH_MATCH(match, search, pattern)                                                            \
    for (struct regex * (match) = find_before(search, pattern, (search)->text, (search)->end); match; \
         (match) = find_before(search, pattern, regex_end(match, 0), (search)->end))

static struct span group_of(const struct regex *match, unsigned group)
{
    return (struct span){regex_start(match, group), regex_end(match, group)};
}

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool matches(const struct search *search, enum pattern pattern, struct span span)
{
    return regex_find_from(regex_of(search->redactor, pattern), span.start, length_of(span), 0);
}

static void mark(struct search *search, struct span span)
{
    if (span.end > span.start && !starts_with(span.start, NOT_RECORDED))
        *PUSH(&search->secrets) = span;
}

static size_t count_where(struct span span, int (*is_wanted)(int))
{
    size_t count = 0;
    for (const char *c = span.start; c < span.end; c++)
        count += is_wanted((unsigned char)*c) != 0;
    return count;
}

static size_t longest_run(struct span span)
{
    size_t longest = 0, run = 0;
    for (const char *c = span.start; c < span.end; c++) {
        run = isalnum((unsigned char)*c) ? run + 1 : 0;
        longest = MAX(longest, run);
    }
    return longest;
}

/* Whether the text looks like a generated key, and not like a word, a path or the name of a tensor. */
static bool is_opaque(struct span span)
{
    bool is_mixed = count_where(span, isdigit) >= 2 && count_where(span, isalpha) >= 2;
    return looks_random(span.start, length_of(span), SHORTEST_VALUE) || longest_run(span) >= (is_mixed ? 12 : 28);
}

static bool is_word(struct span span)
{
    size_t length = length_of(span) - (strchr(".:!?", span.end[-1]) != NULL);
    return length < 16 && count_where(span, isalpha) == length &&
           !count_where((struct span){span.start + 1, span.end}, isupper);
}

/* A name, and what follows it. */
struct pair {
    struct span name, quote;
    enum name_kind kind;
    enum separator separator;
    bool has_scheme; /* such as Bearer */
    bool opens_line;
    const char *value;
};

static const char *value_end(const struct search *search, const struct pair *pair, const char *limit)
{
    const char *end = pair->value;
    bool in_string =
        pair->name.start > search->text && strchr("'\"", pair->name.start[-1]) && !strchr("'\"\\", *pair->name.end);
    if (pair->quote.start) {
        size_t length = length_of(pair->quote);
        while (end < limit && *end != '\n' && strncmp(end, pair->quote.start, length) != 0)
            end += length == 1 && *end == '\\' && end + 1 < limit ? 2 : 1;
        return end;
    }
    bool has_spaces = pair->kind == NAME_COOKIE ? pair->separator == COLON
                                                : pair->kind == NAME_PASSWORD &&
                                                      (in_string || (pair->opens_line && pair->separator == COLON));
    if (!has_spaces || pair->separator == SPACE) {
        struct regex *ending = find_before(search, VALUE_END, end, limit);
        return ending ? regex_start(ending, 0) : limit;
    }
    while (end < limit && *end != '\n' && !(in_string && *end == pair->name.start[-1]))
        end++;
    return end;
}

static bool is_named(const struct pair *pair, const char *name)
{
    return length_of(pair->name) == strlen(name) && strncasecmp(pair->name.start, name, strlen(name)) == 0;
}

/* Whether the name and value are a setting, and not part of a sentence such as "invalid token: expected a string". */
static bool is_setting(const struct pair *pair)
{
    bool is_identifier = count_where(pair->name, isalpha) < length_of(pair->name);
    return pair->separator == ASSIGNMENT || *pair->name.start == '-' ||
           (pair->separator == COLON && (pair->quote.start || is_identifier));
}

static bool is_secret_of_ambiguous_name(const struct search *search, const struct pair *pair, struct span value)
{
    size_t length = length_of(value);
    bool in_query = pair->name.start > search->text && strchr("?&", pair->name.start[-1]);
    if (length < SHORTEST_VALUE || !count_where(value, isalpha))
        return false;
    if (in_query || is_named(pair, "bearer"))
        return in_query || !is_word(value);
    /* A dictionary's key is a word, or words with these marks between them. */
    bool may_be_key = strcspn(value.start, "_./:(") < length || (is_word(value) && count_where(pair->name, islower));
    return (is_opaque(value) || (is_setting(pair) && !may_be_key)) && !matches(search, IDENTIFIER, value);
}

static bool is_secret(const struct search *search, const struct pair *pair, struct span value)
{
    size_t length = length_of(value);
    bool is_password = pair->kind == NAME_PASSWORD;
    bool repeats_name = length == length_of(pair->name) && strncmp(value.start, pair->name.start, length) == 0;
    if (!length || repeats_name || starts_with(value.start, "--") || looks_like_path(value.start) ||
        matches(search, NO_SECRET, value))
        return false;
    if (pair->has_scheme && (!is_word(value) || (length >= SHORTEST_VALUE && pair->separator != SPACE)))
        return true;
    if (pair->kind == NAME_AMBIGUOUS)
        return is_secret_of_ambiguous_name(search, pair, value);
    if (!is_password && length < 12 && strspn(value.start, "0123456789.-+e") >= length)
        return false;
    if (is_setting(pair))
        return true;
    if (pair->separator == COLON)
        return !is_word(value) || (is_password && pair->opens_line) ||
               (strchr("'\"\n", *value.end) && (is_password || length >= SHORTEST_VALUE));
    return is_opaque(value) || (is_password && count_where(value, isdigit) && count_where(value, isalpha));
}

/* Marks the value after the name if it is a secret. Returns where the search continues. */
static const char *find_value(struct search *search, struct pair *pair)
{
    struct regex *gap = find_before(search, SEPARATOR, pair->name.end, search->end);
    if (!gap)
        return pair->name.end;
    for (pair->separator = ASSIGNMENT; !regex_start(gap, pair->separator);)
        pair->separator++;
    pair->quote = group_of(gap, OPENING_QUOTE);
    pair->has_scheme = regex_start(gap, SCHEME);
    pair->value = regex_end(gap, 0);
    if (starts_with(pair->value, NOT_RECORDED))
        return pair->value;
    /* `HF_TOKEN= python train.py` sets nothing. */
    if (*pair->name.end == '=' && pair->name.end[1] == ' ' && !pair->quote.start && !pair->has_scheme &&
        !is_opaque((struct span){pair->value, pair->value + strnlen(pair->value, 2 * SHORTEST_VALUE)}))
        return pair->name.end;
    const char *limit = pair->value + MIN(search->end - pair->value, EXAMINED_BYTES);
    if (!is_secret(search, pair, (struct span){pair->value, value_end(search, pair, limit)}))
        return pair->name.end;
    const char *end = value_end(search, pair, search->end);
    mark(search, (struct span){pair->value, end});
    return end;
}

static void find_named_values(struct search *search)
{
    const char *from = search->text, *indented = from + strspn(from, " \t");
    for (struct regex *keyword; (keyword = find_before(search, KEYWORD, from, search->end));) {
        struct pair pair = {.name = group_of(keyword, 0)};
        while (pair.name.start > from &&
               (isalnum((unsigned char)pair.name.start[-1]) || strchr("_.-", pair.name.start[-1])))
            pair.name.start--;
        pair.kind = name_kind(pair.name.start, length_of(pair.name));
        /* A few letters of a token, such as "pw", may spell a name by chance. */
        if (pair.kind == NAME_AMBIGUOUS && is_opaque(pair.name))
            pair.kind = NAME_ORDINARY;
        pair.opens_line = pair.name.start == indented;
        from = pair.kind == NAME_ORDINARY ? pair.name.end : find_value(search, &pair);
    }
}

static void find_tokens(struct search *search)
{
    EACH_MATCH(match, search, TOKEN)
    {
        struct span token = group_of(match, 0), rest = {regex_end(match, 1), token.end};
        if (!rest.start || is_opaque(rest) || longest_run(rest) >= 16)
            mark(search, token);
    }
    EACH_MATCH(match, search, BASE64)
    {
        struct span word = group_of(match, 0);
        size_t length = length_of(word);
        if (5 * count_where(word, isupper) >= length && 5 * count_where(word, islower) >= length &&
            looks_random(word.start, length, 16))
            mark(search, word);
    }
}

static void find_logins(struct search *search)
{
    EACH_MATCH(match, search, URL)
    {
        struct span user = group_of(match, 1);
        const char *scheme_end = regex_start(match, 0);
        bool is_web = (scheme_end - search->text >= 4 && strncasecmp(scheme_end - 4, "http", 4) == 0) ||
                      (scheme_end - search->text >= 5 && strncasecmp(scheme_end - 5, "https", 5) == 0);
        /* A token may stand in the user's place, with or without a password after it. */
        if (user.start && (is_opaque(user) || (is_web && !regex_start(match, 2))))
            mark(search, user);
        for (unsigned group = 2; group <= 4; group++)
            mark(search, group_of(match, group));
    }
    EACH_MATCH(match, search, COMMAND)
    if (!matches(search, NO_SECRET, group_of(match, 1)))
        mark(search, group_of(match, 1));
}

/* The lines of several processes may be interleaved, so the search for lines of a key continues after one key has
 * ended. */
static void find_private_keys(struct search *search)
{
    struct redactor *redactor = search->redactor;
    struct regex *line = redactor->key_lines ? find_before(search, KEY_LINE, search->text, search->end) : NULL;
    redactor->key_lines -= redactor->key_lines > 0;
    if (line && (regex_end(line, 1)[-1] == '=' || is_opaque(group_of(line, 1))))
        mark(search, group_of(line, 1));
    EACH_MATCH(match, search, KEY_START)
    {
        mark(search, group_of(match, 1));
        if (!regex_start(match, 2))
            redactor->key_lines = MOST_KEY_LINES;
    }
}

/* A long value is also found where its start or its end has been cut off. */
static void find_known_value(struct search *search, const char *value)
{
    size_t length = strlen(value);
    size_t piece = length >= 2UL * SHORTEST_VALUE && !strstr(value, "://") ? VALUE_PIECE : length;
    for (size_t offset = 0;; offset = length - piece) {
        for (const char *at = search->text; (at = memmem(at, (size_t)(search->end - at), value + offset, piece));) {
            struct span found = {at, at + piece};
            for (size_t i = offset; i && found.start > search->text && found.start[-1] == value[i - 1]; i--)
                found.start--;
            for (size_t i = offset + piece; value[i] && *found.end == value[i]; i++)
                found.end++;
            mark(search, found);
            at = found.end;
        }
        if (offset == length - piece)
            return;
    }
}

static bool has_long_word(const char *text)
{
    for (size_t run = 0; *text; text++) {
        run = *text == ' ' || *text == '>' || *text == ':' ? 0 : run + 1;
        if (run >= SHORTEST_TOKEN)
            return true;
    }
    return false;
}

static struct search search_patterns(struct redactor *redactor, const char *text)
{
    struct search search = {redactor, text, text + strlen(text), {0}};
    find_named_values(&search);
    /* The search for tokens is the slow one, and NCCL's longest lines are lists of numbers that have none. */
    if (has_long_word(text))
        find_tokens(&search);
    find_logins(&search);
    find_private_keys(&search);
    return search;
}

static int by_start(const void *a, const void *b)
{
    const struct span *first = a, *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

char *redact(struct redactor *redactor, const char *text)
{
    struct search search = search_patterns(redactor, text);
    EACH (value, &redactor->values)
        find_known_value(&search, *value);
    if (!search.secrets.count)
        return xstrdup(text);
    qsort(search.secrets.at, search.secrets.count, sizeof *search.secrets.at, by_start);
    struct text clean = {0};
    const char *done = text;
    EACH (secret, &search.secrets) {
        if (secret->start > done || secret == search.secrets.at)
            text_add(&clean, "%.*s" NOT_RECORDED, (int)(secret->start - done), done);
        done = MAX(done, secret->end);
    }
    text_add(&clean, "%s", done);
    list_free(&search.secrets);
    return text_take(&clean);
}

char *redact_once(const char *text)
{
    AUTO_REDACTOR redactor = {0};
    return redact(&redactor, text);
}

bool has_secret(const char *text)
{
    AUTO_FREE char *clean = redact_once(text);
    return !streq(clean, text);
}

void redactor_add_value(struct redactor *redactor, const char *value)
{
    if (strlen(value) >= SHORTEST_VALUE && !looks_like_path(value) && !strstr(NOT_RECORDED, value) &&
        !strings_have(&redactor->values, value))
        strings_add(&redactor->values, value);
}

void redactor_learn(struct redactor *redactor, const char *text)
{
    struct search search = search_patterns(redactor, text);
    EACH (secret, &search.secrets) {
        AUTO_FREE char *value = xstrndup(secret->start, length_of(*secret));
        redactor_add_value(redactor, value);
    }
    list_free(&search.secrets);
}

void redactor_free(struct redactor *redactor)
{
    strings_free(&redactor->values);
    for (size_t i = 0; i < REDACTOR_PATTERNS; i++)
        regex_destroy(redactor->patterns[i]);
    *redactor = (struct redactor){0};
}
