/* What a GPU's test shows besides its speed: wrong bits, the errors that NVML counted, and why it ended early. */
#include <inttypes.h>

#include "base/units.h"
#include "checks/gpu/judge.h"
#include "parse/logs/diagnosis.h"

/* A stray particle gives one or two. */
enum { NOTABLE_CORRECTIONS = 3 };

static const char *pci_of(const struct gpu_test *test)
{
    return test->pci ? test->pci : "unknown";
}

void judge_gpu_bits(struct judge *judge, const struct gpu_test *test)
{
    const struct memory_test *memory = &test->memory;
    const struct load_test *load = &test->load;
    AUTO_TEXT words = {0}, precisions = {0};
    EACH (precision, &test->wrong_precisions)
        text_add_item(&precisions, ", ", "%s", *precision);
    if (precisions.length)
        text_add(&words, "its product of whole numbers was wrong in %s", precisions.data);
    if (load->wrong_batches > 0)
        text_add_item(&words, "; ", "under load, %" PRId64 " of %" PRId64 " %s, the first after %s",
                      load->wrong_batches, load->batches,
                      test->name ? "batches of the same products gave other bits" : "products were wrong",
                      seconds_label(load->first_wrong_s).text);
    if (memory->wrong_words > 0)
        text_add_item(&words, "; ", "%" PRId64 " word%s of its memory read back wrong, the first as %s",
                      memory->wrong_words, plural(memory->wrong_words),
                      memory->first_wrong ? memory->first_wrong : "something else");
    if (words.length && test->name)
        finding_add(judge, "gpu-corruption", test->node, test->name, "%s (PCI %s)", words.data, pci_of(test));
    else if (words.length)
        finding_add(judge, "cpu-corruption", test->node, NULL, "%s", words.data);
}

/* By the signs of a kernel line that ends with the number. One that is usually the application's is suspect here, where
 * the only application is cuBLAS. */
static enum status status_of_xid(struct diagnosis *diagnosis, int64_t xid)
{
    AUTO(incidents_free) incident_list causes = {0};
    AUTO_FREE char *line = xformat("NVRM: Xid (PCI:0000:00:00): %" PRId64, xid);
    diagnosis_forget(diagnosis);
    if (!diagnosis_read(diagnosis, &(struct log_line){.text = line, .host = "node"}))
        return STATUS_PASS;
    diagnosis_settle(diagnosis, true);
    diagnosis_conclude(diagnosis, (struct conclusion){0}, &causes);
    EACH (cause, &causes)
        if (streq(cause->cause, "gpu-xid"))
            return (enum status)cause->status;
    return STATUS_WARN;
}

static void judge_xids(struct judge *judge, const struct gpu_test *test)
{
    AUTO(diagnosis_free) struct diagnosis diagnosis;
    AUTO_TEXT numbers = {0};
    enum status worst = STATUS_PASS;
    diagnosis_init(&diagnosis, judge->catalog);
    EACH (xid, &test->sensors.xids) {
        enum status status = status_of_xid(&diagnosis, *xid);
        worst = MAX(worst, status);
        text_add_item(&numbers, ", ", "%" PRId64, *xid);
    }
    if (worst == STATUS_PASS)
        return;
    struct finding *finding =
        finding_add(judge, "gpu-xid", test->node, test->name, "under load, the driver reported Xid %s (PCI %s)",
                    numbers.data, pci_of(test));
    finding->status = (int)worst;
    if (worst == STATUS_INCOMPLETE)
        replace_string(&finding->fix,
                       "Only the kernel's log says whether this NVLink error was fatal. On the node, run "
                       "`sudo dmesg | shakedown analyze -`. If it was not, repeat the test with `--retest`.");
}

void judge_gpu_errors(struct judge *judge, const struct gpu_test *test)
{
    const struct sensors *sensors = &test->sensors;
    if (sensors->uncorrected_errors > 0)
        finding_add(judge, "gpu-memory-errors", test->node, test->name,
                    "it had %" PRId64 " uncorrectable ECC error%s under load (PCI %s)", sensors->uncorrected_errors,
                    plural(sensors->uncorrected_errors), pci_of(test));
    else if (sensors->corrected_errors > 0)
        finding_add(judge, "ecc-corrected", test->node, test->name,
                    "ECC corrected %" PRId64 " error%s under load (PCI %s)", sensors->corrected_errors,
                    plural(sensors->corrected_errors), pci_of(test))
            ->status = sensors->corrected_errors < NOTABLE_CORRECTIONS ? STATUS_PASS : STATUS_WARN;
    if (sensors->xids.count)
        judge_xids(judge, test);
}

/* NULL where something else ended it. */
static const char *cause_of(const struct gpu_test *test, const struct worker_stop *stop)
{
    switch (stop->kind) {
    case STOP_FAILED:
        return stop->cause ? stop->cause : "cuda-failed";
    case STOP_STALLED:
    case STOP_SILENT:
        return test->name ? "gpu-hung" : "rank-hung";
    case STOP_CRASHED:
        return "rank-crashed";
    case STOP_UNKILLABLE:
        return "worker-unkillable";
    default:
        return NULL;
    }
}

void judge_gpu_stops(struct judge *judge, const struct gpu_test *test)
{
    EACH (stop, &test->stops) {
        const char *cause = cause_of(test, stop);
        if (!cause || (streq(cause, "gpu-memory-errors") && test->sensors.uncorrected_errors > 0))
            continue;
        struct finding *finding =
            finding_add(judge, cause, test->node, test->name, "its worker %s", stop->detail ? stop->detail : "stopped");
        /* A process that says nothing may be waiting for a file system. */
        finding->drainable &= stop->kind != STOP_SILENT;
    }
}
