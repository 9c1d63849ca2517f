/* Where devices are on the PCI bus. A path such as "pci0000:10/0000:10:01.0/0000:12:00.0" leads from a root complex
 * through its root port and any bridges to a device. A path or address that is NULL shares nothing with any other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Device classes from the PCI ID Repository, without their last byte, the programming interface. */
enum {
    PCI_CLASS_VGA = 0x0300,
    PCI_CLASS_3D = 0x0302,
    PCI_CLASS_OTHER_DISPLAY = 0x0380,
    PCI_CLASS_PCI_BRIDGE = 0x0604,
    PCI_CLASS_OTHER_BRIDGE = 0x0680,
    PCI_CLASS_ACCELERATOR = 0x1200,
};

/* How many bridges are on both paths. The root complex and its root port count as the first two. */
size_t pci_shared_bridges(const char *path, const char *other);
bool pci_share_a_switch(const char *path, const char *other);
/* Whether two addresses differ only in their function, as the ports of one card do. */
bool pci_share_a_card(const char *address, const char *other);
/* The raw rate of a link in one direction, before encoding. NaN if the lanes or the speed are unknown. */
double pci_link_gbit(int64_t lanes, double gts);
