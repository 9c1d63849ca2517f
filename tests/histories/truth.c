#include "truth.h"

#include "base/text.h"
#include "checks/gpu/check.h"
#include "checks/single_node/check.h"

static const char *const defect_names[] = {"healthy",    "slow",        "fading", "corrupting", "with ECC errors",
                                           "gone",       "slow",        "down",   "flapping",   "unreachable",
                                           "on sockets", "without P2P", "thin"};

/* Knuth's 64-bit linear congruence, with its high bits folded once more. */
size_t truth_draw(struct truth *truth, size_t bound)
{
    uint64_t bits = truth->random = truth->random * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(((bits ^ bits >> 32) * 0xd6e8feb86659fd93U) >> 33) % bound;
}

static void renew(struct truth *truth, struct thing *thing)
{
    *thing = (struct thing){.number = truth->things++};
}

static void renew_machine(struct truth *truth, struct machine_truth *machine)
{
    renew(truth, &machine->self);
    for (size_t i = 0; i < GPUS; i++)
        renew(truth, &machine->gpus[i]);
    for (size_t i = 0; i < truth->nics; i++)
        renew(truth, &machine->nics[i]);
}

void truth_init(struct truth *truth, uint64_t seed)
{
    *truth = (struct truth){.random = seed};
    truth->nodes = 2 + truth_draw(truth, MOST_NODES - 1);
    truth->nics = 1 + truth_draw(truth, MOST_NICS);
    for (size_t node = 0; node < truth->nodes; node++)
        renew_machine(truth, &truth->machines[node]);
    text_add(&truth->story, "%zu nodes with %zu NICs\n", truth->nodes, truth->nics);
}

void truth_free(struct truth *truth)
{
    text_free(&truth->story);
}

/* The things of a node are numbered: itself, its GPUs, and then its NICs. */
static size_t count_places(const struct truth *truth)
{
    return 1 + GPUS + truth->nics;
}

static struct thing *thing_at(struct truth *truth, size_t node, size_t place)
{
    struct machine_truth *machine = &truth->machines[node];
    return !place ? &machine->self : place <= GPUS ? &machine->gpus[place - 1] : &machine->nics[place - 1 - GPUS];
}

static void tell(struct truth *truth, size_t node, size_t place, const char *what)
{
    text_add(&truth->story, "n%zu", node);
    if (place)
        text_add(&truth->story, place <= GPUS ? " gpu%zu" : " mlx5_%zu", place <= GPUS ? place - 1 : place - 1 - GPUS);
    text_add(&truth->story, " is %s\n", what);
}

void truth_add_defect(struct truth *truth)
{
    enum defect defect = (enum defect)(1 + truth_draw(truth, DEFECT_COUNT - 1));
    size_t node = truth_draw(truth, truth->nodes), place = defect <= GPU_GONE ? 1 + truth_draw(truth, GPUS)
                                                           : defect <= NIC_FLAPS
                                                               ? 1 + GPUS + truth_draw(truth, truth->nics)
                                                               : 0;
    struct thing *thing = defect == UPLINK_THIN ? &truth->uplink : thing_at(truth, node, place);
    /* The first node stays in reach once a run has seen it, since a retest needs one that was not replaced. */
    if (thing->defect || (defect == NODE_UNREACHABLE && !node && truth->runs))
        return;
    thing->defect = defect;
    thing->after_s = (double)(1 + truth_draw(truth, 3000));
    thing->seen = false;
    if (defect == UPLINK_THIN)
        text_add(&truth->story, "the uplink is thin\n");
    else
        tell(truth, node, place, defect_names[defect]);
}

static void repair_thing(struct truth *truth, size_t node, size_t place, enum repair_kind kind)
{
    static const char *const words[] = {"left", "mended", "replaced", "replaced with its node",
                                        "swapped with the next node's"};
    struct thing *thing = thing_at(truth, node, place), *other = thing_at(truth, (node + 1) % truth->nodes, place);
    tell(truth, node, place, words[kind]);
    if (kind == MEND) {
        thing->defect = HEALTHY;
    } else if (kind == REPLACE_PART) {
        renew(truth, thing);
    } else if (kind == REPLACE_NODE) {
        renew_machine(truth, &truth->machines[node]);
    } else if (kind == SWAP_WITH_ANOTHER) {
        struct thing held = *thing;
        *thing = *other;
        *other = held;
        thing->moved = other->moved = true;
    }
}

static bool has_moved_thing(struct truth *truth)
{
    for (size_t node = 0; node < truth->nodes; node++)
        for (size_t place = 0; place < count_places(truth); place++)
            if (thing_at(truth, node, place)->moved)
                return true;
    return false;
}

enum repair_kind truth_repair(struct truth *truth, enum repair_kind least, enum repair_kind greatest)
{
    enum repair_kind most = LEAVE;
    for (size_t node = truth->nodes; node--;) {
        for (size_t place = 0; place < count_places(truth); place++) {
            const struct thing *thing = thing_at(truth, node, place);
            if (!thing->defect || !thing->seen)
                continue;
            enum repair_kind kind = (enum repair_kind)(least + truth_draw(truth, greatest - least + 1));
            if (!place && kind != LEAVE)
                kind = kind == REPLACE_NODE ? kind : MEND;
            /* A node that a run has seen stays, or the cluster would be another one. */
            if (kind == REPLACE_NODE && (!node || !truth->taken[truth->machines[0].self.number]))
                kind = MEND;
            /* A swap that is covered up before any run has seen it leaves no trace. */
            if (kind > MEND && has_moved_thing(truth))
                kind = MEND;
            /* No run has seen the UUID of a GPU that is gone, so none could follow it. */
            if (kind == SWAP_WITH_ANOTHER && thing->defect == GPU_GONE)
                kind = MEND;
            repair_thing(truth, node, place, kind);
            most = MAX(most, kind);
        }
    }
    if (truth->uplink.seen && truth->uplink.defect && (least > LEAVE || truth_draw(truth, 2))) {
        truth->uplink.defect = HEALTHY;
        text_add(&truth->story, "the uplink is mended\n");
    }
    return most;
}

void truth_mend_unseen(struct truth *truth)
{
    for (size_t node = 0; node < truth->nodes; node++)
        for (size_t place = 0; place < count_places(truth); place++)
            if (!thing_at(truth, node, place)->seen)
                thing_at(truth, node, place)->defect = HEALTHY;
    truth->uplink.defect = truth->uplink.seen ? truth->uplink.defect : HEALTHY;
}

bool truth_has_seen_defect(struct truth *truth)
{
    for (size_t node = 0; node < truth->nodes; node++)
        for (size_t place = 0; place < count_places(truth); place++)
            if (thing_at(truth, node, place)->defect && thing_at(truth, node, place)->seen)
                return true;
    return truth->uplink.defect && truth->uplink.seen;
}

const struct thing *truth_untested(struct truth *truth, unsigned checks)
{
    const unsigned of_gpus_alone = 1U << check_id(&gpu_check) | 1U << check_id(&single_node_check);
    for (size_t node = 0; node < truth->nodes; node++) {
        for (size_t place = 0; place < count_places(truth); place++) {
            const struct thing *thing = thing_at(truth, node, place);
            unsigned missing = checks & (place > GPUS ? ~of_gpus_alone : ~0U) & ~truth->taken[thing->number];
            if (missing) {
                AUTO_FREE char *words = xformat("untested by %s", check_names[__builtin_ctz(missing)]);
                tell(truth, node, place, words);
                return thing;
            }
        }
    }
    return NULL;
}
