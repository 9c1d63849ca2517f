#include "trials.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MARGINAL_SHARE 0.93
#define SLOW_UPLINK_SHARE 0.4
enum { MAX_RAILS = 8, MAX_PORTS = 16384, MAX_HEALTHY_ROUNDS = 6, MIN_MIXED_NODES = 32 };

struct trial {
    struct sim_fabric sim;
    enum trial_kind kind;
    size_t *leaf_sizes;
    double ratio;         /* of the healthy uplinks */
    bool *uplink_is_slow; /* by uplink */
    size_t slow_uplinks;
    int_list misjudged; /* ports */
};

static void trial_free(struct trial *trial)
{
    sim_free(&trial->sim);
    free(trial->leaf_sizes);
    free(trial->uplink_is_slow);
    list_free(&trial->misjudged);
}

size_t trial_nodes(uint64_t seed, size_t most)
{
    /* The golden ratio's multiples fill an interval evenly. The first seeds take its far end, once for each kind. */
    double place = seed < TRIAL_KINDS ? 1 : fmod((double)seed * 0.6180339887498949, 1);
    return (size_t)lround(2 * pow((double)most / 2, place));
}

static size_t below(struct sim_fabric *sim, size_t limit)
{
    return (size_t)(sim_uniform(sim) * (double)limit);
}

static bool one_in(struct sim_fabric *sim, size_t count)
{
    return !below(sim, count);
}

/* Leaves of up to 4, 8, 16 or 32 nodes, which are full or filled at random. */
static void draw_fabric(struct trial *trial, size_t nodes, size_t rails, uint64_t seed)
{
    struct sim_fabric rng = {.random = ~seed}, *sim = &trial->sim;
    size_t most = (size_t)4 << below(&rng, 4), leaves = 0;
    bool uneven = one_in(&rng, 2), needs_uplinks = trial->kind >= TRIAL_SLOW_UPLINKS;
    most = needs_uplinks ? MIN(most, (nodes + 1) / 2) : most;
    trial->leaf_sizes = xcalloc(nodes, sizeof *trial->leaf_sizes);
    for (size_t left = nodes; left; left -= trial->leaf_sizes[leaves++]) {
        size_t size = uneven ? 1 + below(&rng, most) : most;
        trial->leaf_sizes[leaves] = MIN(size, left);
    }
    sim_init(sim, nodes, rails, leaves, seed);
    sim->leaf_sizes = trial->leaf_sizes;
    sim->leaves_known = one_in(sim, 2);
    sim->shuffled = one_in(sim, 2);
    sim->from_gpus = one_in(sim, 2);
    sim->noise = trial->kind == TRIAL_SLOW_NICS || one_in(sim, 2) ? 0.01 : one_in(sim, 2) ? 0.02 : 0.005;
    sim->duplex = one_in(sim, 3) ? 0.85 : 1;
    sim->unfairness = one_in(sim, 2) ? 0.2 : 0;
    /* Without a topology, oversubscribed uplinks slow the pairs that are meant to measure NICs. */
    trial->ratio = (sim->leaves_known || trial->kind == TRIAL_SLOW_UPLINKS) && one_in(sim, 3) ? 2 : 1;
    sim->facts.request.plan.expect.oversubscription = trial->ratio > 1 || one_in(sim, 2) ? trial->ratio : NAN;
    trial->uplink_is_slow = xcalloc(rails * leaves, sizeof *trial->uplink_is_slow);
    for (size_t uplink = 0; uplink < rails * leaves; uplink++)
        sim->uplinks[uplink] = fmax((double)trial->leaf_sizes[uplink % leaves] / trial->ratio, 1);
    sim_place(sim);
}

static void slow_down(struct sim_fabric *sim, struct sim_nic *nic, double share)
{
    double choice = sim_uniform(sim);
    nic->sends = choice < 0.75 ? share : 1;
    nic->receives = choice > 0.25 ? share : 1;
}

/* Gives `count` nodes one slow NIC, or some, or all. Half of those NICs run at `most`, and the rest between `least` and
 * `most`. */
static void add_slow_nics(struct sim_fabric *sim, size_t count, double least, double most)
{
    for (size_t node = 0; node < sim->nodes; node++) {
        if (below(sim, sim->nodes - node) >= count)
            continue;
        count--;
        double kind = sim_uniform(sim), chance = kind < 0.4 ? 0 : kind < 0.6 ? 0.4 : 1;
        size_t certain = below(sim, sim->rails);
        for (size_t rail = 0; rail < sim->rails; rail++)
            if (rail == certain || sim_uniform(sim) < chance)
                slow_down(sim, sim_nic(sim, node, rail),
                          one_in(sim, 2) ? most : least + (most - least) * sim_uniform(sim));
    }
}

/* NICs that are slow or dead in the first rounds, from some round on, or at random times. */
static void add_intermittent_nics(struct sim_fabric *sim)
{
    for (size_t count = 1 + below(sim, MIN(1 + sim->nodes / 8, 4)); count; count--) {
        struct sim_slowdown slowdown = {.share = one_in(sim, 2)   ? 0.5
                                                 : one_in(sim, 2) ? 0.1
                                                                  : 0,
                                        .chance = 1,
                                        .first_round = 1,
                                        .last_round = INT64_MAX};
        size_t kind = below(sim, 3);
        if (kind == 0)
            slowdown.last_round = 2 + (int64_t)below(sim, 2);
        else if (kind == 1)
            slowdown.first_round = 2 + (int64_t)below(sim, 2);
        else
            slowdown.chance = 0.5;
        sim->nics[below(sim, sim->nodes * sim->rails)].slowdown = slowdown;
    }
}

/* An uplink's planned load is its ports' rate divided by the oversubscription, as far as the other leaves can take
 * it. */
static void add_slow_uplinks(struct trial *trial, size_t count)
{
    struct sim_fabric *sim = &trial->sim;
    size_t rail = below(sim, sim->rails);
    for (; count; count--) {
        size_t leaf = below(sim, sim->leaves), size = trial->leaf_sizes[leaf], uplink = rail * sim->leaves + leaf;
        double share = one_in(sim, 2) ? SLOW_UPLINK_SHARE : SLOW_UPLINK_SHARE * (0.1 + 0.9 * sim_uniform(sim));
        sim->uplinks[uplink] = share * (double)MIN(size, sim->nodes - size) / trial->ratio;
        trial->slow_uplinks += !trial->uplink_is_slow[uplink];
        trial->uplink_is_slow[uplink] = true;
    }
}

static void add_faults(struct trial *trial)
{
    struct sim_fabric *sim = &trial->sim;
    size_t quarter = sim->nodes / 4, faulty = one_in(sim, 3) ? quarter : below(sim, quarter + 1);
    switch (trial->kind) {
    case TRIAL_UNEVEN_NICS:
        add_slow_nics(sim, faulty, 1, 0.95);
        break;
    case TRIAL_COLLISIONS:
        sim->collisions = 0.1 * sim_uniform(sim);
        break;
    case TRIAL_STARVED:
        for (size_t count = 1 + faulty; count; count--)
            sim->nics[below(sim, sim->nodes * sim->rails)].cpu_wait = 0.05 + 0.85 * sim_uniform(sim);
        break;
    case TRIAL_SLOW_NICS:
        add_slow_nics(sim, faulty, 0.05, MARGINAL_SHARE);
        break;
    case TRIAL_INTERMITTENT:
        add_intermittent_nics(sim);
        break;
    case TRIAL_SLOW_UPLINKS:
        add_slow_uplinks(trial, one_in(sim, 4) ? 2 : 1);
        break;
    case TRIAL_MIXED:
        add_slow_nics(sim, MIN(faulty, 4), 0.05, 0.85);
        add_intermittent_nics(sim);
        add_slow_uplinks(trial, 1);
        break;
    default:
        break;
    }
}

/* Counts a case if it is `among` those that the ratio is about. Returns whether it was counted as a hit. */
static bool add(struct ratio *ratio, bool among, bool counts)
{
    ratio->of += among;
    ratio->count += among && counts;
    return among && counts;
}

static bool is_behind_slow_uplink(const struct trial *trial, size_t port)
{
    const struct sim_fabric *sim = &trial->sim;
    return trial->uplink_is_slow[port % sim->rails * sim->leaves + sim->leaf_of[port / sim->rails]];
}

/* How many uplinks of the rail are healthy, not counting that of `leaf`. */
static size_t other_healthy_uplinks(const struct trial *trial, size_t rail, size_t leaf)
{
    size_t count = 0;
    for (size_t other = 0; other < trial->sim.leaves; other++)
        count += other != leaf && !trial->uplink_is_slow[rail * trial->sim.leaves + other];
    return count;
}

/* No reading can distinguish a NIC that is alone on its leaf from the uplinks that all of its traffic takes. */
static bool looks_like_an_uplink(const struct trial *trial, size_t port)
{
    size_t leaf = trial->sim.leaf_of[port / trial->sim.rails];
    return trial->slow_uplinks && trial->leaf_sizes[leaf] == 1 &&
           (is_behind_slow_uplink(trial, port) || !other_healthy_uplinks(trial, port % trial->sim.rails, leaf));
}

/* A finding names a NIC, or a node and with it all its NICs. */
static bool score_nics(struct trial *trial, struct score *score)
{
    const struct sim_fabric *sim = &trial->sim;
    AUTO_FREE bool *named = xcalloc(sim->nodes * sim->rails, sizeof *named);
    EACH (finding, &sim->result.findings)
        for (size_t rail = 0; finding->node && finding->status == STATUS_FAIL && rail < sim->rails; rail++)
            if (!finding->device || strtoul(finding->device + strlen("mlx5_"), NULL, 10) == rail)
                named[strtoul(finding->node + 1, NULL, 10) * sim->rails + rail] = true;
    for (size_t i = 0; i < sim->nodes * sim->rails; i++) {
        const struct sim_nic *nic = &sim->nics[i];
        double share = fmin(nic->sends, nic->receives);
        add(&score->marginal_named, share == MARGINAL_SHARE, named[i]);
        add(&score->slow_named, share < MARGINAL_SHARE, named[i]);
        add(&score->halved_named, nic->halved > 1, named[i]);
        bool wrong = add(&score->halved_passed, nic->halved > 1, sim->result.fabric.ports.at[i].status <= STATUS_WARN);
        wrong |= add(&score->nics_blamed, sim_nic_is_healthy(nic) && !looks_like_an_uplink(trial, i), named[i]);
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

/* An uplink is blamed if a finding names its leaf or, without a topology, excludes its nodes. If half of the nodes or
 * more are behind slow uplinks, a finding without a topology lists the smaller side. */
static bool score_uplinks(const struct trial *trial, struct score *score)
{
    const struct sim_fabric *sim = &trial->sim;
    AUTO_FREE bool *blamed = xcalloc(sim->rails * sim->leaves, sizeof *blamed);
    bool wrong = false, exact = true;
    size_t behind = 0;
    for (size_t i = 0; i < sim->nodes * sim->rails; i++) {
        const struct port *port = &sim->result.fabric.ports.at[i];
        blamed[i % sim->rails * sim->leaves + sim->leaf_of[i / sim->rails]] |=
            port->cut_off && sim_nic_is_healthy(&sim->nics[i]) && (!port->leaf || names_leaf(&sim->result, port->leaf));
        behind += is_behind_slow_uplink(trial, i);
        exact &= is_behind_slow_uplink(trial, i) == (port->status >= STATUS_INCOMPLETE);
    }
    for (size_t i = 0; i < sim->rails * sim->leaves; i++)
        wrong |=
            add(&score->uplinks_blamed, !trial->uplink_is_slow[i],
                blamed[i] && (sim->leaves_known ? other_healthy_uplinks(trial, i / sim->leaves, i % sim->leaves) > 0
                                                : 2 * behind < sim->nodes));
    bool alone = trial->kind == TRIAL_SLOW_UPLINKS;
    add(&score->group_named, alone && !sim->leaves_known && 2 * behind < sim->nodes && trial->ratio == 1, exact);
    return !add(&score->thin_passed, trial->slow_uplinks, sim->result.verdict <= STATUS_WARN) && !wrong;
}

static void describe_port(const struct trial *trial, size_t port, struct text *description)
{
    const struct sim_fabric *sim = &trial->sim;
    const struct sim_nic *nic = &sim->nics[port];
    size_t leaf = sim->leaf_of[port / sim->rails];
    text_add(description,
             "  n%zu mlx5_%zu, one of %zu on leaf %zu, sends %.2f, receives %.2f, halved %d times:", port / sim->rails,
             port % sim->rails, trial->leaf_sizes[leaf], leaf, nic->sends, nic->receives, nic->halved);
    EACH (reading, &sim->facts.links.readings) {
        size_t partner = (size_t)(reading->from + reading->to) - port;
        if (((size_t)reading->from == port && reading->purpose != PURPOSE_HOST_MEMORY) ||
            ((size_t)reading->to == port && reading->purpose < PURPOSE_HOST_MEMORY))
            text_add(description, " %" PRId64 "%.1s%sn%zu/%zu%s=%.2f", reading->round, purpose_names[reading->purpose],
                     (size_t)reading->from == port ? ">" : "<", partner / sim->rails,
                     sim->leaf_of[partner / sim->rails], sim_nic_is_healthy(&sim->nics[partner]) ? "" : "!",
                     reading->gbs / SIM_HEALTHY_GBS);
    }
    text_add(description, "\n");
}

static void describe_trial(const struct trial *trial, struct text *description)
{
    const struct sim_fabric *sim = &trial->sim;
    text_add(description,
             "kind %d: %zu nodes, %zu rails, %zu %s%s leaves, ratio %g, planned %g, noise %g, duplex %g, unfairness "
             "%g, collisions %.2f; %s in %" PRId64 " rounds\n",
             trial->kind, sim->nodes, sim->rails, sim->leaves, sim->shuffled ? "shuffled " : "",
             sim->leaves_known ? "known" : "unknown", trial->ratio, sim->facts.request.plan.expect.oversubscription,
             sim->noise, sim->duplex, sim->unfairness, sim->collisions, status_names[sim->result.verdict],
             sim->result.fabric.rounds);
    for (size_t i = 0; i < sim->rails * sim->leaves; i++)
        if (trial->uplink_is_slow[i])
            text_add(description, "  slow uplink: r%zu-leaf%zu carries %.2f for %zu nodes\n", i / sim->leaves,
                     i % sim->leaves, sim->uplinks[i], trial->leaf_sizes[i % sim->leaves]);
    for (size_t i = 0; i < MIN(trial->misjudged.count, 2); i++)
        describe_port(trial, (size_t)trial->misjudged.at[i], description);
    for (size_t i = 0; i < MIN(sim->result.findings.count, 8); i++) {
        const struct finding *finding = &sim->result.findings.at[i];
        AUTO_FREE char *part = part_name(finding->node, finding->device);
        text_add(description, "  %s %s %s: %s\n", status_names[finding->status], finding->cause, part,
                 finding->evidence);
    }
}

static bool run(struct trial *trial, const struct catalog *catalog, struct score *score)
{
    const struct result *result = &trial->sim.result;
    sim_run(&trial->sim, catalog);
    bool right = score_nics(trial, score);
    right &= score_uplinks(trial, score);
    if (trial->kind == TRIAL_HEALTHY) {
        right &= add(&score->healthy_passed, true, result->verdict <= STATUS_WARN) &&
                 result->fabric.rounds <= MAX_HEALTHY_ROUNDS;
        score->healthy_rounds = MAX(score->healthy_rounds, result->fabric.rounds);
    }
    if (trial->kind <= TRIAL_STARVED)
        right &= result->verdict != STATUS_FAIL;
    score->trials++;
    score->rounds = MAX(score->rounds, result->fabric.rounds);
    score->thinking_s = fmax(score->thinking_s, trial->sim.thinking_s);
    return right;
}

bool trial_run(const struct catalog *catalog, size_t nodes, uint64_t seed, struct score *score,
               struct text *description)
{
    AUTO(trial_free) struct trial trial = {.kind = (enum trial_kind)(seed % TRIAL_KINDS)};
    /* Fewer nodes leave too few healthy ones to tell that many faults apart. */
    nodes = trial.kind == TRIAL_MIXED ? MAX(nodes, MIN_MIXED_NODES) : nodes;
    /* Rails are judged apart, so a large fabric has fewer, which keeps a thousand trials to minutes. */
    size_t rails = (size_t)MAX_RAILS >> seed / TRIAL_KINDS % 4;
    draw_fabric(&trial, nodes, MAX(MIN(rails, MAX_PORTS / nodes), 1), seed);
    add_faults(&trial);
    bool right = run(&trial, catalog, score);
    if (description)
        describe_trial(&trial, description);
    return right;
}

void trial_run_largest(const struct catalog *catalog, size_t nodes, struct score *score)
{
    AUTO(trial_free) struct trial trial = {.kind = TRIAL_SLOW_NICS};
    draw_fabric(&trial, nodes, MAX_RAILS, 1);
    add_slow_nics(&trial.sim, nodes / 4, 0.05, MARGINAL_SHARE);
    run(&trial, catalog, score);
}
