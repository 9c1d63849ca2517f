#include "base/network.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <ifaddrs.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

bool interface_is_internal(const char *name)
{
    static const char *const prefixes[] = {"docker", "virbr", "cni", "podman", "flannel", "lxc", "lxd", "cali"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    /* Docker names a bridge by twelve digits of its network's id. Others, such as OpenShift's br-ex, lead outside. */
    return starts_with(name, "br-") && strspn(name + strlen("br-"), "0123456789abcdef") == 12;
}

static void describe_subnet(const struct ifaddrs *entry, struct interface *interface)
{
    char start[INET_ADDRSTRLEN];
    if (entry->ifa_addr->sa_family != AF_INET || !entry->ifa_netmask)
        return;
    in_addr_t mask = ((const struct sockaddr_in *)entry->ifa_netmask)->sin_addr.s_addr;
    struct in_addr first = {((const struct sockaddr_in *)entry->ifa_addr)->sin_addr.s_addr & mask};
    snprintf(interface->subnet, sizeof interface->subnet, "%s/%d", inet_ntop(AF_INET, &first, start, sizeof start),
             __builtin_popcount(mask));
}

static void add_family(const struct ifaddrs *entries, int family, interface_list *interfaces)
{
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != family)
            continue;
        const struct in6_addr *six = &((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
        bool wanted = family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(six);
        EACH (known, interfaces)
            wanted = wanted && !streq(known->name, entry->ifa_name);
        if (!wanted)
            continue;
        struct interface *interface = PUSH(interfaces);
        snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
        inet_ntop(family,
                  family == AF_INET ? (const void *)&((const struct sockaddr_in *)entry->ifa_addr)->sin_addr : six,
                  interface->address, sizeof interface->address);
        describe_subnet(entry, interface);
        interface->up = entry->ifa_flags & IFF_RUNNING;
        interface->internal = (entry->ifa_flags & IFF_LOOPBACK) || interface_is_internal(entry->ifa_name);
        interface->order = interfaces->count - 1;
    }
}

static int preference(const struct interface *interface, const char *ssh_address, const char *routes)
{
    AUTO_FREE char *default_route = xformat("\n%s\t00000000\t", interface->name);
    if (interface->internal)
        return 4;
    if (starts_with(interface->address,
                    "169.254.")) /* GKE gives the GPUs' NICs such addresses, and they are not routed */
        return 3;
    return streq(interface->address, ssh_address) ? 0 : routes && strstr(routes, default_route) ? 1 : 2;
}

void network_interfaces(interface_list *interfaces)
{
    struct ifaddrs *entries;
    AUTO(list_free) interface_list found = {0};
    if (getifaddrs(&entries) != 0)
        return;
    add_family(entries, AF_INET, &found);
    add_family(entries, AF_INET6, &found);
    freeifaddrs(entries);

    AUTO(strings_free) string_list connection = {0};
    AUTO_FREE char *routes = system_file_read("/proc/net/route");
    const char *ssh = getenv("SSH_CONNECTION");
    split(ssh ? ssh : "", " ", &connection);
    for (int wanted = 0; wanted <= 4; wanted++)
        EACH (interface, &found)
            if (preference(interface, connection.count > 2 ? connection.at[2] : NULL, routes) == wanted)
                *PUSH(interfaces) = *interface;
}

bool ports_parse(const char *text, struct ports *ports, struct error *err)
{
    *ports = (struct ports){0};
    if (!text)
        return true;
    const char *dash = strchr(text, '-');
    AUTO_FREE char *low = xstrndup(text, strcspn(text, "-"));
    int64_t first, last;
    if (!parse_int(low, &first) || !parse_int(dash ? dash + 1 : low, &last) || first < 1 || last < first ||
        last > 65535)
        return FAIL(err, "'%s' is not a port or a range such as 7000-7010", text);
    *ports = (struct ports){(int)first, (int)last};
    return true;
}

int64_t raise_file_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* The limit is capped, because some programs that we start close every descriptor up to it. */
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 1 << 16));
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)MIN(limit.rlim_cur, INT32_MAX);
}

bool network_ethtool_request(const char *interface, void *request)
{
    struct ifreq call = {.ifr_data = request};
    int descriptor = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    snprintf(call.ifr_name, sizeof call.ifr_name, "%s", interface);
    bool answered = descriptor >= 0 && ioctl(descriptor, SIOCETHTOOL, &call) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return answered;
}

int64_t network_retransmitted_segments(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int64_t resent = 0, descriptor;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct tcp_info state = {0};
        socklen_t size = sizeof state;
        /* A segment that the peer received twice was late and not lost, so it does not count. */
        if (parse_int(entry->d_name, &descriptor) &&
            getsockopt((int)descriptor, IPPROTO_TCP, TCP_INFO, &state, &size) == 0)
            resent += (int64_t)state.tcpi_total_retrans - state.tcpi_dsack_dups;
    }
    if (folder)
        closedir(folder);
    return resent;
}
