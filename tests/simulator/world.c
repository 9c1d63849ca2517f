#include "world.h"

#include <stdlib.h>

#include "base/clock.h"
#include "checks/links/check.h"
#include "checks/links/planner/planner.h"

void world_init(struct world *world, size_t nodes, size_t rails, size_t leaves, uint64_t seed)
{
    *world = (struct world){.nodes = nodes,
                            .rails = rails,
                            .leaves = leaves,
                            .leaves_known = leaves > 1,
                            .noise = 0.02,
                            .duplex = 1,
                            .random = seed,
                            .nics = xcalloc(nodes * rails, sizeof *world->nics),
                            .uplinks = xcalloc(rails * leaves, sizeof *world->uplinks)};
    for (size_t i = 0; i < nodes * rails; i++)
        world->nics[i] = (struct world_nic){.sends = 1, .receives = 1, .from_gpu = 1, .mtu = 4096};
    for (size_t i = 0; i < rails * leaves; i++)
        world->uplinks[i] = INFINITY;
    facts_init(&world->facts);
    struct request *request = &world->facts.request;
    request->command = COMMAND_RUN;
    *PUSH(&request->plan.checks) = check_id(&links_check);
}

void world_free(struct world *world)
{
    free(world->leaf_of);
    free(world->nics);
    free(world->uplinks);
    facts_free(&world->facts);
    result_free(&world->result);
}

struct world_nic *world_nic(const struct world *world, size_t node, size_t rail)
{
    return &world->nics[node * world->rails + rail];
}

bool world_nic_is_healthy(const struct world_nic *nic)
{
    return fmin(nic->sends, nic->receives) >= 0.95 && !(nic->dip.chance > 0);
}

/* Knuth's 64-bit linear congruence, with its high bits folded once more. */
double world_uniform(struct world *world)
{
    uint64_t bits = world->random = world->random * 6364136223846793005U + 1442695040888963407U;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return (double)(bits >> 11) / 0x1p53;
}

static double gaussian(struct world *world)
{
    double radius = sqrt(-2 * log(1 - world_uniform(world)));
    return radius * cos(2 * M_PI * world_uniform(world));
}

void world_place(struct world *world)
{
    world->leaf_of = xcalloc(world->nodes, sizeof *world->leaf_of);
    for (size_t node = 0, leaf = 0, filled = 0; node < world->nodes; node++) {
        if (world->leaf_sizes && node == filled + world->leaf_sizes[leaf])
            filled += world->leaf_sizes[leaf++];
        size_t place = world->shuffled ? (size_t)(world_uniform(world) * (double)(node + 1)) : node;
        world->leaf_of[node] = world->leaf_of[place];
        world->leaf_of[place] = world->leaf_sizes ? leaf : node * world->leaves / world->nodes;
    }
}

static size_t uplink_of(const struct world *world, size_t port)
{
    return port % world->rails * world->leaves + world->leaf_of[port / world->rails];
}

static void add_node(struct world *world, size_t number)
{
    struct facts *facts = &world->facts;
    AUTO_FREE char *name = xformat("n%zu", number);
    AUTO_JSON *record = fact_of_node(name);
    struct error err;
    if (!facts_apply(facts, record, &err))
        abort();
    struct inventory *node = facts_node(facts, name);
    node->probed = true;
    for (size_t rail = 0; rail < world->rails; rail++) {
        size_t index = number * world->rails + rail;
        *PUSH(&node->nics) = (struct nic){.name = xformat("mlx5_%zu", rail),
                                          .kind = NIC_INFINIBAND,
                                          .gbit = WORLD_LINE_GBIT,
                                          .up = true,
                                          .guid = xformat("0x%016zx", index),
                                          .pci = xformat("0000:%02zx:00.0", 0x18 + rail)};
        struct port *port = PUSH(&facts->links.ports);
        shape_init(&port_shape, port);
        port->node = xstrdup(name);
        port->nic = xstrdup(node->nics.at[rail].name);
        port->rail = (int64_t)rail;
        port->kind = NIC_INFINIBAND;
        port->gbit = WORLD_LINE_GBIT;
        port->bond_members = world->bond_members;
        port->mtu = world->nics[index].mtu;
        port->leaf =
            world->leaves_known ? xformat("r%zu-leaf%zu", rail, uplink_of(world, index) % world->leaves) : NULL;
        if (world->from_gpus) {
            port->gpu = xformat("gpu%zu", rail);
            *PUSH(&node->gpus) = (struct gpu){
                .name = xstrdup(port->gpu), .model = xstrdup("NVIDIA H100 80GB HBM3"), .nvlinks_up = UNKNOWN};
        }
    }
}

/* One direction of a pair, in one turn. */
struct flow {
    const struct pairing *pair;
    int purpose;
    size_t from, to;
    double ends, path; /* the shares of a healthy NIC's rate that they allow */
    double weight;     /* in sharing an uplink */
    double dips[2];    /* the shares to which the sender and the receiver have dipped, or 1 */
};

typedef LIST(struct flow) flow_list;

static double dip_now(struct world *world, size_t port, int64_t round)
{
    const struct world_dip *dip = &world->nics[port].dip;
    return round >= dip->first_round && round <= dip->last_round && world_uniform(world) < dip->chance ? dip->share : 1;
}

/* A duplex pair's two flows are adjacent, and both go in the first turn. */
static void list_flows(struct world *world, const pairing_list *round, int64_t number, bool back, bool again,
                       flow_list *flows)
{
    EACH (pair, round) {
        int purpose = again ? pair->again : (int)pair->purpose;
        bool duplex = purpose_is_duplex(purpose);
        if (purpose == UNKNOWN || (duplex && back))
            continue;
        size_t ports[] = {pair->first, pair->second};
        double dips[] = {dip_now(world, ports[0], number), dip_now(world, ports[1], number)};
        for (int from = back; from <= (back || duplex); from++) {
            const struct world_nic *sender = &world->nics[ports[from]], *receiver = &world->nics[ports[!from]];
            double ends = fmin(sender->sends * dips[from], receiver->receives * dips[!from]);
            if (world->from_gpus && purpose != PURPOSE_HOST)
                ends = fmin(ends, fmin(sender->from_gpu, receiver->from_gpu));
            double cpu_wait = fmax(sender->cpu_wait, receiver->cpu_wait);
            double unsteadiness = fmax(sender->unsteadiness, receiver->unsteadiness);
            if (unsteadiness > 0)
                ends *= 1 + unsteadiness * (2 * world_uniform(world) - 1);
            if (cpu_wait > 0)
                ends *= 1 - cpu_wait * (0.5 + world_uniform(world) / 2);
            *PUSH(flows) = (struct flow){pair,
                                         purpose,
                                         ports[from],
                                         ports[!from],
                                         duplex && world->duplex < 1 ? fmin(ends, world->duplex) : ends,
                                         INFINITY,
                                         world->unfairness > 0 ? exp(world->unfairness * gaussian(world)) : 1,
                                         {dips[from], dips[!from]}};
        }
    }
}

/* The flows through a full uplink share it by their weights, and what a slow one leaves goes to the others. */
static void share_uplinks(const struct world *world, flow_list *flows)
{
    struct load {
        double level;        /* that a flow of weight 1 gets */
        double used, weight; /* by the flows that want less than their part, and of the others */
    };
    enum { PASSES = 5 };
    size_t count = world->rails * world->leaves;
    AUTO_FREE struct load(*loads)[2] = xcalloc(count, sizeof *loads);
    for (int pass = 0; pass <= PASSES; pass++) {
        EACH (flow, flows) {
            size_t uplinks[] = {uplink_of(world, flow->from), uplink_of(world, flow->to)};
            for (int end = 0; end < 2 && uplinks[0] != uplinks[1]; end++) {
                struct load *load = &loads[uplinks[end]][end];
                /* A much thinner uplink at the other end holds the flow back as a slow NIC does. */
                double beyond = loads[uplinks[!end]][!end].level;
                double wanted = beyond < 0.8 * load->level ? fmin(flow->ends, beyond * flow->weight) : flow->ends;
                if (pass == PASSES)
                    flow->path = fmin(flow->path, load->level * flow->weight);
                else if (wanted <= load->level * flow->weight + 1e-9)
                    load->used += wanted;
                else
                    load->weight += flow->weight;
            }
        }
        for (size_t i = 0; i < 2 * count; i++) {
            struct load *load = &loads[i / 2][i % 2];
            *load = (struct load){.level = load->weight > 0 ? (world->uplinks[i / 2] - load->used) / load->weight
                                                            : INFINITY};
        }
    }
}

/* Two flows whose routes collide share one link. */
static void collide_routes(struct world *world, flow_list *flows)
{
    AUTO_FREE struct flow **waiting = xcalloc(world->rails, sizeof(struct flow *));
    EACH (flow, flows) {
        if (uplink_of(world, flow->from) == uplink_of(world, flow->to) ||
            !(world->collisions > 0 && world_uniform(world) < world->collisions))
            continue;
        struct flow **other = &waiting[flow->from % world->rails];
        if (*other && (*other)->pair != flow->pair) {
            flow->path = fmin(flow->path, fmax(0.5, 1 - (*other)->ends));
            (*other)->path = fmin((*other)->path, fmax(0.5, 1 - flow->ends));
        }
        *other = *other ? NULL : flow;
    }
}

static void count_halved(struct world *world, const struct flow *flow)
{
    struct world_nic *nics[] = {&world->nics[flow->from], &world->nics[flow->to]};
    for (int end = 0; end < 2 && flow->path >= 1 && flow->purpose != PURPOSE_HOST; end++)
        nics[end]->halved += flow->dips[end] <= 0.5 && world_nic_is_healthy(nics[!end]) &&
                             !(nics[!end]->cpu_wait > 0) && !(nics[end]->cpu_wait > 0);
}

static struct reading read_flow(struct world *world, const struct flow *flow, double share)
{
    const struct world_nic *sender = &world->nics[flow->from], *receiver = &world->nics[flow->to];
    bool crosses = uplink_of(world, flow->from) != uplink_of(world, flow->to);
    double cpu_wait = fmax(sender->cpu_wait, receiver->cpu_wait);
    double calm = flow->pair->longer && !world->noise_lasts ? 1 / sqrt(LONGER_FACTOR) : 1;
    if (world->scatter > 0)
        share *= exp(calm * world->scatter * gaussian(world));
    /* With RoCE, the end that connects chooses the packet size. */
    bool stalls = world->mtu_stalls && world->nics[flow->pair->first].mtu > world->nics[flow->pair->second].mtu;
    return (struct reading){.purpose = flow->purpose,
                            .longer = flow->pair->longer,
                            .outcome = (int)(crosses && world->crossing_is_void ? OUTCOME_VOID
                                             : stalls                           ? OUTCOME_STALLED
                                             : share > 0 ? MAX(sender->outcome, receiver->outcome)
                                                         : OUTCOME_DEAD),
                            .gbs = WORLD_HEALTHY_GBS * share * fmax(1 + calm * world->noise * gaussian(world), 0.01),
                            .latency_us = 2,
                            .lost = sender->lossy || receiver->lossy,
                            .resent = sender->resends ? 100 : 0,
                            .cpu_wait = cpu_wait};
}

/* One turn of every pair at once. */
static void measure(struct world *world, const pairing_list *round, int64_t number, bool back, bool again)
{
    AUTO(list_free) flow_list flows = {0};
    list_flows(world, round, number, back, again, &flows);
    share_uplinks(world, &flows);
    collide_routes(world, &flows);
    for (size_t i = 0; i < flows.count;) {
        /* The slower direction of a duplex pair sets the rate of both. */
        size_t count = purpose_is_duplex(flows.at[i].purpose) ? 2 : 1;
        const struct flow *first = &flows.at[i], *last = first + count - 1;
        struct reading reading =
            read_flow(world, first, fmin(fmin(first->ends, first->path), fmin(last->ends, last->path)));
        if (last->path >= 1)
            count_halved(world, first);
        reading.round = number;
        reading.back = back;
        for (; count; count--, i++) {
            reading.from = (int64_t)flows.at[i].from;
            reading.to = (int64_t)flows.at[i].to;
            *PUSH(&world->facts.links.readings) = reading;
        }
    }
}

void world_run(struct world *world, const struct catalog *catalog)
{
    struct facts *facts = &world->facts;
    facts->request.plan.backend = world->from_gpus ? BACKEND_NCCL : BACKEND_HOST;
    if (!world->leaf_of)
        world_place(world);
    for (size_t number = 0; number < world->nodes; number++)
        add_node(world, number);
    for (int64_t number = 1;; number++) {
        AUTO(list_free) pairing_list round = {0};
        world->thinking_s -= clock_now_s();
        rounds_plan(facts, catalog, &round);
        world->thinking_s += clock_now_s();
        if (!round.count)
            break;
        for (int pass = 0; pass < 4; pass++)
            measure(world, &round, number, pass % 2, pass / 2);
    }
    PUSH(&facts->check_ends)->check = check_id(&links_check);
    facts->end.reason = END_FINISHED;
    world->thinking_s -= clock_now_s();
    judge_facts(facts, catalog, &world->result);
    world->thinking_s += clock_now_s();
}
