#include "model/nccl_paths.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

static const char *const medium_names[] = {"nvlink", "p2p",   "nvls",   "shm",     "infiniband", "roce",
                                           "efa",    "tcpxo", "plugin", "sockets", NULL};
static const char *const gpudirect_names[] = {"off", "on", "partly", NULL};

#define ROUTE(...) FIELD(struct route, __VA_ARGS__)
#define CLUE(...) ROUTE(__VA_ARGS__, .quiet = true)
const struct shape route_shape = {
    .size = sizeof(struct route),
    .fields = SHAPE_FIELDS(
        ROUTE(nodes, TEXT, .list = true), ROUTE(transports, CHOICE, .list = true, .choices = medium_names),
        ROUTE(nics, TEXT, .list = true), ROUTE(gpudirect, CHOICE, .choices = gpudirect_names),
        CLUE(channels, TEXT, .list = true), CLUE(network, TEXT), CLUE(provider, TEXT), CLUE(source, TEXT),
        CLUE(rdma_sign, TEXT), CLUE(rdma_nics, TEXT, .list = true), CLUE(socket_nics, TEXT, .list = true),
        CLUE(roce, BOOL), CLUE(nvls, BOOL), CLUE(used_nics, INT), CLUE(direct_nics, INT), CLUE(stays_on_node, BOOL),
        CLUE(tcp_asked, BOOL), CLUE(spans_nodes, BOOL), CLUE(no_multicast, BOOL), CLUE(no_nvls_channels, BOOL),
        CLUE(ofi_line, TEXT), CLUE(ofi_warned, BOOL)),
};

enum medium route_network_medium(const struct route *route, const char *network)
{
    if (!strcasecmp(network, "Socket"))
        return MEDIUM_SOCKETS;
    if (strstr(network, "Libfabric") || strstr(network, "OFI"))
        return streq(route->provider, "efa")                                        ? MEDIUM_EFA
               : streq(route->provider, "tcp") || streq(route->provider, "sockets") ? MEDIUM_SOCKETS
                                                                                    : MEDIUM_PLUGIN;
    if (strstr(network, "FasTrak") || strstr(network, "TCPX"))
        return MEDIUM_TCPXO;
    /* Plugins for verbs have many names, such as HPC-X's "NCCL RDMA Plugin v10". All list their devices as NCCL does.
     */
    bool verbs = route->rdma_nics.count || strstr(network, "IB") || strstr(network, "RDMA");
    return !verbs ? MEDIUM_PLUGIN : route->roce ? MEDIUM_ROCE : MEDIUM_INFINIBAND;
}

bool channel_is_over_network(const char *channel)
{
    return starts_with(channel, "NET/");
}

enum medium route_channel_medium(const struct route *route, const char *channel)
{
    return channel_is_over_network(channel) ? route_network_medium(route, channel + strlen("NET/"))
           : streq(channel, "SHM")          ? MEDIUM_SHARED_MEMORY
           : streq(channel, "P2P")          ? MEDIUM_P2P
                                            : MEDIUM_PLUGIN;
}

bool route_lacks_efa_provider(const struct route *route)
{
    return route->provider && !streq(route->provider, "efa");
}

struct route *node_routes_get(struct node_routes *book, const char *node)
{
    int64_t index = json_get_int(book->indexes, node);
    if (index >= 0)
        return &book->routes.at[index];
    book->indexes = book->indexes ? book->indexes : json_object();
    json_object_set_new_nocheck(book->indexes, node, json_integer((json_int_t)book->routes.count));
    struct route *route = PUSH(&book->routes);
    shape_init(&route_shape, route);
    strings_add(&route->nodes, node);
    return route;
}

static void merge_names(string_list *names, const string_list *others)
{
    EACH (name, others)
        if (!strings_have(names, *name))
            strings_add(names, *name);
}

static void merge_text(char **text, const char *other)
{
    *text = *text ? *text : xstrdup(other);
}

void route_merge(struct route *route, const struct route *other)
{
    merge_names(&route->channels, &other->channels);
    merge_names(&route->rdma_nics, &other->rdma_nics);
    merge_names(&route->socket_nics, &other->socket_nics);
    merge_text(&route->network, other->network);
    merge_text(&route->provider, other->provider);
    merge_text(&route->source, other->source);
    merge_text(&route->rdma_sign, other->rdma_sign);
    merge_text(&route->ofi_line, other->ofi_line);
    route->ofi_warned |= other->ofi_warned;
    route->no_multicast |= other->no_multicast;
    route->no_nvls_channels |= other->no_nvls_channels;
    route->roce |= other->roce;
    route->nvls |= other->nvls;
    route->used_nics = MAX(route->used_nics, 0) | MAX(other->used_nics, 0);
    route->direct_nics = MAX(route->direct_nics, 0) | MAX(other->direct_nics, 0);
    route->stays_on_node |= other->stays_on_node;
    route->tcp_asked |= other->tcp_asked;
    route->spans_nodes |= other->spans_nodes;
}

void node_routes_close(struct node_routes *book, route_list *routes)
{
    AUTO_JSON *alike = json_object();
    EACH (route, &book->routes) {
        strings_sort(&route->channels);
        AUTO_JSON *fields = shape_write(&route_shape, route);
        json_object_del(fields, "nodes");
        json_object_del(fields, "source");
        json_object_del(fields, "ofi_line");
        AUTO_FREE char *key = json_line(fields);
        if (!route->channels.count && !route->network && !route->no_multicast && !route->no_nvls_channels)
            continue;
        if (json_object_get(alike, key)) {
            strings_add(&routes->at[json_get_int(alike, key)].nodes, route->nodes.at[0]);
        } else {
            json_object_set_new(alike, key, json_integer((json_int_t)routes->count));
            shape_copy(&route_shape, PUSH(routes), route);
        }
    }
    node_routes_free(book);
}

void node_routes_free(struct node_routes *book)
{
    json_decref(book->indexes);
    book->indexes = NULL;
    routes_free(&book->routes);
}

void routes_free(route_list *routes)
{
    EACH (route, routes)
        shape_clear(&route_shape, route);
    list_free(routes);
}

json_t *routes_write(const route_list *routes)
{
    json_t *all = json_array();
    EACH (route, routes)
        json_array_append_new(all, shape_write(&route_shape, route));
    return all;
}

char *routes_describe(const route_list *routes)
{
    static const char *const titles[] = {"NVLink", "P2P", "NVLS",  "shared memory",    "InfiniBand",
                                         "RoCE",   "EFA", "TCPXO", "a network plugin", "TCP sockets"};
    const struct route *fewest = NULL;
    unsigned used = 0, direct = 0;
    EACH (route, routes) {
        EACH (medium, &route->transports)
            used |= 1U << *medium;
        direct |= route->gpudirect == UNKNOWN ? 0 : 1U << route->gpudirect;
        fewest = route->nics.count && (!fewest || route->nics.count < fewest->nics.count) ? route : fewest;
    }
    struct text text = {0};
    AUTO_TEXT details = {0};
    for (unsigned medium = 0; medium < COUNT_OF(titles); medium++)
        if (used >> medium & 1)
            text_add_item(&text, used >> medium == 1 ? " and " : ", ", "%s", titles[medium]);
    if (fewest && fewest->nics.count > 2)
        text_add(&details, "%zu NICs", fewest->nics.count);
    for (size_t i = 0; fewest && fewest->nics.count <= 2 && i < fewest->nics.count; i++)
        text_add_item(&details, ", ", "%s", fewest->nics.at[i]);
    if (direct)
        text_add_item(&details, ", ", "GPUDirect RDMA %s", direct > 2 ? "partly off" : gpudirect_names[direct >> 1]);
    if (used && details.length)
        text_add(&text, " (%s)", details.data);
    return text.data;
}
