/* Within a node: NVLinks that are down, and GPUs or pairs of them that are slower than their peers. */
#include <inttypes.h>

#include "base/stats.h"
#include "base/units.h"
#include "checks/doctor/check.h"
#include "checks/links/check.h"
#include "checks/links/judge/links.h"

/* What the GPUs of one model do, over all nodes. */
struct norm {
    const char *model;
    real_list gbs, nvlinks;
    double usual_gbs, usual_nvlinks;
};

typedef LIST(struct norm) norm_list;

static struct norm *norm_of(norm_list *norms, const struct inventory *node)
{
    EACH (norm, norms)
        if (streq(norm->model, node->gpus.at->model))
            return norm;
    *PUSH(norms) = (struct norm){.model = node->gpus.at->model};
    return &norms->at[norms->count - 1];
}

static bool is_known_pair(const struct inventory *node, const struct gpu_link *link)
{
    return link->from >= 0 && link->to >= 0 && (size_t)MAX(link->from, link->to) < node->gpus.count &&
           !isnan(link->gbs);
}

/* Between GPUs on PCIe, or joined in twos by bridges, pairs differ by design. */
static bool is_judged(const struct judge *judge, const struct inventory *node)
{
    if (!node->gpu_links.count && !node->health.examined)
        return false;
    const struct gpu_model *model =
        node->gpus.count && node->gpus.at->model ? catalog_gpu(judge->catalog, node->gpus.at->model) : NULL;
    return model && model->nvlink_gbs > 0;
}

static void report_gpu(struct judge *judge, const struct inventory *node, const struct gpu *gpu, const char *evidence)
{
    finding_add(judge, "nvlink-degraded", node->name, gpu->name, "%s%s%s", evidence,
                gpu->pci ? ". Find it by: PCI " : "", gpu->pci ? gpu->pci : "");
}

/* A GPU is named if it is slow in one direction with more than half of the others, of which there are at least two. */
static bool judge_gpu(struct judge *judge, const struct inventory *node, int64_t index, const struct norm *norm)
{
    const struct gpu *gpu = &node->gpus.at[index];
    AUTO_TEXT text = {0};
    double due_nvlinks = norm->usual_nvlinks;
    EACH (other, &node->gpus)
        due_nvlinks = streq(other->model, gpu->model) ? fmax(due_nvlinks, (double)other->nvlinks_up) : due_nvlinks;
    if (!gpu->nvlinks_up && node->gpus.count > 1)
        text_add(&text, "none of its NVLinks is up");
    else if (gpu->nvlinks_up >= 0 && (double)gpu->nvlinks_up < due_nvlinks)
        text_add(&text, "%" PRId64 " of its NVLinks are up, and its peers have %g", gpu->nvlinks_up, due_nvlinks);
    EACH_WAY (way) {
        AUTO(list_free) real_list gbs = {0};
        EACH (link, &node->gpu_links)
            if (is_known_pair(node, link) && (way == SENDS ? link->from : link->to) == index)
                *PUSH(&gbs) = link->gbs;
        double most = percentile(gbs.at, gbs.count, 75);
        if (gbs.count > 1 && most < SLOW_SHARE * norm->usual_gbs)
            text_add_item(&text, "; ", "%s %s GB/s with %zu other GPUs, where %s is usual",
                          way == SENDS ? "sends" : "receives", figure_label(median(gbs.at, gbs.count)).text, gbs.count,
                          figure_label(norm->usual_gbs).text);
    }
    if (text.length)
        report_gpu(judge, node, gpu, text.data);
    return text.length;
}

static void judge_node(struct judge *judge, const struct inventory *node, const struct norm *norm)
{
    AUTO(list_free) real_list all = {0};
    EACH (link, &node->gpu_links)
        if (is_known_pair(node, link))
            *PUSH(&all) = link->gbs;
    double fastest = percentile(all.at, all.count, 100);
    if (fastest < SLOW_SHARE * norm->usual_gbs) {
        finding_add(judge, "nvlink-degraded", node->name, NULL,
                    "no pair of its GPUs does more than %s GB/s, and other nodes' do %s", figure_label(fastest).text,
                    figure_label(norm->usual_gbs).text);
        return;
    }
    AUTO_FREE bool *named = xcalloc(node->gpus.count, sizeof *named);
    for (size_t i = 0; i < node->gpus.count; i++)
        named[i] = judge_gpu(judge, node, (int64_t)i, norm);
    AUTO_TEXT pairs = {0};
    EACH (link, &node->gpu_links)
        if (is_known_pair(node, link) && !named[link->from] && !named[link->to] &&
            link->gbs < SLOW_SHARE * norm->usual_gbs)
            text_add_item(&pairs, ", ", "%s to %s does %s GB/s", node->gpus.at[link->from].name,
                          node->gpus.at[link->to].name, figure_label(link->gbs).text);
    if (pairs.length)
        finding_add(judge, "nvlink-degraded", node->name, NULL,
                    "%s, where %s is usual. Either GPU of a pair may be at fault, or the link between them", pairs.data,
                    figure_label(norm->usual_gbs).text);
}

void judge_nvlinks(struct judge *judge)
{
    AUTO(list_free) norm_list norms = {0};
    EACH (node, &judge->facts->nodes) {
        if (!is_judged(judge, node))
            continue;
        struct norm *norm = norm_of(&norms, node);
        EACH (link, &node->gpu_links)
            if (is_known_pair(node, link))
                *PUSH(&norm->gbs) = link->gbs;
        EACH (gpu, &node->gpus)
            if (gpu->nvlinks_up >= 0)
                *PUSH(&norm->nvlinks) = (double)gpu->nvlinks_up;
    }
    EACH (norm, &norms) {
        norm->usual_gbs = percentile(norm->gbs.at, norm->gbs.count, 75);
        norm->usual_nvlinks = percentile(norm->nvlinks.at, norm->nvlinks.count, 75);
        list_free(&norm->gbs);
        list_free(&norm->nvlinks);
    }
    EACH (node, &judge->facts->nodes) {
        judge_set_check(judge, node->gpu_links.count ? check_id(&links_check) : check_id(&doctor_check));
        if (is_judged(judge, node))
            judge_node(judge, node, norm_of(&norms, node));
    }
}
