/* JUnit XML, for CI. It has a test case for each check, one for the verdict, and one for each bad node. A failed check
 * is a failure, and an incomplete one is an error. */
#include "report/grouping.h"
#include "report/markup.h"
#include "report/report.h"

enum { MOST_LINES = 200 };

struct suite {
    struct text cases;
    size_t counts[STATUS_FAIL + 1];
};

/* The findings of a check, as lines. For NULL, those of the run as a whole. */
static void describe(const finding_group_list *groups, const char *check, struct text *lines)
{
    size_t count = 0;
    EACH (each, groups) {
        const struct finding *finding = each->finding;
        if ((check ? !streq(finding->check, check) : finding->check != NULL) || ++count > MOST_LINES)
            continue;
        AUTO_FREE char *part = part_name(each->nodes, finding->device);
        markup_add(lines, "%s %s%s%s: %s\n  %s\n", finding_word(finding), finding->cause, *part ? " " : "", part,
                   finding->evidence, finding->fix);
    }
    if (count > MOST_LINES)
        markup_add(lines, "and %zu more findings, which result.json has\n", count - MOST_LINES);
}

/* `lines` is markup already. */
static void add_case(struct suite *suite, const char *class, const char *name, int status, const char *message,
                     const struct text *lines)
{
    struct text *out = &suite->cases;
    const char *element = status == STATUS_FAIL ? "failure" : status == STATUS_INCOMPLETE ? "error" : NULL;
    suite->counts[status]++;
    markup_add(out, "    <testcase classname=\"shakedown.%s\" name=\"%s\">\n", class, name);
    if (status == STATUS_SKIP) {
        markup_add(out, "      <skipped message=\"%s\"/>\n", message);
    } else if (element) {
        markup_add(out, "      <%s type=\"%s\" message=\"%s\">", element, status_names[status], message);
        text_add(out, "%s</%s>\n", text_string(lines), element);
    } else {
        markup_add(out, "      <system-out>%s\n", message);
        text_add(out, "%s</system-out>\n", text_string(lines));
    }
    text_add(out, "    </testcase>\n");
}

static void add_bad_nodes(struct suite *suite, const struct result *result)
{
    AUTO_SET listed = {0};
    EACH (finding, &result->findings) {
        if (finding->status != STATUS_FAIL || !set_add(&listed, finding->node))
            continue;
        AUTO_TEXT lines = {0};
        AUTO_FREE char *message = part_name(finding->cause, finding->device);
        markup_add(&lines, "%s\n%s\n", finding->evidence, finding->fix);
        add_case(suite, "nodes", finding->node, STATUS_FAIL, message, &lines);
    }
}

static void add_totals(struct text *out, const char *element, const struct suite *suite, double seconds)
{
    size_t tests = 0;
    for (size_t status = 0; status < COUNT_OF(suite->counts); status++)
        tests += suite->counts[status];
    markup_add(out, "<%s name=\"shakedown\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"", element,
               tests, suite->counts[STATUS_FAIL], suite->counts[STATUS_INCOMPLETE], fmax(seconds, 0));
}

void report_junit(const struct result *result, const struct report_style *style, struct text *out)
{
    AUTO(finding_groups_free) finding_group_list groups = {0};
    struct suite suite = {0};
    group_findings(result, &groups);
    EACH (check, &result->checks) {
        AUTO_TEXT lines = {0};
        describe(&groups, check->name, &lines);
        add_case(&suite, "checks", check->name, check->status, check->summary, &lines);
    }
    AUTO_TEXT lines = {0};
    describe(&groups, NULL, &lines);
    add_case(&suite, "run", "verdict", result->verdict, result->summary, &lines);
    add_bad_nodes(&suite, result);

    text_add(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    add_totals(out, "testsuites", &suite, result->duration_s);
    text_add(out, ">\n  ");
    add_totals(out, "testsuite", &suite, result->duration_s);
    markup_add(out, " skipped=\"%zu\"", suite.counts[STATUS_SKIP]);
    /* JUnit's time has no zone. */
    AUTO_FREE char *started = result->request.started ? xstrndup(result->request.started, 19) : NULL;
    if (started)
        markup_add(out, " timestamp=\"%s\"", started);
    markup_add(out,
               ">\n    <properties>\n      <property name=\"verdict\" value=\"%s\"/>\n"
               "      <property name=\"subject\" value=\"%s\"/>\n    </properties>\n",
               status_names[result->verdict], result->subject);
    text_add(out, "%s  </testsuite>\n</testsuites>\n", text_string(&suite.cases));
    text_free(&suite.cases);
}
