/* This machine's network interfaces, and ranges of ports. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct interface {
    char name[16];
    char address[48];
    char subnet[24]; /* "10.0.3.0/24"; empty for IPv6 */
    size_t order;    /* in the kernel's list */
    bool up;         /* it has a carrier */
    bool internal;   /* loopback, or a bridge for containers or virtual machines */
};

typedef LIST(struct interface) interface_list;

/* Lists each interface that has an address, and prefers IPv4. The most likely management interface comes first: the
 * one that our SSH session uses, or else the one with the default route. Internal interfaces come last. */
void network_interfaces(interface_list *interfaces);

/* Whether the name is that of a bridge for containers or virtual machines. */
bool interface_is_internal(const char *name);
/* Passes a request of linux/ethtool.h to the interface's driver. */
bool network_ethtool_request(const char *interface, void *request);
/* How many segments this process's open TCP connections have retransmitted. */
int64_t network_retransmitted_segments(void);

struct ports {
    int first, last; /* 0 lets the kernel choose */
};

/* "7000" or "7000-7010". NULL is any port. */
bool ports_parse(const char *text, struct ports *ports, struct error *err);
/* Raises the soft limit on open files to the hard limit or 65536, whichever is lower. Returns the new limit. */
int64_t raise_file_limit(void);
