#include "parse/logs/log_rules.h"

void signs_free(struct signs *signs)
{
    EACH (regex, &signs->each)
        regex_destroy(*regex);
    list_free(&signs->each);
}

const struct log_rule *signs_find(struct signs *signs, const char *line, const struct regex **match)
{
    /* The catalogue has checked them. One by one they are quicker than joined, as each can skip to its own words. */
    while (signs->each.count < signs->catalog->signs.count) {
        struct regex *regex = regex_literal(signs->catalog->signs.at[signs->each.count].match);
        *PUSH(&signs->each) = regex;
    }
    EACH (regex, &signs->each) {
        if (regex_find(*regex, line)) {
            *match = *regex;
            return &signs->catalog->signs.at[regex - signs->each.at];
        }
    }
    return NULL;
}

int sign_status(const struct catalog *catalog, const struct log_rule *sign)
{
    const struct cause *cause = catalog_cause(catalog, sign->cause);
    return sign->status != UNKNOWN ? sign->status : cause ? cause->status : STATUS_FAIL;
}
