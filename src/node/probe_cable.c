/* Reads the maker, part number and serial number of the cable or transceiver in a NIC's port. */
#include <linux/ethtool.h>

#include "base/text.h"
#include "node/probe.h"

char *probe_cable_label(const unsigned char *page, size_t length)
{
    /* The offsets of the maker, the part number and the serial number. They depend on the SFF-8024 identifier in the
     * first byte. */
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

/* The kernel allows this only with CAP_NET_ADMIN. */
char *probe_cable(const char *interface)
{
    enum { PAGE_BYTES = 256 };
    AUTO_FREE struct ethtool_eeprom *request = xcalloc(1, sizeof *request + PAGE_BYTES);
    *request = (struct ethtool_eeprom){.cmd = ETHTOOL_GMODULEEEPROM, .len = PAGE_BYTES};
    return interface && network_ethtool_request(interface, request)
               ? probe_cable_label(request->data, MIN(request->len, PAGE_BYTES))
               : NULL;
}
