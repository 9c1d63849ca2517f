#include "net/listen_addrs.h"

#define ADDRS(...) FIELD(struct listen_addrs, __VA_ARGS__)
const struct shape listen_addrs_shape = {
    .size = sizeof(struct listen_addrs),
    .quiet = true,
    .fields = SHAPE_FIELDS(ADDRS(name, TEXT), ADDRS(addresses, TEXT, .list = true),
                           ADDRS(first_port, INT, .most = 65535), ADDRS(last_port, INT, .most = 65535)),
};

void listen_addrs_free(struct listen_addrs *addrs)
{
    shape_clear(&listen_addrs_shape, addrs);
}
