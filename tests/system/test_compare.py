"""`compare`, and runs that are held against a baseline."""

import json
import shutil

import pytest
import yaml
from journals import SIZES, Journal, curve
from logs import make_log

plain_only = pytest.mark.plain_only


@pytest.fixture
def compare(shakedown):
    Journal().measure().save(shakedown, "before")
    return lambda later, *flags: shakedown("compare before", later.save(shakedown, "after"), *(flags or ["--json"]))


def shifts(outcome):
    return [(s["node"], s["test"], s["before"], s["after"], s["worse"]) for s in outcome.json["shifts"]]


@plain_only
def test_a_change_within_the_noise_passes(compare):
    outcome = compare(Journal(day=2).measure({"gpu001": 461}, together=365))
    assert (outcome.code, outcome.json["figures"], shifts(outcome), outcome.json["changes"]) == (0, 5, [], [])


@plain_only
def test_a_node_that_still_passes_but_got_slower_is_a_regression(compare, shakedown):
    later = Journal(day=2).measure({"gpu001": 450})
    outcome = compare(later)
    assert shakedown("report after").code == 0
    assert (outcome.code, shifts(outcome)) == (1, [("gpu001", "all_reduce on 8 ranks", 480, 450, True)])
    text = compare(later, "--format=text").out
    assert "gpu001: bus bandwidth of all_reduce on 8 ranks went from 480 GB/s to 450 GB/s, 6% worse" in text
    assert "| gpu001 | 480 | 450 | 6% | 5% |" in compare(later, "--format=markdown").out
    backwards = shakedown("compare after before")
    assert backwards.code == 0 and "the first run is newer than the second" in backwards.err


def test_what_befalls_every_node_is_told_once_and_what_is_better_passes(compare):
    later = Journal(day=2)
    outcome = compare(later.measure({name: 450 for name in later.names} | {"gpu002": 410}))
    assert [(s["node"], s["parts"], s["after"]) for s in outcome.json["shifts"]] == [("gpu002", 1, 410), (None, 4, 450)]
    outcome = compare(Journal(day=2).measure(together=410))
    assert (outcome.code, [shift[2:] for shift in shifts(outcome)]) == (0, [(380, 410, False)])


@plain_only
def test_a_noisy_figure_is_allowed_more(compare):
    def later(cv_percent):
        return Journal(day=2, checks=["single-node"], nodes=1).sweep(["gpu000"], 450, cv_percent=cv_percent)

    assert (compare(later(1)).code, compare(later(20)).code) == (1, 0)


def test_a_dip_at_middling_sizes_counts_if_it_is_more_than_one_size(compare):
    def dipping(*sizes):
        return Journal(day=2).measure(together=lambda size: curve(380)(size) * (0.6 if size in sizes else 1))

    assert compare(dipping(8 << 20)).code == 0
    outcome = compare(dipping(8 << 20, 32 << 20))
    assert outcome.code == 1 and outcome.json["shifts"][0]["bytes"] in (8 << 20, 32 << 20)


def test_other_nodes_are_held_against_the_median_and_shorter_sweeps_at_their_last_size(compare):
    later = Journal(["new1", "new2"], day=2, checks=["single-node"])
    outcome = compare(later.sweep(["new1"], 480, sizes=SIZES[:-1]).sweep(["new2"], 450))
    assert [shift[0] for shift in shifts(outcome)] == ["new2"]
    assert outcome.json["unmatched"] == ["multi-node: bus bandwidth of all_reduce on 32 ranks over 4 nodes"]


def test_sweeps_that_step_differently_are_compared_near_their_ends_or_not_at_all(shakedown):
    def save(name, busbw, *mebibytes):
        journal = Journal(nodes=1, checks=["single-node"])
        return journal.sweep(["gpu000"], busbw, sizes=[size << 20 for size in mebibytes]).save(shakedown, name)

    save("full", 480, 1, 512, 1024, 2048, 4096)
    later = [save("same", 480, 512, 2048, 8192), save("slower", 450, 512, 2048, 8192), save("apart", 480, 1, 3000)]
    assert [shakedown("compare full", name).code for name in later] == [0, 1, 3]


def test_drivers_firmware_serial_numbers_and_settings_are_listed(compare):
    later = Journal(day=2, env={"NCCL_ALGO": "Ring"})
    for node in later.nodes.values():
        node["driver"] = "580.65.06"
    for nic in later.nodes["gpu001"]["nics"][:2]:
        nic["firmware"] = "28.41.1000"
    later.nodes["gpu003"]["nics"][7]["guid"] = "another"
    outcome = compare(later.measure(), "--format=text")
    assert [line.split(None, 1)[1] for line in outcome.out.splitlines() if line.startswith("  changed")] == [
        "NCCL_ALGO went from unset to Ring",
        "gpu[000-003]: driver went from 570.86.15 to 580.65.06",
        "gpu001: firmware of mlx5_[0-1] went from 28.39.1002 to 28.41.1000",
        "gpu003: GUID of mlx5_7 went from gpu003-guid7 to another",
    ]
    assert outcome.code == 0


def test_what_was_not_measured_is_no_pass(compare, shakedown):
    lost = compare(Journal(day=2).incident("node-lost", "gpu003").measure(without=["gpu003"]))
    assert (lost.code, lost.json["failures"]) == (1, ["node-lost gpu003: so"])
    assert compare(Journal(day=2, checks=["hello"])).code == 3
    Journal(day=2).sweep(["gpu000"], 480).save(shakedown, "cut", "interrupted", ended=["hello"])
    outcome = shakedown("compare before cut")
    assert outcome.code == 3 and "cut is incomplete (interrupted)" in outcome.out


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("compare before", "needs the folders of two runs"),
        ("compare before nowhere", "nowhere is not a run's folder"),
        ("compare before before --format csv", "only text, json or markdown"),
        ("run --baseline nowhere", "--baseline: nowhere is not a run's folder"),
        ("render --offline --platform tcp --image x --nodes 2 --baseline failed", "can't be a baseline"),
    ],
)
@plain_only
def test_wrong_calls(compare, shakedown, call, said):
    Journal().measure({"gpu001": 100}).save(shakedown, "failed")
    outcome = shakedown(call)
    assert outcome.code == 2 and said in outcome.err


# Baselines


def analyze(shakedown, flags, *args, **log):
    return shakedown(f"analyze - {flags}", stdin=make_log(*args, **log))


def test_a_baseline_fails_what_the_model_would_pass(shakedown):
    assert analyze(shakedown, "--out accepted", 490).code == analyze(shakedown, "", 460).code == 0
    assert analyze(shakedown, "--baseline accepted", 470).code == 0
    outcome = analyze(shakedown, "--baseline accepted --json --out o", 460)
    assert (outcome.code, outcome.causes, outcome.json["findings"][0]["node"]) == (1, ["baseline-missed"], "gpu000")
    assert outcome.json["coverage"]["nodes"]["bad"] == ["gpu000"] and not outcome.json["findings"][0]["drainable"]
    assert "Compared with the baseline" in (shakedown.folder / "o/report.html").read_text()

    shutil.rmtree(shakedown.folder / "accepted")
    (shakedown.folder / "o/result.json").unlink()
    assert shakedown("report o --json").json == outcome.json


def test_a_baseline_that_does_not_fit_is_no_pass(shakedown):
    analyze(shakedown, "--out accepted", 480)
    outcome = analyze(shakedown, "--baseline accepted --json", 360, collective="all_gather")
    assert (outcome.code, outcome.causes) == (3, ["baseline-unmatched"])


def speed_up(path, factor):
    result = json.loads(path.read_text())
    for sweep in result["benchmarks"]:
        sweep["busbw_gbs"] *= factor
    path.write_text(json.dumps(result))


@pytest.mark.slow
@plain_only
def test_a_live_run_and_its_retest_are_held_against_it(gpus):
    run = "run --only hello,single-node --min-busbw 1e-6 --json"
    assert gpus(f"{run} --out accepted", STANDIN_GPUS=2).code == 0
    speed_up(gpus.folder / "accepted/result.json", 1000)
    outcome = gpus(f"{run} --baseline accepted --out o --env NCCL_ALGO=Ring", STANDIN_GPUS=2)
    assert [finding["cause"] for finding in outcome.json["findings"]] == ["baseline-missed", "baseline-changed"]
    assert "NCCL_ALGO went from unset to Ring" in outcome.evidence
    shutil.rmtree(gpus.folder / "accepted")
    assert gpus("run --retest o --json", STANDIN_GPUS=2).causes == ["baseline-missed"]


@plain_only
def test_a_rendered_run_carries_its_baseline_however_large_the_cluster(shakedown):
    large = Journal(700, checks=["hello", "single-node"])
    large.measure({name: 490 + n % 10 for n, name in enumerate(large.names)} | {"gpu699": 460}).save(shakedown, "big")
    manifests = shakedown("render --offline --platform tcp --image x --nodes 2 --baseline big").out
    files = next(part["data"] for part in yaml.safe_load_all(manifests) if part["kind"] == "ConfigMap")
    assert len(manifests) < 500_000
    shutil.rmtree(shakedown.folder / "big")
    plan = json.loads(files["plan.json"])
    shakedown.write("plan.json", json.dumps({"accepted": plan["accepted"]}))

    def causes(node, busbw):
        log = make_log(busbw).replace("gpu000", node)
        return shakedown("analyze - --plan plan.json --json", stdin=log).causes

    # The node that was accepted as slow is held against itself, and any other against the median.
    assert (causes("gpu699", 460), causes("gpu005", 460), causes("new", 460)) == ([], *[["baseline-missed"]] * 2)
