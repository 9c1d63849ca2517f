/* Findings about readings that were slow or failed between ports that have also been fast. */
#include <inttypes.h>

#include "base/units.h"
#include "checks/links/analysis/collisions.h"
#include "checks/links/analysis/intermittent.h"
#include "checks/links/analysis/port_health.h"
#include "checks/links/judge/judge.h"
#include "checks/links/judge/labels.h"
#include "checks/links/judge/symptoms.h"

enum { MAX_ROUNDS_LISTED = 8, MAX_EXAMPLES = 4 };

void describe_slowdowns(struct text *text, const struct link_analysis *analysis, size_t port)
{
    const struct rail_state *rail = analysis_rail(analysis, port);
    struct symptoms symptoms = {0};
    AUTO_TEXT rounds = {0};
    int64_t last_slow = 0, last_fast = 0, first_slow = 0;
    int slowdowns = 0, fast = 0, slow_rounds = 0, duplex_slowdowns = 0, fast_duplex = 0;
    double slowest_gbs = INFINITY;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = analysis_reading(analysis, *i);
        if (analysis->flows[*i].score >= analysis_failing_score(analysis)) {
            fast++;
            fast_duplex += purpose_is_duplex(reading->purpose);
            last_fast = reading->round;
        }
        if (!analysis_is_unexplained_slowdown(analysis, *i))
            continue;
        slowdowns++;
        duplex_slowdowns += purpose_is_duplex(reading->purpose);
        symptoms_add(&symptoms, reading);
        slowest_gbs = fmin(slowest_gbs, reading->outcome == OUTCOME_MEASURED ? reading->gbs : 0);
        if (reading->round != last_slow && slow_rounds++ < MAX_ROUNDS_LISTED)
            text_add_item(&rounds, ", ", "%" PRId64, reading->round);
        first_slow = first_slow ? first_slow : reading->round;
        last_slow = reading->round;
    }
    if (symptoms.lossy == slowdowns)
        text_add(text, "lost packets on an idle link");
    else if (slowest_gbs == 0)
        text_add(text, "carried nothing or was slow");
    else
        text_add(text, "dropped to %s, %s of the other NICs' rate,", bit_rate_label(slowest_gbs).text,
                 percent_label(slowest_gbs, rail->usual_gbs).text);
    text_add(text,
             " in %d readings with %d partners, in rounds %s%s. In %d other readings it was as fast as the other NICs, "
             "which reach %s",
             slowdowns, analysis->ports[port].slowdowns.partners, text_string(&rounds),
             slow_rounds > MAX_ROUNDS_LISTED ? " and later" : "", fast, bit_rate_label(rail->usual_gbs).text);
    if (duplex_slowdowns == slowdowns && !fast_duplex)
        text_add(text, ". It was slow only when it sent and received at once");
    else if (last_fast < first_slow)
        text_add(text, ". It has not been fast since round %" PRId64, last_fast);
}

/* The ports that a finding is about, and a description of a few of their slowdowns. */
struct slowdown_examples {
    int_list ports;
    struct text examples;
    size_t count;
};

static void slowdown_examples_free(struct slowdown_examples *slowdowns)
{
    list_free(&slowdowns->ports);
    text_free(&slowdowns->examples);
}

static void add_example(struct slowdown_examples *slowdowns, const struct link_analysis *analysis,
                        const struct reading *reading)
{
    const struct port *from = &analysis->links->ports.at[reading->from], *to = &analysis->links->ports.at[reading->to];
    double usual_gbs = analysis_rail(analysis, (size_t)reading->from)->usual_gbs;
    if (slowdowns->count++ >= MAX_EXAMPLES)
        return;
    text_add_item(&slowdowns->examples, "; ", "%s %s %s %s %s ", from->node, from->nic,
                  purpose_is_duplex(reading->purpose) ? "with" : "to", to->node, to->nic);
    if (reading->outcome != OUTCOME_MEASURED)
        text_add(&slowdowns->examples, "carried nothing");
    else if (reading->lost > 0)
        text_add(&slowdowns->examples, "lost packets");
    else
        text_add(&slowdowns->examples, "reached %s, %s of the usual %s,", bit_rate_label(reading->gbs).text,
                 percent_label(reading->gbs, usual_gbs).text, bit_rate_label(usual_gbs).text);
    text_add(&slowdowns->examples, " in round %" PRId64, reading->round);
}

static void add_port(struct slowdown_examples *slowdowns, bool *listed, size_t port)
{
    if (!listed[port])
        *PUSH(&slowdowns->ports) = (int64_t)port;
    listed[port] = true;
}

static bool has_finding(const struct judge *judge, size_t port)
{
    return judge->result->fabric.ports.at[port].status >= STATUS_INCOMPLETE;
}

/* An uplink group with one member is a port that was low under load with many partners, while no other port was. */
static bool is_undecided(const struct judge *judge, const struct link_analysis *analysis, size_t port)
{
    if (has_finding(judge, port))
        return false;
    return port_has_many_slowdowns(&analysis->ports[port]) ||
           (analysis->ports[port].membership == IN_GROUP && analysis_rail(analysis, port)->group.members == 1);
}

void judge_unresolved_slowdowns(struct judge *judge, const struct link_analysis *analysis)
{
    AUTO(slowdown_examples_free) struct slowdown_examples repeated = {0}, single = {0};
    AUTO_FREE bool *listed = xcalloc(analysis->links->ports.count, sizeof *listed);
    bool lasts = false;
    EACH (reading, &analysis->links->readings) {
        size_t index = (size_t)(reading - analysis->links->readings.at), from = (size_t)reading->from,
               to = (size_t)reading->to;
        const struct slowdowns *sender = &analysis->ports[from].slowdowns, *receiver = &analysis->ports[to].slowdowns;
        if (!analysis->flows[index].slowed || analysis_is_at_fault(analysis, from) ||
            analysis_is_at_fault(analysis, to))
            continue;
        bool unexplained = analysis_is_unexplained_slowdown(analysis, index);
        if ((unexplained || analysis_needs_collision(analysis, index)) &&
            (is_undecided(judge, analysis, from) || is_undecided(judge, analysis, to))) {
            add_example(&repeated, analysis, reading);
            add_port(&repeated, listed, from);
            add_port(&repeated, listed, to);
            lasts |= sender->unresolved_rounds > 2 && receiver->unresolved_rounds > 2;
        } else if (unexplained && sender->unresolved_severe && receiver->unresolved_severe &&
                   !has_finding(judge, from) && !has_finding(judge, to) &&
                   analysis->flows[index].score < LOW_FLOW_SHARE) {
            add_example(&single, analysis, reading);
        }
    }
    if (repeated.count) {
        AUTO_TEXT names = {0};
        add_port_names(&names, analysis, &repeated.ports);
        finding_add(judge, "link-intermittent", NULL, NULL,
                    "%zu readings were slow between NICs that are fast at other times: %s. More tests did not show "
                    "which NIC is at fault. The suspects are %s, and their cables",
                    repeated.count, repeated.examples.data, names.data)
            ->status = lasts ? STATUS_FAIL : STATUS_INCOMPLETE;
        EACH (port, &repeated.ports)
            worsen_port(judge, (size_t)*port, STATUS_INCOMPLETE);
    }
    if (single.count)
        finding_add(judge, "link-slow-once", NULL, NULL, "%s%s. No other reading of these NICs was that slow",
                    single.examples.data, single.count > MAX_EXAMPLES ? "; and others" : "");
}
