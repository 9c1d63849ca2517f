/* CSV, for a spreadsheet. It is one table, and the first column says what kind of record a row is. */
#include <string.h>

#include "compare/metrics.h"
#include "compare/versions.h"
#include "report/report.h"

static const char header[] = "record,check,status,name,test,node,device,value,unit,expected,bytes,type,op,time_us,"
                             "algbw_gbs,busbw_gbs,in_place_busbw_gbs,wrong,detail,fix\r\n";

struct csv_row {
    const char *record, *check, *status, *name, *test, *node, *device;
    const struct metric *metric;
    const struct row *row;
    const char *detail, *fix;
};

/* A spreadsheet runs a cell that starts like a formula, and in some countries a semicolon starts a cell. */
static void add_cell(struct text *out, const char *foreign)
{
    AUTO_TEXT plain = {0};
    text_add_plain(&plain, foreign ? foreign : "");
    const char *start = text_string(&plain), *quote = strpbrk(start, ",;\"") ? "\"" : "";
    text_add(out, ",%s", quote);
    for (const char *c = start; *c; c++) {
        bool starts_cell = c == start || c[-1] == ';';
        if (starts_cell && strspn(c + strspn(c, " \""), "=+-@"))
            text_add_bytes(out, "'", 1);
        text_add_bytes(out, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    }
    text_add(out, "%s", quote);
}

static void add_number(struct text *out, double value)
{
    text_add(out, isfinite(value) && value >= 0 ? ",%.*g" : ",", value == floor(value) ? 17 : 6, value);
}

static void add_row(struct text *out, const struct row *row)
{
    const struct timing *timing = &row->out_of_place;
    add_number(out, (double)row->bytes);
    add_cell(out, row->type == UNKNOWN ? NULL : datatype_names[row->type]);
    add_cell(out, row->op == UNKNOWN ? NULL : redop_names[row->op]);
    const double numbers[] = {timing->time_us, timing->algbw_gbs, timing->busbw_gbs, row->in_place.busbw_gbs,
                              timing->wrong == UNKNOWN ? NAN : (double)row_wrong(row)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        add_number(out, numbers[i]);
}

static void add_line(struct text *out, struct csv_row line)
{
    const char *const words[] = {line.check, line.status, line.name, line.test, line.node, line.device};
    text_add(out, "%s", line.record);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        add_cell(out, words[i]);
    add_number(out, line.metric ? line.metric->value : NAN);
    add_cell(out, line.metric ? metric_descriptions[line.metric->kind].unit : NULL);
    add_number(out, line.metric ? line.metric->expected : NAN);
    if (line.row)
        add_row(out, line.row);
    else
        text_add(out, ",,,,,,,,");
    add_cell(out, line.detail);
    add_cell(out, line.fix);
    text_add(out, "\r\n");
}

static void add_measurements(const struct result *result, struct text *out)
{
    AUTO_METRICS metrics = {0};
    result_metrics(result, &metrics);
    EACH (metric, &metrics)
        add_line(out, (struct csv_row){"figure", metric->check, status_names[metric->status],
                                       metric_kind_names[metric->kind], metric->test, metric->node, metric->device,
                                       .metric = metric, .detail = metric->sweep ? metric->sweep->source : NULL});
    EACH (sweep, &result->benchmarks) {
        AUTO_FREE char *title = sweep_collective_name(sweep), *test = sweep_test_name(sweep),
                       *label = sweep_label(sweep);
        EACH (row, &sweep->rows)
            if (sweep_affects_verdict(sweep))
                add_line(out, (struct csv_row){"row", sweep->check, status_names[MAX(sweep->status, 0)], title, test,
                                               sweep_only_node(sweep), .row = row, .detail = label});
    }
}

static void add_inventory(const struct result *result, struct text *out)
{
    AUTO_JSON *versions = result_versions(result);
    const char *node, *part, *name;
    json_t *parts, *values, *value;
    json_object_foreach (versions, node, parts)
        json_object_foreach (parts, part, values)
            json_object_foreach (values, name, value)
                add_line(out, (struct csv_row){"inventory", .name = name, .node = node, .device = part,
                                               .detail = json_string_value(value)});
}

void report_csv(const struct result *result, const struct report_style *style, struct text *out)
{
    text_add(out, "%s", header);
    add_line(out, (struct csv_row){"verdict", .status = status_names[result->verdict], .test = result->subject,
                                   .detail = result->summary});
    EACH (check, &result->checks)
        add_line(out, (struct csv_row){"check", check->name, status_names[check->status], .detail = check->summary});
    EACH (finding, &result->findings)
        add_line(out, (struct csv_row){"finding", finding->check, status_names[finding->status], finding->cause,
                                       .node = finding->node, .device = finding->device, .detail = finding->evidence,
                                       .fix = finding->fix});
    add_measurements(result, out);
    add_inventory(result, out);
}
