/* A node's RDMA ports, against what NCCL is told to use and what it needs to use them. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "checks/doctor/judge.h"
#include "judge/expected_hardware.h"
#include "model/nccl_settings.h"
#include "model/nic_roles.h"

/* NCCL registers hundreds of megabytes. The usual default is 64K or 8M. */
#define LEAST_MEMLOCK_BYTES GIB
#define AUTOMATIC_GID_NCCL 22100

struct ports_view {
    struct judge *judge;
    const struct inventory *node;
    const struct setting *choice; /* NCCL_IB_HCA, or NULL */
    bool chooses;                 /* it is set, and is more than a prefix of every device's name */
    nic_list good;                /* the active ones that should carry collectives */
    nic_list used;                /* the active ones that NCCL would take, or if there are none, the good ones */
    struct text right;            /* the value that chooses the good ones */
};

static void view_free(struct ports_view *view)
{
    list_free(&view->good);
    list_free(&view->used);
    text_free(&view->right);
}

static bool is_chosen(const struct ports_view *view, const struct nic *nic)
{
    return nic->kind != NIC_IP && nccl_selects(view->choice ? view->choice->value : NULL, nic->name);
}

static void survey_ports(struct ports_view *view)
{
    EACH (nic, &view->node->nics) {
        if (nic->in_fabric && nic->kind != NIC_IP && nic->up) {
            *PUSH(&view->good) = nic;
            text_add_item(&view->right, ",", "%s", nic->name);
        }
    }
    /* mlx5_1 would take mlx5_10 too. */
    bool ambiguous = false;
    EACH (nic, &view->node->nics) {
        ambiguous |= nic->kind != NIC_IP && view->right.length && !nics_have(&view->good, nic) &&
                     nccl_selects(view->right.data, nic->name);
        /* NCCL passes over a device that it can't open, and the NVSwitches' ports are near no GPU. */
        if (nic->up && is_chosen(view, nic) && nic->role != NIC_NVSWITCH &&
            (nic->in_fabric || !nic_is_blocked(view->node, nic)))
            *PUSH(&view->used) = nic;
    }
    AUTO_FREE char *list = text_take(&view->right);
    if (view->good.count)
        text_add(&view->right, "%s%s", ambiguous ? "=" : "", list);
    bool uses_none = !view->used.count;
    EACH (nic, &view->good)
        if (uses_none)
            *PUSH(&view->used) = *nic;
}

static void fix_choice(const struct ports_view *view, struct finding *finding)
{
    finding->drainable = false;
    if (view->right.length)
        finding_fix_setting(finding, view->choice, "NCCL_IB_HCA", view->right.data);
}

static void add_state(struct text *text, const struct nic *nic)
{
    text_add_item(text, ", ", "%s (%s%s%s)", nic->name, nic->state ? nic->state : "unknown",
                  nic->physical_state ? ", " : "", nic->physical_state ? nic->physical_state : "");
}

/* A prefix may well take in ports that are not in use, which NCCL passes over. `blamed` gets those that are meant. */
static void judge_entries(const struct ports_view *view, nic_list *blamed)
{
    AUTO(strings_free) string_list entries = {0};
    AUTO_TEXT absent = {0}, down = {0};
    AUTO_FREE char *words = setting_words(view->choice);
    const char *first_absent = NULL;
    size_t absent_count = 0;
    bool exact, excludes = nccl_list_read(view->choice->value, &entries, &exact), any_left = false;
    EACH (entry, &entries) {
        size_t matches = 0, active = 0;
        EACH (nic, &view->node->nics) {
            bool matched = nic->kind != NIC_IP && nccl_entry_matches(*entry, exact, nic->name);
            matches += matched;
            active += matched && nic->up;
        }
        EACH (nic, &view->node->nics) {
            bool named = nic->kind != NIC_IP && nccl_entry_matches(*entry, exact || active, nic->name);
            if (!excludes && named && !nic->up && !nic_lacks_manager(nic) && !nics_have(blamed, nic)) {
                *PUSH(blamed) = nic;
                add_state(&down, nic);
            }
        }
        if (!excludes && !matches) {
            first_absent = absent_count++ ? first_absent : *entry;
            text_add_item(&absent, ", ", "%s", *entry);
        }
    }
    EACH (nic, &view->good)
        any_left |= is_chosen(view, *nic);
    const char *have = view->right.length ? view->right.data + (*view->right.data == '=') : "none";
    if (down.length)
        fix_choice(view, finding_add(view->judge, "hca-down", view->node->name,
                                     blamed->count == 1 ? (*blamed->at)->name : NULL,
                                     "%s selects %s, which %s not active. The active compute ports are %s", words,
                                     down.data, blamed->count == 1 ? "is" : "are", have));
    if (absent.length)
        fix_choice(view,
                   finding_add(view->judge, "hca-missing", view->node->name, absent_count == 1 ? first_absent : NULL,
                               "%s names %s, which this node does not have. The active compute ports are %s", words,
                               absent.data, have));
    if (excludes && view->good.count && !any_left)
        fix_choice(view, finding_add(view->judge, "hca-missing", view->node->name, NULL,
                                     "%s excludes all the compute ports, which are %s", words, have));
}

static int64_t ordered_nics(const struct ports_view *view)
{
    return node_machine(view->judge->facts, view->judge->catalog, view->node).nics;
}

static void judge_mixture(const struct ports_view *view)
{
    AUTO_TEXT others = {0};
    const struct nic *odd = NULL, *usual = view->good.count ? *view->good.at : NULL;
    size_t count = 0, taken = 0;
    EACH (nic, &view->used) {
        taken += nics_have(&view->good, *nic);
        if (!usual || nics_have(&view->good, *nic) || ((*nic)->kind == usual->kind && !((*nic)->gbit < usual->gbit)))
            continue;
        odd = *nic;
        count++;
        text_add_item(&others, ", ", "%s (%s, %g Gb/s)", odd->name, nic_kind_names[odd->kind], odd->gbit);
    }
    AUTO_FREE char *words = view->choice ? setting_words(view->choice) : xstrdup("with NCCL_IB_HCA unset, NCCL");
    if (odd && usual) {
        struct finding *finding = finding_add(view->judge, "hca-mixed", view->node->name, count == 1 ? odd->name : NULL,
                                              "%s takes %s, unlike the compute ports (%s, %g Gb/s)", words, others.data,
                                              nic_kind_names[usual->kind], usual->gbit);
        /* Left to itself, NCCL mostly prefers the faster ones. */
        finding->status = view->chooses ? STATUS_FAIL : STATUS_WARN;
        fix_choice(view, finding);
    } else if (view->chooses && taken && taken < MIN(view->good.count, view->node->gpus.count)) {
        struct finding *finding =
            finding_add(view->judge, "hca-unused", view->node->name, NULL,
                        "%s takes %zu of the %zu active compute ports", words, taken, view->good.count);
        if ((int64_t)taken < ordered_nics(view) && !variable_get(&view->judge->facts->request.plan.env, "NCCL_IB_HCA"))
            finding->status = STATUS_FAIL;
        fix_choice(view, finding);
    }
}

/* The node's own setting that keeps NCCL from RDMA, or NULL. */
static const struct setting *disabling_setting(const struct inventory *node)
{
    const struct setting *disable = health_setting(&node->health, "NCCL_IB_DISABLE"),
                         *net = health_setting(&node->health, "NCCL_NET");
    bool has_efa = false;
    int64_t number;
    EACH (nic, &node->nics)
        has_efa |= nic->in_fabric && nic->kind == NIC_EFA;
    /* The first variable leaves a plugin in place. */
    if (disable && parse_int(disable->value, &number) && number && !has_efa)
        return disable;
    return net && !strcasecmp(net->value, "Socket") ? net : NULL;
}

static bool asks_for_tcp(const struct request *request)
{
    return settings_ask_for_tcp(&request->plan.env) || request->platform.fabric == FABRIC_TCP;
}

static bool has_active_port(const struct inventory *node)
{
    EACH (nic, &node->nics)
        if (nic->in_fabric && nic->up)
            return true;
    return false;
}

bool doctor_fails_port(const struct judge *judge, const struct inventory *node, const struct nic *nic)
{
    const struct request *request = &judge->facts->request;
    return node->health.examined && nic->in_fabric && nic->kind != NIC_IP && !nic->up && !node->fabric_doubt &&
           !request->plan.nics.count && !asks_for_tcp(request) && (nic_lacks_manager(nic) || has_active_port(node));
}

/* `blamed` are those that NCCL_IB_HCA names, which have their finding. hello has named those of --nics. */
static void judge_down_ports(const struct ports_view *view, const nic_list *blamed)
{
    const struct inventory *node = view->node;
    bool has_ordered_ports = ordered_nics(view) != UNKNOWN && (int64_t)view->good.count >= ordered_nics(view);
    EACH (nic, &node->nics) {
        AUTO_TEXT state = {0};
        add_state(&state, nic);
        if (!nic->in_fabric || nic->kind == NIC_IP || nic->up || node->fabric_doubt || nics_have(blamed, nic))
            continue;
        if (nic_lacks_manager(nic))
            finding_add(view->judge, "subnet-manager-missing", node->name, nic->name,
                        "%s has a link, and no subnet manager has set it up", state.data);
        else if (view->good.count && !view->judge->facts->request.plan.nics.count)
            finding_add(view->judge, "hca-down", node->name, nic->name,
                        "the compute port %s is not active, and %zu other%s", state.data, view->good.count,
                        view->good.count == 1 ? " is" : "s are")
                ->status = nic_is_disabled(nic) && has_ordered_ports ? STATUS_WARN : STATUS_FAIL;
    }
}

/* A machine that stands alone may never have been cabled. */
static void judge_dead_fabric(const struct ports_view *view)
{
    const struct inventory *node = view->node;
    const struct facts *facts = view->judge->facts;
    AUTO_TEXT down = {0};
    bool any_up = false, has_fabric = false;
    EACH (nic, &node->nics) {
        any_up |= nic->kind != NIC_IP && nic->role != NIC_NVSWITCH && nic->up;
        has_fabric |= nic->kind != NIC_IP && nic->in_fabric;
    }
    EACH (nic, &node->nics)
        if (nic->kind != NIC_IP && !nic_lacks_manager(nic) && !nic_is_disabled(nic) &&
            (has_fabric ? nic->in_fabric : !any_up && nic->role != NIC_NVSWITCH))
            add_state(&down, nic);
    if (!down.length || (!has_fabric && !node->gpus.count) || facts->request.plan.nics.count)
        return;
    struct finding *finding = finding_add(view->judge, "hca-down", node->name, NULL,
                                          "no RDMA port for the fabric is active: %.600s", down.data);
    bool needed = request_expects_fabric(&facts->request) || facts->nodes.count > 1;
    finding->status = needed && has_fabric ? STATUS_FAIL : STATUS_WARN;
    finding->drainable = false;
    finding_set_fix(finding,
                    "Check the cables and the switches. If other NICs are the fabric, name them with `--nics`.");
}

static bool has_address_on(const struct health *health, const char *interface)
{
    EACH (known, &health->interfaces)
        if (streq(known->name, interface))
            return true;
    return false;
}

static bool has_interface(const struct health *health, const struct nic *nic)
{
    EACH (gid, &nic->gids)
        if (has_address_on(health, gid->interface))
            return true;
    return has_address_on(health, nic->interface);
}

static void judge_interfaces(const struct ports_view *view)
{
    const struct request *request = &view->judge->facts->request;
    const struct health *health = &view->node->health;
    AUTO_TEXT absent = {0}, bare = {0}, present = {0}, text = {0};
    EACH (name,
          request->plan.expect.interfaces.count ? &request->plan.expect.interfaces : &request->platform.interfaces)
        if (!has_address_on(health, *name))
            text_add_item(&absent, ", ", "%s", *name);
    EACH (nic, &view->used)
        if ((*nic)->kind == NIC_ROCE && nics_have(&view->good, *nic) && !has_interface(health, *nic))
            text_add_item(&bare, ", ", "%s", (*nic)->name);
    EACH (interface, &health->interfaces)
        if (!streq(interface->name, "lo"))
            text_add_item(&present, ", ", "%s", interface->name);
    if (absent.length)
        text_add(&text, "the plan expects %s", absent.data);
    if (bare.length)
        text_add_item(&text, ", and ", "RoCE needs an interface with an address on %s", bare.data);
    if (text.length)
        finding_add(view->judge, "rdma-interface-missing", view->node->name, NULL, "%s; the node has %s%.300s",
                    text.data, present.length ? "only " : "none", text_string(&present));
}

static const struct gid *best_gid(const struct nic *nic)
{
    const struct gid *best = NULL;
    EACH (gid, &nic->gids)
        if (streq(gid->type, "RoCE v2") && gid->address && !starts_with(gid->address, "fe80") &&
            (!best || strstr(gid->address, ":ffff:")))
            best = gid;
    return best;
}

/* Why that GID won't do, or NULL. */
static const char *fault_of_gid(const struct nic *nic, int64_t index)
{
    EACH (gid, &nic->gids)
        if (gid->index == index)
            return nic->kind != NIC_ROCE                       ? NULL
                   : gid->type && !streq(gid->type, "RoCE v2") ? "is not RoCE v2"
                   : gid->address && starts_with(gid->address, "fe80") && best_gid(nic)
                       ? "is link-local, which no router passes"
                       : NULL;
    return nic->kind == NIC_ROCE ? "is empty" : NULL;
}

static void judge_gids(const struct ports_view *view)
{
    const struct setting *setting = health_setting(&view->node->health, "NCCL_IB_GID_INDEX");
    bool automatic = view->node->nccl_version == UNKNOWN || view->node->nccl_version >= AUTOMATIC_GID_NCCL,
         any_roce = false;
    int64_t index = 0;
    if (setting ? !parse_int(setting->value, &index) || index < 0 : automatic)
        return;
    AUTO_FREE char *words = setting ? setting_words(setting) : xstrdup("NCCL before 2.21 with NCCL_IB_GID_INDEX unset");
    EACH (nic, &view->used) {
        const char *fault = (*nic)->gids.count || (*nic)->guid ? fault_of_gid(*nic, index) : NULL;
        any_roce |= (*nic)->kind == NIC_ROCE;
        if (!fault)
            continue;
        AUTO_FREE char *right = best_gid(*nic) ? xformat("%" PRId64, best_gid(*nic)->index) : NULL;
        struct finding *finding = finding_add(view->judge, "gid-index-wrong", view->node->name, (*nic)->name,
                                              "%s takes GID %" PRId64 ", which %s%s%s", words, index, fault,
                                              right ? ". Its routable RoCE v2 GID is " : "", right ? right : "");
        if (automatic || right)
            finding_fix_setting(finding, setting, "NCCL_IB_GID_INDEX", automatic ? NULL : right);
        return;
    }
    /* A platform that sets it does so for its own machines, and keeps it right. */
    bool of_platform =
        setting && (streq(variable_get(&view->node->profile, setting->name), setting->value) ||
                    streq(variable_get(&view->judge->facts->request.platform.env, setting->name), setting->value));
    if (setting && any_roce && !of_platform && view->node->nccl_version >= AUTOMATIC_GID_NCCL)
        finding_fix_setting(finding_add(view->judge, "variable-stale", view->node->name, NULL,
                                        "%s is right today, but an index can change, and NCCL from 2.21 on finds it",
                                        words),
                            setting, setting->name, NULL);
}

static void judge_gpudirect(const struct ports_view *view)
{
    const struct health *health = &view->node->health;
    const struct setting *level = health_setting(health, "NCCL_NET_GDR_LEVEL"),
                         *efa = health_setting(health, "FI_EFA_USE_DEVICE_RDMA");
    bool is_efa = (*view->good.at)->kind == NIC_EFA;
    const struct setting *off = level && (streq(level->value, "0") || streq(level->value, "LOC")) ? level
                                : is_efa && efa && streq(efa->value, "0")                         ? efa
                                                                                                  : NULL;
    if (!view->node->gpus.count && !health->offline)
        return;
    if (off) {
        AUTO_FREE char *words = setting_words(off);
        finding_fix_setting(finding_add(view->judge, "gpudirect-off", view->node->name, NULL, "%s turns it off", words),
                            off, off->name, NULL);
    } else if (!health_gpudirect(health) && !is_efa) { /* EFA's driver has a way of its own */
        bool is_certain = !health->open_driver || streq(health_value(health, "NCCL_DMABUF_ENABLE"), "0");
        finding_add(view->judge, "gpudirect-off", view->node->name, NULL, "nvidia_peermem is not loaded, and %s",
                    !health->open_driver             ? "the driver's proprietary kernel modules have no DMA-BUF"
                    : is_certain                     ? "NCCL_DMABUF_ENABLE=0 rules DMA-BUF out"
                    : health->open_driver == UNKNOWN ? "nothing shows that the driver has DMA-BUF"
                                                     : "DMA-BUF needs Linux 5.12, unless it was ported back")
            ->status = is_certain ? STATUS_FAIL : STATUS_WARN;
    }
}

void judge_rdma_disabled(struct judge *judge, const struct inventory *node, const struct setting *setting,
                         const char *ports, const char *right_value)
{
    AUTO_FREE char *words = setting_words(setting);
    struct finding *finding =
        finding_add(judge, "rdma-disabled", node->name, NULL, "%s keeps NCCL from the node's %s", words, ports);
    finding->status = rdma_is_needed(judge, node) ? STATUS_FAIL : STATUS_WARN;
    finding_fix_setting(finding, setting, setting->name, right_value);
}

void judge_rdma(struct judge *judge, const struct inventory *node)
{
    const struct health *health = &node->health;
    AUTO(view_free)
    struct ports_view view = {.judge = judge,
                              .node = node,
                              .choice = health_setting(health, "NCCL_IB_HCA"),
                              .chooses = inventory_hca_choice(node)};
    AUTO(list_free) nic_list blamed = {0};
    survey_ports(&view);
    if (asks_for_tcp(&judge->facts->request))
        return;
    const struct setting *off = disabling_setting(node);
    if (off && view.good.count) {
        AUTO_FREE char *ports = xformat("%zu active RDMA ports", view.good.count);
        judge_rdma_disabled(judge, node, off, ports, NULL);
    }
    if (view.chooses && !off)
        judge_entries(&view, &blamed);
    judge_down_ports(&view, &blamed);
    if (!view.good.count && !blamed.count)
        judge_dead_fabric(&view);
    if (off && !rdma_is_needed(judge, node))
        return;
    judge_rdma_access(judge, node);
    /* A container that was not given the RDMA devices has no use for their settings either. */
    if (view.good.count && !inventory_has_rdma(node) && !rdma_is_needed(judge, node))
        return;
    judge_interfaces(&view);
    if (!view.good.count)
        return;
    judge_mixture(&view);
    judge_gids(&view);
    judge_gpudirect(&view);
    if (health->memlock_bytes >= 0 && health->memlock_bytes < LEAST_MEMLOCK_BYTES)
        finding_add(judge, "memlock-low", node->name, NULL, "a process may lock %s, and RDMA locks every buffer",
                    bytes_label(health->memlock_bytes).text);
}
