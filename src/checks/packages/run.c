/* The lead's step for packages: start one Python on each node, which imports the plan's packages and uses every GPU. */
#include "checks/packages/check.h"
#include "model/python_requirement.h"
#include "python/job.h"

/* What workloads/shakedown/packages.py is asked to do. */
struct packages_task {
    string_list packages;
    string_list pci; /* the addresses of the GPUs, which must be idle */
};

#define TASK(member) FIELD(struct packages_task, member, TEXT, .list = true)
static const struct shape packages_task_shape = {
    .size = sizeof(struct packages_task),
    .fields = SHAPE_FIELDS(TASK(packages), TASK(pci)),
};

/* The reports of one node's Python, which arrive while the jobs run. */
struct node_reports {
    const char *node;
    json_t *reports;
};

static json_t *task_for(const struct lead *lead, const struct inventory *node, const requirement_list *requirements)
{
    struct packages_task task = {0};
    EACH (requirement, requirements)
        strings_add(&task.packages, requirement->name);
    EACH (gpu, &node->gpus)
        if (lead->backend == BACKEND_NCCL)
            strings_add(&task.pci, gpu->pci);
    json_t *description = shape_write(&packages_task_shape, &task);
    shape_clear(&packages_task_shape, &task);
    return description;
}

static const char *cause_of(const struct worker_stop *stop)
{
    return stop->cause && !streq(stop->cause, "peer-lost") ? stop->cause
           : stop->kind == STOP_CRASHED                    ? "rank-crashed"
           : stop->kind == STOP_UNKILLABLE                 ? "worker-unkillable"
           : stop->kind == STOP_SILENT                     ? "rank-hung"
                                                           : "unrecognized-error";
}

static void record_python(struct lead *lead, const char *node, const json_t *reports)
{
    AUTO(stops_free) stop_list stops = {0};
    struct python python;
    struct error ignored; /* a report that cannot be read leaves `complete` false */
    shape_init(&python_shape, &python);
    python_job_stops(lead, reports, &stops);
    for (size_t i = 0; i < json_array_size(reports); i++)
        if (!json_object_get(json_array_get(reports, i), "line"))
            shape_read(&python_shape, &python, json_array_get(reports, i), &ignored);
    python.tried = true;
    EACH (test, &python.tests)
        replace_string(&test->cause, test->error ? python_error_cause(lead, test->error) : NULL);
    if (stops.count && stops.at->kind != STOP_ENDED && stops.at->kind != STOP_LOST) {
        replace_string(&python.cause, cause_of(stops.at));
        python.detail = xformat("the Python worker %s", stops.at->detail);
    } else if (!stops.count && !python.complete) {
        replace_string(&python.cause, "run-truncated");
        replace_string(&python.detail, "the Python worker ended without a complete report");
    }
    json_t *record = fact_of_node(node);
    json_object_set_new(record, "python", shape_write(&python_shape, &python));
    lead_record(lead, record);
    shape_clear(&python_shape, &python);
}

bool packages_run(struct lead *lead)
{
    AUTO(list_free) int_list healthy = {0};
    AUTO(requirements_free) requirement_list requirements = {0};
    AUTO(list_free) LIST(struct node_reports) nodes = {0};
    struct error ignored; /* the plan was checked */
    requirements_read(&lead->facts.request.plan.packages, &requirements, &ignored);
    lead_members_fit_for(lead, WORK_BRIEF, &healthy);
    EACH (member, &healthy) {
        const struct inventory *node = lead_usable_node(lead, (size_t)*member);
        json_t *reports = json_array();
        *PUSH(&nodes) = (struct node_reports){lead->members.at[*member].node, reports};
        PUSH(&python_job_add(lead, task_for(lead, node, &requirements), reports)->processes)->member = (size_t)*member;
    }
    lead_record(lead, fact_progress(check_id(&packages_check), "importing PyTorch and the plan's packages"));
    bool keep_going = jobs_run(lead);
    EACH (each, &nodes) {
        if (keep_going)
            record_python(lead, each->node, each->reports);
        json_decref(each->reports);
    }
    return keep_going;
}
