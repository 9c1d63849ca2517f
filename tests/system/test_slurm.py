"""Real Slurm: from a login node, inside an allocation and through sbatch."""

import json
import os
import shutil
import signal
import time

import pytest
from cluster import ENDLESS, SLOW, SLOWER, named, sweeps
from harness import wait_until

LAB = {"nodes": 4, "rails": 1, "rate_mbit": 20, "slurm": True, "gpus": 2}
NODES = ["node01", "node02", "node03", "node04"]
PLAIN = pytest.mark.plain_only
THOROUGH = pytest.mark.thorough


def slurm(cluster, *words):
    done = cluster.lab.run(None, *words, cwd=cluster.folder, env=cluster.env)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def start(cluster, *more, prefix=(), **keys):
    plan = cluster.plan(**{"multi_node": SLOW, **keys})
    process = cluster.start("run", "--nodes", "4", "--json", "--out", "o", *more, plan, prefix=prefix)
    cluster.await_check("o", "multi-node")
    return process


def job(cluster):
    return slurm(cluster, "squeue", "-h", "-nshakedown", "-o%i")


def occupy(cluster, *options):
    other = slurm(cluster, "sbatch", "--parsable", "--exclusive", "-o/dev/null", *options, "--wrap=sleep 300")
    wait_until(lambda: slurm(cluster, "squeue", "-h", "-j", other, "-o%T") == "RUNNING")
    return other


def test_from_a_login_node_the_job_is_exclusive_and_takes_the_options(cluster):
    process = cluster.start(
        *"run --nodes 2 --exclude node01 --partition urgent --account lab --time 7 --gpus-per-node 2".split(),
        "--json",
        "--out=o",
        "--slurm-options=--comment='two words'",
        "--srun-options=--job-name=mine",
        cluster.plan(multi_node=SLOWER),
    )
    cluster.await_check("o", "multi-node")
    shown = slurm(cluster, "scontrol", "show", "job", job(cluster))
    for words in (
        "Partition=urgent",
        "Account=lab",
        "TimeLimit=00:07:00",
        "OverSubscribe=NO",
        "NumCPUs=32",
        "gpu:2",
        "Comment=two words",
    ):
        assert words in shown
    assert slurm(cluster, "squeue", "-h", "--steps", "-o%j").split() == ["mine", "mine"]
    outcome = cluster.finish(process)
    assert (outcome.code, sweeps(outcome, "multi-node")[0]["nodes"]) == (0, ["node02", "node03"])
    assert outcome.err.startswith("on slurm, because ")


@PLAIN
@pytest.mark.parametrize(
    "outer",
    [
        ["salloc", "-N3", "--gpus=6", "--ntasks-per-node=2"],
        ["salloc", "-N3", "--gpus-per-task=1", "--ntasks-per-node=2"],
        ["srun", "-N3", "--ntasks-per-node=2"],
    ],
)
def test_inside_an_allocation_no_flag_is_needed(cluster, outer):
    outcome = cluster("run --json", cluster.plan(), prefix=outer, program=cluster.installed())
    assert (outcome.code, sweeps(outcome, "multi-node")[0]["nodes"]) == (0, NODES[:3])
    assert "on slurm, because this is inside job" in outcome.err
    assert all(node["gpus_limited_by"] in ("CUDA_VISIBLE_DEVICES=0,1", None) for node in outcome.json["nodes"])
    assert outer[0] == "srun" or outcome.json["nodes"][0]["gpus_limited_by"]


@PLAIN
@pytest.mark.parametrize(
    "words, message",
    [
        ("run", "--nodes N or --nodes all, or this machine with --on local"),
        ("run --hosts node01", "choose with --on ssh or --on slurm"),
        ("run --on slurm --hosts node[01,09]", "Slurm has no node node09"),
        ("run --nodes 2 --partition nope", "invalid partition"),
        ("run --nodes all --partition nope", "no node is left to test in the partition nope"),
        ("run --nodes 2 --slurm-options=--nonsense", "nonsense"),
        ("run --nodes 2 --partition nope --detach", "invalid partition"),
        ("render --nodes 2 --on ssh", "--on ssh has nothing to render"),
    ],
)
def test_a_wrong_or_unclear_call_is_refused(cluster, words, message):
    outcome = cluster(words)
    assert outcome.code == 2 and message in outcome.err, outcome.err


@PLAIN
def test_nodes_all_takes_every_available_node_and_lists_the_others(cluster):
    slurm(cluster, "scontrol", "update", "NodeName=node02", "State=DRAIN", "Reason=bad | cable")
    other = occupy(cluster, "-wnode04")
    outcome = cluster("run --nodes all --json", cluster.plan())
    slurm(cluster, "scancel", other)
    assert (outcome.code, named(outcome)) == (3, [("node-unavailable", "node02"), ("node-unavailable", "node04")])
    assert "drained: bad | cable" in outcome.evidence and "allocated" in outcome.evidence
    assert outcome.json["coverage"]["nodes"]["untested"] == ["node02", "node04"]
    assert sweeps(outcome, "multi-node")[0]["nodes"] == ["node01", "node03"]


@PLAIN
def test_nodes_all_takes_every_node_of_a_reservation(cluster):
    slurm(
        cluster,
        "scontrol",
        "create",
        *"reservation ReservationName=burn StartTime=now Duration=10 Users=root Nodes=node[03-04]".split(),
    )
    try:
        outcome = cluster("run --nodes all --reservation burn --only hello --json")
    finally:
        wait_until(lambda: cluster.lab.run(None, "scontrol", "delete", "reservation=burn").returncode == 0)
    assert (outcome.code, [node["name"] for node in outcome.json["nodes"]]) == (0, NODES[2:])


@pytest.mark.parametrize("end", ["granted", "timeout", "killed"])
def test_a_queued_run_says_why_it_waits(cluster, end):
    other = occupy(cluster, "-wnode01")
    process = cluster.start(
        *"run --nodes 4 --only hello --json --timeout".split(), "3s" if end == "timeout" else "100s"
    )
    assert any(b"is queued: other jobs are using the nodes (Resources)" in line for line in process.stderr)
    if end == "killed":
        os.killpg(process.pid, signal.SIGKILL)
    if end != "granted":
        wait_until(lambda: not job(cluster))
    slurm(cluster, "scancel", other)
    outcome = cluster.finish(process)
    assert outcome.code == {"granted": 0, "timeout": 3, "killed": -9}[end]
    assert end != "timeout" or named(outcome) == [("time-limit", "")]


@PLAIN
@pytest.mark.parametrize(
    "steps, state", [(1, None), (64, None), (64, "NoResp"), pytest.param(1, "DOWN", marks=THOROUGH)]
)
def test_a_node_that_is_dead_before_its_step_is_named(cluster, steps, state):
    held = ["salloc", "-N4", "--no-kill", "sh", "-c", 'echo held >&2; read go; exec "$@"', "sh"]
    process = cluster.start("run", "--json", cluster.plan(slurm={"steps": steps}), prefix=held)
    assert b"held\n" in process.stderr
    cluster.lab.kill("node02")
    if state:
        slurm(cluster, "scontrol", "update", "NodeName=node02", f"State={state}", "Reason=lost")
    outcome = cluster.finish(process, b"\n")
    assert (outcome.code, named(outcome)) == (1, [("node-unreachable", "node02")])
    assert sweeps(outcome, "multi-node")[0]["nodes"] == ["node01", "node03", "node04"]


@pytest.mark.parametrize("node, steps", [("node01", 64), pytest.param("node03", 64, marks=THOROUGH), ("node03", 2)])
def test_the_job_outlives_the_loss_of_a_node(cluster, node, steps):
    process = start(cluster, slurm={"steps": steps})
    cluster.lab.kill(node)
    slurm(cluster, "scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")
    outcome = cluster.finish(process)
    assert (outcome.code, outcome.json["coverage"]["nodes"]["bad"]) == (1, [node]), named(outcome)
    assert set(sweeps(outcome, "multi-node")[-1]["nodes"]) >= {"node02", "node01" if node == "node03" else "node03"}


@PLAIN
def test_a_node_is_not_blamed_when_another_node_of_its_step_fails(cluster):
    process = start(cluster, slurm={"steps": 2})
    os.kill(cluster.pids("node03", "agent")[0], signal.SIGSTOP)
    cluster.lab.kill("node04")
    slurm(cluster, "scontrol", "update", "NodeName=node04", "State=DOWN", "Reason=lost")
    outcome = cluster.finish(process)
    assert (outcome.code, sorted(named(outcome))) == (1, [("connection-lost", "node03"), ("node-lost", "node04")])


@THOROUGH
def test_a_step_that_hangs_as_a_whole_blames_none_of_its_nodes(cluster):
    process = start(cluster, slurm={"steps": 2})
    for pid in cluster.pids("node03", "agent") + cluster.pids("node04", "agent"):
        os.kill(pid, signal.SIGSTOP)
    outcome = cluster.finish(process)
    assert (outcome.code, named(outcome)) == (3, [("connection-lost", node) for node in NODES[2:]])


def end_job(cluster, how):
    if how == "preempted":
        slurm(cluster, "scancel", occupy(cluster, "-purgent", "-wnode02"))
    elif how == "time-limit":
        slurm(cluster, "scontrol", "update", f"JobId={job(cluster)}", "EndTime=now+2")
    else:
        slurm(cluster, "scancel", job(cluster))


@pytest.mark.parametrize("cause", ["preempted", pytest.param("time-limit", marks=THOROUGH), "interrupted"])
def test_a_job_that_slurm_ends_blames_no_node(cluster, cause):
    process = start(cluster, multi_node=ENDLESS)
    end_job(cluster, cause)
    outcome = cluster.finish(process)
    assert (outcome.code, named(outcome), len(sweeps(outcome, "single-node"))) == (3, [(cause, "")], 4)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_command_that_is_interrupted_or_killed_gives_its_job_back(cluster, number):
    process = start(cluster, multi_node=ENDLESS)
    os.killpg(process.pid, number)
    assert cluster.finish(process).code == (3 if number == signal.SIGINT else -9)
    wait_until(lambda: not job(cluster))


def test_the_rendered_script_runs_through_sbatch(cluster):
    comment = 'it\'s "odd" # \\ $(x)'
    slurm(cluster, "scontrol", "update", "NodeName=node04", "State=DRAIN", "Reason=$(touch pwned)")
    outcome = cluster(
        "render --nodes all --out o --env API_TOKEN=hunter2 --env NCCL_DEBUG=WARN --account",
        comment,
        cluster.plan(),
        program=cluster.installed(),
    )
    assert outcome.code == 0 and "hunter2" not in outcome.out
    cluster.env["API_TOKEN"] = "hunter2"
    submitted = slurm(cluster, "sbatch", "--parsable", "--hold", cluster.write("job.sh", outcome.out))
    assert slurm(cluster, "squeue", "-h", "-j", submitted, "-o%a") == comment
    slurm(cluster, "scontrol", "release", submitted)
    wait_until(lambda: not job(cluster))
    saved = cluster("report o --json")
    assert (saved.code, named(saved)) == (3, [("node-unavailable", "node04")]) and "$(touch pwned)" in saved.evidence
    assert sweeps(saved, "multi-node")[0]["nodes"] == NODES[:3] and not (cluster.folder / "pwned").exists()
    assert saved.json["request"]["plan"]["env"]["API_TOKEN"] == "(not recorded)"


def await_job_end(cluster):
    wait_until(lambda: not job(cluster))


@PLAIN
def test_a_second_job_that_cannot_run_does_not_show_the_first_jobs_pass(cluster):
    script = cluster("render --nodes 1 --only hello --out o --env API_TOKEN=hunter2", program=cluster.installed()).out
    slurm(cluster, "sbatch", "--export=ALL,API_TOKEN=hunter2", cluster.write("job.sh", script))
    await_job_end(cluster)
    assert cluster("report o").code == 0
    slurm(cluster, "sbatch", "--output=second.log", "job.sh")
    await_job_end(cluster)
    assert "needs the variable API_TOKEN from its environment" in (cluster.folder / "second.log").read_text()
    (earlier,) = (cluster.folder / "o").iterdir()
    assert (cluster("report o").code, cluster("report", earlier).code) == (2, 0)


@PLAIN
@pytest.mark.parametrize("least_busbw, code", [(1e-6, 0), (1e6, 1)])
def test_a_requeued_job_tests_again_unless_it_had_found_a_fault(cluster, least_busbw, code):
    flags = f"--nodes 1 --only hello,single-node --min-busbw {least_busbw} --slurm-options=--requeue --out o"
    script = cluster(f"render {flags}", cluster.plan(), program=cluster.installed()).out
    submitted = slurm(cluster, "sbatch", "--parsable", cluster.write("job.sh", script))
    await_job_end(cluster)
    first = cluster("report o --json").json["request"]["started"]
    ended = int(time.time())
    wait_until(
        lambda: int(time.time()) > ended
    )  # slurmd refuses a job in the second in which it revoked its credential
    slurm(cluster, "scontrol", "requeue", submitted)
    slurm(cluster, "scontrol", "update", f"JobId={submitted}", "StartTime=now")
    await_job_end(cluster)
    second = cluster("report o --json")
    log = (cluster.folder / f"slurm-{submitted}.out").read_text()
    assert second.code == code and (second.json["request"]["started"] == first) == bool(code), log
    assert ("had found a fault when it was requeued" in log) == bool(code)


@PLAIN
def test_a_queued_job_owns_its_folder_even_against_another_job(cluster):
    other = occupy(cluster, "-wnode01")
    assert cluster("run --hosts node01 --on slurm --nodes 1 --only hello --detach --out o").code == 0
    outcome = cluster("run --on local --only hello --out o", SLURM_JOB_ID=other)
    assert outcome.code == 2 and "has a detached run" in outcome.err
    slurm(cluster, "scancel", other)
    assert cluster("collect o --wait").code == 0


def test_a_detached_job_is_watched_and_collected(cluster):
    other = occupy(cluster, "-wnode01")
    submitted = cluster("run --nodes 4 --detach --json --out 50%d", cluster.plan()).json
    assert submitted["job"] == job(cluster) and "is queued" in cluster("status 50%d").out
    slurm(cluster, "scancel", other)
    outcome = cluster("collect 50%d --wait --json")
    assert (outcome.code, sweeps(outcome, "multi-node")[0]["nodes"]) == (0, NODES)
    assert {path.name for path in (cluster.folder / "50%d").iterdir()} == {
        *("good-nodes.txt", "bad-nodes.txt", "undecided-nodes.txt"),
        "journal.jsonl",
        "logs",
        "junit.xml",
        "report.html",
        "report.md",
        "result.json",
        "slurm.log",
    }


@pytest.mark.parametrize("cause", ["interrupted", "preempted", "node-lost"])
def test_a_detached_job_that_is_ended_keeps_what_it_measured(cluster, cause):
    assert cluster("run --nodes 4 --detach --out o", cluster.plan(multi_node=ENDLESS)).code == 0
    cluster.await_check("o", "multi-node")
    if cause == "preempted":
        end_job(cluster, cause)
    if cause == "node-lost":
        cluster.lab.kill("node01")
        slurm(cluster, "scontrol", "update", "NodeName=node01", "State=DOWN", "Reason=lost")
    outcome = cluster("cancel o --json" if cause == "interrupted" else "collect o --wait --json")
    assert named(outcome) == (
        [("node-lost", "node01"), ("run-truncated", "")] if cause == "node-lost" else [(cause, "")]
    )
    assert (outcome.code, len(sweeps(outcome, "single-node"))) == (
        {"interrupted": 0, "preempted": 3, "node-lost": 1}[cause],
        4,
    )


@PLAIN
def test_a_detached_job_takes_its_baseline_along(cluster, tmp_path):
    """The nodes cannot see the baseline's folder. The baseline is a thousand times as fast as the lab's links."""
    call = ["run --nodes 2 --only multi-node", cluster.plan()]
    result = cluster(*call, "--json").json
    result["benchmarks"][0]["busbw_gbs"] *= 1000
    (tmp_path / "result.json").write_text(json.dumps(result))
    assert cluster(*call, "--detach", "--out", "o", "--baseline", tmp_path).code == 0
    (tmp_path / "result.json").unlink()
    assert named(cluster("collect o --wait --json")) == [("baseline-missed", "")]


@PLAIN
def test_a_detached_job_whose_folder_is_not_shared_says_so(cluster, tmp_path):
    assert cluster("run --nodes 1 --detach --out", tmp_path / "o").code == 0
    outcome = cluster("collect --wait", tmp_path / "o")
    for node in NODES:  # a newer Slurm makes the folder for its own log
        shutil.rmtree(cluster.lab.path(node, "/".join(tmp_path.parts[1:3])), ignore_errors=True)
    assert outcome.code == 3 and "a file system that the nodes share" in outcome.err


@PLAIN
def test_the_image_is_passed_to_pyxis(cluster):
    outcome = cluster("run --nodes 1 --only hello --json --image nvcr.io#nvidia/pytorch:25.06-py3 --mounts /a:/b")
    assert (outcome.code, outcome.causes) == (3, ["launch-failed"])
    assert "unrecognized option '--container-image=nvcr.io#nvidia/pytorch:25.06-py3'" in outcome.evidence


@PLAIN
def test_bench_and_a_dry_run_take_nodes(cluster):
    outcome = cluster("bench all_reduce -b 4K -e 4K --nodes 3 --json", cluster.plan())
    assert (outcome.code, len(outcome.sweep["nodes"])) == (0, 3)
    outcome = cluster("run --nodes 2 --dry-run")
    assert outcome.code == 0 and "2 of the 2 nodes that answered have the libraries" in outcome.out


@PLAIN
def test_a_job_that_is_smaller_than_was_asked_does_not_pass(cluster):
    outcome = cluster("run --nodes 3 --slurm-options=-N2 --only hello --json")
    assert (outcome.code, named(outcome)) == (3, [("coverage-short", "")])


@PLAIN
def test_a_busy_controller_is_asked_again(cluster):
    busy = "echo 'srun: error: Unable to confirm allocation for job 1: Socket timed out on send/recv operation' >&2"
    script = f'#!/bin/sh\nmkdir {cluster.folder}/once 2>/dev/null && {{ {busy}; exit 1; }}\nexec /usr/bin/srun "$@"\n'
    (cluster.folder / cluster.write("bin/srun", script)).chmod(0o755)
    assert cluster("run --nodes 2 --only hello", prefix=["env", f"PATH={cluster.folder}/bin:/usr/bin:/bin"]).code == 0
    assert (cluster.folder / "once").exists()


def filter_srun_messages(cluster, action):
    """The prefix for an srun that runs `action` before it prints that a step was cancelled."""
    loop = f'while read -r line; do case $line in *CANCELLED*) {action} ;; esac; echo "$line"; done'
    script = f'#!/bin/sh\n{{ /usr/bin/srun "$@" 2>&1 >&3 | {loop} >&2; }} 3>&1\n'
    (cluster.folder / cluster.write("bin/srun", script)).chmod(0o755)
    return ["env", f"PATH={cluster.folder}/bin:/usr/bin:/bin"]


@pytest.mark.parametrize("action", [":", "sleep 2.5", "continue"], ids=["at once", "late", "message lost"])
def test_a_step_that_is_cancelled_blames_no_hardware(cluster, action):
    process = start(cluster, prefix=filter_srun_messages(cluster, action))
    steps = dict(line.split() for line in slurm(cluster, "squeue", "-h", "--steps", "-o%N %i").splitlines())
    slurm(cluster, "scancel", steps["node02"])
    outcome = cluster.finish(process)
    assert (outcome.code, named(outcome)) == (3, [("connection-lost", "node02")])


@THOROUGH
def test_a_job_that_is_suspended_for_a_while_blames_no_node(cluster):
    process = start(cluster, multi_node=SLOWER)
    slurm(cluster, "scontrol", "suspend", job(cluster))
    assert any(b"checking which nodes still answer" in line for line in process.stderr)
    slurm(cluster, "scontrol", "resume", job(cluster))
    outcome = cluster.finish(process)
    assert outcome.json["coverage"]["nodes"]["bad"] == [] and sweeps(outcome, "multi-node")[-1]["nodes"] == NODES


def test_an_srun_that_hangs_does_not_outlive_a_command_that_was_killed(cluster):
    script = f"#!/bin/sh\n: >{cluster.folder}/called\nexec sleep 300\n"
    (cluster.folder / cluster.write("bin/srun", script)).chmod(0o755)
    process = cluster.start("run", "--nodes", "1", prefix=["env", f"PATH={cluster.folder}/bin:/usr/bin:/bin"])
    wait_until((cluster.folder / "called").exists)
    process.kill()
    assert cluster.finish(process).code == -9
    cluster.assert_clean()
