"""Tests of `bench` over NCCL, on all GPUs of the machine and with several ranks that share one GPU."""

import os
import signal

import pytest
from harness import COLLECTIVES, OPS, TYPES, wait_until

# These sweeps check results. They are too small, or share a GPU, so their speed is not judged.
UNJUDGED = {"sweep-too-small", "single-rank", "no-expectation", "latency-high"}
ENDLESS = "bench all_reduce -b 256K -e 256K -n 20 -N 0 -T 5"


def assert_correct(outcome):
    assert outcome.sweep["complete"] and outcome.sweep["backend"] == "nccl", outcome.evidence
    assert {row["out_of_place"]["wrong"] for row in outcome.sweep["rows"]} == {0}, outcome.evidence
    assert {row["in_place"]["wrong"] for row in outcome.sweep["rows"]} <= {0, None}, outcome.evidence
    assert set(outcome.causes) <= UNJUDGED, outcome.evidence


def needs_nccl(node, version):
    if node["nccl_version"] < version:
        pytest.skip(f"it needs NCCL 2.{version // 100 % 100}")


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_every_type_and_operation_gives_right_results(shakedown, collective):
    ranks = 3 if collective == "all_reduce" else 2  # an average over three is not exact in every order
    ops = OPS if collective in ("all_reduce", "reduce_scatter", "reduce") else []
    outcome = shakedown.ranks(
        ranks, f"bench {collective} -b 4000 -e 4000 -n 1 -w 0 -T 30 -d all {'-o all' if ops else ''}"
    )
    assert_correct(outcome)
    rows = outcome.sweep["rows"]
    assert outcome.sweep["ranks"] == ranks and {row["type"] for row in rows} >= set(TYPES[:10])
    assert {(row["type"], row["op"]) for row in rows} >= {(kind, op) for kind in TYPES[:10] for op in ops}


@pytest.mark.parametrize(
    "flags, since",
    [("-G 2", 0), ("-m 3 -u 1 -z 1 -I 1 -M 1", 0), ("-y 1 -R 1 -z 3", 21900), ("-R 2 -x 1", 22700)],
)
def test_flags_between_ranks(shakedown, node, flags, since):
    needs_nccl(node, since)
    outcome = shakedown.ranks(2, f"bench all_reduce -b 8 -e 32M -f 2048 -n 3 -T 30 {flags}")
    assert_correct(outcome)
    timing = outcome.sweep["rows"][-1]["out_of_place"]
    assert len(timing["rank_time_us"]) == 2 and timing["iterations"]["p50_us"] > 0
    assert [route["transports"] for route in outcome.sweep["routes"]] == [["sockets"]]


@pytest.mark.parametrize("flags", ["-g {n} -G 2", "-t {n} -p 1 -z 3 -I 1", "--ranks {n} -m 3 -u 1"])
def test_ways_to_drive_all_gpus(shakedown, node, flags):
    count = len(node["gpus"])
    outcome = shakedown(f"bench all_reduce -b 8 -e 128K -f 128 -n 3 {flags.format(n=count)}")
    assert_correct(outcome)
    assert [device["ordinal"] for device in outcome.sweep["devices"]] == list(range(count))
    assert len(outcome.sweep["rows"][-1]["out_of_place"]["rank_time_us"]) == count


def test_the_largest_size_is_cut_to_what_memory_holds(shakedown, node):
    outcome = shakedown("bench broadcast -b 1T -e 1T -n 1 -w 0")
    assert_correct(outcome)
    assert 0 < outcome.sweep["rows"][0]["bytes"] <= outcome.sweep["memory_limit_bytes"]
    assert outcome.sweep["memory_limit_bytes"] < node["gpus"][0]["memory_bytes"] / 3


def test_two_ranks_of_one_node_on_one_gpu_are_refused(shakedown):
    assert shakedown("bench all_reduce -b 8 -e 8 --ranks 2", NCCL_TESTS_DEVICE=0).causes == ["duplicate-gpu"]


@pytest.mark.parametrize("number, cause", [(signal.SIGKILL, "rank-crashed"), (signal.SIGSTOP, "rank-hung")])
def test_a_rank_that_dies_or_stops_fails_the_sweep(shakedown, number, cause):
    first, second = shakedown.start_ranks(2, ENDLESS)
    wait_until(lambda: any(record["fact"] == "row" for record in first.journal()), seconds=60)
    devices = [record["devices"] for record in first.journal() if record.get("devices")][-1]
    os.kill(devices[1]["pid"], number)
    outcome = first.finish()
    second.finish()
    assert outcome.code == 1 and set(outcome.causes) - UNJUDGED == {cause}, outcome.evidence
