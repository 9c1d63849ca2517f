/* Findings for readings that point to no single NIC: a whole switch, a list of candidates, or NICs that were not
 * measured. */
#include "base/stats.h"
#include "base/units.h"
#include "checks/links/analysis/cpu_starvation.h"
#include "checks/links/analysis/intermittent.h"
#include "checks/links/analysis/port_health.h"
#include "checks/links/analysis/variation.h"
#include "checks/links/check.h"
#include "checks/links/judge/judge.h"
#include "checks/links/judge/labels.h"
#include "checks/links/judge/symptoms.h"

/* This many NICs on one switch do not fail together by chance. */
enum { WHOLE_SWITCH_PORTS = 4 };

/* Ports that were slow more than once, without a healthy partner on a healthy path to confirm it. */
struct suspects {
    int_list ports;
    struct symptoms symptoms;
    real_list gbs;
    bool fast_from_host;
};

static void suspects_free(struct suspects *suspects)
{
    list_free(&suspects->ports);
    list_free(&suspects->gbs);
}

/* Returns one of the port's readings that busy CPUs spoiled, or NULL. It also returns NULL if the traffic took another
 * NIC, which matters more. */
static const struct reading *starved_reading(const struct link_analysis *analysis, size_t port)
{
    const struct reading *starved = NULL;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = analysis_reading(analysis, *i);
        if (reading->outcome == OUTCOME_UNCONFIRMED)
            return NULL;
        starved = reading_is_starved(analysis, reading) ? reading : starved;
    }
    return starved;
}

static bool is_suspect(const struct judge *judge, const struct link_analysis *analysis, size_t port)
{
    bool suspect = false;
    EACH_DIRECTION (dir) {
        const struct direction_state *state = &analysis->ports[port].directions[dir];
        int readings = 0;
        EACH_READING (i, analysis, port)
            readings += reading_end(analysis_reading(analysis, *i), dir) == port && !isnan(analysis->scores[*i]);
        suspect |=
            state->health == HEALTH_SUSPECT && state->reference_readings < 2 && readings > 1 &&
            state->best < analysis_fail_threshold(analysis, analysis_rail(analysis, port), readings) &&
            (state->best == 0 || !rail_is_unsteady(analysis, &analysis->rails.at[analysis_leaf(analysis, port)->rail]));
    }
    /* Without a topology, congestion may be the only reason that the port is slow. */
    const struct leaf_state *leaf = analysis_leaf(analysis, port);
    return suspect && (port_score(&analysis->ports[port]) == 0 || !starved_reading(analysis, port)) &&
           analysis->ports[port].membership != IN_GROUP &&
           (leaf->name || !rail_is_congested(analysis_rail(analysis, port))) &&
           facts_check_end(judge->facts, check_id(&links_check));
}

static void add_suspect(const struct link_analysis *analysis, size_t port, struct suspects *suspects)
{
    *PUSH(&suspects->ports) = (int64_t)port;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = analysis_reading(analysis, *i);
        const struct direction_state *state =
            &analysis->ports[port].directions[reading_end(reading, SENDS) == port ? SENDS : RECEIVES];
        if (state->health != HEALTH_SUSPECT || isnan(analysis->scores[*i]) || reading->purpose == PURPOSE_HOST_MEMORY)
            continue;
        symptoms_add(&suspects->symptoms, reading);
        suspects->fast_from_host |= is_fast_from_host(state->from_host, state->best);
        if (reading->outcome == OUTCOME_MEASURED)
            *PUSH(&suspects->gbs) = reading->gbs;
    }
}

static void describe(struct text *text, struct suspects *suspects, const struct rail_state *rail)
{
    const char *cause = symptoms_cause(&suspects->symptoms);
    double gbs = median(suspects->gbs.at, suspects->gbs.count);
    if (streq(cause, "link-slow"))
        text_add(text, "the rate is %s, %s of the usual %s", bit_rate_label(gbs).text,
                 percent_label(gbs, rail->usual_gbs).text, bit_rate_label(rail->usual_gbs).text);
    else
        text_add(text, "%s",
                 streq(cause, "link-down")      ? "no traffic gets through"
                 : streq(cause, "mtu-mismatch") ? "small messages get through but large ones do not"
                                                : "packets are lost");
    if (suspects->symptoms.detail && !streq(cause, "link-slow"))
        text_add(text, " (%s)", suspects->symptoms.detail);
    if (suspects->fast_from_host)
        text_add(text, ", but the link is fast from host memory");
}

static void add_direction(struct text *text, const struct link_analysis *analysis, const int_list *ports)
{
    EACH (port, ports) {
        const struct direction_state *directions = analysis->ports[*port].directions;
        if (directions[SENDS].health == HEALTH_SUSPECT && directions[RECEIVES].health >= HEALTH_FAIR)
            text_add(text, ", when %s sends", analysis->links->ports.at[*port].node);
    }
}

static void judge_suspects(struct judge *judge, const struct link_analysis *analysis, const struct rail_state *rail,
                           const struct leaf_state *leaf, struct suspects *suspects)
{
    const char *cause = suspects->fast_from_host ? "gpu-nic-path-slow" : symptoms_cause(&suspects->symptoms);
    AUTO_TEXT text = {0};
    text_add(&text, "on %s, ", rail_label(analysis, rail).text);
    describe(&text, suspects, rail);
    const char *device = NULL;
    if (!leaf && rail->count > 2) {
        text_add(&text,
                 ". This happens between any two of its %zu NICs. Check the rail's switches and addresses. If the rail "
                 "is not meant for training, leave it out with --nics",
                 rail->count);
    } else if (leaf && leaf->name && leaf->count >= WHOLE_SWITCH_PORTS && suspects->ports.count == leaf->count &&
               !suspects->fast_from_host) {
        cause = "switch-slow";
        device = leaf->name;
        text_add(&text,
                 ". This happens to all %zu NICs on this switch, with each other and with NICs on other switches: ",
                 leaf->count);
        add_port_names(&text, analysis, &suspects->ports);
    } else {
        if (!leaf)
            add_direction(&text, analysis, &suspects->ports);
        text_add(&text, ". The test can't tell which part is at fault, because there is no healthy partner to compare "
                        "with. The suspects are ");
        add_port_names(&text, analysis, &suspects->ports);
        text_add(&text, ", their cables, and %s", leaf && leaf->name ? leaf->name : "the switch between them");
    }
    finding_add(judge, cause, NULL, device, "%s", text.data);
    EACH (port, &suspects->ports)
        worsen_port(judge, (size_t)*port, STATUS_INCOMPLETE)->cut_off = leaf;
}

static void judge_unmeasured_ports(struct judge *judge, const struct link_analysis *analysis,
                                   const struct rail_state *rail, enum port_health health, bool for_lack_of_cpus)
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
            const struct reading *reading = analysis_reading(analysis, *i);
            if (reading->outcome >= OUTCOME_UNCONFIRMED && reading->purpose != PURPOSE_HOST_MEMORY)
                detail = reading->detail;
        }
    }
    if (!ports.count)
        return;
    AUTO_TEXT text = {0};
    add_port_names(&text, analysis, &ports);
    if (rail->count == 1)
        text_add(&text, " could not be tested, because no other node has a NIC on its rail");
    else if (starved)
        text_add(&text,
                 " could not be judged, because the CPUs were too busy. Between %s and %s, the test waited for a CPU "
                 "for %.0f%% of the time",
                 analysis->links->ports.at[starved->from].node, analysis->links->ports.at[starved->to].node,
                 100 * starved->cpu_wait);
    else if (health == HEALTH_UNMEASURED)
        text_add(&text, " could not be measured: %s", detail ? detail : "the check was stopped early");
    else
        text_add(&text, " never reached a healthy rate, but there is too little evidence for a fault: %s",
                 !facts_check_end(judge->facts, check_id(&links_check)) ? "the check was stopped early"
                 : detail                                               ? detail
                 : !rail_is_congested(rail) || analysis->repeat_noise > MAX_SCATTER
                     ? "the readings vary too much"
                     : "the fabric is congested. Run with --topology, so that pairs stay within a switch");
    finding_add(judge, "link-unmeasured", NULL, NULL, "%s", text.data);
}

void judge_undecided_ports(struct judge *judge, const struct link_analysis *analysis, const struct rail_state *rail)
{
    AUTO(suspects_free) struct suspects all = {0};
    bool explained = false;
    EACH_PORT (port, analysis, rail) {
        explained |= judge->result->fabric.ports.at[*port].status >= STATUS_INCOMPLETE;
        if (is_suspect(judge, analysis, *port))
            add_suspect(analysis, *port, &all);
    }
    bool whole_rail = all.ports.count && all.ports.count == rail->count;
    if (whole_rail && !(explained && rail->count == 2))
        judge_suspects(judge, analysis, rail, NULL, &all);
    for (size_t i = 0; all.ports.count && !whole_rail && i < rail->leaves; i++) {
        const struct leaf_state *leaf = &analysis->leaves.at[rail->first_leaf + i];
        AUTO(suspects_free) struct suspects suspects = {0};
        EACH_PORT (port, analysis, leaf)
            if (is_suspect(judge, analysis, *port) && judge->result->fabric.ports.at[*port].status != STATUS_FAIL)
                add_suspect(analysis, *port, &suspects);
        if (suspects.ports.count)
            judge_suspects(judge, analysis, rail, leaf, &suspects);
    }
    for (int for_lack_of_cpus = 0; for_lack_of_cpus < 2; for_lack_of_cpus++) {
        judge_unmeasured_ports(judge, analysis, rail, HEALTH_SUSPECT, for_lack_of_cpus);
        judge_unmeasured_ports(judge, analysis, rail, HEALTH_UNMEASURED, for_lack_of_cpus);
    }
}
