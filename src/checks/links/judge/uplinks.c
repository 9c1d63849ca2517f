/* The nodes behind a thin uplink that no topology names, and how much of each named uplink was proved. */
#include "base/units.h"
#include "checks/links/judge/links.h"

enum { MOST_LISTED = 8 };

static void judge_unsettled_group(struct judge *judge, const struct link_analysis *analysis,
                                  const struct rail_view *rail)
{
    AUTO(list_free) int_list ports = {0};
    AUTO_TEXT name = {0}, names = {0};
    EACH_PORT (port, analysis, rail) {
        if (analysis->ports[*port].membership == OUTSIDE_GROUP)
            continue;
        *PUSH(&ports) = (int64_t)*port;
        worsen_port(judge, *port, STATUS_INCOMPLETE);
    }
    add_rail_name(&name, analysis, rail);
    add_port_names(&names, analysis, &ports);
    finding_add(judge, "link-unmeasured", NULL, NULL,
                "on %s, pairs were slow under load in %d rounds, and no one group of nodes explains that. --topology "
                "would show whether an uplink does. These were slow most often: %s",
                name.data, rail->group.low_rounds, names.data);
}

/* The splits are the only test of such a rail's uplinks, so most of their pairs must have been measured. */
static void judge_missed_splits(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    size_t pairs = 0, missed = 0;
    const char *detail = NULL;
    EACH_PORT (port, analysis, rail) {
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            if (reading->purpose != PURPOSE_SPLIT || reading_end(reading, SENDS) != *port ||
                reading->from > reading->to || !analysis_ends_are_good(analysis, reading))
                continue;
            pairs++;
            missed += isnan(analysis->flows[*i].score) != 0;
            detail = reading->outcome >= OUTCOME_UNCONFIRMED ? reading->detail : detail;
        }
    }
    if (2 * missed <= pairs || rail_is_unsteady(analysis, rail))
        return;
    AUTO_TEXT name = {0};
    add_rail_name(&name, analysis, rail);
    finding_add(judge, "link-unmeasured", NULL, NULL,
                "on %s, the uplinks were not tested, because %zu of %zu pairs could not be measured in both directions "
                "at once: %s",
                name.data, missed, pairs, detail ? detail : "the CPUs were too busy");
}

void judge_group(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    const struct group_view *group = &rail->group;
    judge_missed_splits(judge, analysis, rail);
    if (rail_group_is_unsettled(rail))
        judge_unsettled_group(judge, analysis, rail);
    if (group->members < 2)
        return;
    double ordered = judge->facts->request.plan.expect.oversubscription;
    /* No design gives a switch an uplink that is slower than one NIC. */
    bool fails = !isnan(ordered) || group->carried < SLOW_SHARE || rail_has_slow_path(analysis, rail);
    AUTO(list_free) int_list ports = {0};
    AUTO_TEXT text = {0};
    EACH_PORT (port, analysis, rail) {
        if (analysis->ports[*port].membership != IN_GROUP)
            continue;
        *PUSH(&ports) = (int64_t)*port;
        /* A large group may be all that lies outside the thin uplink. */
        worsen_port(judge, *port, STATUS_INCOMPLETE)->cut_off = fails && 3 * group->members <= rail->count;
    }
    text_add(&text, "on ");
    add_rail_name(&text, analysis, rail);
    text_add(&text,
             ", the path between %zu nodes and the other %zu is slow. Under load each gets %s GB/s, where %s is usual",
             group->members, rail->count - group->members, figure_label(group->score * rail->duplex_gbs).text,
             figure_label(rail->duplex_gbs).text);
    if (!isnan(ordered))
        text_add(&text, " and the plan orders %g:1", ordered);
    else if (!fails)
        text_add(&text, ". The plan has no expect.oversubscription to say whether that was ordered");
    text_add(&text, ". They probably share a switch, which --topology would name: ");
    add_port_names(&text, analysis, &ports);
    if (ports.count > MOST_LISTED) {
        text_add(&text, ". The nodes are ");
        add_node_list(&text, analysis, &ports);
    }
    finding_add(judge, "uplink-slow", NULL, NULL, "%s", text.data)->status = fails ? STATUS_FAIL : STATUS_INCOMPLETE;
}

static bool has_finding(const struct leaf_view *leaf)
{
    return leaf->sides[SENDS].uplink >= UPLINK_SUSPECT || leaf->sides[RECEIVES].uplink >= UPLINK_SUSPECT ||
           leaf_was_missed(leaf);
}

void judge_uplink_proof(struct judge *judge, const struct link_analysis *analysis)
{
    AUTO_TEXT shares = {0};
    size_t unfilled = 0;
    EACH (leaf, &analysis->leaves) {
        const struct rail_view *rail = &analysis->rails.at[leaf->rail];
        if (!leaf->name || rail->leaves < 2 || isnan(rail->usual_gbs))
            continue;
        double carried = fmin(leaf->sides[SENDS].carried, leaf->sides[RECEIVES].carried);
        double ordered = (double)leaf->count * analysis->ordered_share;
        struct uplink_result *uplink = PUSH(&judge->result->fabric.uplinks);
        *uplink = (struct uplink_result){.rail = (int64_t)leaf->rail,
                                         .leaf = xstrdup(leaf->name),
                                         .ports = (int64_t)leaf->count,
                                         .proved_gbs = carried * rail->usual_gbs,
                                         .proved_share = fmin(carried / ordered, 1)};
        bool underloaded = MIN(leaf->sides[SENDS].load, leaf->sides[RECEIVES].load) < SLOW_SHARE * ordered;
        if (underloaded && rail->rounds[PURPOSE_ACROSS] && !has_finding(leaf) && unfilled++ < MOST_LISTED)
            text_add_item(&shares, "; ", "%.0f%% for %s on rail %zu (%s GB/s)", 100 * uplink->proved_share, leaf->name,
                          leaf->rail, figure_label(uplink->proved_gbs).text);
    }
    if (unfilled > MOST_LISTED)
        text_add(&shares, "; and %zu more, which result.json has", unfilled - MOST_LISTED);
    if (unfilled)
        finding_add(judge, "uplink-partly-proved", NULL, NULL,
                    "these nodes could not fill every uplink. The share of its load that was proved is %s",
                    shares.data);
}
