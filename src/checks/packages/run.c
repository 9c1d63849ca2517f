/* One Python on each node, which looks for the plan's packages and uses every GPU. */
#include "checks/packages/check.h"
#include "model/python_requirement.h"
#include "python/job.h"

static json_t *task_for(const struct lead *lead, const struct inventory *node, const requirement_list *requirements)
{
    json_t *names = json_array(), *addresses = json_array();
    EACH (requirement, requirements)
        json_array_append_new(names, json_text(requirement->name));
    EACH (gpu, &node->gpus)
        if (lead->backend == BACKEND_NCCL)
            json_array_append_new(addresses, json_text(gpu->pci));
    return json_pack("{so so}", "packages", names, "pci", addresses);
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
    struct error ignored; /* it is then not complete */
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
        python.detail = xformat("its worker %s", stops.at->detail);
    } else if (!stops.count && !python.complete) {
        replace_string(&python.cause, "run-truncated");
        replace_string(&python.detail, "its worker ended without a whole report");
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
    AUTO_JSON *reports = json_object();
    struct error ignored; /* the plan was checked */
    requirements_read(&lead->facts.request.plan.packages, &requirements, &ignored);
    lead_members_fit_for(lead, WORK_BRIEF, &healthy);
    EACH (member, &healthy) {
        const struct inventory *node = lead_usable_node(lead, (size_t)*member);
        json_t *own = json_array();
        json_object_set_new(reports, node->name, own);
        PUSH(&python_job_add(lead, task_for(lead, node, &requirements), own)->processes)->member = (size_t)*member;
    }
    lead_record(lead, fact_progress(check_id(&packages_check), "importing PyTorch and the plan's packages"));
    if (!jobs_run(lead))
        return false;
    const char *node;
    json_t *own;
    json_object_foreach (reports, node, own)
        record_python(lead, node, own);
    return true;
}
