#include "checks/links/analysis/components.h"

static size_t component_of(const struct link_analysis *analysis, size_t port)
{
    while (analysis->ports[port].component != port)
        port = analysis->ports[port].component = analysis->ports[analysis->ports[port].component].component;
    return port;
}

static bool is_fast_both_ways(const struct link_analysis *analysis, const struct reading *reading)
{
    if (!(analysis->flows[reading - analysis->links->readings.at].score >= TOLERATED_SHARE))
        return false;
    EACH_READING (i, analysis, reading->from) {
        const struct reading *other = analysis_reading(analysis, *i);
        if (other->from == reading->to && analysis->flows[*i].score >= TOLERATED_SHARE)
            return true;
    }
    return reading->purpose == PURPOSE_DUPLEX_LOAD;
}

void analysis_find_components(struct link_analysis *analysis)
{
    /* the port's index plus 1 */
    AUTO_FREE size_t *first_on_leaf = xcalloc(analysis->leaves.count, sizeof *first_on_leaf);
    for (size_t i = 0; i < analysis->links->ports.count; i++) {
        size_t *first = &first_on_leaf[analysis->ports[i].leaf];
        *first = *first && analysis_leaf(analysis, i)->name ? *first : i + 1;
        analysis->ports[i].component = *first - 1;
    }
    EACH (reading, &analysis->links->readings) {
        size_t one = component_of(analysis, (size_t)reading->from), other = component_of(analysis, (size_t)reading->to);
        if (one != other && is_fast_both_ways(analysis, reading))
            analysis->ports[one].component = other;
    }
    for (size_t i = 0; i < analysis->links->ports.count; i++) {
        analysis->ports[i].component = component_of(analysis, i);
        analysis->ports[analysis->ports[i].component].component_ports++;
    }
}
