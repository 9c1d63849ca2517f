/* Naming a NIC, or a node all of whose NICs have the same fault. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/stats.h"
#include "base/units.h"
#include "checks/links/judge/links.h"

/* A member of a group that moved less than this share of what the others did is the one that holds it back. */
#define LAGGING_SHARE 0.8
/* Stray frames are discarded on any network. This is one packet in some ten thousand. */
#define BYTES_PER_TOLERATED_DISCARD (40 * MIB)
enum { TOLERATED_DISCARDS = 20 };
/* A timer can also run out on a link that is only slow. */
enum { TOLERATED_RESENDS = 2 };
/* Light takes 1 us for 200 m of fibre, and a switch under 1 us. */
#define HIGH_LATENCY_FACTOR 3
#define HIGH_LATENCY_MARGIN_US 20
/* Over plain TCP, waking a process on a busy node takes that long. */
#define HIGH_TCP_LATENCY_MARGIN_US 100

/* A finding, before those of one node are merged. */
struct charge {
    size_t port;
    const char *cause, *nic;
    char *evidence;
    enum status status;
    bool shared; /* the fault may lie beyond the node */
};

typedef LIST(struct charge) charge_list;

static void add_partners(struct text *text, const struct link_analysis *analysis, size_t port, enum way way,
                         struct symptoms *symptoms)
{
    AUTO_JSON *partners = json_object();
    int readings = 0;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        if (!analysis_is_witness(analysis, *i, port, way))
            continue;
        json_count_up(partners, analysis->links->ports.at[reading_end(reading, opposite(way))].node, 1);
        symptoms_add(symptoms, reading);
        /* A slow receiver can make a healthy sender retransmit, so this counts only against a sender. */
        symptoms->resending += way == SENDS && reading->outcome == OUTCOME_MEASURED && reading->lost <= 0 &&
                               reading->resent > TOLERATED_RESENDS;
        readings++;
    }
    if (json_object_size(partners) > 1)
        text_add(text, "each of %zu healthy partners", json_object_size(partners));
    else
        text_add(text, "a healthy partner, in each of %d tests", readings);
}

static const char *describe_slowness(struct text *text, const struct link_analysis *analysis, size_t port)
{
    const struct side_view *sides = analysis->ports[port].sides;
    double usual = analysis->rails.at[analysis_leaf(analysis, port)->rail].usual_gbs;
    bool both = sides[SENDS].health == sides[RECEIVES].health;
    enum way way = sides[SENDS].health == HEALTH_BAD ? SENDS : RECEIVES;
    const char *verb = way == SENDS ? "send" : "receive";
    struct symptoms symptoms = {0};
    AUTO_TEXT partners = {0};
    add_partners(&partners, analysis, port, way, &symptoms);
    const char *cause = symptoms_cause(&symptoms);
    if (streq(cause, "link-down")) {
        text_add(text, "nothing got through with %s", partners.data);
    } else if (streq(cause, "mtu-mismatch")) {
        text_add(text, "small messages got through and large ones did not, with %s", partners.data);
    } else if (streq(cause, "link-errors")) {
        text_add(text, "loses packets with %s, %s", partners.data,
                 symptoms.lossy       ? "even on an idle link"
                 : symptoms.resending ? "when it sends under load"
                                      : "at times all of them");
    } else if (both) {
        text_add(text, "sends %s GB/s and receives %s with %s; its peers do %s",
                 figure_label(sides[SENDS].typical * usual).text, figure_label(sides[RECEIVES].typical * usual).text,
                 partners.data, figure_label(usual).text);
    } else {
        text_add(text, "%ss %s GB/s %s %s; its peers %s %s", verb, figure_label(sides[way].typical * usual).text,
                 way == SENDS ? "to" : "from", partners.data, verb, figure_label(usual).text);
        if (sides[opposite(way)].health >= HEALTH_FAIR)
            text_add(text, ". The other direction is healthy");
    }
    if (symptoms.detail && !streq(cause, "link-slow"))
        text_add(text, " (%s)", symptoms.detail);

    double from_host = both ? fmin(sides[SENDS].from_host, sides[RECEIVES].from_host) : sides[way].from_host;
    const char *gpu = analysis->links->ports.at[port].gpu;
    if (is_fast_from_host(from_host, sides[way].typical)) {
        text_add(text, ". That is from %s; from host memory it does %s GB/s", gpu ? gpu : "the GPU",
                 figure_label(from_host * usual).text);
        return "gpu-nic-path-slow";
    }
    if (gpu && !analysis->links->ports.at[port].group.count)
        text_add(text, "%s",
                 isnan(from_host)
                     ? ". It could not be measured from host memory, so the path to its GPU is not ruled out"
                     : ". From host memory it fails too");
    return cause;
}

static bool has_troubling_counters(const struct counter_deltas *tally)
{
    int64_t bytes = MAX(tally->sent_bytes, tally->received_bytes);
    return tally->errors > 0 || tally->downs > 0 ||
           tally->discards > TOLERATED_DISCARDS + bytes / BYTES_PER_TOLERATED_DISCARD;
}

/* The NIC of the port whose counters look worst, or NULL. */
static const struct counter_deltas *troubled_nic(const struct port *port)
{
    const struct counter_deltas *worst = NULL;
    EACH (tally, &port->counters)
        if (counters_confirm_errors(tally) || (!worst && has_troubling_counters(tally)))
            worst = tally;
    return worst;
}

/* Errors with one partner may be that partner's. Unless the partner is known to be faulty, they stay unexplained. */
static enum status counters_status(const struct link_analysis *analysis, const struct counter_deltas *tally)
{
    if (counters_confirm_errors(tally))
        return STATUS_FAIL;
    size_t partner = (size_t)tally->partner;
    bool explained = partner < analysis->links->ports.count && analysis_is_at_fault(analysis, partner);
    return tally->errors > 0 && !explained ? STATUS_INCOMPLETE : STATUS_WARN;
}

static const struct counter_deltas *lagging_nic(const struct port *port)
{
    const struct counter_deltas *least = NULL;
    AUTO(list_free) real_list moved = {0};
    EACH (tally, &port->counters) {
        *PUSH(&moved) = (double)MIN(tally->sent_bytes, tally->received_bytes);
        if (!least || moved.at[moved.count - 1] < (double)MIN(least->sent_bytes, least->received_bytes))
            least = tally;
    }
    double lowest = percentile(moved.at, moved.count, 0);
    return moved.count > 1 && lowest >= 0 && lowest < LAGGING_SHARE * moved.at[1] ? least : NULL;
}

static void describe_counters(struct text *text, const struct counter_deltas *tally)
{
    const struct {
        int64_t count;
        const char *noun;
    } kinds[] = {{tally->errors, "error"},
                 {tally->discards, "discard"},
                 {tally->retries, "retransmission"},
                 {tally->pauses, "pause"},
                 {tally->downs, "link drop"}};
    AUTO_TEXT gains = {0}, names = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].count > 0)
            text_add_item(&gains, ", ", "%" PRId64 " %s%s", kinds[i].count, kinds[i].noun, plural(kinds[i].count));
    EACH (name, &tally->risen)
        text_add_item(&names, ", ", "%s", *name);
    if (gains.length)
        text_add(text, "%s counters gained %s during the test (%s)", text->length ? ". Its" : "its", gains.data,
                 text_string(&names));
}

/* The least that the port showed with a neighbour, and in how many readings. */
static double near_latency_us(const struct link_analysis *analysis, size_t port, int *rounds)
{
    double least = NAN;
    *rounds = 0;
    EACH_READING (i, analysis, port) {
        const struct reading *reading = &analysis->links->readings.at[*i];
        if (reading_end(reading, SENDS) == port && reading->purpose != PURPOSE_HOST && !isnan(reading->latency_us)) {
            least = fmin(least, reading->latency_us);
            ++*rounds;
        }
    }
    return least;
}

static double usual_latency_us(const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO(list_free) real_list latencies_us = {0};
    EACH_PORT (port, analysis, rail) {
        int rounds;
        double latency_us = near_latency_us(analysis, *port, &rounds);
        if (rounds)
            *PUSH(&latencies_us) = latency_us;
    }
    return median(latencies_us.at, latencies_us.count);
}

/* Takes the text, and adds what the NIC's counters gained. */
static void add_charge(const struct link_analysis *analysis, struct charge charge, struct text *text,
                       charge_list *charges)
{
    const struct leaf_view *leaf = analysis_leaf(analysis, charge.port);
    EACH (tally, &analysis->links->ports.at[charge.port].counters)
        if (streq(tally->nic, charge.nic))
            describe_counters(text, tally);
    charge.shared =
        charge.shared && (leaf->name ? leaf->count == 1 : rail_is_congested(analysis_rail(analysis, charge.port)));
    if (charge.shared)
        text_add(text, ". %s, so its switch's uplink is not ruled out",
                 leaf->name ? "No other port under test shares its switch"
                            : "Some paths of this fabric are slow and there is no topology");
    charge.evidence = text_take(text);
    *PUSH(charges) = charge;
}

/* It leaves the charge without a cause if the rate is healthy, or if the charge has been added by itself. A wrong MTU
 * or errors can explain a slow link, but not a slow path to the GPU, and dips call for a longer retest. */
static void charge_rate(const struct link_analysis *analysis, struct charge *charge, struct text *text,
                        charge_list *charges)
{
    const struct port *port = &analysis->links->ports.at[charge->port];
    const struct counter_deltas *lagging = lagging_nic(port);
    struct charge own = *charge;
    if (analysis_health(analysis, own.port) != HEALTH_BAD)
        return;
    bool intermittent = analysis->ports[own.port].dips.intermittent;
    if (intermittent)
        describe_dips(text, analysis, own.port);
    own.cause = intermittent ? "link-intermittent" : describe_slowness(text, analysis, own.port);
    own.shared = !streq(own.cause, "gpu-nic-path-slow");
    if (lagging && !troubled_nic(port)) {
        own.nic = lagging->nic;
        text_add(text, ". That is the group %s, of which this NIC carried the least", port->nic);
    }
    if (intermittent || !own.shared)
        add_charge(analysis, own, text, charges);
    else
        *charge = own;
}

static void charge_port(const struct link_analysis *analysis, size_t index, double usual_us, charge_list *charges)
{
    const struct port *port = &analysis->links->ports.at[index];
    const struct rail_view *rail = analysis_rail(analysis, index);
    const struct counter_deltas *troubled = troubled_nic(port);
    struct charge charge = {.port = index, .nic = troubled ? troubled->nic : port->nic, .status = STATUS_FAIL};
    bool slow = analysis_health(analysis, index) == HEALTH_BAD;
    int rounds;
    double latency_us = near_latency_us(analysis, index, &rounds);
    double margin_us = port->kind == NIC_IP ? HIGH_TCP_LATENCY_MARGIN_US : HIGH_LATENCY_MARGIN_US;
    AUTO_TEXT text = {0};
    charge_rate(analysis, &charge, &text, charges);
    if (mtus_differ(port->mtu, rail->mtu)) {
        text_add(&text, "%s MTU is %" PRId64 ", and most on its rail have %" PRId64, charge.cause ? ". Its" : "its",
                 port->mtu, rail->mtu);
        charge.cause = "mtu-mismatch";
    } else if (troubled &&
               (!slow || (counters_confirm_errors(troubled) && (!charge.cause || streq(charge.cause, "link-slow"))))) {
        charge.cause = "link-errors";
        charge.status = counters_status(analysis, troubled);
    } else if (!slow && rounds > 1 && !rail_is_unsteady(analysis, rail) &&
               latency_us > HIGH_LATENCY_FACTOR * usual_us + margin_us) {
        charge.cause = "link-latency-high";
        /* Over plain TCP the time is mostly the kernel's, and changes with the node's other work. */
        charge.status = port->kind == NIC_IP ? STATUS_WARN : STATUS_FAIL;
        text_add(&text, "its quickest message took %s us, and its peers' take %s", figure_label(latency_us).text,
                 figure_label(usual_us).text);
    }
    if (charge.cause)
        add_charge(analysis, charge, &text, charges);
}

static void judge_disputed_mtu(struct judge *judge, const struct link_analysis *analysis, const struct rail_view *rail)
{
    AUTO_JSON *examples = json_object();
    AUTO_TEXT name = {0}, sizes = {0};
    EACH_PORT (index, analysis, rail) {
        const struct port *port = &analysis->links->ports.at[*index];
        AUTO_FREE char *mtu = xformat("%" PRId64, port->mtu);
        if (port->mtu > 0 && !json_object_get(examples, mtu))
            text_add_item(&sizes, ", ", "%s on %s %s", mtu, port->node, port->nic);
        json_count_up(examples, mtu, 1);
    }
    if (!sizes.length)
        return;
    add_rail_name(&name, analysis, rail);
    finding_add(judge, "mtu-mismatch", NULL, NULL, "%s has no usual MTU, so none can be called the wrong one: %s",
                name.data, sizes.data);
    EACH_PORT (index, analysis, rail)
        worsen_port(judge, *index, STATUS_INCOMPLETE);
}

static void bring_charge(struct judge *judge, const struct link_analysis *analysis, const struct charge *charge)
{
    const struct port *port = &analysis->links->ports.at[charge->port];
    AUTO_TEXT where = {0};
    add_whereabouts(&where, judge, port, charge->nic);
    struct finding *finding =
        finding_add(judge, charge->cause, port->node, charge->nic, "%s%s", charge->evidence, text_string(&where));
    finding->status = (int)charge->status;
    finding->drainable &= charge->status == STATUS_FAIL && !charge->shared;
}

/* `indexes` are those of one node's charges. */
static void judge_node(struct judge *judge, const struct link_analysis *analysis, const charge_list *charges,
                       const json_t *indexes, size_t ports)
{
    const struct charge *first = &charges->at[json_integer_value(json_array_get(indexes, 0))];
    bool whole = ports > 1 && json_array_size(indexes) == ports, shared = false;
    size_t i;
    const json_t *index;
    json_array_foreach (indexes, i, index) {
        const struct charge *charge = &charges->at[json_integer_value(index)];
        whole &= streq(charge->cause, first->cause) && charge->status == STATUS_FAIL;
        shared |= charge->shared;
    }
    if (!whole) {
        json_array_foreach (indexes, i, index)
            bring_charge(judge, analysis, &charges->at[json_integer_value(index)]);
        return;
    }
    finding_add(judge, streq(first->cause, "link-slow") ? "node-slow" : first->cause,
                analysis->links->ports.at[first->port].node, NULL, "all %zu of its NICs fail alike. %s: %s", ports,
                first->nic, first->evidence)
        ->drainable &= !shared;
}

void judge_ports(struct judge *judge, const struct link_analysis *analysis)
{
    AUTO(list_free) charge_list charges = {0};
    EACH (rail, &analysis->rails) {
        double usual_us = usual_latency_us(analysis, rail);
        EACH_PORT (port, analysis, rail)
            charge_port(analysis, *port, usual_us, &charges);
        if (rail->mtu == UNKNOWN)
            judge_disputed_mtu(judge, analysis, rail);
    }
    AUTO_JSON *by_node = json_object(), *ports = json_object();
    EACH (port, &analysis->links->ports)
        json_count_up(ports, port->node, 1);
    EACH (charge, &charges) {
        const char *node = worsen_port(judge, charge->port, charge->status)->node;
        if (!json_object_get(by_node, node))
            json_object_set_new(by_node, node, json_array());
        json_array_append_new(json_object_get(by_node, node), json_integer(charge - charges.at));
    }
    EACH (port, &analysis->links->ports) {
        const json_t *indexes = json_object_get(by_node, port->node);
        if (indexes && charges.at)
            judge_node(judge, analysis, &charges, indexes, (size_t)json_get_int(ports, port->node));
        json_object_del(by_node, port->node);
    }
    EACH (charge, &charges)
        free(charge->evidence);
}
