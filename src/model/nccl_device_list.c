#include "model/nccl_device_list.h"

#include <string.h>

#include "base/text.h"
#include "model/records/health.h"

bool nccl_list_read(const char *value, string_list *entries, bool *exact)
{
    value = value ? value : "";
    bool excludes = *value == '^';
    *exact = value[excludes] == '=';
    split(value + excludes + *exact, ",", entries);
    return excludes;
}

/* An entry is NAME[:PORT[:RAIL[:PLANE]]]. With no port, or with -1, it matches every port. */
bool nccl_entry_matches(const char *entry, bool exact, const char *name)
{
    size_t length = strcspn(entry, ":");
    const char *port = entry[length] ? entry + length + 1 : "";
    return length && !strncmp(name, entry, length) && (!exact || strcspn(name, ":") == length) &&
           (!*port || *port == ':' || nic_port(entry) == -1 || nic_port(entry) == nic_port(name));
}

bool nccl_selects(const char *value, const char *name)
{
    AUTO(strings_free) string_list entries = {0};
    bool exact, excludes = nccl_list_read(value, &entries, &exact), listed = !entries.count;
    EACH (entry, &entries)
        listed |= nccl_entry_matches(*entry, exact, name);
    return listed != excludes;
}
