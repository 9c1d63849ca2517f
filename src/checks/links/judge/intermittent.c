/* The findings about readings that were slow or failed between ports that have also been fast. */
#include <inttypes.h>

#include "base/units.h"
#include "checks/links/judge/links.h"

enum { MOST_ROUNDS_LISTED = 8, MOST_DIPS_LISTED = 4 };

void describe_dips(struct text *text, const struct link_analysis *analysis, size_t port)
{
    const struct rail_view *rail = analysis_rail(analysis, port);
    struct symptoms symptoms = {0};
    AUTO_TEXT rounds = {0};
    int64_t last_dip = 0, last_fast = 0, first_dip = 0;
    int dips = 0, fast = 0, dip_rounds = 0, duplex_dips = 0, fast_duplex = 0;
    double slowest_gbs = INFINITY;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        if (analysis->flows[*i].score >= analysis_failing_level(analysis)) {
            fast++;
            fast_duplex += purpose_is_duplex(reading->purpose);
            last_fast = reading->round;
        }
        if (!analysis_is_unexplained_dip(analysis, *i))
            continue;
        dips++;
        duplex_dips += purpose_is_duplex(reading->purpose);
        symptoms_add(&symptoms, reading);
        slowest_gbs = fmin(slowest_gbs, reading->outcome == OUTCOME_MEASURED ? reading->gbs : 0);
        if (reading->round != last_dip && dip_rounds++ < MOST_ROUNDS_LISTED)
            text_add_item(&rounds, ", ", "%" PRId64, reading->round);
        first_dip = first_dip ? first_dip : reading->round;
        last_dip = reading->round;
    }
    if (symptoms.lossy == dips)
        text_add(text, "lost packets on an idle link");
    else if (slowest_gbs == 0)
        text_add(text, "carried nothing or was slow");
    else
        text_add(text, "fell as low as %s GB/s", figure_label(slowest_gbs).text);
    text_add(text,
             " in %d readings with %d partners, in rounds %s%s. In %d other readings it was as fast as its peers, "
             "which do %s GB/s",
             dips, analysis->ports[port].dips.partners, text_string(&rounds),
             dip_rounds > MOST_ROUNDS_LISTED ? " and later ones" : "", fast, figure_label(rail->usual_gbs).text);
    if (duplex_dips == dips && !fast_duplex)
        text_add(text, ". It was slow only when it sent and received at once");
    else if (last_fast < first_dip)
        text_add(text, ". It has not been fast since round %" PRId64, last_fast);
}

/* The ports that a finding is about, and a few of their dips in words. */
struct open_dips {
    int_list ports;
    struct text examples;
    size_t count;
};

static void open_dips_free(struct open_dips *dips)
{
    list_free(&dips->ports);
    text_free(&dips->examples);
}

static void add_example(struct open_dips *dips, const struct link_analysis *analysis, const struct reading *reading)
{
    const struct port *from = &analysis->links->ports.at[reading->from], *to = &analysis->links->ports.at[reading->to];
    if (dips->count++ >= MOST_DIPS_LISTED)
        return;
    text_add_item(&dips->examples, "; ", "%s %s %s %s %s ", from->node, from->nic,
                  purpose_is_duplex(reading->purpose) ? "with" : "to", to->node, to->nic);
    if (reading->outcome != OUTCOME_MEASURED)
        text_add(&dips->examples, "carried nothing");
    else if (reading->lost > 0)
        text_add(&dips->examples, "lost packets");
    else
        text_add(&dips->examples, "did %s GB/s of the usual %s", figure_label(reading->gbs).text,
                 figure_label(analysis_rail(analysis, (size_t)reading->from)->usual_gbs).text);
    text_add(&dips->examples, " in round %" PRId64, reading->round);
}

static void add_port(struct open_dips *dips, bool *listed, size_t port)
{
    if (!listed[port])
        *PUSH(&dips->ports) = (int64_t)port;
    listed[port] = true;
}

static bool has_finding(const struct judge *judge, size_t port)
{
    return judge->result->fabric.ports.at[port].status >= STATUS_INCOMPLETE;
}

/* A group of one was low under load with many partners, and nothing else was. */
static bool is_unsettled(const struct judge *judge, const struct link_analysis *analysis, size_t port)
{
    if (has_finding(judge, port))
        return false;
    return port_is_unsettled(&analysis->ports[port]) ||
           (analysis->ports[port].membership == IN_GROUP && analysis_rail(analysis, port)->group.members == 1);
}

void judge_open_dips(struct judge *judge, const struct link_analysis *analysis)
{
    AUTO(open_dips_free) struct open_dips repeated = {0}, single = {0};
    AUTO_FREE bool *listed = xcalloc(analysis->links->ports.count, sizeof *listed);
    bool lasts = false;
    EACH (reading, &analysis->links->readings) {
        size_t index = (size_t)(reading - analysis->links->readings.at), from = (size_t)reading->from,
               to = (size_t)reading->to;
        const struct dips *sender = &analysis->ports[from].dips, *receiver = &analysis->ports[to].dips;
        if (!analysis->flows[index].slowed || analysis_is_at_fault(analysis, from) ||
            analysis_is_at_fault(analysis, to))
            continue;
        bool unexplained = analysis_is_unexplained_dip(analysis, index);
        if ((unexplained || analysis_is_stray_dip(analysis, index)) &&
            (is_unsettled(judge, analysis, from) || is_unsettled(judge, analysis, to))) {
            add_example(&repeated, analysis, reading);
            add_port(&repeated, listed, from);
            add_port(&repeated, listed, to);
            lasts |= sender->open_rounds > 2 && receiver->open_rounds > 2;
        } else if (unexplained && sender->open_deep && receiver->open_deep && !has_finding(judge, from) &&
                   !has_finding(judge, to) && analysis->flows[index].score < LOW_FLOW) {
            add_example(&single, analysis, reading);
        }
    }
    if (repeated.count) {
        AUTO_TEXT names = {0};
        add_port_names(&names, analysis, &repeated.ports);
        finding_add(
            judge, "link-intermittent", NULL, NULL,
            "%zu readings were slow between NICs that are fast at other times: %s. Further tests did not single "
            "out one end. The candidates are %s, and their cables",
            repeated.count, repeated.examples.data, names.data)
            ->status = lasts ? STATUS_FAIL : STATUS_INCOMPLETE;
        EACH (port, &repeated.ports)
            worsen_port(judge, (size_t)*port, STATUS_INCOMPLETE);
    }
    if (single.count)
        finding_add(judge, "link-slow-once", NULL, NULL, "%s%s. No other reading of these NICs was that slow",
                    single.examples.data, single.count > MOST_DIPS_LISTED ? "; and others" : "");
}
