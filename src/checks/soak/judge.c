/* The soak's faults with their times, and what got slower from its start to its end. */
#include <inttypes.h>

#include "base/stats.h"
#include "base/units.h"
#include "checks/gpu/judge.h"
#include "checks/soak/check.h"
#include "sweep/judge/sweep.h"

enum { LEAST_WINDOWS = 4, TIMES_TOLD = 5, LEAST_PARTS = 3, COMPUTE = UNKNOWN };

void judge_round(const struct facts *facts, const struct catalog *catalog, struct result *result)
{
    struct facts so_far = *facts;
    struct judge judge = {&so_far, catalog, result, .check = soak_check.name};
    so_far.end.reason = facts->end.reason == UNKNOWN ? END_FINISHED : facts->end.reason;
    judge_open_result(&judge);
    judge_gpus(&judge);
    EACH (sweep, &result->benchmarks)
        judge_sweep(&judge, sweep);
}

static void add_moment(struct text *words, const struct moment *moment)
{
    text_add(words, "%s", seconds_label(moment->at_s).text);
    if (moment->time)
        text_add(words, " (%s)", moment->time);
}

static void judge_fault(struct judge *judge, const struct soak_fault *fault)
{
    AUTO_TEXT when = {0};
    size_t told = MIN(fault->times.count, TIMES_TOLD);
    for (size_t i = 0; i < told; i++) {
        text_add(&when, i ? ", " : ", at ");
        add_moment(&when, &fault->times.at[i]);
    }
    if (fault->count > (int64_t)told) {
        text_add(&when, ", and last at ");
        add_moment(&when, &fault->last);
    }
    struct finding *finding = finding_add(judge, fault->cause, fault->node, fault->device,
                                          "%s. In %" PRId64 " of %" PRId64 " round%s of the soak%s", fault->detail,
                                          fault->count, MAX(judge->result->soak.rounds, fault->count),
                                          plural(MAX(judge->result->soak.rounds, fault->count)), text_string(&when));
    finding->status = fault->status;
    finding->drainable &= fault->drainable;
    if (fault->fix)
        replace_string(&finding->fix, fault->fix);
}

/* The median of the last quarter of the windows over that of the first. A collective's rate follows the number of
 * nodes, so only the windows with as many as the last are compared. NaN with too few. */
static double find_drift(struct soak *soak, int collective)
{
    AUTO(list_free) real_list series = {0};
    EACH (window, &soak->windows) {
        if (collective == COMPUTE && window->tflops.median > 0)
            *PUSH(&series) = window->tflops.median;
        EACH (traffic, &window->collectives)
            if (traffic->collective == collective && traffic->busbw_gbs.median > 0 &&
                window->nodes == soak->windows.at[soak->windows.count - 1].nodes)
                *PUSH(&series) = traffic->busbw_gbs.median;
    }
    if (series.count < LEAST_WINDOWS)
        return NAN;
    size_t quarter = series.count / 4;
    double first = median(series.at, quarter), last = median(series.at + series.count - quarter, quarter);
    *PUSH(&soak->drifts) = (struct soak_drift){
        xstrdup(collective == COMPUTE ? "compute" : collective_names[collective]), first, last, last / first};
    return last / first;
}

static void judge_last_drift(struct judge *judge, const char *unit)
{
    const struct soak *soak = &judge->result->soak;
    const struct soak_drift *drift = &soak->drifts.at[soak->drifts.count - 1];
    /* CPUs and their memory have other users, and no figure of theirs was paid for. */
    bool on_host = facts_backend(judge->facts) == BACKEND_HOST;
    finding_add(judge, "soak-drift", NULL, NULL, "%s fell from %s to %s %s, by %.0f%%, over %s", drift->what,
                figure_label(drift->first).text, figure_label(drift->last).text, unit, 100 * (1 - drift->kept),
                seconds_label(soak->duration_s).text)
        ->status = on_host ? STATUS_WARN : (int)status_of_kept(drift->kept);
}

/* Against `common`, the share that the cluster as a whole has kept. */
static void judge_part(struct judge *judge, struct soak_part *part, double common)
{
    if (part->tflops.count < 2 || !(part->tflops.at[0] > 0))
        return;
    double first = part->tflops.at[0], last = part->tflops.at[part->tflops.count - 1];
    part->kept = last / first;
    enum status status = status_of_kept(part->kept / common);
    if (part->device && status > STATUS_PASS)
        finding_add(judge, "gpu-fading", part->node, part->device,
                    "over the soak it fell from %s to %s TFLOPS, by %.0f%%", figure_label(first).text,
                    figure_label(last).text, 100 * (1 - part->kept))
            ->status = (int)status;
}

void judge_soak(struct judge *judge)
{
    struct soak *soak = &judge->result->soak;
    const struct facts *facts = judge->facts;
    if (!plan_has_check(&facts->request.plan, &soak_check) && !facts->soak.faults.count)
        return;
    shape_copy(&soak_shape, soak, &facts->soak);
    soak->duration_s = soak_elapsed_s(soak);
    soak->rounds = 0;
    EACH (window, &soak->windows)
        soak->rounds += window->rounds;
    EACH (fault, &soak->faults)
        judge_fault(judge, fault);

    /* Where all fade alike, it is the room that is at fault. */
    double kept = find_drift(soak, COMPUTE);
    bool all_fade = status_of_kept(kept) > STATUS_PASS && soak->parts.count >= LEAST_PARTS;
    if (all_fade)
        judge_last_drift(judge, "TFLOPS");
    EACH (part, &soak->parts)
        judge_part(judge, part, all_fade ? kept : 1);
    bool claims_bandwidth = facts_backend(facts) == BACKEND_NCCL || facts->nodes.count > 1;
    for (int collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (status_of_kept(find_drift(soak, collective)) > STATUS_PASS && claims_bandwidth)
            judge_last_drift(judge, "GB/s");
}

void judge_add_soak_summary(struct text *line, const struct result *result)
{
    const struct soak *soak = &result->soak;
    double asked_s = result->request.plan.soak.duration_s;
    bool has_collectives = false;
    if (!soak->parts.count)
        return;
    text_add(line, "%" PRId64 " round%s in %s", soak->rounds, plural(soak->rounds),
             seconds_label(soak->duration_s).text);
    if (soak->duration_s < asked_s)
        text_add(line, ", short of the %s asked for,", seconds_label(asked_s).text);
    text_add(line, " on %zu %s%s; %zu fault%s", soak->parts.count, soak->parts.at->device ? "GPU" : "node",
             plural((int64_t)soak->parts.count), soak->faults.count, plural((int64_t)soak->faults.count));
    EACH (drift, &soak->drifts)
        text_add(line, "%s%s %+.1f%%", drift == soak->drifts.at ? "; drift: " : ", ", drift->what,
                 round(1000 * (drift->kept - 1)) / 10 + 0.0);
    if (!soak->drifts.count)
        text_add(line, "; too few rounds to show drift");
    EACH (window, &soak->windows)
        has_collectives |= window->collectives.count > 0;
    if (!has_collectives)
        text_add(line, "; no collective was run");
}
