#include "checks/links/judge/links.h"

#include <inttypes.h>

#include "base/units.h"

/* A rail fails under FAIL_SHARE of what its line rate gives, and a port under the failing level of its rail. The most
 * noise that is allowed is assumed, so that the line depends on the order alone. */
static double line_gbs(const struct rail_view *rail)
{
    return rail->cpu_bound ? NAN : FAIL_SHARE * LEAST_PASSING_SHARE * rail->expected_gbs;
}

static void copy_ports(struct fabric *fabric, const struct link_analysis *analysis)
{
    EACH (measured, &analysis->links->ports) {
        size_t index = (size_t)(measured - analysis->links->ports.at);
        struct port *port = PUSH(&fabric->ports);
        const struct side_view *sides = analysis->ports[index].sides;
        double usual = analysis->rails.at[measured->rail].usual_gbs;
        shape_copy(&port_shape, port, measured);
        port->status = analysis_health(analysis, index) >= HEALTH_FAIR ? STATUS_PASS : STATUS_SKIP;
        port->cut_off = false;
        port->line_gbs = line_gbs(analysis_rail(analysis, index));
        port->sends_gbs = usual * (sides[SENDS].health == HEALTH_BAD ? sides[SENDS].typical : sides[SENDS].best);
        port->receives_gbs =
            usual * (sides[RECEIVES].health == HEALTH_BAD ? sides[RECEIVES].typical : sides[RECEIVES].best);
    }
}

/* Each pair counts once, at its first reading from the lower port to the higher. */
static void count_pairs(struct rail_result *listed, const struct link_analysis *analysis, const struct rail_view *rail,
                        size_t *met_by)
{
    EACH_PORT (port, analysis, rail) {
        EACH_READING (i, analysis, *port) {
            size_t other = reading_end(&analysis->links->readings.at[*i], RECEIVES);
            if (other <= *port || isnan(analysis->flows[*i].score) || met_by[other] == *port + 1)
                continue;
            met_by[other] = *port + 1;
            listed->pairs++;
            listed->crossing_pairs += analysis->ports[other].leaf != analysis->ports[*port].leaf;
        }
    }
}

static void list_rails(struct fabric *fabric, const struct link_analysis *analysis)
{
    AUTO_FREE size_t *met_by = xcalloc(analysis->links->ports.count, sizeof *met_by);
    EACH (rail, &analysis->rails) {
        if (!rail->count)
            continue;
        struct rail_result *listed = PUSH(&fabric->rails);
        *listed = (struct rail_result){.rail = rail - analysis->rails.at,
                                       .ports = (int64_t)rail->count,
                                       .line_gbit = rail->line_gbit,
                                       .usual_gbs = rail->usual_gbs,
                                       .bisection_gbs = rail->across * rail->usual_gbs * floor((double)rail->count / 2),
                                       .at_line_rate = rail->usual_gbs >= SLOW_SHARE * rail->expected_gbs};
        for (size_t i = 0; i < rail->leaves; i++)
            listed->leaves += analysis->leaves.at[rail->first_leaf + i].name != NULL;
        count_pairs(listed, analysis, rail, met_by);
    }
}

static void judge_topology(struct judge *judge, const struct link_analysis *analysis)
{
    AUTO(list_free) int_list unplaced = {0};
    AUTO_TEXT names = {0};
    EACH (port, &analysis->links->ports)
        if (!port->leaf)
            *PUSH(&unplaced) = port - analysis->links->ports.at;
    add_port_names(&names, analysis, &unplaced);
    if (unplaced.count && judge->facts->request.plan.topology)
        finding_add(judge, "topology-incomplete", NULL, NULL, "%s names no switch for %s",
                    judge->facts->request.plan.topology, names.data);
}

static void judge_noise(struct judge *judge, const struct link_analysis *analysis)
{
    bool matters = false, unplaced = false;
    if (!analysis_is_noisy(analysis))
        return;
    EACH (rail, &analysis->rails) {
        if (rail->cpu_bound || rail_is_unsteady(analysis, rail))
            continue;
        matters |= rail->count > 0;
        unplaced |= rail->unplaced;
        EACH_PORT (port, analysis, rail)
            worsen_port(judge, *port, STATUS_INCOMPLETE);
    }
    if (matters)
        finding_add(judge, "link-unmeasured", NULL, NULL,
                    "the readings of healthy links scatter by %.1f%%%s. Above %.0f%%, a NIC that is a tenth slow can't "
                    "be told from a healthy one%s",
                    100 * analysis->noise, analysis->longer_rounds ? ", even when they are measured for longer" : "",
                    100 * MOST_NOISE,
                    unplaced ? ". If the uplinks are oversubscribed, --topology keeps pairs within a switch" : "");
}

void judge_links(struct judge *judge)
{
    struct fabric *fabric = &judge->result->fabric;

    if (!judge->facts->links.ports.count)
        return;
    AUTO_ANALYSIS analysis;
    analysis_make(&analysis, judge->facts, judge->catalog);
    fabric->rounds = links_rounds(analysis.links);
    fabric->noise = analysis.noise;
    copy_ports(fabric, &analysis);
    list_rails(fabric, &analysis);
    judge_ports(judge, &analysis);
    EACH (rail, &analysis.rails) {
        judge_group(judge, &analysis, rail);
        judge_undecided_ports(judge, &analysis, rail);
    }
    judge_fabric(judge, &analysis);
    judge_open_dips(judge, &analysis);
    judge_uplink_proof(judge, &analysis);
    judge_topology(judge, &analysis);
    judge_noise(judge, &analysis);
}

void judge_list_links(struct judge *judge)
{
    const struct links *links = &judge->facts->links;
    EACH (reading, &links->readings) {
        const struct port *from = &links->ports.at[reading->from], *to = &links->ports.at[reading->to];
        *PUSH(&judge->result->links) = (struct link){.from = {xstrdup(from->node), xstrdup(from->nic)},
                                                     .to = {xstrdup(to->node), xstrdup(to->nic)},
                                                     .round = reading->round,
                                                     .purpose = reading->purpose,
                                                     .outcome = reading->outcome,
                                                     .gbs = reading->outcome == OUTCOME_MEASURED     ? reading->gbs
                                                            : reading->outcome < OUTCOME_UNCONFIRMED ? 0
                                                                                                     : NAN,
                                                     .latency_us = reading->latency_us};
    }
}

static void add_network_summary(struct text *line, const struct fabric *fabric)
{
    int64_t nics = 0, good = 0, pairs = 0, possible = 0, crossing = 0, leaves = 0;
    double usual_gbs = NAN;
    bool at_line_rate = true, bonded = false;
    EACH (port, &fabric->ports) {
        int64_t members = (int64_t)MAX(port->group.count, 1);
        nics += members;
        bonded |= port->bond_members > 1;
        good += port->status == STATUS_PASS || port->status == STATUS_WARN ? members : 0;
    }
    EACH (rail, &fabric->rails) {
        pairs += rail->pairs;
        possible += rail->ports * (rail->ports - 1) / 2;
        crossing += rail->crossing_pairs;
        leaves += rail->leaves;
        usual_gbs = fmax(usual_gbs, rail->usual_gbs);
        at_line_rate &= rail->at_line_rate || isnan(rail->usual_gbs);
    }
    text_add(line, "%" PRId64 " of %" PRId64 " NICs %s", good, nics,
             at_line_rate && bonded ? "at the rate of one member of their bond"
             : at_line_rate         ? "at line rate"
             : good                 ? "as fast as their peers"
                                    : "cleared");
    if (!isnan(usual_gbs))
        text_add(line, ", usually %s GB/s", figure_label(usual_gbs).text);
    text_add(line, "; %" PRId64 " round%s covered %" PRId64 " of %" PRId64 " pair%s on %zu rail%s", fabric->rounds,
             plural(fabric->rounds), pairs, possible, plural(possible), fabric->rails.count,
             plural((int64_t)fabric->rails.count));
    if (leaves)
        text_add(line, ", %" PRId64 " of them across leaves", crossing);
    else
        text_add(line, ", with no topology");
    double proved_share = NAN;
    EACH (uplink, &fabric->uplinks)
        proved_share = fmin(proved_share, uplink->proved_share);
    if (!isnan(proved_share))
        text_add(line, "; every uplink proved to %.0f%%%s", 100 * proved_share, proved_share < 0.995 ? " or more" : "");
}

void judge_add_links_summary(struct text *line, const struct result *result)
{
    size_t pairs = 0;
    double slowest_gbs = NAN;
    if (result->fabric.ports.count)
        add_network_summary(line, &result->fabric);
    EACH (node, &result->nodes) {
        EACH (link, &node->gpu_links) {
            pairs += link->from < link->to;
            slowest_gbs = fmin(slowest_gbs, link->gbs);
        }
    }
    if (pairs)
        text_add_item(line, "; ", "%zu pair%s of GPUs within nodes, the slowest at %s GB/s", pairs,
                      plural((int64_t)pairs), figure_label(slowest_gbs).text);
}
