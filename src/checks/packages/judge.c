/* Whether each node's Python has the plan's packages, and whether its PyTorch can use every GPU. */
#include <inttypes.h>

#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"
#include "checks/packages/check.h"
#include "judge/findings.h"
#include "model/python_requirement.h"

static void ask_to_install(struct finding *finding, const struct python *python, const struct requirement *requirement)
{
    AUTO_TEXT wanted = {0}, command = {0};
    text_add(&wanted, "%s", requirement->name);
    EACH (clause, &requirement->clauses)
        text_add(&wanted, "%s%s", clause == requirement->clauses.at ? "" : ",", *clause);
    const char *const words[] = {python->path ? python->path : "python3", "-m", "pip", "install", wanted.data};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        shell_add_word(&command, words[i]);
    AUTO_FREE char *fix =
        xformat("Install it with `%s`, or name another environment with `--python` or `--image`.", command.data);
    replace_string(&finding->fix, fix);
}

static void judge_requirement(struct judge *judge, const struct inventory *node, const struct requirement *requirement)
{
    const struct package *package = python_package(&node->python, requirement->name);
    const char *name = requirement->name, *version = package ? package->version : NULL;
    const char *unmet = version ? requirement_unmet(requirement, version) : NULL;
    if (package && package->error)
        finding_add(judge, "package-mismatch", node->name, NULL, "%s%s%s cannot be imported: %s", name,
                    version ? " " : "", version ? version : "", package->error);
    else if (!version)
        ask_to_install(finding_add(judge, "package-mismatch", node->name, NULL, "%s is not installed", name),
                       &node->python, requirement);
    else if (unmet)
        ask_to_install(finding_add(judge, "package-mismatch", node->name, NULL, "%s is %s, and the plan asks for %s",
                                   name, version, unmet),
                       &node->python, requirement);
}

static const char *gpu_name(const struct inventory *node, int64_t ordinal)
{
    return ordinal >= 0 && ordinal < (int64_t)node->gpus.count ? node->gpus.at[ordinal].name : NULL;
}

/* A GPU that multiplies wrongly spoils every later test that it has a part in, so only its first is told. */
static void judge_tests(struct judge *judge, const struct inventory *node)
{
    AUTO(list_free) choice_list spoiled = {0};
    EACH (test, &node->python.tests) {
        const char *gpu = gpu_name(node, test->gpu), *from = gpu_name(node, test->from);
        bool flash = streq(test->test, "flash_attention");
        if ((!test->error && !test->wrong) || choices_have(&spoiled, (int)test->gpu) ||
            (from && choices_have(&spoiled, (int)test->from)))
            continue;
        choices_add(&spoiled, (int)test->gpu);
        AUTO_FREE char *what = flash  ? xstrdup("flash-attn")
                               : from ? xformat("a product of a tensor that came from %s", from)
                                      : xstrdup("a product of matrices");
        if (test->error) {
            finding_add(judge,
                        test->cause     ? test->cause
                        : flash || !gpu ? "package-mismatch"
                                        : "cuda-failed",
                        node->name, gpu, "%s fails in PyTorch: %s", what, test->error);
            continue;
        }
        struct finding *finding = finding_add(judge, flash ? "package-mismatch" : "wrong-results", node->name, gpu,
                                              "%s comes out wrong in PyTorch: %s", what, test->wrong);
        if (from)
            replace_string(&finding->fix, "Copies between GPUs lose data where the IOMMU or ACS is in their way, which "
                                          "`shakedown doctor` looks for. Don't train there until the reason is found.");
    }
}

static void judge_gpu_count(struct judge *judge, const struct inventory *node)
{
    const struct python *python = &node->python;
    if (facts_backend(judge->facts) == BACKEND_NCCL && python->gpus < (int64_t)node->gpus.count)
        finding_add(judge, "package-mismatch", node->name, NULL, "PyTorch sees %" PRId64 " of the node's %zu GPUs%s%s",
                    MAX(python->gpus, 0), node->gpus.count, python->no_gpus ? ": " : "",
                    python->no_gpus ? python->no_gpus : "");
}

/* The version that more than half of the nodes with that package have, or NULL. */
static const char *usual_version(const struct result *result, const char *name)
{
    AUTO_JSON *counts = json_object();
    int64_t owners = 0, most = 0;
    const char *usual = NULL;
    EACH (node, &result->nodes) {
        const struct package *package = python_package(&node->python, name);
        int64_t count = package && package->version ? json_count_up(counts, package->version, 1) + 1 : 0;
        owners += count > 0;
        usual = count > most ? package->version : usual;
        most = MAX(most, count);
    }
    return 2 * most > owners ? usual : NULL;
}

static void judge_odd_versions(struct judge *judge, const struct requirement *requirement)
{
    const char *usual = usual_version(judge->result, requirement->name), *first = NULL;
    EACH (node, &judge->facts->nodes) {
        const struct package *package = python_package(&node->python, requirement->name);
        if (!package || !package->version || requirement_unmet(requirement, package->version))
            continue;
        first = first ? first : package->version;
        if (usual && !streq(usual, package->version)) {
            finding_add(judge, "node-differs", node->name, NULL, "%s is %s, and %s on most nodes", package->name,
                        package->version, usual);
        } else if (!usual && !streq(first, package->version)) {
            finding_add(judge, "node-differs", NULL, NULL, "%s is %s on %s, and %s on another node", package->name,
                        package->version, node->name, first);
            return;
        }
    }
}

void judge_packages(struct judge *judge)
{
    AUTO(requirements_free) requirement_list requirements = {0};
    struct error err;
    size_t before = judge->result->findings.count, tried = 0;
    if (!requirements_read(&judge->facts->request.plan.packages, &requirements, &err))
        finding_add(judge, "call-refused", NULL, NULL, "packages: %s", err.message);
    EACH (node, &judge->facts->nodes) {
        const struct python *python = &node->python;
        tried += python->tried;
        if (python->cause)
            finding_add(judge, python->cause, node->name, NULL, "%s", python->detail ? python->detail : "");
        EACH (requirement, &requirements)
            if (python->complete || python->packages.count)
                judge_requirement(judge, node, requirement);
        if (python->complete)
            judge_gpu_count(judge, node);
        judge_tests(judge, node);
    }
    judge_merge_common(judge, before, tried);
    EACH (requirement, &requirements)
        judge_odd_versions(judge, requirement);
    if (facts_backend(judge->facts) == BACKEND_NCCL || judge_worst_since(judge, before) >= STATUS_INCOMPLETE || !tried)
        return;
    EACH (requirement, &requirements)
        if (streq(requirement->name, "flash-attn"))
            finding_add(judge, "coverage-short", NULL, NULL, "flash-attn was imported, but it takes a GPU to run it");
}

void judge_add_packages_summary(struct text *line, const struct result *result)
{
    const struct python *first = NULL;
    size_t complete = 0, tried = 0;
    int64_t gpus = 0;
    EACH (node, &result->nodes) {
        first = first || !node->python.complete ? first : &node->python;
        complete += node->python.complete;
        tried += node->python.tried;
        EACH (test, &node->python.tests)
            gpus += streq(test->test, "multiply") && test->gpu >= 0 && !test->error && !test->wrong;
    }
    if (tried)
        text_add(line, "PyTorch ran on %zu of %zu node%s", complete, tried, plural((int64_t)tried));
    if (gpus)
        text_add(line, " and %" PRId64 " GPU%s", gpus, plural(gpus));
    if (!first)
        return;
    text_add(line, "; Python %s", first->version ? first->version : "");
    EACH (package, &first->packages) {
        const char *usual = usual_version(result, package->name);
        if (usual)
            text_add(line, ", %s %s", package->name, usual);
    }
}
