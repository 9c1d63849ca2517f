/* A training's figures from its ranks', and the sentences that tell them. */
#include "base/stats.h"
#include "checks/training/judge.h"

static void sum_up_checkpoint(struct training *training, const struct training_plan *plan)
{
    struct checkpoint *checkpoint = &training->checkpoint;
    double bytes = 0, write_s = 0, read_s = 0;
    bool failed = false;
    replace_string(&checkpoint->folder, plan->checkpoints);
    checkpoint->resumed = true;
    EACH (rank, &training->ranks) {
        checkpoint->resumed &= rank->resumed;
        failed |= rank->checkpoint_error != NULL;
        bytes += (double)MAX(rank->checkpoint_bytes, 0);
        write_s = fmax(write_s, rank->write_s);
        read_s = fmax(read_s, rank->read_s);
    }
    if (failed || !(bytes > 0 && bytes < 1e18 && write_s > 0 && read_s > 0))
        return;
    checkpoint->bytes = (int64_t)bytes;
    checkpoint->write_gbs = bytes / write_s / 1e9;
    checkpoint->read_gbs = bytes / read_s / 1e9;
}

bool training_sum_up(struct training *training, const struct training_plan *plan)
{
    double ranks = (double)training->ranks.count, data_ms = 0, compute_ms = 0, communication_ms = 0;
    bool whole = training->step.mean_ms > 0 && training->batch_size > 0;
    EACH (rank, &training->ranks) {
        data_ms += rank->data_ms;
        compute_ms += rank->compute_ms;
        communication_ms += rank->communication_ms;
        whole = whole && rank->weights && rank->processor;
    }
    if (!whole || isnan(data_ms + compute_ms + communication_ms))
        return false;
    training->data_ms = data_ms / ranks;
    training->compute_ms = compute_ms / ranks;
    training->communication_ms = communication_ms / ranks;
    training->first_loss = training->last_loss = 0;
    EACH (rank, &training->ranks) {
        training->first_loss += rank->first_loss / ranks;
        training->last_loss += rank->last_loss / ranks;
    }
    training->samples_per_s = ranks * (double)training->batch_size / training->step.mean_ms * 1e3;
    if (training->tokens_per_sample > 0)
        training->tokens_per_s = training->samples_per_s * (double)training->tokens_per_sample;
    if (!training->baseline)
        sum_up_checkpoint(training, plan);
    return true;
}

struct alone training_alone(const struct result *result, const struct training *training)
{
    AUTO_JSON *latest = json_object(); /* a new lead trains them again */
    AUTO(list_free) real_list steps_ms = {0}, data_ms = {0};
    for (const struct training *alone = result->trainings.at; alone < training; alone++)
        if (alone->baseline && alone->complete && alone->model == training->model &&
            alone->batch_size == training->batch_size &&
            alone->ranks.count * training->nodes.count == training->ranks.count)
            json_object_set_new(latest, alone->nodes.at[0], json_integer(alone - result->trainings.at));
    EACH (node, &training->nodes) {
        if (!json_object_get(latest, *node))
            continue;
        const struct training *alone = &result->trainings.at[json_get_int(latest, *node)];
        double longest_ms = 0;
        EACH (rank, &alone->ranks)
            longest_ms = fmax(longest_ms, rank->data_ms);
        *PUSH(&steps_ms) = alone->step.mean_ms;
        *PUSH(&data_ms) = longest_ms;
    }
    return (struct alone){median(steps_ms.at, steps_ms.count), median(data_ms.at, data_ms.count)};
}

static void add_throughput(struct text *line, const struct training *training)
{
    bool tokens = !isnan(training->tokens_per_s);
    text_add(line, "%s %s/s", figure_label(tokens ? training->tokens_per_s : training->samples_per_s).text,
             tokens ? "tokens" : "samples");
    if (!isnan(training->scaling_efficiency))
        text_add(line, ", scaling at %.0f%%", floor(100 * training->scaling_efficiency));
}

char *training_summary(const struct training *training)
{
    struct text line = {0};
    const struct checkpoint *checkpoint = &training->checkpoint;
    if (!training->complete)
        return xstrdup("it did not reach its end");
    double step_ms = training->data_ms + training->compute_ms + training->communication_ms;
    add_throughput(&line, training);
    text_add(&line, "; a step takes %s ms (p99 %s): %.0f%% data loading, %.0f%% compute, %.0f%% communication",
             figure_label(training->step.mean_ms).text, figure_label(training->step.p99_ms).text,
             100 * training->data_ms / step_ms, 100 * training->compute_ms / step_ms,
             100 * training->communication_ms / step_ms);
    if (!isnan(training->first_loss + training->last_loss))
        text_add(&line, "; loss %.2f to %.2f", training->first_loss, training->last_loss);
    if (checkpoint->bytes > 0)
        text_add(&line, "; checkpoint written at %s GB/s and read at %s%s", figure_label(checkpoint->write_gbs).text,
                 figure_label(checkpoint->read_gbs).text, checkpoint->folder ? "" : ", in a temporary folder");
    return text_take(&line);
}

void judge_add_training_summary(struct text *line, const struct result *result)
{
    int bottleneck = UNKNOWN;
    EACH (training, &result->trainings) {
        if (training->baseline || !training->complete)
            continue;
        AUTO_FREE char *label = training_label(training);
        text_add_item(line, "; ", "%s ", label);
        add_throughput(line, training);
        bottleneck = bottleneck == UNKNOWN ? training->bottleneck : bottleneck;
    }
    if (bottleneck != UNKNOWN)
        text_add(line, "; held back by %s", bottleneck_words[bottleneck]);
    if (!line->length && result->trainings.count)
        text_add(line, "no training reached its end");
}
