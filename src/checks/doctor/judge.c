/* A node's GPUs, bus and limits. */
#include "checks/doctor/judge.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/shell.h"
#include "base/units.h"
#include "judge/expected_hardware.h"
#include "model/nccl_settings.h"
#include "parse/logs/diagnosis.h"

/* Docker's is 64M, and NCCL takes tens of megabytes for each pair of GPUs that lacks P2P. */
#define LEAST_SHM_BYTES (256 * MIB)

char *setting_words(const struct setting *setting)
{
    return xformat("%s=%s%s%s%s", setting->name, setting->value, setting->source ? " (" : "",
                   setting->source ? setting->source : "", setting->source ? ")" : "");
}

void finding_fix_setting(struct finding *finding, const struct setting *setting, const char *name, const char *value)
{
    AUTO_TEXT word = {0}, old = {0};
    shell_add_word(&word, value ? value : "");
    shell_add_word(&old, setting ? setting->name : name);
    if (setting && setting->source && value)
        finding_set_fix(finding, "Make the line at %s read `%s=%s`.", setting->source, name, value);
    else if (setting && setting->source)
        finding_set_fix(finding, "Remove the line at %s.", setting->source);
    else if (!value)
        finding_set_fix(finding, "Run `unset %s`, or remove it from the job's variables.", old.data);
    else if (setting && !streq(setting->name, name))
        finding_set_fix(finding, "Run `unset %s; export %s=%s`, or change it in the job's variables.", old.data, name,
                        word.data);
    else
        finding_set_fix(finding, "Run `export %s=%s`, or set it so in the job's variables.", name, word.data);
}

/* Whether another GPU of the same model has a wider link, in this node or another. */
static bool has_wider_peer(const struct facts *facts, const char *model, int64_t width)
{
    EACH (node, &facts->nodes) {
        EACH (health, &node->health.gpus) {
            const struct gpu *gpu = health->pcie.width > width ? inventory_gpu_at(node, health->pci) : NULL;
            if (gpu && streq(gpu->model, model))
                return true;
        }
    }
    return false;
}

/* `gpu` is NULL for a NIC. An idle GPU slows its link down to save power, so only its lanes are judged. `needed_gbit`
 * is the rate that was ordered for a NIC, or NaN. */
static void judge_pcie(struct judge *judge, const struct inventory *node, const char *device, const struct pcie *link,
                       const struct gpu *gpu, bool idles, double needed_gbit)
{
    AUTO_TEXT text = {0};
    bool narrow = link->width > 0 && link->width < link->max_width, slow = !idles && link->gts < link->max_gts;
    if (narrow)
        text_add(&text, "%" PRId64 " of its %" PRId64 " lanes", link->width, link->max_width);
    if (slow)
        text_add_item(&text, " and ", "%g of its %g GT/s", link->gts, link->max_gts);
    if (!text.length || (gpu && gpu->c2c))
        return;
    bool by_design = !(narrow && link->width != link->slot_width) && !(slow && link->gts != link->slot_gts);
    bool virtual = node->health.virtual || (gpu && gpu->virtual);
    /* A virtual machine does not show the host's slot, and clouds do put GPUs in slots of eight lanes. */
    bool like_its_peers = virtual && gpu && link->width >= 8 && !has_wider_peer(judge->facts, gpu->model, link->width);
    bool under_order = !virtual && pci_link_gbit(link->width, link->gts) < needed_gbit;
    if (under_order)
        text_add(&text, ", too little for the %g Gb/s that were ordered", needed_gbit);
    finding_add(judge, "pcie-degraded", node->name, device, "its PCIe link has %s%s", text.data,
                by_design        ? ", which is all that its slot can do"
                : like_its_peers ? ", which may be all that the host's slot has"
                : virtual        ? ", as far as this virtual machine shows"
                                 : "")
        ->status = like_its_peers                           ? STATUS_PASS
                   : (by_design && !under_order) || virtual ? STATUS_WARN
                                                            : STATUS_FAIL;
}

static void judge_gpu(struct judge *judge, const struct inventory *node, const struct gpu_health *gpu)
{
    const struct gpu *known = inventory_gpu_at(node, gpu->pci);
    const char *name = known ? known->name : gpu->pci;
    const struct request *request = &judge->facts->request;
    AUTO_TEXT errors = {0}, slowdowns = {0};
    /* In a container, the bus also shows the GPUs of others. */
    if (!known && node->gpus.count)
        return;
    if (gpu->uncorrected_errors > 0)
        text_add(&errors, "%" PRId64 " uncorrectable ECC error%s since the driver loaded", gpu->uncorrected_errors,
                 plural(gpu->uncorrected_errors));
    if (gpu->remap_failed > 0)
        text_add_item(&errors, ", and ", "a row that could not be remapped");
    if (gpu->remap_pending > 0)
        text_add_item(&errors, ", and ", "a row that waits for a reset to be remapped");
    if (errors.length)
        finding_add(judge, "gpu-memory-errors", node->name, name, "it has %s (PCI %s)", errors.data, gpu->pci);
    /* The models with a data sheet are made for data centres. A workstation's card may come with ECC off. */
    if (!gpu->ecc_enabled)
        finding_add(judge, "ecc-off", node->name, name, "its ECC is off (PCI %s)", gpu->pci)->status =
            known && catalog_data_sheet(judge->catalog, known->model) ? STATUS_FAIL : STATUS_WARN;
    EACH (slowdown, &gpu->slowdowns)
        text_add_item(&slowdowns, ", ", "%s", *slowdown);
    if (slowdowns.length)
        finding_add(judge, "gpu-throttled", node->name, name, "its clocks are held down by %s (PCI %s)", slowdowns.data,
                    gpu->pci);
    /* The checks that need the GPU say so themselves. */
    if (gpu->users > 0 && request_only_examines(request) && !request->plan.use_busy_gpus)
        finding_add(judge, "gpu-busy", node->name, name, "%" PRId64 " process%s on it", gpu->users,
                    gpu->users == 1 ? " computes" : "es compute")
            ->status = STATUS_WARN;
    judge_pcie(judge, node, name, &gpu->pcie, known, true, NAN);
}

/* Under a root port lie a switch's upstream port and then its downstream ports, which is where ACS turns traffic back.
 */
static bool is_switch_port_above(const char *bridge, const char *path)
{
    const char *at = path ? strstr(path, bridge) : NULL;
    size_t depth = 0;
    for (const char *letter = path; at && letter < at; letter++)
        depth += *letter == '/';
    return depth > 1;
}

/* A virtual machine needs both, and so do NVIDIA's Arm servers. */
static void judge_redirection(struct judge *judge, const struct inventory *node)
{
    const struct health *health = &node->health;
    AUTO_TEXT bridges = {0}, commands = {0};
    const struct gpu_health *translated = NULL;
    if (health->virtual || health->arm)
        return;
    EACH (bridge, &health->redirecting_bridges) {
        bool matters = false;
        EACH (gpu, &health->gpus)
            matters |= !gpu->pci_path || is_switch_port_above(*bridge, gpu->pci_path);
        EACH (nic, &node->nics)
            matters |= nic->in_fabric && nic->kind != NIC_IP && nic->up && is_switch_port_above(*bridge, nic->pci_path);
        if (matters) {
            text_add_item(&bridges, ", ", "%s", *bridge);
            shell_add_word(&commands, *bridge);
        }
    }
    if (bridges.length)
        finding_set_fix(finding_add(judge, "acs-enabled", node->name, NULL,
                                    "ACS sends the traffic between GPUs and NICs through the CPU at %s", bridges.data),
                        "Turn ACS off in the BIOS. Until the next boot, `for b in %s; do sudo setpci -s $b "
                        "ECAP_ACS+0x6.w=0000; done` does it.",
                        commands.data);
    EACH (gpu, &health->gpus)
        translated = !translated && gpu->iommu && starts_with(gpu->iommu, "DMA") ? gpu : translated;
    if (translated && health->gpus.count + (size_t)MAX(health->verbs_devices, 0) > 1)
        finding_add(judge, "iommu-translating", node->name, NULL, "the IOMMU group of the GPU at %s has the type %s",
                    translated->pci, translated->iommu);
}

static void judge_kernel_lines(struct judge *judge, const struct inventory *node, struct diagnosis *diagnosis)
{
    AUTO(incidents_free) incident_list causes = {0};
    diagnosis_forget(diagnosis);
    EACH (line, &node->health.kernel_lines)
        diagnosis_read(diagnosis, &(struct log_line){.text = *line, .host = node->name});
    diagnosis_settle(diagnosis, true);
    diagnosis_conclude(diagnosis, (struct conclusion){0}, &causes);
    EACH (cause, &causes) {
        const struct gpu *gpu = inventory_gpu_at(node, cause->device);
        finding_add(judge, cause->cause, node->name, gpu ? gpu->name : cause->device, "the kernel's log has %s",
                    cause->detail)
            ->status = cause->status;
    }
}

/* A GPU that CUDA does not show has its finding already. */
static void judge_unanswered(struct judge *judge, const struct inventory *node)
{
    AUTO_TEXT names = {0};
    const struct gpu *last = NULL;
    const char *reason = NULL;
    size_t count = 0;
    EACH (health, &node->health.gpus) {
        const struct gpu *gpu = health->unanswered ? inventory_gpu_at(node, health->pci) : NULL;
        if (!gpu)
            continue;
        text_add_item(&names, ", ", "%s", gpu->name);
        last = gpu;
        reason = health->unanswered;
        count++;
    }
    if (last)
        finding_add(judge, "gpu-health-unread", node->name, count == 1 ? last->name : NULL,
                    "ECC errors, remapped rows and throttling were not read for %s: %s", names.data, reason);
}

/* Without GPUs, Docker's size will do as long as it is not full. */
static void judge_shared_memory(struct judge *judge, const struct inventory *node)
{
    const struct health *health = &node->health;
    bool for_gpus = node->gpus.count || health->offline;
    int64_t least_free_bytes = for_gpus ? LEAST_SHM_BYTES : MIN(LEAST_SHM_BYTES, health->shm_bytes / 2);
    if (for_gpus && health->shm_bytes >= 0 && health->shm_bytes < LEAST_SHM_BYTES)
        finding_add(judge, "shm-too-small", node->name, NULL, "/dev/shm holds %s", bytes_label(health->shm_bytes).text);
    else if (health->shm_free_bytes >= 0 && health->shm_free_bytes < least_free_bytes)
        finding_set_fix(finding_add(judge, "shm-too-small", node->name, NULL, "/dev/shm has %s free of its %s",
                                    bytes_label(health->shm_free_bytes).text, bytes_label(health->shm_bytes).text),
                        "List its files with `ls -lS /dev/shm`, and remove those that jobs left behind. If they are "
                        "in use, make /dev/shm larger.");
}

static void judge_node(struct judge *judge, const struct inventory *node, struct diagnosis *diagnosis)
{
    const struct health *health = &node->health;
    AUTO(list_free) nic_list nics = {0};
    compute_nics(node, &nics);
    judge_rdma(judge, node);
    judge_settings(judge, node);
    EACH (gpu, &health->gpus)
        if (gpu->pci)
            judge_gpu(judge, node, gpu);
    judge_unanswered(judge, node);
    EACH (nic, &nics)
        if ((*nic)->kind != NIC_IP && (*nic)->up)
            judge_pcie(judge, node, (*nic)->name, &(*nic)->pcie, NULL, false,
                       node_machine(judge->facts, judge->catalog, node).nic_gbit);
    judge_redirection(judge, node);
    if (health->kernel_lines.count)
        judge_kernel_lines(judge, node, diagnosis);
    /* Where CUDA was asked, its answer has settled it. */
    if (!health->fabric_manager && health->offline)
        finding_add(judge, "fabric-manager-down", node->name, NULL,
                    "the bus has %" PRId64 " NVSwitches, and no process is nv-fabricmanager", health->nvswitches);
    judge_shared_memory(judge, node);
}

void judge_doctor(struct judge *judge)
{
    AUTO(diagnosis_free) struct diagnosis diagnosis;
    diagnosis_init(&diagnosis, judge->catalog);
    EACH (node, &judge->facts->nodes)
        if (node->health.examined)
            judge_node(judge, node, &diagnosis);
    judge_peers(judge);
}

void judge_add_doctor_summary(struct text *line, const struct result *result)
{
    int64_t examined = 0, with_rdma = 0, direct = 0, known = 0;
    const char *means = NULL;
    bool differ = false;
    EACH (node, &result->nodes) {
        bool has_rdma = node->health.examined && inventory_has_rdma(node);
        const char *own = has_rdma ? health_gpudirect(&node->health) : NULL;
        examined += node->health.examined;
        with_rdma += has_rdma;
        known += has_rdma && (own || node->health.open_driver != UNKNOWN);
        direct += own != NULL;
        means = means ? means : own;
    }
    EACH (finding, &result->findings)
        differ |= streq(finding->cause, "node-differs") || streq(finding->cause, "nccl-version-mismatch");
    if (examined)
        text_add(line, "%" PRId64 " node%s examined%s", examined, plural(examined),
                 examined > 1 && !differ ? ", whose drivers, firmware and settings agree" : "");
    if (examined && ((with_rdma && settings_ask_for_tcp(&result->request.plan.env)) ||
                     result->request.platform.fabric == FABRIC_TCP))
        text_add(line, "; RDMA was not checked, as TCP was asked for");
    else if (direct && direct == with_rdma)
        text_add(line, "; GPUDirect RDMA is available, through %s", means);
    else if (direct)
        text_add(line, "; GPUDirect RDMA is available on %" PRId64 " of them", direct);
    else if (with_rdma)
        text_add(line, "; GPUDirect RDMA is %s", known ? "not available" : "not shown to be available");
    else if (examined)
        text_add(line, "; no RDMA port is in use");
}
