"""NCCL's settings that come from the node and not from the plan, on the stand-in."""

import os

import pytest
from gpu_nodes import SWEEP
from yaml import dump

# The stand-in never reaches this figure for NVLS, so a sweep that is expected to reach it fails.
WITH_NVLS = """gpus: [{name: Stand-in, match: Stand-in, nvlink_gbs: 100, ring_busbw_gbs: 0.000001, nvls_busbw_gbs: [50],
                       peak_from_bytes: 256K}]"""


def run(gpus, *flags, **env):
    plan = gpus.write("plan.yaml", dump({"hang_timeout": "20s", "single-node": SWEEP}))
    return gpus("run --only single-node --json --out out --plan", plan, *flags, **env)


@pytest.fixture
def nvls(gpus):
    gpus.write("data/hardware.yaml", WITH_NVLS)
    gpus.env.update(SHAKEDOWN_DATA="data", STANDIN_GPUS="5")
    return gpus


def nvls_finding(outcome):
    assert outcome.code == 0 and outcome.sweep["expected"]["busbw_gbs"] == 0.000001
    (finding,) = (finding for finding in outcome.json["findings"] if finding["cause"] == "nvls-off")
    return finding


@pytest.mark.parametrize("setting", ["NCCL_NVLS_ENABLE=0", "NCCL_ALGO=Ring"])
def test_nvls_that_nccl_conf_turns_off_is_named_with_its_line(nvls, setting):
    nvls.write("root/etc/nccl.conf", f"# the site's settings\n{setting}\n")
    finding = nvls_finding(run(nvls))
    assert finding["status"] == "warn" and f"/etc/nccl.conf:2 sets {setting}" in finding["evidence"]


def test_the_environment_comes_before_nccl_conf(nvls):
    nvls.write("root/etc/nccl.conf", "NCCL_NVLS_ENABLE=0\n")
    assert run(nvls, "--env", "NCCL_NVLS_ENABLE=1").sweep["expected"]["busbw_gbs"] == 50


def test_nvls_that_the_plan_turns_off_is_only_noted(nvls):
    assert nvls_finding(run(nvls, "--env", "NCCL_NVLS_ENABLE=0"))["status"] == "pass"


def test_a_machine_without_multicast_is_expected_to_reach_only_the_ring_bandwidth(nvls):
    finding = nvls_finding(run(nvls, STANDIN_FAULT="nomulticast:0"))
    assert finding["status"] == "warn" and "no multicast" in finding["evidence"]


def test_a_path_that_nccl_conf_turns_off_does_not_lower_what_is_expected(nvls):
    nvls.write("root/etc/nccl.conf", "NCCL_P2P_DISABLE=1\nNCCL_SHM_DISABLE=1\n")
    outcome = run(nvls)
    assert (outcome.code, outcome.sweep["expected"]["busbw_gbs"]) == (1, 50)


@pytest.mark.parametrize("level", ["WARN", "INFO"])
def test_a_debug_file_from_the_environment_neither_hides_the_path_nor_blocks_a_worker(gpus, level):
    """Soperator's plugin for Slurm sets it in every step, to a FIFO."""
    os.mkfifo(gpus.folder / "fifo")
    outcome = run(gpus, "--min-busbw", "1e-6", STANDIN_GPUS=2, NCCL_DEBUG=level, NCCL_DEBUG_FILE=gpus.folder / "fifo")
    assert outcome.code == 0 and outcome.sweep["routes"][0]["transports"] == ["nvlink"]


def test_the_plans_own_debug_file_gets_the_log(gpus):
    log = gpus.folder / "nccl.log"
    flags = ["--min-busbw", "1e-6", "--env", "NCCL_DEBUG=INFO", "--env", f"NCCL_DEBUG_FILE={log}"]
    assert run(gpus, *flags, STANDIN_GPUS=2).code == 0 and " via P2P/" in log.read_text()


def test_inherited_variables_that_keep_the_gpus_from_nvlink_fail(gpus):
    off = {"NCCL_P2P_DISABLE": 1, "NCCL_SHM_DISABLE": 1}
    outcome = run(gpus, "--min-busbw", "1e-6", STANDIN_GPUS=2, **off)
    assert (outcome.code, outcome.causes) == (1, ["transport-wrong"])
