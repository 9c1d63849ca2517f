/* The line of progress while sweeps run. */
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "sweep/report/report.h"

static char *sweep_progress(const struct sweep *sweep, bool has_new_row)
{
    AUTO_FREE char *title = sweep_variant_name(sweep), *nodes = sweep->nodes.count > 2
                                                                    ? xformat("%zu nodes", sweep->nodes.count)
                                                                    : hostlist_compress(&sweep->nodes);
    struct text line = {0};
    text_add(&line, "%s: %s on %s", sweep->check ? sweep->check : "bench", title, nodes);
    EACH (device, &sweep->devices)
        if (sweep->locates != UNKNOWN && check_is(check_named(sweep->check), CHECK_WHOLE_NODE))
            text_add(&line, "%s%s", device == sweep->devices.at ? ", locating the fault with " : " and ", device->name);
    if (has_new_row) {
        const struct row *row = &sweep->rows.at[sweep->rows.count - 1];
        text_add(&line, ": size %s of %s, %s, %s%s", bytes_label(row->bytes).text,
                 bytes_label(sweep_last_asked_bytes(sweep)).text, latency_label(row->out_of_place.time_us).text,
                 byte_rate_label(row->out_of_place.busbw_gbs).text, row_wrong(row) ? ", wrong results" : "");
    }
    return text_take(&line);
}

char *sweeps_progress(const struct facts *facts, const json_t *record)
{
    const struct sweep *last = facts->sweeps.count ? &facts->sweeps.at[facts->sweeps.count - 1] : NULL;
    if (!record)
        return last ? sweep_progress(last, last->rows.count) : NULL;
    int kind = fact_kind(record);
    int64_t id = json_get_int(record, "id");
    /* If several sweeps run at the same time, only the last is shown. Only a sweep's first record has its options. */
    if (kind == FACT_ROW ? id + 1 == (int64_t)facts->sweeps.count
                         : kind == FACT_SWEEP && json_object_get(record, "options") &&
                               (facts->request.nodes.count == 1 || facts->sweeps.at[id].node_count > 2))
        return sweep_progress(&facts->sweeps.at[id], kind == FACT_ROW);
    return NULL;
}
