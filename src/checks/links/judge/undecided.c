/* Where the readings single out no NIC: a whole switch, a list of candidates, or nothing measured at all. */
#include "base/stats.h"
#include "base/units.h"
#include "checks/links/check.h"
#include "checks/links/judge/links.h"

/* So many NICs under one switch do not fail together by chance. */
enum { WHOLE_SWITCH_PORTS = 4 };

/* Ports that were slow more than once, without a healthy partner on a healthy path to confirm it. */
struct group {
    int_list ports;
    struct symptoms symptoms;
    real_list gbs;
    bool fast_from_host;
};

static void group_free(struct group *group)
{
    list_free(&group->ports);
    list_free(&group->gbs);
}

/* One of the port's readings that busy CPUs spoiled, or NULL. Traffic that took another NIC matters more than that. */
static const struct reading *starved_reading(const struct link_analysis *analysis, size_t port)
{
    const struct reading *starved = NULL;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        if (reading->outcome == OUTCOME_UNCONFIRMED)
            return NULL;
        starved = reading_is_starved(analysis, reading) ? reading : starved;
    }
    return starved;
}

static bool is_candidate(const struct judge *judge, const struct link_analysis *analysis, size_t port)
{
    bool candidate = false;
    EACH_WAY (way) {
        const struct side_view *side = &analysis->ports[port].sides[way];
        int readings = 0;
        EACH_READING (i, analysis, port)
            readings += reading_end(&analysis->links->readings.at[*i], way) == port && !isnan(analysis->scores[*i]);
        candidate |=
            side->health == HEALTH_DOUBTFUL && side->witnesses < 2 && readings > 1 &&
            side->best < analysis_fail_line(analysis, analysis_rail(analysis, port), readings) &&
            (side->best == 0 || !rail_is_unsteady(analysis, &analysis->rails.at[analysis_leaf(analysis, port)->rail]));
    }
    /* Congestion that no topology explains may be all that is wrong with it. */
    const struct leaf_view *leaf = analysis_leaf(analysis, port);
    return candidate && (port_level(&analysis->ports[port]) == 0 || !starved_reading(analysis, port)) &&
           analysis->ports[port].membership != IN_GROUP &&
           (leaf->name || !rail_is_congested(analysis_rail(analysis, port))) &&
           facts_check_end(judge->facts, check_id(&links_check));
}

static void gather(const struct link_analysis *analysis, size_t port, struct group *group)
{
    *PUSH(&group->ports) = (int64_t)port;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        const struct side_view *side =
            &analysis->ports[port].sides[reading_end(reading, SENDS) == port ? SENDS : RECEIVES];
        if (side->health != HEALTH_DOUBTFUL || isnan(analysis->scores[*i]) || reading->purpose == PURPOSE_HOST)
            continue;
        symptoms_add(&group->symptoms, reading);
        group->fast_from_host |= is_fast_from_host(side->from_host, side->best);
        if (reading->outcome == OUTCOME_MEASURED)
            *PUSH(&group->gbs) = reading->gbs;
    }
}

static void describe(struct text *text, struct group *group, const struct rail_view *rail)
{
    const char *cause = symptoms_cause(&group->symptoms);
    if (streq(cause, "link-slow"))
        text_add(text, "%s GB/s where %s is usual", figure_label(median(group->gbs.at, group->gbs.count)).text,
                 figure_label(rail->usual_gbs).text);
    else
        text_add(text, "%s",
                 streq(cause, "link-down")      ? "nothing gets through"
                 : streq(cause, "mtu-mismatch") ? "small messages get through and large ones do not"
                                                : "packets are lost");
    if (group->symptoms.detail && !streq(cause, "link-slow"))
        text_add(text, " (%s)", group->symptoms.detail);
    if (group->fast_from_host)
        text_add(text, ", though it is fast from host memory");
}

static void add_direction(struct text *text, const struct link_analysis *analysis, const int_list *ports)
{
    EACH (port, ports) {
        const struct side_view *sides = analysis->ports[*port].sides;
        if (sides[SENDS].health == HEALTH_DOUBTFUL && sides[RECEIVES].health >= HEALTH_FAIR)
            text_add(text, ", when %s sends", analysis->links->ports.at[*port].node);
    }
}

static void judge_candidates(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail,
                             const struct leaf_view *leaf, struct group *group)
{
    const char *cause = group->fast_from_host ? "gpu-nic-path-slow" : symptoms_cause(&group->symptoms);
    AUTO_TEXT text = {0};
    text_add(&text, "on ");
    add_rail_name(&text, analysis, rail);
    text_add(&text, ", ");
    describe(&text, group, rail);
    const char *device = NULL;
    if (!leaf && rail->count > 2) {
        text_add(&text,
                 ", between any two of its %zu NICs. Look at the rail's switches and addresses; if it is not meant to "
                 "carry training, leave it out with --nics",
                 rail->count);
    } else if (leaf && leaf->name && leaf->count >= WHOLE_SWITCH_PORTS && group->ports.count == leaf->count &&
               !group->fast_from_host) {
        cause = "switch-slow";
        device = leaf->name;
        text_add(&text, ", for all %zu NICs under it, among themselves and with other switches: ", leaf->count);
        add_port_names(&text, analysis, &group->ports);
    } else {
        if (!leaf)
            add_direction(&text, analysis, &group->ports);
        text_add(&text, ". No healthy partner can single out the part. The candidates are ");
        add_port_names(&text, analysis, &group->ports);
        text_add(&text, ", their cables, and %s", leaf && leaf->name ? leaf->name : "the switch between them");
    }
    finding_add(judge, cause, NULL, device, "%s", text.data);
    EACH (port, &group->ports)
        worsen_port(judge, (size_t)*port, STATUS_INCOMPLETE)->cut_off = leaf;
}

static void judge_unmeasured_ports(struct judge *judge, const struct link_analysis *analysis,
                                   const struct rail_view *rail, enum fitness health, bool for_lack_of_cpus)
{
    AUTO(list_free) int_list ports = {0};
    const char *detail = NULL;
    const struct reading *starved = NULL;
    EACH_PORT (port, analysis, rail) {
        if (analysis_health(analysis, *port) != health ||
            judge->result->fabric.ports.at[*port].status >= STATUS_INCOMPLETE)
            continue;
        const struct reading *spoiled = starved_reading(analysis, *port);
        if (for_lack_of_cpus != (spoiled != NULL))
            continue;
        starved = spoiled;
        *PUSH(&ports) = (int64_t)*port;
        worsen_port(judge, *port, STATUS_INCOMPLETE);
        EACH_READING (i, analysis, *port) {
            const struct reading *reading = &analysis->links->readings.at[*i];
            if (reading->outcome >= OUTCOME_UNCONFIRMED && reading->purpose != PURPOSE_HOST)
                detail = reading->detail;
        }
    }
    if (!ports.count)
        return;
    AUTO_TEXT text = {0};
    add_port_names(&text, analysis, &ports);
    if (rail->count == 1)
        text_add(&text, " has no counterpart on another node");
    else if (starved)
        text_add(&text,
                 " could not be judged, because the CPUs were too busy: between %s and %s, the test waited for a CPU "
                 "for %.0f%% of the time",
                 analysis->links->ports.at[starved->from].node, analysis->links->ports.at[starved->to].node,
                 100 * starved->cpu_wait);
    else if (health == HEALTH_UNMEASURED)
        text_add(&text, " could not be measured: %s", detail ? detail : "the check ended first");
    else
        text_add(&text, " showed no healthy figure, and too little evidence for a fault: %s",
                 !facts_check_end(judge->facts, check_id(&links_check)) ? "the check ended first"
                 : detail                                               ? detail
                 : !rail_is_congested(rail) || analysis->scatter > MOST_SCATTER
                     ? "the readings scatter too widely"
                     : "the fabric is congested, and with --topology pairs can be kept within a switch");
    finding_add(judge, "link-unmeasured", NULL, NULL, "%s", text.data);
}

void judge_undecided_ports(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO(group_free) struct group all = {0};
    bool explained = false;
    EACH_PORT (port, analysis, rail) {
        explained |= judge->result->fabric.ports.at[*port].status >= STATUS_INCOMPLETE;
        if (is_candidate(judge, analysis, *port))
            gather(analysis, *port, &all);
    }
    bool whole_rail = all.ports.count && all.ports.count == rail->count;
    if (whole_rail && !(explained && rail->count == 2))
        judge_candidates(judge, analysis, rail, NULL, &all);
    for (size_t i = 0; all.ports.count && !whole_rail && i < rail->leaves; i++) {
        const struct leaf_view *leaf = &analysis->leaves.at[rail->first_leaf + i];
        AUTO(group_free) struct group group = {0};
        EACH_PORT (port, analysis, leaf)
            if (is_candidate(judge, analysis, *port) && judge->result->fabric.ports.at[*port].status != STATUS_FAIL)
                gather(analysis, *port, &group);
        if (group.ports.count)
            judge_candidates(judge, analysis, rail, leaf, &group);
    }
    for (int for_lack_of_cpus = 0; for_lack_of_cpus < 2; for_lack_of_cpus++) {
        judge_unmeasured_ports(judge, analysis, rail, HEALTH_DOUBTFUL, for_lack_of_cpus);
        judge_unmeasured_ports(judge, analysis, rail, HEALTH_UNMEASURED, for_lack_of_cpus);
    }
}
