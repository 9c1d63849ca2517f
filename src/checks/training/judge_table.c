/* Lists which nodes and GPUs took each test of the training check. */
#include "base/text.h"
#include "checks/training/check.h"
#include "judge/table.h"

static void add_training(struct table *table, const struct training *training)
{
    /* A fault of the application does not count against the nodes. */
    bool blameless = training->complete && training->bottleneck > BOTTLENECK_INFRASTRUCTURE &&
                     training->bottleneck <= BOTTLENECK_CHECKPOINTS;
    AUTO_FREE char *name = xformat("the training of %s%s", model_names[MAX(training->model, 0)],
                                   training->nodes.count > 1 ? " between nodes" : "");
    struct test *test = table_add_test(table, check_id(&training_check), name);
    test->between_nodes = training->nodes.count > 1;
    test->has_threshold = true;
    test_set_path(test, &training->routes, false, training->complete);
    struct joint_outcome outcome =
        table_joint_outcome(table,
                            (struct entry){test, blameless ? STATUS_PASS : training->status,
                                           .load = training->complete ? LOAD_CARRIED : LOAD_NONE},
                            &training->nodes);
    EACH (node, &training->nodes)
        table_enter(table, *node, PART_NODE, NULL, joint_entry(table, &outcome, *node));
    EACH (rank, &training->ranks)
        table_enter(table, rank->node, PART_GPU, rank->device, joint_entry(table, &outcome, rank->node));
}

void training_list_tests(struct table *table)
{
    EACH (training, &table->result->trainings)
        add_training(table, training);
}
