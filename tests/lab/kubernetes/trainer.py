"""Stand-ins for Kubeflow Trainer, which turns a TrainJob into a JobSet, and for JobSet, which turns that into Jobs."""

import copy

from .api import Api, Object, condition, url, url_of
from .reconcile import ensure, set_condition

LABEL = "jobset.sigs.k8s.io"
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"


def reconcile_trainjob(api: Api, job: Object) -> None:
    if condition(job, "Complete") or condition(job, "Failed") or job["spec"].get("suspend"):
        return
    jobset = api.find(url_of("jobsets", job))
    if not jobset:
        reference = job["spec"]["runtimeRef"]
        runtime = api.find(url("trainingruntimes", job["metadata"]["namespace"], reference["name"]))
        # The real webhook refuses a job that is older than its runtime. Here, resource versions show which is older.
        if (
            not runtime
            or reference.get("kind") != "TrainingRuntime"
            or int(runtime["metadata"]["resourceVersion"]) > int(job["metadata"]["resourceVersion"])
        ):
            message = f'{reference.get("kind")} "{reference["name"]}" must be created before the TrainJob'
            return set_condition(api, "trainjobs", job, "Failed", "TrainingRuntimeNotSupported", message)
        jobset = _jobset(job, runtime)
    jobset = ensure(api, "jobsets", job, jobset)
    for theirs, ours in (("Completed", "Complete"), ("Failed", "Failed")):
        if ending := condition(jobset, theirs):
            set_condition(api, "trainjobs", job, ours, ending["reason"], ending["message"])


def _jobset(job: Object, runtime: Object) -> Object:
    template, trainer = runtime["spec"]["template"], job["spec"].get("trainer", {})
    count = trainer.get("numNodes", runtime["spec"].get("mlPolicy", {}).get("numNodes", 1))
    for replicated in template["spec"]["replicatedJobs"]:
        if replicated["template"].get("metadata", {}).get("labels", {}).get(STEP) != "trainer":
            continue
        replicated["replicas"] = 1
        spec = replicated["template"]["spec"]
        spec |= {"parallelism": count, "completions": count}
        for container in spec["template"]["spec"]["containers"]:
            if container["name"] == "node":
                container |= {key: trainer[key] for key in ("image", "command", "args") if key in trainer}
                container |= {"resources": trainer["resourcesPerNode"]} if "resourcesPerNode" in trainer else {}
                env = {entry["name"]: entry for entry in (*container.get("env", []), *trainer.get("env", []))}
                container["env"] = list(env.values())
    metadata = {**template.get("metadata", {}), "name": job["metadata"]["name"]}
    return {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": metadata, "spec": template["spec"]}


def reconcile_jobset(api: Api, jobset: Object) -> None:
    name, spec = jobset["metadata"]["name"], jobset["spec"]
    if condition(jobset, "Completed") or condition(jobset, "Failed"):
        for job in api.items(
            f"{url('jobs', jobset['metadata']['namespace'])}?labelSelector={LABEL}/jobset-name={name}"
        ):
            if not condition(job, "Complete") and not condition(job, "Failed"):
                api.delete(url_of("jobs", job))
        return
    network = spec.get("network", {})
    subdomain = network.get("subdomain", name) if network.get("enableDNSHostnames", True) else None
    if subdomain:
        service = {
            "clusterIP": "None",
            "selector": {f"{LABEL}/jobset-name": name},
            "publishNotReadyAddresses": network.get("publishNotReadyAddresses", True),
        }
        ensure(api, "services", jobset, {"metadata": {"name": subdomain}, "spec": service})
    jobs = [
        ensure(api, "jobs", jobset, _job(name, replicated, index, subdomain))
        for replicated in spec["replicatedJobs"]
        for index in range(replicated.get("replicas", 1))
    ]
    success = spec.get("successPolicy", {})
    targets = success.get("targetReplicatedJobs")
    counted = [
        job for job in jobs if not targets or job["metadata"]["labels"][f"{LABEL}/replicatedjob-name"] in targets
    ]
    if failed := [job["metadata"]["name"] for job in jobs if condition(job, "Failed")]:
        message = f"jobset failed due to one or more job failures (first failed job: {failed[0]})"
        set_condition(api, "jobsets", jobset, "Failed", "FailedJobs", message, terminalState="Failed")
    elif (any if success.get("operator") == "Any" else all)(condition(job, "Complete") for job in counted):
        message = "jobset completed successfully"
        set_condition(api, "jobsets", jobset, "Completed", "AllJobsCompleted", message, terminalState="Completed")


def _job(name: str, replicated: Object, index: int, subdomain: str | None) -> Object:
    job = copy.deepcopy(replicated["template"])
    pod = job["spec"]["template"]
    marks = {
        f"{LABEL}/jobset-name": name,
        f"{LABEL}/replicatedjob-name": replicated["name"],
        f"{LABEL}/replicatedjob-replicas": str(replicated.get("replicas", 1)),
        f"{LABEL}/job-index": str(index),
        f"{LABEL}/restart-attempt": "0",
    }
    for item in (job, pod):
        for key in ("labels", "annotations"):
            item.setdefault("metadata", {}).setdefault(key, {}).update(marks)
    job["metadata"]["name"] = f"{name}-{replicated['name']}-{index}"
    job["spec"].setdefault("completionMode", "Indexed")
    pod["spec"].setdefault("restartPolicy", "OnFailure")
    if subdomain:
        pod["spec"]["subdomain"] = subdomain
    return job
