/* Lists of hosts in Slurm's notation, such as "gpu[01-04,07],rack[1-2]-n[1-8] login". */
#pragma once

#include "base/error.h"
#include "base/map.h"

/* Appends each host once, in the order given. A name may be USER@HOST. One that looks like an option is refused. */
bool hostlist_expand(const char *notation, string_list *hosts, struct error *err);
/* The notation for `hosts`, in their order. The caller frees it. */
char *hostlist_compress(const string_list *hosts);
/* The same for a message: after about `longest` characters, the remaining hosts are only counted. */
char *hostlist_brief(const string_list *hosts, size_t longest);

/* Expands many notations into one list, with one limit on their total size. */
struct host_collector {
    string_list *hosts;
    struct set seen;
    size_t expanded;      /* it counts repeated names too, so that no notation takes long to expand */
    bool refuses_numbers; /* in a file, a number alone is more likely a count or half a name than a host */
};

#define AUTO_HOST_COLLECTOR AUTO(host_collector_free) struct host_collector

struct host_collector host_collector_for(string_list *hosts, bool refuses_numbers);
bool host_collector_add(struct host_collector *collector, const char *notation, struct error *err);
void host_collector_free(struct host_collector *collector);
