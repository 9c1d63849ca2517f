"""shakedown as the ranks of a job that mpirun, srun or torchrun started."""

import os
import signal

import pytest
from cluster import ENDLESS, named, sweeps
from training import PYTHON, PYTHON_FOLDERS

LAB = {"nodes": 4, "rails": 1, "slurm": True, "folders": PYTHON_FOLDERS}
NODES = ["node01", "node02", "node03", "node04"]


def mpirun(slots, *more):
    return [
        "mpirun",
        "--allow-run-as-root",
        "-x",
        "LSAN_OPTIONS",
        "-np",
        str(4 * slots),
        "-H",
        ",".join(f"{node}:{slots}" for node in NODES),
        *more,
    ]


def test_run_under_mpirun_takes_one_agent_on_each_node(cluster):
    outcome = cluster("run --json", cluster.plan(), prefix=mpirun(2), program=cluster.installed())
    assert (outcome.code, named(outcome), sweeps(outcome, "multi-node")[0]["nodes"]) == (0, [], NODES)
    assert "on mpi, because mpirun started 8 ranks" in outcome.err
    assert {node["cpus"] for node in outcome.json["nodes"]} == {len(os.sched_getaffinity(0))}


@pytest.mark.parametrize(
    "starter, ranks",
    [
        (mpirun(4), 16),
        (mpirun(2, "--map-by", "node"), 8),
        (mpirun(1, "-x", "SHAKEDOWN_LIBPMIX=/nowhere", "-x", "MASTER_ADDR=node01"), 4),
        (["srun", "--mpi=pmix", "-N4", "-n8"], 8),
        (["srun", "--mpi=none", "-N4", "-n8"], 8),
    ],
)
def test_a_job_script_for_nccl_tests_works_with_only_the_name_changed(cluster, starter, ranks):
    link = cluster.folder / "all_reduce_perf"
    link.symlink_to(cluster.installed())
    outcome = cluster("-b 4K -e 16K -f 2 -g 1 -n 2", prefix=starter, program=link)
    assert (outcome.code, [row[0] for row in outcome.rows]) == (0, ["4096", "8192", "16384"]), outcome.err
    read = cluster("analyze - --json", stdin=outcome.out)
    assert [(sweep["ranks"], sweep["nodes"], sweep["out_of_bounds"]) for sweep in read.json["benchmarks"]] == [
        (ranks, NODES, 0)
    ]


def test_under_plain_srun_every_rank_has_the_variables_of_its_own_command_line(cluster):
    outcome = cluster(
        "bench all_reduce -e 8 -b 8 --json --env SHAKEDOWN_LIBFABRIC=/nowhere",
        prefix=["srun", "-N2"],
        program=cluster.installed(),
    )
    assert (outcome.code, named(outcome)) == (3, [("libfabric-missing", "node01"), ("libfabric-missing", "node02")])


@pytest.mark.parametrize(
    "prefix, words, message",
    [
        ([], "run --on mpi", "--on mpi works only when mpirun starts"),
        (mpirun(1), "run --hosts node01", "mpirun has chosen the nodes"),
        (mpirun(1), "run --detach", "--detach does not work inside a job"),
        (mpirun(1), "bench all_reduce --ranks 2", "mpirun has started the ranks"),
        (mpirun(1, "-x", "SHAKEDOWN_LIBPMIX=/nowhere"), "bench all_reduce", "set MASTER_ADDR"),
        (["env", "RANK=0", "WORLD_SIZE=2", "MASTER_ADDR=node01"], "run", "SHAKEDOWN_SECRET"),
    ],
)
def test_what_ranks_cannot_do_is_refused(cluster, prefix, words, message):
    outcome = cluster(words, prefix=prefix, program=cluster.installed())
    assert outcome.code != 0 and message in outcome.err and not outcome.rows


def test_ranks_that_cannot_reach_rank_0_blame_no_node(cluster):
    cluster.lab.block_ports("node01")
    outcome = cluster("bench all_reduce --json --node-timeout 1", prefix=["srun", "-N2"], program=cluster.installed())
    assert (outcome.code, named(outcome)) == (3, [("port-blocked", "")])


def start(cluster):
    process = cluster.start(
        "run", "--out", "o", cluster.plan(multi_node=ENDLESS), prefix=mpirun(1), program=cluster.installed()
    )
    cluster.await_check("o", "multi-node")
    return process


@pytest.mark.parametrize("node, findings", [("node03", {("node-lost", "node03")}), ("node01", set())])
def test_when_mpirun_ends_the_job_for_a_lost_node_the_journal_gives_the_report(cluster, node, findings):
    process = start(cluster)
    cluster.lab.kill(node)
    assert cluster.finish(process).code != 0
    cluster.assert_clean()
    saved = cluster("report o --json")
    assert {finding for finding in named(saved) if finding[1]} == findings
    assert (saved.code, len(sweeps(saved, "single-node"))) == (1 if findings else 3, 4)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ending_mpirun_blames_no_node_and_leaves_nothing(cluster, number):
    process = start(cluster)
    process.send_signal(number)
    cluster.finish(process)
    cluster.assert_clean()
    saved = cluster("report o --json")
    assert saved.code == 3 and not any(node for _, node in named(saved))


@pytest.mark.needs("pytorch")
def test_bench_is_a_rank_under_torchrun(cluster):
    # torchrun 1.13 does not start on Python 3.11 without --redirects and --tee.
    script = f"exec {PYTHON} -m torch.distributed.run --nnodes=2 --nproc_per_node=2 --node_rank=$SLURM_NODEID"
    script += ' --master_addr=node01 --redirects=2 --tee=2 --log_dir=logs --no_python "$@"'
    outcome = cluster(
        "bench all_reduce -b 4K -e 4K --min-busbw 0.000001 --json",
        prefix=["srun", "-N2", "sh", "-c", script, "sh"],
        program=cluster.installed(),
    )
    assert (outcome.code, outcome.sweep["ranks"], outcome.sweep["nodes"]) == (0, 4, NODES[:2]), outcome.err
    assert "on mpi, because torchrun started 4 ranks" in outcome.err
