/* The accelerators on the PCI bus, and the links that lead to them. */
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "node/probe.h"

#define DEVICE "/sys/bus/pci/devices/%s/%s"

/* Vendors, devices and classes are those of the PCI ID Repository. The ids of Google's TPUs are from JAX. */
enum { AMD_GRAPHICS = 0x1002, AMD = 0x1022, NVIDIA = 0x10de, GOOGLE = 0x1ae0, AMAZON = 0x1d0f, INTEL = 0x8086 };
enum { CLASS_VGA = 0x0300, CLASS_3D = 0x0302, CLASS_OTHER_DISPLAY = 0x0380, CLASS_ACCELERATOR = 0x1200 };

/* Those whose class need not tell them from a desktop's graphics or from any other device. Each list ends with 0. */
static const struct {
    long vendor;
    const long *devices;
} known_accelerators[] = {
    {AMD_GRAPHICS,
     (const long[]){0x66a0, 0x66a1, 0x6860, 0x738c, 0x738e, 0x7408, 0x740c, 0x740f, 0x74a0, 0x74a1,
                    0x74a2, 0x74a5, 0x74a9, 0x74b5, 0x74b9, 0x74bd, 0x75a0, 0x75a3, 0x75a8, 0}}, /* Instinct */
    {INTEL, (const long[]){0x0b69, 0x0b6e, 0x0bd0, 0x0bd4, 0x0bd5, 0x0bd6, 0x0bd7, 0x0bd8, 0x0bd9, 0x0bda, 0x0bdb,
                           0x56c0, 0x56c1, 0x56c2, 0}},                          /* Data Center GPU */
    {AMAZON, (const long[]){0x7064, 0x7164, 0x7264, 0x7364, 0x7564, 0x7565, 0}}, /* Inferentia and Trainium */
    {GOOGLE, (const long[]){0x0027, 0x0056, 0x005e, 0x0062, 0x0063, 0x006f, 0x0076, 0}},
};

struct pci_device {
    const char *address;
    long vendor, device, class; /* 0 if not read. The class lacks its programming interface */
};

typedef LIST(struct pci_device) pci_device_list;

static long read_id(const char *address, const char *file)
{
    AUTO_FREE char *text = system_file_read(DEVICE, address, file);
    return text ? strtol(text, NULL, 16) : 0;
}

static bool is_known_accelerator(const struct pci_device *it)
{
    for (size_t i = 0; i < COUNT_OF(known_accelerators); i++)
        for (const long *device = known_accelerators[i].devices; *device; device++)
            if (it->vendor == known_accelerators[i].vendor && it->device == *device)
                return true;
    return false;
}

/* One graphics card drives a screen, and several of one model are there to compute. */
static bool is_one_of_several_cards(const struct pci_device *it, const pci_device_list *all)
{
    if ((it->vendor != AMD_GRAPHICS && it->vendor != INTEL) ||
        (it->class != CLASS_VGA && it->class != CLASS_OTHER_DISPLAY))
        return false;
    EACH (other, all)
        if (other->vendor == it->vendor && other->device == it->device && other->class == it->class &&
            !pci_share_a_card(other->address, it->address))
            return true;
    return false;
}

static bool is_other_accelerator(const struct pci_device *it, const pci_device_list *all)
{
    /* The neural engine within a desktop's CPU has the class of an accelerator too. */
    bool of_a_cpu = it->vendor == INTEL || it->vendor == AMD;
    return it->class == CLASS_3D || (it->class == CLASS_ACCELERATOR && !of_a_cpu) || is_known_accelerator(it) ||
           is_one_of_several_cards(it, all);
}

void probe_bus(struct inventory *node)
{
    AUTO(strings_free) string_list addresses = {0};
    AUTO(list_free) pci_device_list all = {0};
    if (!system_folder_list("/sys/bus/pci/devices", &addresses))
        strings_add(&node->unread, "the PCI bus, so a GPU without a driver would go unnoticed");
    EACH (address, &addresses)
        *PUSH(&all) = (struct pci_device){*address, read_id(*address, "vendor"), read_id(*address, "device"),
                                          read_id(*address, "class") >> 8};
    EACH (it, &all) {
        /* NVSwitches and audio functions have the same vendor. */
        if (it->vendor == NVIDIA && (it->class == CLASS_VGA || it->class == CLASS_3D)) {
            char *path = probe_pci_path(it->address);
            strings_add(&node->pci_gpus, it->address);
            *PUSH(&node->pci_gpu_paths) = path ? path : xstrdup(it->address);
        } else if (is_other_accelerator(it, &all)) {
            *PUSH(&node->other_accelerators) =
                (struct accelerator){xstrdup(it->address), xformat("%04lx:%04lx", it->vendor, it->device)};
        }
    }
}

int64_t probe_pci_count(const char *address, const char *file)
{
    AUTO_FREE char *text = address ? system_file_read(DEVICE, address, file) : NULL;
    int64_t count;
    return text && parse_int(text, &count) && count >= 0 ? count : UNKNOWN;
}

/* A virtual device has 0 or 255 lanes. */
int64_t probe_pci_lanes(const char *address, const char *file)
{
    int64_t lanes = probe_pci_count(address, file);
    return lanes > 0 && lanes <= 32 ? lanes : UNKNOWN;
}

/* "32.0 GT/s PCIe", or "Unknown". */
double probe_pci_gts(const char *address, const char *file)
{
    AUTO_FREE char *text = address ? system_file_read(DEVICE, address, file) : NULL;
    double gts = text ? strtod(text, NULL) : 0;
    return gts > 0 && gts < 1e4 ? gts : NAN;
}

double probe_link_gbs(const char *address)
{
    return pci_link_gbit(probe_pci_lanes(address, "max_link_width"), probe_pci_gts(address, "max_link_speed")) / 8;
}

double probe_host_link_gbs(const char *path)
{
    AUTO(strings_free) string_list steps = {0};
    double narrowest_gbs = NAN;
    split(path ? path : "", "/", &steps);
    /* The first step is the root complex, which has no link. Without a root port, the rest of the way is hidden. */
    for (size_t i = 1; steps.count > 2 && i < steps.count; i++) {
        double gbs = probe_link_gbs(steps.at[i]);
        if (isnan(gbs))
            return NAN;
        narrowest_gbs = fmin(narrowest_gbs, gbs);
    }
    return narrowest_gbs;
}
