#include "trials.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MARGINAL_SHARE 0.93
#define THIN_SHARE 0.4
enum { MOST_RAILS = 8, MOST_PORTS = 16384, MOST_HEALTHY_ROUNDS = 6, LEAST_MIXED_NODES = 32 };

struct trial {
    struct world world;
    enum trial_kind kind;
    size_t *leaf_sizes;
    double ratio; /* of the healthy uplinks */
    bool *thin;   /* by uplink */
    size_t thin_count;
    int_list misjudged; /* ports */
};

static void trial_free(struct trial *trial)
{
    world_free(&trial->world);
    free(trial->leaf_sizes);
    free(trial->thin);
    list_free(&trial->misjudged);
}

size_t trial_nodes(uint64_t seed, size_t most)
{
    /* The golden ratio's multiples fill an interval evenly. The first seeds take its far end, once for each kind. */
    double place = seed < TRIAL_KINDS ? 1 : fmod((double)seed * 0.6180339887498949, 1);
    return (size_t)lround(2 * pow((double)most / 2, place));
}

static size_t below(struct world *world, size_t limit)
{
    return (size_t)(world_uniform(world) * (double)limit);
}

static bool one_in(struct world *world, size_t count)
{
    return !below(world, count);
}

/* Leaves of up to 4, 8, 16 or 32 nodes, which are full or filled at random. */
static void draw_fabric(struct trial *trial, size_t nodes, size_t rails, uint64_t seed)
{
    struct world dice = {.random = ~seed}, *world = &trial->world;
    size_t most = (size_t)4 << below(&dice, 4), leaves = 0;
    bool uneven = one_in(&dice, 2), needs_uplinks = trial->kind >= TRIAL_THIN_UPLINKS;
    most = needs_uplinks ? MIN(most, (nodes + 1) / 2) : most;
    trial->leaf_sizes = xcalloc(nodes, sizeof *trial->leaf_sizes);
    for (size_t left = nodes; left; left -= trial->leaf_sizes[leaves++]) {
        size_t size = uneven ? 1 + below(&dice, most) : most;
        trial->leaf_sizes[leaves] = MIN(size, left);
    }
    world_init(world, nodes, rails, leaves, seed);
    world->leaf_sizes = trial->leaf_sizes;
    world->leaves_known = one_in(world, 2);
    world->shuffled = one_in(world, 2);
    world->from_gpus = one_in(world, 2);
    world->noise = trial->kind == TRIAL_SLOW_NICS || one_in(world, 2) ? 0.01 : one_in(world, 2) ? 0.02 : 0.005;
    world->duplex = one_in(world, 3) ? 0.85 : 1;
    world->unfairness = one_in(world, 2) ? 0.2 : 0;
    /* Without a topology, oversubscribed uplinks slow the pairs that are meant to measure NICs. */
    trial->ratio = (world->leaves_known || trial->kind == TRIAL_THIN_UPLINKS) && one_in(world, 3) ? 2 : 1;
    world->facts.request.plan.expect.oversubscription = trial->ratio > 1 || one_in(world, 2) ? trial->ratio : NAN;
    trial->thin = xcalloc(rails * leaves, sizeof *trial->thin);
    for (size_t uplink = 0; uplink < rails * leaves; uplink++)
        world->uplinks[uplink] = fmax((double)trial->leaf_sizes[uplink % leaves] / trial->ratio, 1);
    world_place(world);
}

static void slow_down(struct world *world, struct world_nic *nic, double share)
{
    double way = world_uniform(world);
    nic->sends = way < 0.75 ? share : 1;
    nic->receives = way > 0.25 ? share : 1;
}

/* Each of so many nodes has one slow NIC, or some, or all. Half of those NICs run at `most`, and the rest from `least`
 * to that. */
static void add_slow_nics(struct world *world, size_t count, double least, double most)
{
    for (size_t node = 0; node < world->nodes; node++) {
        if (below(world, world->nodes - node) >= count)
            continue;
        count--;
        double kind = world_uniform(world), chance = kind < 0.4 ? 0 : kind < 0.6 ? 0.4 : 1;
        size_t certain = below(world, world->rails);
        for (size_t rail = 0; rail < world->rails; rail++)
            if (rail == certain || world_uniform(world) < chance)
                slow_down(world, world_nic(world, node, rail),
                          one_in(world, 2) ? most : least + (most - least) * world_uniform(world));
    }
}

/* NICs that are slow or dead in the first rounds, from some round on, or at random times. */
static void add_dips(struct world *world)
{
    for (size_t count = 1 + below(world, MIN(1 + world->nodes / 8, 4)); count; count--) {
        struct world_dip dip = {.share = one_in(world, 2)   ? 0.5
                                         : one_in(world, 2) ? 0.1
                                                            : 0,
                                .chance = 1,
                                .first_round = 1,
                                .last_round = INT64_MAX};
        size_t kind = below(world, 3);
        if (kind == 0)
            dip.last_round = 2 + (int64_t)below(world, 2);
        else if (kind == 1)
            dip.first_round = 2 + (int64_t)below(world, 2);
        else
            dip.chance = 0.5;
        world->nics[below(world, world->nodes * world->rails)].dip = dip;
    }
}

/* An uplink's ordered load is its ports' rate over the ratio, as far as the other leaves can take it. */
static void add_thin_uplinks(struct trial *trial, size_t count)
{
    struct world *world = &trial->world;
    size_t rail = below(world, world->rails);
    for (; count; count--) {
        size_t leaf = below(world, world->leaves), size = trial->leaf_sizes[leaf], uplink = rail * world->leaves + leaf;
        double share = one_in(world, 2) ? THIN_SHARE : THIN_SHARE * (0.1 + 0.9 * world_uniform(world));
        world->uplinks[uplink] = share * (double)MIN(size, world->nodes - size) / trial->ratio;
        trial->thin_count += !trial->thin[uplink];
        trial->thin[uplink] = true;
    }
}

static void add_faults(struct trial *trial)
{
    struct world *world = &trial->world;
    size_t quarter = world->nodes / 4, faulty = one_in(world, 3) ? quarter : below(world, quarter + 1);
    switch (trial->kind) {
    case TRIAL_UNEVEN_NICS:
        add_slow_nics(world, faulty, 1, 0.95);
        break;
    case TRIAL_COLLISIONS:
        world->collisions = 0.1 * world_uniform(world);
        break;
    case TRIAL_STARVED:
        for (size_t count = 1 + faulty; count; count--)
            world->nics[below(world, world->nodes * world->rails)].cpu_wait = 0.05 + 0.85 * world_uniform(world);
        break;
    case TRIAL_SLOW_NICS:
        add_slow_nics(world, faulty, 0.05, MARGINAL_SHARE);
        break;
    case TRIAL_DIPS:
        add_dips(world);
        break;
    case TRIAL_THIN_UPLINKS:
        add_thin_uplinks(trial, one_in(world, 4) ? 2 : 1);
        break;
    case TRIAL_MIXED:
        add_slow_nics(world, MIN(faulty, 4), 0.05, 0.85);
        add_dips(world);
        add_thin_uplinks(trial, 1);
        break;
    default:
        break;
    }
}

/* Returns `counts`. */
static bool add(struct ratio *ratio, bool among, bool counts)
{
    ratio->of += among;
    ratio->count += among && counts;
    return among && counts;
}

static bool is_behind_thin_uplink(const struct trial *trial, size_t port)
{
    const struct world *world = &trial->world;
    return trial->thin[port % world->rails * world->leaves + world->leaf_of[port / world->rails]];
}

/* The uplinks of the rail that are not thin, other than that of `leaf`. */
static size_t other_healthy_uplinks(const struct trial *trial, size_t rail, size_t leaf)
{
    size_t count = 0;
    for (size_t other = 0; other < trial->world.leaves; other++)
        count += other != leaf && !trial->thin[rail * trial->world.leaves + other];
    return count;
}

/* No reading can tell a NIC that is alone on its leaf from the uplinks that all of its traffic takes. */
static bool stands_for_an_uplink(const struct trial *trial, size_t port)
{
    size_t leaf = trial->world.leaf_of[port / trial->world.rails];
    return trial->thin_count && trial->leaf_sizes[leaf] == 1 &&
           (is_behind_thin_uplink(trial, port) || !other_healthy_uplinks(trial, port % trial->world.rails, leaf));
}

/* A finding names a NIC, or a node and with it all its NICs. */
static bool score_nics(struct trial *trial, struct score *score)
{
    const struct world *world = &trial->world;
    AUTO_FREE bool *named = xcalloc(world->nodes * world->rails, sizeof *named);
    EACH (finding, &world->result.findings)
        for (size_t rail = 0; finding->node && finding->status == STATUS_FAIL && rail < world->rails; rail++)
            if (!finding->device || strtoul(finding->device + strlen("mlx5_"), NULL, 10) == rail)
                named[strtoul(finding->node + 1, NULL, 10) * world->rails + rail] = true;
    for (size_t i = 0; i < world->nodes * world->rails; i++) {
        const struct world_nic *nic = &world->nics[i];
        double share = fmin(nic->sends, nic->receives);
        add(&score->marginal_named, share == MARGINAL_SHARE, named[i]);
        add(&score->slow_named, share < MARGINAL_SHARE, named[i]);
        add(&score->halved_named, nic->halved > 1, named[i]);
        bool wrong =
            add(&score->halved_passed, nic->halved > 1, world->result.fabric.ports.at[i].status <= STATUS_WARN);
        wrong |= add(&score->nics_blamed, world_nic_is_healthy(nic) && !stands_for_an_uplink(trial, i), named[i]);
        if (wrong)
            *PUSH(&trial->misjudged) = (int64_t)i;
    }
    return !trial->misjudged.count;
}

static bool names_leaf(const struct result *result, const char *leaf)
{
    EACH (finding, &result->findings)
        if (streq(finding->device, leaf))
            return true;
    return false;
}

/* An uplink is blamed if a finding names its leaf or, without a topology, sets its nodes aside. Where the thin uplinks
 * have half of the nodes or more, a finding without a topology lists the smaller side. */
static bool score_uplinks(const struct trial *trial, struct score *score)
{
    const struct world *world = &trial->world;
    AUTO_FREE bool *blamed = xcalloc(world->rails * world->leaves, sizeof *blamed);
    bool wrong = false, exact = true;
    size_t behind = 0;
    for (size_t i = 0; i < world->nodes * world->rails; i++) {
        const struct port *port = &world->result.fabric.ports.at[i];
        blamed[i % world->rails * world->leaves + world->leaf_of[i / world->rails]] |=
            port->cut_off && world_nic_is_healthy(&world->nics[i]) &&
            (!port->leaf || names_leaf(&world->result, port->leaf));
        behind += is_behind_thin_uplink(trial, i);
        exact &= is_behind_thin_uplink(trial, i) == (port->status >= STATUS_INCOMPLETE);
    }
    for (size_t i = 0; i < world->rails * world->leaves; i++)
        wrong |= add(&score->uplinks_blamed, !trial->thin[i],
                     blamed[i] &&
                         (world->leaves_known ? other_healthy_uplinks(trial, i / world->leaves, i % world->leaves) > 0
                                              : 2 * behind < world->nodes));
    bool alone = trial->kind == TRIAL_THIN_UPLINKS;
    add(&score->group_named, alone && !world->leaves_known && 2 * behind < world->nodes && trial->ratio == 1, exact);
    return !add(&score->thin_passed, trial->thin_count, world->result.verdict <= STATUS_WARN) && !wrong;
}

static void tell_port(const struct trial *trial, size_t port, struct text *story)
{
    const struct world *world = &trial->world;
    const struct world_nic *nic = &world->nics[port];
    size_t leaf = world->leaf_of[port / world->rails];
    text_add(story, "  n%zu mlx5_%zu, one of %zu on leaf %zu, sends %.2f, receives %.2f, halved %d times:",
             port / world->rails, port % world->rails, trial->leaf_sizes[leaf], leaf, nic->sends, nic->receives,
             nic->halved);
    EACH (reading, &world->facts.links.readings) {
        size_t partner = (size_t)(reading->from + reading->to) - port;
        if (((size_t)reading->from == port && reading->purpose != PURPOSE_HOST) ||
            ((size_t)reading->to == port && reading->purpose < PURPOSE_HOST))
            text_add(story, " %" PRId64 "%.1s%sn%zu/%zu%s=%.2f", reading->round, purpose_names[reading->purpose],
                     (size_t)reading->from == port ? ">" : "<", partner / world->rails,
                     world->leaf_of[partner / world->rails], world_nic_is_healthy(&world->nics[partner]) ? "" : "!",
                     reading->gbs / WORLD_HEALTHY_GBS);
    }
    text_add(story, "\n");
}

static void tell(const struct trial *trial, struct text *story)
{
    const struct world *world = &trial->world;
    text_add(story,
             "kind %d: %zu nodes, %zu rails, %zu %s%s leaves, ratio %g, ordered %g, noise %g, duplex %g, unfairness "
             "%g, collisions %.2f; %s in %" PRId64 " rounds\n",
             trial->kind, world->nodes, world->rails, world->leaves, world->shuffled ? "shuffled " : "",
             world->leaves_known ? "known" : "unknown", trial->ratio, world->facts.request.plan.expect.oversubscription,
             world->noise, world->duplex, world->unfairness, world->collisions, status_names[world->result.verdict],
             world->result.fabric.rounds);
    for (size_t i = 0; i < world->rails * world->leaves; i++)
        if (trial->thin[i])
            text_add(story, "  thin: r%zu-leaf%zu carries %.2f for %zu nodes\n", i / world->leaves, i % world->leaves,
                     world->uplinks[i], trial->leaf_sizes[i % world->leaves]);
    for (size_t i = 0; i < MIN(trial->misjudged.count, 2); i++)
        tell_port(trial, (size_t)trial->misjudged.at[i], story);
    for (size_t i = 0; i < MIN(world->result.findings.count, 8); i++) {
        const struct finding *finding = &world->result.findings.at[i];
        AUTO_FREE char *part = part_name(finding->node, finding->device);
        text_add(story, "  %s %s %s: %s\n", status_names[finding->status], finding->cause, part, finding->evidence);
    }
}

static bool run(struct trial *trial, const struct catalog *catalog, struct score *score)
{
    const struct result *result = &trial->world.result;
    world_run(&trial->world, catalog);
    bool right = score_nics(trial, score);
    right &= score_uplinks(trial, score);
    if (trial->kind == TRIAL_HEALTHY) {
        right &= add(&score->healthy_passed, true, result->verdict <= STATUS_WARN) &&
                 result->fabric.rounds <= MOST_HEALTHY_ROUNDS;
        score->healthy_rounds = MAX(score->healthy_rounds, result->fabric.rounds);
    }
    if (trial->kind <= TRIAL_STARVED)
        right &= result->verdict != STATUS_FAIL;
    score->trials++;
    score->rounds = MAX(score->rounds, result->fabric.rounds);
    score->thinking_s = fmax(score->thinking_s, trial->world.thinking_s);
    return right;
}

bool trial_run(const struct catalog *catalog, size_t nodes, uint64_t seed, struct score *score, struct text *story)
{
    AUTO(trial_free) struct trial trial = {.kind = (enum trial_kind)(seed % TRIAL_KINDS)};
    /* Fewer nodes leave too few healthy ones to tell that many faults apart. */
    nodes = trial.kind == TRIAL_MIXED ? MAX(nodes, LEAST_MIXED_NODES) : nodes;
    /* Rails are judged apart, so a large fabric has fewer, which keeps a thousand trials to minutes. */
    size_t rails = (size_t)MOST_RAILS >> seed / TRIAL_KINDS % 4;
    draw_fabric(&trial, nodes, MAX(MIN(rails, MOST_PORTS / nodes), 1), seed);
    add_faults(&trial);
    bool right = run(&trial, catalog, score);
    if (story)
        tell(&trial, story);
    return right;
}

void trial_run_largest(const struct catalog *catalog, size_t nodes, struct score *score)
{
    AUTO(trial_free) struct trial trial = {.kind = TRIAL_SLOW_NICS};
    draw_fabric(&trial, nodes, MOST_RAILS, 1);
    add_slow_nics(&trial.world, nodes / 4, 0.05, MARGINAL_SHARE);
    run(&trial, catalog, score);
}
