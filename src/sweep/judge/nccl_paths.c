/* Whether NCCL took the paths that the hardware and the plan call for. */
#include <strings.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "model/nccl_settings.h"
#include "sweep/judge/sweep.h"

/* Up to this many nodes that differ from the rest get a finding each. */
enum { MOST_NAMED = 64 };

/* With less than this free, /dev/shm is full for any job. Docker's 64M is merely small. */
#define FULL_SHM_BYTES (16 * MIB)

struct trip {
    struct judge *judge;
    const struct sweep *sweep; /* NULL for NCCL's lines outside any table */
    route_list *routes;
    const char *label;
    bool has_nvlink, spans_nodes;
    size_t nodes;
    int status;
};

static void name_transports(const struct trip *trip, struct route *route)
{
    int network = UNKNOWN;
    list_free(&route->transports);
    strings_free(&route->nics);
    EACH (channel, &route->channels) {
        int medium = (int)route_channel_medium(route, *channel);
        medium = medium == MEDIUM_P2P && trip->has_nvlink ? MEDIUM_NVLINK : medium;
        network = channel_is_over_network(*channel) ? MAX(network, medium) : network;
        choices_add(&route->transports, medium);
    }
    route->gpudirect = network == UNKNOWN || network == MEDIUM_SOCKETS ? UNKNOWN
                       : route->direct_nics <= 0                       ? GPUDIRECT_OFF
                       : route->direct_nics == route->used_nics        ? GPUDIRECT_ON
                                                                       : GPUDIRECT_PARTLY;
    /* A run that died early, or whose log was filtered, shows the network and no channel. */
    if (!route->channels.count && route->network && trip->spans_nodes)
        choices_add(&route->transports, network = (int)route_network_medium(route, route->network));
    bool took_another =
        trip->sweep && trip->sweep->algorithm != UNKNOWN && !(ALGORITHM_BIT(trip->sweep->algorithm) & NVLS_ALGORITHMS);
    if (route->nvls && !took_another)
        choices_add(&route->transports, MEDIUM_NVLS);
    EACH (nic, network == MEDIUM_SOCKETS ? &route->socket_nics : &route->rdma_nics)
        if (network != UNKNOWN)
            strings_add(&route->nics, *nic);
}

static bool is_reported(const struct judge *judge, const char *cause, const char *node)
{
    EACH (finding, &judge->result->findings)
        if (streq(finding->cause, cause) && streq(finding->check, judge->check) &&
            (node ? streq(finding->node, node) : !finding->node))
            return true;
    return false;
}

/* The sweeps of a live check all take the same path, which is said once. */
static void report(struct trip *trip, const struct route *route, const char *cause, int status, const char *what)
{
    AUTO_FREE char *hosts = hostlist_compress(&route->nodes);
    bool apart = (route->nodes.count < trip->nodes && route->nodes.count <= MOST_NAMED) ||
                 (trip->nodes == 1 && !trip->spans_nodes);
    bool live = trip->sweep && !trip->sweep->source;
    trip->status = MAX(trip->status, status);
    for (size_t i = 0; i < (apart ? route->nodes.count : 1); i++) {
        const char *node = apart ? route->nodes.at[i] : NULL;
        if (!live || !is_reported(trip->judge, cause, node))
            finding_add(trip->judge, cause, node, NULL, "%s%s%s%.200s%s%s", trip->label, *trip->label ? ": " : "",
                        node ? "" : "on ", node ? "" : hosts, node ? "" : ", ", what)
                ->status = status;
    }
}

/* What shows that these nodes have more than TCP, for the caller to free; or NULL. */
static char *sign_of_rdma(const struct trip *trip, const struct route *route)
{
    const struct facts *facts = trip->judge->facts;
    const struct platform *platform = &facts->request.platform;
    const struct inventory *node = facts_node(facts, route->nodes.at[0]);
    for (size_t i = 0; node && i < node->nics.count; i++)
        if (node->nics.at[i].in_fabric && node->nics.at[i].kind != NIC_IP && node->nics.at[i].up)
            return xformat("%s has the RDMA device %s", node->name, node->nics.at[i].name);
    if (platform->fabric != UNKNOWN && platform->fabric != FABRIC_TCP)
        return xformat("the platform %s has %s", platform->name, fabric_names[platform->fabric]);
    if (route->rdma_sign)
        return xformat("the log has \"%s\"", route->rdma_sign);
    if (route_lacks_efa_provider(route))
        return xformat("the plugin for EFA fell back to the provider %s", route->provider);
    /* Some images load the plugin everywhere. A node that was probed has shown whether it has EFA. */
    if (route->ofi_line && !(node && node->probed))
        return xformat("the plugin for EFA was loaded, and logged \"%s\"", route->ofi_line);
    EACH (other, trip->routes)
        if (other->rdma_nics.count)
            return xformat("%s has the RDMA device %s", other->nodes.at[0], other->rdma_nics.at[0]);
    return NULL;
}

static void judge_sockets(struct trip *trip, const struct route *route)
{
    const struct request *request = &trip->judge->facts->request;
    const struct inventory *node = facts_node(trip->judge->facts, route->nodes.at[0]);
    const struct nic *chosen = node && request->plan.nics.count ? inventory_nic(node, request->plan.nics.at[0]) : NULL;
    bool live = node && node->probed;
    bool disabled = route->tcp_asked || (trip->sweep && settings_ask_for_tcp(&trip->sweep->settings));
    /* In a live run, a setting that only the node has is not the operator's wish. */
    bool asked = settings_ask_for_tcp(&request->plan.env) || request->platform.fabric == FABRIC_TCP ||
                 (chosen && chosen->kind == NIC_IP) || ((!live || request->command == COMMAND_BENCH) && disabled);
    AUTO_FREE char *sign = sign_of_rdma(trip, route);
    /* What only some of the nodes do is nobody's wish. */
    EACH (other, trip->routes)
        asked &= other->gpudirect == UNKNOWN && !choices_have(&other->transports, MEDIUM_INFINIBAND) &&
                 !choices_have(&other->transports, MEDIUM_ROCE);
    if (asked || (live && !sign))
        return;
    AUTO_FREE char *what = xformat(
        "NCCL uses TCP sockets between nodes (%s), %s%s%s", route->source ? route->source : "by its settings",
        sign ? "though " : "and the log does not show whether they have RDMA", sign ? sign : "",
        disabled
            ? ". The node's own NCCL_IB_DISABLE or NCCL_NET turns RDMA off. To test TCP on purpose, pass it with --env"
            : "");
    report(trip, route, "socket-fallback", sign ? STATUS_FAIL : STATUS_WARN, what);
}

/* The variables that are the operator's wish. In `run`, those that a node merely inherited are not. */
static const string_list *asked_settings(const struct trip *trip)
{
    return trip->sweep && trip->sweep->source ? &trip->sweep->settings : &trip->judge->facts->request.plan.env;
}

/* What shows that the GPUs of a node did not use their NVLink, or NULL. */
static const char *sign_of_unused_nvlink(const struct trip *trip, const struct route *route)
{
    const struct sweep *sweep = trip->sweep;
    int command = trip->judge->facts->request.command;
    bool turned_off = sweep && setting_against_p2p(&sweep->settings);
    if (!trip->has_nvlink || setting_against_p2p(asked_settings(trip)) || (turned_off && command == COMMAND_BENCH))
        return NULL;
    if (choices_have(&route->transports, MEDIUM_SHARED_MEMORY))
        return "NCCL's log shows channels over shared memory between GPUs that have NVLink";
    if (!sweep || command != COMMAND_RUN || sweep->ranks <= sweep->node_count)
        return NULL;
    if (turned_off)
        return "the node's own NCCL_P2P_DISABLE or NCCL_P2P_LEVEL keeps its GPUs from their NVLink";
    EACH (channel, &route->channels)
        if (!trip->spans_nodes && channel_is_over_network(*channel))
            return "NCCL's log shows channels over the network between GPUs that have NVLink";
    return NULL;
}

static void judge_route(struct trip *trip, const struct route *route)
{
    if (trip->spans_nodes && choices_have(&route->transports, MEDIUM_SOCKETS))
        judge_sockets(trip, route);
    /* GPUs without NVLink are often those that can't do it, and a plugin that we don't know may not offer it. */
    bool known_network = !choices_have(&route->transports, MEDIUM_PLUGIN);
    if (trip->spans_nodes && route->gpudirect == GPUDIRECT_OFF && (known_network || trip->has_nvlink)) {
        AUTO_FREE char *what =
            xformat("no channel over the network has GDRDMA, so all data goes through host memory (%s)",
                    route->source ? route->source : "");
        report(trip, route, "gpudirect-off",
               trip->has_nvlink && known_network && !level_is_off(asked_settings(trip), "NCCL_NET_GDR_LEVEL")
                   ? STATUS_FAIL
                   : STATUS_WARN,
               what);
    }
    if (trip->spans_nodes && route->gpudirect == GPUDIRECT_PARTLY) {
        AUTO_FREE char *what =
            xformat("%d of the %d NICs in use have no channel with GDRDMA, so their data goes through host memory",
                    __builtin_popcountll((uint64_t)(route->used_nics & ~route->direct_nics)),
                    __builtin_popcountll((uint64_t)route->used_nics));
        report(trip, route, "gpudirect-off", STATUS_WARN, what);
    }
    if (sign_of_unused_nvlink(trip, route))
        report(trip, route, "transport-wrong", STATUS_FAIL, sign_of_unused_nvlink(trip, route));
}

/* Where NCCL printed nothing about its path, the workers' settings may still tell it. */
static void judge_settings_alone(struct trip *trip)
{
    struct route route = {.nodes = trip->sweep->nodes, .gpudirect = UNKNOWN};
    if (settings_ask_for_tcp(&trip->sweep->settings))
        choices_add(&route.transports, MEDIUM_SOCKETS);
    trip->nodes = route.nodes.count;
    judge_route(trip, &route);
    list_free(&route.transports);
}

/* libfabric passes over its provider for shared memory where /dev/shm has too little room. */
static void judge_tcp_within_node(struct judge *judge, const struct sweep *sweep, const char *label)
{
    const char *node = sweep_only_node(sweep);
    if (is_reported(judge, "shm-too-small", node))
        return;
    struct finding *finding = finding_add(
        judge, "shm-too-small", node, NULL,
        "%s went over TCP within the node, because libfabric offered no shared memory. /dev/shm has %s free", label,
        bytes_label(sweep->shm_free_bytes).text);
    if (sweep->shm_free_bytes >= FULL_SHM_BYTES)
        finding->status = STATUS_WARN;
    replace_string(&finding->fix, "Free /dev/shm or enlarge it (with Docker, `--shm-size=16g`). If it has room, check "
                                  "that `fi_info -p shm` finds the provider.");
}

static int judge_trip(struct trip *trip, bool forced)
{
    bool apart = !trip->sweep; /* the logs may be of separate jobs, each on one node */
    EACH (route, trip->routes) {
        trip->nodes += route->nodes.count;
        apart &= route->stays_on_node;
        trip->spans_nodes |= route->spans_nodes;
    }
    trip->spans_nodes |= trip->nodes > 1 && !apart;
    EACH (route, trip->routes)
        name_transports(trip, route);
    EACH (route, trip->routes)
        if (!forced && route->nodes.count)
            judge_route(trip, route);
    return trip->status;
}

enum status judge_sweep_routes(struct judge *judge, struct sweep *sweep, const char *label, const struct gpu_model *gpu)
{
    struct trip trip = {judge, sweep,      &sweep->routes, label, gpu && gpu->nvlink_gbs > 0, sweep->node_count > 1,
                        0,     STATUS_PASS};
    bool unseen = !sweep->source && sweep->backend == BACKEND_NCCL && sweep->nodes.count && sweep->complete &&
                  sweep->transport == UNKNOWN && !sweep->routes.count;
    if (sweep->shm_free_bytes >= 0 && sweep->ranks > 1)
        judge_tcp_within_node(judge, sweep, label);
    if (unseen)
        judge_settings_alone(&trip);
    if (unseen && sweep->node_count > 1 && !is_reported(judge, "transport-unconfirmed", NULL))
        finding_add(judge, "transport-unconfirmed", NULL, NULL,
                    "%s: NCCL printed nothing about its path, as when the plan sets NCCL_DEBUG_FILE", label)
            ->status = STATUS_WARN;
    return (enum status)judge_trip(&trip, sweep->transport != UNKNOWN);
}

void judge_loose_routes(struct judge *judge)
{
    const char *ordered = judge->facts->request.plan.expect.machine.gpu;
    const struct gpu_model *gpu = catalog_gpu(judge->catalog, ordered);
    judge_trip(
        &(struct trip){judge, NULL, &judge->result->routes, "", gpu && gpu->nvlink_gbs > 0, false, 0, STATUS_PASS},
        false);
}

static bool crosses_by(const route_list *routes, bool sockets)
{
    EACH (route, routes)
        EACH (medium, &route->transports)
            if (*medium >= MEDIUM_INFINIBAND && sockets == (*medium == MEDIUM_SOCKETS))
                return true;
    return false;
}

bool result_used_only_tcp(const struct result *result)
{
    bool tcp = crosses_by(&result->routes, true), faster = crosses_by(&result->routes, false);
    EACH (sweep, &result->benchmarks) {
        if (sweep->node_count == 1 || sweep->backend != BACKEND_NCCL || sweep->transport != UNKNOWN)
            continue;
        tcp |= sweep->routes.count ? crosses_by(&sweep->routes, true)
                                   : sweep->node_count > 1 && settings_ask_for_tcp(&sweep->settings);
        faster |= crosses_by(&sweep->routes, false);
    }
    return tcp && !faster;
}
