#include "model/check.h"

int check_id(const struct check *check)
{
    for (int id = 0; id < check_count; id++)
        if (checks[id] == check)
            return id;
    return -1;
}

int check_named(const char *name)
{
    return name_index(check_names, name);
}

int check_with(enum check_flag flag)
{
    for (int id = 0; id < check_count; id++)
        if (check_is(id, flag))
            return id;
    return -1;
}

bool check_is(int id, unsigned flags)
{
    return id >= 0 && id < check_count && checks[id]->flags & flags;
}

bool check_involves(int id, enum part_kind kind)
{
    return kind <= PART_NODE || checks[id]->devices & 1U << kind;
}

unsigned checks_with(unsigned flags)
{
    unsigned set = 0;
    for (int id = 0; id < check_count; id++)
        set |= check_is(id, flags) ? 1U << id : 0;
    return set;
}

bool check_is_limited(int id, const struct plan *plan)
{
    return checks[id]->tests_some_nics && checks[id]->tests_some_nics(plan);
}
