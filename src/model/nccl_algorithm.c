#include "model/nccl_algorithm.h"

#include <ctype.h>
#include <string.h>

#include "base/shape.h"
#include "base/text.h"
#include "base/units.h"

const char *const algorithm_names[] = {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree",
                                       "pat",  NULL};

/* Letter case and underscores do not count, so "AllReduce" is "all_reduce". */
static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

int algorithm_named(const char *name)
{
    for (int algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++)
        if (same_name(name, algorithm_names[algorithm]) || (name[0] == '0' + algorithm && !name[1]))
            return algorithm;
    return UNKNOWN;
}

bool collective_has_algorithms(enum collective collective)
{
    return collective_traits[collective].reduces || collective == ALL_GATHER || collective == BROADCAST;
}

unsigned algorithms_of(enum collective collective)
{
    if (collective == ALL_REDUCE)
        return ALL_ALGORITHMS & ~ALGORITHM_BIT(ALGORITHM_PAT);
    if (collective == ALL_GATHER || collective == REDUCE_SCATTER)
        return ALGORITHM_BIT(ALGORITHM_RING) | ALGORITHM_BIT(ALGORITHM_COLLNET_DIRECT) | ALGORITHM_BIT(ALGORITHM_NVLS) |
               ALGORITHM_BIT(ALGORITHM_PAT);
    return ALGORITHM_BIT(ALGORITHM_RING);
}

/* Reads a list such as "Ring,NVLS". A list that starts with ^ names the algorithms to leave out. */
static unsigned read_list(const char *list)
{
    AUTO(strings_free) string_list names = {0};
    unsigned named = 0;
    split(list + (*list == '^'), ",", &names);
    EACH (name, &names)
        if (algorithm_named(*name) != UNKNOWN)
            named |= ALGORITHM_BIT(algorithm_named(*name));
    return *list == '^' ? ALL_ALGORITHMS & ~named : named;
}

/* NCCL_ALGO is one list for all collectives. From NCCL 2.24 on, lists for single collectives may follow it, as in
 * "ring;allreduce:tree". */
static unsigned read_setting(const char *setting, enum collective collective)
{
    AUTO(strings_free) string_list entries = {0};
    unsigned allowed = ALL_ALGORITHMS;
    split(setting, ";", &entries);
    EACH (entry, &entries) {
        char *colon = strchr(*entry, ':');
        if (colon)
            *colon = '\0';
        if (!colon || same_name(*entry, collective_names[collective]))
            allowed = read_list(colon ? colon + 1 : *entry);
    }
    return allowed;
}

unsigned algorithms_allowed(const string_list *settings, enum collective collective)
{
    const char *list = variable_get(settings, "NCCL_ALGO"), *nvls = variable_get(settings, "NCCL_NVLS_ENABLE");
    unsigned allowed = algorithms_of(collective) & (list ? read_setting(list, collective) : ALL_ALGORITHMS);
    int64_t enabled;
    if (nvls && parse_int(nvls, &enabled) && !enabled)
        allowed &= ~NVLS_ALGORITHMS;
    return allowed ? allowed : ALGORITHM_BIT(ALGORITHM_RING);
}
