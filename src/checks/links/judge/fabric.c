/* What is no one NIC's fault: an uplink, a path, a rail, the whole fabric, and its bisection. */
#include "base/stats.h"
#include "base/units.h"
#include "checks/links/judge/links.h"

enum { MOST_LEAVES = 8 };

static void judge_slow_uplink(struct judge *judge, const struct link_analysis *analysis, const struct leaf_view *leaf)
{
    const struct rail_view *rail = &analysis->rails.at[leaf->rail];
    bool both = leaf->sides[SENDS].uplink == leaf->sides[RECEIVES].uplink;
    enum way way = leaf->sides[SENDS].uplink == UPLINK_SLOW ? SENDS : RECEIVES;
    AUTO(list_free) int_list ports = {0};
    AUTO_TEXT name = {0}, behind = {0};
    EACH_PORT (port, analysis, leaf) {
        *PUSH(&ports) = (int64_t)*port;
        worsen_port(judge, *port, STATUS_INCOMPLETE)->cut_off = true;
    }
    add_rail_name(&name, analysis, rail);
    add_port_names(&behind, analysis, &ports);
    finding_add(judge, "uplink-slow", NULL, leaf->name,
                "on %s, its NICs get %s GB/s each %s other leaves, twice under full load, where other leaves show that "
                "%s is due. "
                "Its NICs are not at fault: %s",
                name.data, figure_label(leaf->sides[way].share * rail->usual_gbs).text,
                both           ? "to and from"
                : way == SENDS ? "to"
                               : "from",
                figure_label(leaf->sides[way].usual * rail->usual_gbs).text, behind.data);
}

static void judge_unsteady_uplink(struct judge *judge, const struct link_analysis *analysis,
                                  const struct leaf_view *leaf)
{
    double share = fmin(leaf->sides[SENDS].worst_share, leaf->sides[RECEIVES].worst_share);
    if (isnan(share))
        return;
    AUTO_TEXT name = {0};
    add_rail_name(&name, analysis, &analysis->rails.at[leaf->rail]);
    EACH_PORT (port, analysis, leaf)
        worsen_port(judge, *port, STATUS_INCOMPLETE);
    finding_add(judge, "uplink-slow", NULL, leaf->name,
                "on %s, its NICs got %.0f%% of their due across leaves in one round, and all of it in another. Its "
                "uplink fails at times, or other traffic shared it",
                name.data, 100 * share)
        ->status = STATUS_INCOMPLETE;
}

static bool has_uplink(const struct leaf_view *leaf, enum uplink uplink)
{
    return leaf->sides[SENDS].uplink == uplink || leaf->sides[RECEIVES].uplink == uplink;
}

static void judge_uplinks(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO_TEXT suspects = {0}, name = {0};
    struct leaf_side worst = {.share = INFINITY};
    size_t count = 0;
    for (size_t i = 0; i < rail->leaves; i++) {
        const struct leaf_view *leaf = &analysis->leaves.at[rail->first_leaf + i];
        if (has_uplink(leaf, UPLINK_SLOW)) {
            judge_slow_uplink(judge, analysis, leaf);
        } else if (has_uplink(leaf, UPLINK_SUSPECT)) {
            if (count++ < MOST_LEAVES)
                text_add_item(&suspects, ", ", "%s", leaf->name);
            EACH_WAY (way)
                worst = leaf->sides[way].share < worst.share ? leaf->sides[way] : worst;
            EACH_PORT (port, analysis, leaf)
                worsen_port(judge, *port, STATUS_INCOMPLETE);
        } else {
            judge_unsteady_uplink(judge, analysis, leaf);
        }
    }
    if (!count)
        return;
    if (count > MOST_LEAVES)
        text_add(&suspects, " and %zu more", count - MOST_LEAVES);
    add_rail_name(&name, analysis, rail);
    finding_add(
        judge, "uplink-slow", NULL, NULL,
        "on %s, NICs get as little as %s GB/s each across leaves, where others show that %s is due. No third leaf "
        "singles one out. The candidates are the uplinks of %s, and the spine between them",
        name.data, figure_label(worst.share * rail->usual_gbs).text, figure_label(worst.usual * rail->usual_gbs).text,
        suspects.data);
}

/* Pairs of healthy NICs that are slow with nothing else running. True if there are any. */
static bool judge_paths(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO_TEXT paths = {0}, name = {0};
    AUTO_JSON *seen = json_object();
    EACH_PORT (port, analysis, rail) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            double best;
            bool in_group =
                analysis_is_in_group(analysis, *port) || analysis_is_in_group(analysis, (size_t)reading->to);
            if (reading_end(reading, SENDS) != *port || in_group || !analysis_is_slow_path(analysis, *i, &best))
                continue;
            const struct port *from = worsen_port(judge, *port, STATUS_INCOMPLETE);
            const struct port *to = worsen_port(judge, reading_end(reading, RECEIVES), STATUS_INCOMPLETE);
            AUTO_FREE char *pair = xformat("%td %td", MIN(reading->from, reading->to), MAX(reading->from, reading->to));
            if (!json_object_get(seen, pair) && json_object_size(seen) < MOST_LEAVES / 2)
                text_add_item(&paths, "; ", "%s%s%s to %s%s%s, %s GB/s", from->node, from->leaf ? " under " : "",
                              from->leaf ? from->leaf : "", to->node, to->leaf ? " under " : "",
                              to->leaf ? to->leaf : "", figure_label(best * rail->usual_gbs).text);
            json_count_up(seen, pair, 1);
        }
    }
    if (!paths.length)
        return false;
    add_rail_name(&name, analysis, rail);
    finding_add(
        judge, "uplink-slow", NULL, NULL,
        "on %s, NICs that do %s GB/s with other partners are slow together, twice and with nothing else running: "
        "%s. The candidates are the switches and uplinks between them%s",
        name.data, figure_label(rail->usual_gbs).text, paths.data,
        analysis->leaves.at[rail->first_leaf].name ? "" : ", which --topology would name");
    return true;
}

static void judge_missed_leaves(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO_TEXT name = {0};
    const struct leaf_view *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < rail->leaves; i++) {
        const struct leaf_view *leaf = &analysis->leaves.at[rail->first_leaf + i];
        first = !first && leaf_was_missed(leaf) ? leaf : first;
        count += leaf_was_missed(leaf);
    }
    if (!first)
        return;
    add_rail_name(&name, analysis, rail);
    finding_add(judge, "link-unmeasured", NULL, NULL, "on %s, nothing could be measured across leaves%s%s%s", name.data,
                first->name ? " from " : "", first->name ? first->name : "", count > 1 ? " and others" : "");
}

/* The rails that share a finding, and the slowest of them. */
struct lot {
    struct text names;
    size_t count;
    const struct rail_view *worst;
    double share;
};

static void lot_free(struct lot *lot)
{
    text_free(&lot->names);
}

static void lot_add(struct lot *lot, const struct link_analysis *analysis, const struct rail_view *rail, double share)
{
    text_add(&lot->names, "%s", lot->count++ ? ", " : "");
    add_rail_name(&lot->names, analysis, rail);
    if (!lot->worst || share < lot->share) {
        lot->worst = rail;
        lot->share = share;
    }
}

static const char *lot_name(const struct lot *lot, const struct link_analysis *analysis)
{
    return lot->count > 1 && lot->count == analysis->rails.count ? "every rail" : lot->names.data;
}

static void worsen_rail(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail,
                        enum status status)
{
    EACH_PORT (port, analysis, rail)
        worsen_port(judge, *port, status);
}

/* Of two nodes, either may be what makes all their readings slow. */
static void add_candidates(struct text *text, const struct link_analysis *analysis, const struct rail_view *rail)
{
    if (rail->count != 2)
        return;
    const struct port *first = &analysis->links->ports.at[analysis->order[rail->first]],
                      *second = &analysis->links->ports.at[analysis->order[rail->first + 1]];
    text_add(text,
             ". No healthy partner can single out the part. The candidates are %s %s and %s %s, their nodes and "
             "cables, and the switch between them",
             first->node, first->nic, second->node, second->nic);
}

static void judge_slow_rail(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO_TEXT name = {0}, candidates = {0};
    add_rail_name(&name, analysis, rail);
    add_candidates(&candidates, analysis, rail);
    finding_add(judge, rail->count > 2 ? "rail-slow" : "link-slow", NULL, NULL,
                "the NICs of %s usually do %s GB/s, and those of other rails do %s%s", name.data,
                figure_label(rail->usual_gbs).text, figure_label(rail->peers_gbs).text, text_string(&candidates));
}

struct lots {
    struct lot crowded, gpu_path, slow, unjudged, congested, unsteady;
};

static void lots_free(struct lots *lots)
{
    lot_free(&lots->crowded);
    lot_free(&lots->gpu_path);
    lot_free(&lots->slow);
    lot_free(&lots->unjudged);
    lot_free(&lots->congested);
    lot_free(&lots->unsteady);
}

/* True if only the load makes it low, which is then its bisection. */
static bool sort_low_rail(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail,
                          struct lots *lots)
{
    double target = rail_target_gbs(rail), share = rail->usual_gbs / target;
    enum status status = STATUS_INCOMPLETE;
    bool crowded = rail->alone_gbs >= SLOW_SHARE * target && SLOW_SHARE * rail->alone_gbs > rail->usual_gbs;
    if (crowded) {
        lot_add(&lots->crowded, analysis, rail, share);
        lot_add(&lots->congested, analysis, rail, fmin(rail->across, 1) * rail->usual_gbs / rail->alone_gbs);
    } else if (rail->host_gbs >= SLOW_SHARE * target && SLOW_SHARE * rail->host_gbs > rail->usual_gbs) {
        lot_add(&lots->gpu_path, analysis, rail, share);
    } else if (rail_trails_peers(rail)) {
        judge_slow_rail(judge, analysis, rail);
    } else {
        lot_add(&lots->slow, analysis, rail, share);
        status = share < FAIL_SHARE ? STATUS_INCOMPLETE : STATUS_WARN;
    }
    worsen_rail(judge, analysis, rail, status);
    return crowded;
}

static void judge_bisection(struct judge *judge, const struct link_analysis *analysis, const struct lot *lot)
{
    double ordered = judge->facts->request.plan.expect.oversubscription, met = lot->share * ordered;
    double each_gbs = fmin(lot->worst->across, 1) * lot->worst->usual_gbs;
    AUTO_TEXT order = {0};
    if (!isnan(ordered))
        text_add(&order, ", and the plan orders %g:1", ordered);
    else
        text_add(&order, ". The plan has no expect.oversubscription to say whether that was ordered");
    struct finding *finding = finding_add(
        judge, met < FAIL_SHARE ? "bisection-low" : "fabric-congested", NULL, NULL,
        "on %s, with one half of the nodes sending to the other, a NIC gets %s GB/s, %.0f%% of what it does "
        "with a neighbour or alone. That is a bisection of %s GB/s a rail, as on a fabric oversubscribed %.1f:1%s",
        lot_name(lot, analysis), figure_label(each_gbs).text, 100 * lot->share,
        figure_label(each_gbs * floor((double)lot->worst->count / 2)).text, 1 / fmax(lot->share, 1e-3),
        text_string(&order));
    finding->status = met >= SLOW_SHARE ? STATUS_PASS : met >= FAIL_SHARE ? STATUS_WARN : finding->status;
}

static bool has_hard_line(const struct request *request)
{
    const struct expect *order = &request->plan.expect;
    bool any = !isnan(request->min_busbw_gbs);
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        any |= !isnan(expected_limits(order, &order->multi_node, collective).min_busbw_gbs);
    return any && choices_have(&request->plan.checks, check_with(CHECK_WHOLE_CLUSTER));
}

static void judge_unjudged(struct judge *judge, const struct link_analysis *analysis, const struct lot *lot)
{
    const struct rail_view *rail = lot->worst;
    AUTO_TEXT why = {0};
    if (isnan(rail->line_gbit))
        text_add(&why, "nothing gives their line rate");
    else
        text_add(&why, "TCP is bound by the CPU well under their line rate of %g Gb/s", rail->line_gbit);
    struct finding *finding = finding_add(judge, "no-expectation", NULL, NULL,
                                          "the NICs of %s do %s GB/s and were compared with each other, but %s, so a "
                                          "fabric that is slow everywhere would not show here",
                                          lot_name(lot, analysis), figure_label(rail->usual_gbs).text, why.data);
    finding->status = has_hard_line(&judge->facts->request) ? STATUS_PASS : finding->status;
}

static void judge_unsteady(struct judge *judge, const struct link_analysis *analysis, const struct lot *lot)
{
    if (lot->worst->starved)
        finding_add(judge, "link-unmeasured", NULL, NULL,
                    "on %s, most readings were slow while the test waited for a CPU, so no rate can be judged",
                    lot_name(lot, analysis));
    else
        finding_add(
            judge, "link-unmeasured", NULL, NULL,
            "on %s, repeated readings of the same NIC scatter by %.0f%%, so no rate can be judged. Busy CPUs or "
            "other traffic cause that",
            lot_name(lot, analysis), 100 * fmax(analysis->scatter, analysis->noise));
}

static void judge_lots(struct judge *judge, const struct link_analysis *analysis, const struct lots *lots)
{
    const struct rail_view *rail;
    if ((rail = lots->slow.worst)) {
        AUTO_TEXT alone = {0}, candidates = {0};
        add_candidates(&candidates, analysis, rail);
        if (!isnan(rail->alone_gbs))
            text_add(&alone, ", and %s with nothing else running", figure_label(rail->alone_gbs).text);
        finding_add(judge, "fabric-slow", NULL, NULL,
                    "the NICs of %s do %s GB/s%s. That is %.0f%% of the %s that %g Gb/s should give%s",
                    lot_name(&lots->slow, analysis), figure_label(rail->usual_gbs).text, text_string(&alone),
                    100 * lots->slow.share, figure_label(rail->expected_gbs).text, rail->line_gbit,
                    text_string(&candidates))
            ->status = lots->slow.share < FAIL_SHARE ? STATUS_FAIL : STATUS_WARN;
    }
    if ((rail = lots->gpu_path.worst)) {
        AUTO_TEXT candidates = {0};
        add_candidates(&candidates, analysis, rail);
        finding_add(judge, "gpu-nic-path-slow", NULL, NULL,
                    "on %s, the nodes do %s GB/s from their GPUs, and %s from host memory%s",
                    lot_name(&lots->gpu_path, analysis), figure_label(rail->usual_gbs).text,
                    figure_label(rail->host_gbs).text, text_string(&candidates));
    }
    if (lots->congested.worst)
        judge_bisection(judge, analysis, &lots->congested);
    if ((rail = lots->crowded.worst))
        finding_add(judge, "link-unmeasured", NULL, NULL,
                    "on %s, a pair does %s GB/s alone and %s with all pairs running, which would hide a slow NIC. With "
                    "--topology, pairs can be kept within a switch",
                    lot_name(&lots->crowded, analysis), figure_label(rail->alone_gbs).text,
                    figure_label(rail->usual_gbs).text);
    if (lots->unsteady.worst)
        judge_unsteady(judge, analysis, &lots->unsteady);
    if (lots->unjudged.worst)
        judge_unjudged(judge, analysis, &lots->unjudged);
}

void judge_fabric(struct judge *judge, const struct link_analysis *analysis)
{
    AUTO(lots_free) struct lots lots = {0};
    EACH (rail, &analysis->rails) {
        if (isnan(rail->usual_gbs))
            continue;
        if (rail_is_unsteady(analysis, rail)) {
            lot_add(&lots.unsteady, analysis, rail, rail->starved ? 0 : 1);
            worsen_rail(judge, analysis, rail, STATUS_INCOMPLETE);
            continue;
        }
        judge_uplinks(judge, analysis, rail);
        judge_missed_leaves(judge, analysis, rail);
        bool crowded = rail_is_low(rail) && sort_low_rail(judge, analysis, rail, &lots);
        if (!rail_is_low(rail) && (rail->cpu_bound || isnan(rail->line_gbit)))
            lot_add(&lots.unjudged, analysis, rail, rail->usual_gbs);
        if (judge_paths(judge, analysis, rail) || crowded)
            continue;
        if (rail->across < (rail->cpu_bound ? FAILING_SHARE : SLOW_SHARE))
            lot_add(&lots.congested, analysis, rail, rail->across);
    }
    judge_lots(judge, analysis, &lots);
}
