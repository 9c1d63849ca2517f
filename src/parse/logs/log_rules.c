#include "parse/logs/log_rules.h"

void log_matcher_free(struct log_matcher *matcher)
{
    EACH (regex, &matcher->patterns)
        regex_destroy(*regex);
    list_free(&matcher->patterns);
}

const struct log_rule *log_matcher_find(struct log_matcher *matcher, const char *line, const struct regex **match)
{
    /* The catalogue has validated the patterns. Separate patterns are faster than one joined pattern, because each
     * can skip ahead to its own words. */
    while (matcher->patterns.count < matcher->catalog->log_rules.count) {
        struct regex *regex = regex_create_or_abort(matcher->catalog->log_rules.at[matcher->patterns.count].match);
        *PUSH(&matcher->patterns) = regex;
    }
    EACH (regex, &matcher->patterns) {
        if (regex_find(*regex, line)) {
            *match = *regex;
            return &matcher->catalog->log_rules.at[regex - matcher->patterns.at];
        }
    }
    return NULL;
}

int log_rule_status(const struct catalog *catalog, const struct log_rule *rule)
{
    const struct cause *cause = catalog_cause(catalog, rule->cause);
    return rule->status != UNKNOWN ? rule->status : cause ? cause->status : STATUS_FAIL;
}
