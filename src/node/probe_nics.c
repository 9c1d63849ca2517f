/* A node's NICs, with what tells their rail and what a technician needs to find them. */
#include <fcntl.h>
#include <linux/ethtool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/network.h"
#include "base/text.h"
#include "base/units.h"
#include "node/probe.h"

/* "pci0000:15/0000:15:01.0/0000:16:00.0", from a link in sysfs to a device or to something on one. */
static char *pci_path_of(const char *link)
{
    AUTO_FREE char *real = system_path_resolve(link);
    AUTO(strings_free) string_list steps = {0};
    const char *root = real ? strstr(real, "/pci") : NULL;
    struct text path = {0};
    split(root ? root : "", "/", &steps);
    EACH (step, &steps)
        if (strchr(*step, ':') && (step == steps.at || strlen(*step) >= strlen("0000:00:00.0")))
            text_add_item(&path, "/", "%s", *step);
    return path.data;
}

char *probe_pci_path(const char *address)
{
    AUTO_FREE char *link = xformat("/sys/bus/pci/devices/%s", address);
    for (char *letter = link; *letter; letter++)
        *letter = (char)(*letter >= 'A' && *letter <= 'F' ? *letter - 'A' + 'a' : *letter);
    return pci_path_of(link);
}

static void place_on_bus(struct nic *nic, const char *class, const char *device)
{
    AUTO_FREE char *link = xformat("/sys/class/%s/%s/device", class, device);
    nic->pci_path = pci_path_of(link);
    const char *last = nic->pci_path ? strrchr(nic->pci_path, '/') : NULL;
    nic->pci = last ? xstrdup(last + 1) : NULL;
}

char *probe_cable_label(const unsigned char *page, size_t length)
{
    /* Where the maker, the part number and the serial number lie, by SFF-8024's identifier in the first byte. */
    static const size_t sfp[] = {20, 40, 68}, qsfp[] = {148, 168, 196}, cmis[] = {129, 148, 166};
    enum { LABEL_BYTES = 16 };
    int kind = length ? page[0] : 0;
    const size_t *fields = kind == 0x03                                   ? sfp
                           : kind == 0x0c || kind == 0x0d || kind == 0x11 ? qsfp
                           : kind == 0x18 || kind == 0x19 || kind == 0x1e ? cmis
                                                                          : NULL;
    struct text label = {0};
    for (size_t i = 0; fields && i < COUNT_OF(sfp) && fields[i] + LABEL_BYTES <= length; i++) {
        const unsigned char *field = page + fields[i];
        int used = 0;
        for (int at = 0; at < LABEL_BYTES && field[at] >= ' ' && field[at] <= '~'; at++)
            used = field[at] == ' ' ? used : at + 1;
        if (used)
            text_add_item(&label, " ", "%s%.*s", i == 2 ? "serial " : "", used, (const char *)field);
    }
    return label.data;
}

/* The kernel allows it only with CAP_NET_ADMIN. */
static char *read_cable(const char *interface)
{
    enum { PAGE_BYTES = 256 };
    AUTO_FREE struct ethtool_eeprom *request = xcalloc(1, sizeof *request + PAGE_BYTES);
    *request = (struct ethtool_eeprom){.cmd = ETHTOOL_GMODULEEEPROM, .len = PAGE_BYTES};
    return interface && network_ask_driver(interface, request)
               ? probe_cable_label(request->data, MIN(request->len, PAGE_BYTES))
               : NULL;
}

static int64_t read_mtu(const char *interface)
{
    AUTO_FREE char *text = interface ? system_file_read("/sys/class/net/%s/mtu", interface) : NULL;
    int64_t mtu;
    return text && parse_int(text, &mtu) ? mtu : UNKNOWN;
}

char *probe_port_file(const char *nic, const char *file)
{
    AUTO_FREE char *device = nic_device(nic);
    return system_file_read("/sys/class/infiniband/%s/ports/%ld/%s", device, nic_port(nic), file);
}

/* GID 0 is the subnet's prefix and then the port's GUID: "fe80:0000:0000:0000:a088:c203:0012:3456". */
static void read_gid(struct nic *nic)
{
    AUTO_FREE char *gid = probe_port_file(nic->name, "gids/0");
    AUTO(strings_free) string_list parts = {0};
    split(gid ? gid : "", ":", &parts);
    if (parts.count != 8)
        return;
    nic->guid = xformat("0x%s%s%s%s", parts.at[4], parts.at[5], parts.at[6], parts.at[7]);
    if (nic->kind == NIC_INFINIBAND)
        nic->subnet = xformat("%s:%s:%s:%s", parts.at[0], parts.at[1], parts.at[2], parts.at[3]);
}

/* The RDMA device of a bond shows the rate of one member, and the bond that of all members that are up. */
static void read_bond(struct nic *nic)
{
    AUTO_FREE char *members = system_file_read("/sys/class/net/%s/bonding/slaves", nic->interface),
                   *speed = system_file_read("/sys/class/net/%s/speed", nic->interface);
    AUTO(strings_free) string_list names = {0};
    int64_t mbit;
    split(members ? members : "", " ", &names);
    if (!names.count || !nic->up || !speed || !parse_int(speed, &mbit) || mbit <= 0)
        return;
    nic->bond_members = (int64_t)names.count;
    nic->gbit = (double)mbit / 1000;
}

static void read_interface(struct nic *nic, const char *device, const interface_list *interfaces)
{
    AUTO_FREE char *folder = xformat("/sys/class/infiniband/%s/device/net", device);
    AUTO(strings_free) string_list names = {0};
    /* The GID names a bond where there is one, and the device only its member. */
    nic->interface = nic->kind == NIC_ROCE ? probe_port_file(nic->name, "gid_attrs/ndevs/0") : NULL;
    if (!nic->interface && system_folder_list(folder, &names) && (long)names.count >= nic_port(nic->name))
        nic->interface = xstrdup(names.at[nic_port(nic->name) - 1]);
    if (nic->kind != NIC_ROCE || !nic->interface)
        return;
    nic->mtu = read_mtu(nic->interface);
    read_bond(nic);
    EACH (interface, interfaces)
        if (streq(interface->name, nic->interface) && *interface->subnet)
            replace_string(&nic->subnet, interface->subnet);
}

/* "4: ACTIVE" */
static char *read_state(const char *nic, const char *file)
{
    AUTO_FREE char *text = probe_port_file(nic, file);
    return text ? xstrdup(text + strspn(text, "0123456789: ")) : NULL;
}

/* NVIDIA's fabric manager finds its ports by the same mark. Only root can read it. */
static bool is_marked_for_nvswitches(const char *device)
{
    AUTO_FREE char *link = xformat("/sys/class/infiniband/%s/device/vpd", device), *path = system_path_resolve(link);
    char data[4096];
    int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, data, sizeof data);
    if (descriptor >= 0)
        close(descriptor);
    return length > 0 && memmem(data, (size_t)length, "SW_MNG", strlen("SW_MNG"));
}

static void probe_rdma_port(const char *device, const char *port, const interface_list *interfaces, struct nic *nic)
{
    shape_init(&nic_shape, nic);
    nic->name = streq(port, "1") ? xstrdup(device) : xformat("%s:%s", device, port);
    AUTO_FREE char *layer = probe_port_file(nic->name, "link_layer"), *rate = probe_port_file(nic->name, "rate");
    nic->kind = streq(layer, "InfiniBand") || (!layer && starts_with(device, "mlx")) ? NIC_INFINIBAND
                : streq(layer, "Ethernet")                                           ? NIC_ROCE
                                                                                     : NIC_EFA;
    nic->state = read_state(nic->name, "state");
    nic->physical_state = read_state(nic->name, "phys_state");
    nic->up = nic->state && starts_with(nic->state, "ACTIVE");
    nic->model = system_file_read("/sys/class/infiniband/%s/hca_type", device);
    nic->firmware = system_file_read("/sys/class/infiniband/%s/fw_ver", device);
    nic->board = system_file_read("/sys/class/infiniband/%s/board_id", device);
    nic->marked_for_nvswitches = nic->kind == NIC_INFINIBAND && is_marked_for_nvswitches(device);
    if (rate && nic->up && nic->kind != NIC_EFA) /* "400 Gb/sec (4X NDR)" */
        nic->gbit = strtod(rate, NULL);
    place_on_bus(nic, "infiniband", device);
    read_gid(nic);
    read_interface(nic, device, interfaces);
}

static void probe_rdma_device(struct inventory *node, const char *device, const interface_list *interfaces)
{
    AUTO_FREE char *folder = xformat("/sys/class/infiniband/%s/ports", device);
    AUTO(strings_free) string_list ports = {0};
    int64_t number;
    if (!system_folder_list(folder, &ports) || !ports.count)
        strings_add(&ports, "1");
    EACH (port, &ports)
        if (parse_int(*port, &number) && number > 0)
            probe_rdma_port(device, *port, interfaces, PUSH(&node->nics));
}

/* Its speed is not read: virtual interfaces and the clouds' report a figure that is not their rate. */
static void probe_interface(const struct interface *interface, struct nic *nic)
{
    shape_init(&nic_shape, nic);
    nic->name = xstrdup(interface->name);
    nic->kind = NIC_IP;
    nic->up = interface->up;
    nic->guid = system_file_read("/sys/class/net/%s/address", interface->name);
    nic->subnet = *interface->subnet ? xstrdup(interface->subnet) : NULL;
    nic->mtu = read_mtu(interface->name);
    place_on_bus(nic, "net", nic->name);
}

/* Addresses are not in any file. One that has a route has an address, and where there are no routes, all may have. */
void probe_interfaces(bool offline, interface_list *interfaces)
{
    AUTO(strings_free) string_list names = {0};
    AUTO_FREE char *routes = offline ? system_file_read("/proc/net/route") : NULL;
    if (!offline)
        network_interfaces(interfaces);
    else
        system_folder_list("/sys/class/net", &names);
    EACH (name, &names) {
        AUTO_FREE char *state = system_file_read("/sys/class/net/%s/operstate", *name),
                       *start = xformat("\n%s\t", *name);
        const char *route = routes ? strstr(routes, start) : NULL;
        bool loopback = streq(*name, "lo");
        if (routes && strchr(routes, '\n') && !route && !loopback)
            continue;
        struct interface interface = {.order = interfaces->count,
                                      .up = !state || !strstr(state, "down"),
                                      .internal = loopback || interface_is_internal(*name)};
        snprintf(interface.name, sizeof interface.name, "%s", *name);
        if (route && strlen(route + strlen(start)) > 8 && starts_with(route + strlen(start) + 4, "FEA9"))
            snprintf(interface.subnet, sizeof interface.subnet, "169.254.0.0/16");
        *PUSH(interfaces) = interface;
        /* The likeliest management interface comes first. */
        if (interfaces->at->internal || (route && starts_with(route + strlen(start), "00000000"))) {
            interfaces->at[interfaces->count - 1] = *interfaces->at;
            *interfaces->at = interface;
        }
    }
}

static bool has_virtual_function(const string_list *devices)
{
    EACH (device, devices) {
        AUTO_FREE char *link = xformat("/sys/class/infiniband/%s/device/physfn", *device),
                       *parent = system_path_resolve(link);
        if (parent && !probe_lacks_device_file(*device))
            return true;
    }
    return false;
}

/* A pod with SR-IOV sees the host's ports and all of their virtual functions, and like NCCL we take its own. */
static void probe_rdma_devices(struct inventory *node, const interface_list *interfaces)
{
    AUTO(strings_free) string_list devices = {0};
    system_folder_list("/sys/class/infiniband", &devices);
    bool shared = has_virtual_function(&devices);
    size_t others = 0;
    EACH (device, &devices) {
        if (shared && probe_lacks_device_file(*device))
            others++;
        else
            probe_rdma_device(node, *device, interfaces);
    }
    if (others)
        *PUSH(&node->unread) =
            xformat("%zu RDMA device%s that this container was not given", others, plural((int64_t)others));
}

void probe_nics(struct inventory *node, const char *control_interface)
{
    AUTO(list_free) interface_list interfaces = {0};
    probe_interfaces(node->health.offline, &interfaces);
    probe_rdma_devices(node, &interfaces);
    node->control_interface = xstrdup(control_interface  ? control_interface
                                      : interfaces.count ? interfaces.at[0].name
                                                         : NULL);
    EACH (interface, &interfaces)
        if (!interface->internal)
            probe_interface(interface, PUSH(&node->nics));
    EACH (nic, &node->nics)
        nic->cable = node->health.offline ? NULL : read_cable(nic->kind == NIC_IP ? nic->name : nic->interface);
    probe_rdma_access(node);
}
