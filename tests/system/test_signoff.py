"""`report DIR...`: a fault is cleared only by a retest that measured that part, on the same terms."""

import json

import pytest
from harness import REPO
from journals import Journal

plain_only = pytest.mark.plain_only

SLOW = ["bandwidth-low", "gpu-slow"]
SOME = ["gpu000", "gpu001", "gpu002", "gpu005"]


def findings(outcome):
    return [(f["cause"], f["node"]) for f in outcome.json["findings"] if f["severity"] != "info"]


def story(outcome, cause):
    repair = next(repair for repair in outcome.json["history"]["repairs"] if repair["cause"] == cause)
    return [(event["run"], event["turn"]) for event in repair["events"]], repair["events"][-1]["detail"]


@pytest.fixture
def join(shakedown):
    def joined(*journals):
        folders = [journal.save(shakedown, f"run{n}") for n, journal in enumerate(journals)]
        return shakedown("report --json", *folders)

    return joined


def one_slow(**plan):
    return Journal(8, **plan).measure({"gpu005": 200})


@plain_only
def test_a_real_fault_its_retests_and_the_sign_off(gpus):
    gpus.add_pci_gpus(2)
    gpus.env["STANDIN_GPUS"] = "2"
    first = gpus("run --only hello,doctor,single-node --min-busbw 1e-6 --json --out first", STANDIN_FAULT="wrong:1")
    assert first.blamed == [("wrong-results", "gpu1")]
    assert gpus("run --retest first --out same", STANDIN_FAULT="wrong:1").code == 1
    assert gpus("run --retest first --only hello --out idle").code == 3
    assert gpus("report first same").code == 1
    assert gpus("run --retest same --out mended", STANDIN_REPLACED=1).code == 0

    outcome = gpus("report first same mended --json --out signoff")
    assert (outcome.code, outcome.json["coverage"]["gpus"]["bad"]) == (0, [])
    assert story(outcome, "wrong-results")[0] == [(0, "found"), (1, "found"), (2, "cleared")]
    assert [sweep["status"] for sweep in outcome.json["benchmarks"]] == ["pass"]
    assert "2 retests cleared 1 of 1 fault" in outcome.json["summary"]
    page = (gpus.folder / "signoff/report.html").read_text()
    assert "Run 3 cleared it. It passed single-node with a new part" in page and "serial standin-0001" in page
    assert (
        gpus("report signoff --json").json == outcome.json == json.loads(gpus("report signoff/result.json --json").out)
    )
    assert "wrong-results on " in gpus("report signoff").out


@pytest.mark.slow
@plain_only
def test_a_gpu_that_fades_under_load_is_not_cleared_by_a_shorter_load(gpus):
    gpus.env["STANDIN_GPUS"] = "4"
    assert gpus("run --only hello,gpu --out first", STANDIN_FAULT="fade:2").code == 1
    brief = gpus.write("brief.yaml", "gpu: {load: 2s}")
    assert gpus(f"run --only hello,gpu --plan {brief} --out brief", STANDIN_FAULT="fade:2").code == 0
    assert "had easier or different settings: gpu.load is" in gpus("report first brief").out
    assert gpus("run --retest first --out blind", STANDIN_FAULT="blind:2").code == 0
    assert "did not pass the sensors on" in gpus("report first blind").out
    assert gpus("run --retest first --out mended").code == 0
    outcome = gpus("report first brief mended --json")
    assert (outcome.code, {gpu["status"] for gpu in outcome.json["gpus"]}) == (0, {"pass"})


def test_the_sign_off_has_each_parts_latest_figures_and_what_was_swapped(join, shakedown):
    retest = Journal(SOME, day=2)
    retest.nodes["gpu005"]["nics"][0]["guid"] = "new"
    outcome = join(retest.measure({"gpu005": 477}), one_slow())
    assert (outcome.code, [run["folder"] for run in outcome.json["history"]["runs"]]) == (0, ["run1", "run0"])
    alone = {s["nodes"][0]: s["busbw_gbs"] for s in outcome.json["benchmarks"] if s["check"] == "single-node"}
    assert alone == {f"gpu00{n}": 477 if n == 5 else 480 for n in range(8)}
    assert outcome.json["summary"].startswith("8 of 8 nodes and 64 of 64 GPUs tested")
    assert story(outcome, "bandwidth-low")[1].endswith("all_reduce on 8 ranks is 477 GB/s")
    assert "GUID of mlx5_0 went from gpu005-guid0 to new" in shakedown("report run0 run1 --format markdown").out
    assert shakedown("report run0 run1 --out signoff").code == 0
    assert shakedown("render --offline --platform tcp --image x --nodes 2 --baseline signoff").code == 0


def without_a_gpu():
    retest = Journal(["gpu005"], day=2, checks=["hello", "single-node"])
    retest.nodes["gpu005"]["gpus"].pop()
    return retest.measure()


@pytest.mark.parametrize(
    ("retest", "lack"),
    [
        (lambda: Journal(SOME[:3], day=2).measure(), "did not include gpu005"),
        (lambda: Journal(SOME, day=2, checks=["hello", "multi-node"]).measure(), "did not run single-node"),
        (lambda: Journal(SOME, day=2).measure(without=["gpu005"]), "did not pass all_reduce on gpu005"),
        (lambda: Journal(["gpu005"], day=2).sweep(["gpu005"], 360, "all_gather"), "did not pass all_reduce"),
        (lambda: Journal(["gpu005"], day=2).sweep(["gpu005"], 480, complete=False), "found run-truncated"),
        (
            lambda: Journal(SOME, day=2, expect={"min_busbw_gbs": 1}).measure(),
            "expect.min_busbw_gbs is 1, but was not set",
        ),
        (lambda: Journal(SOME, day=2, **{"single-node": {"iters": 1}}).measure(), "single-node.iters is 1, but was"),
        (lambda: Journal(SOME, day=2, backend="host").measure(), "backend is host, but was"),
        (without_a_gpu, "saw 7 of the 8 GPUs of gpu005"),
    ],
)
@plain_only
def test_a_retest_that_did_not_really_measure_the_part_clears_nothing(join, retest, lack):
    outcome = join(one_slow(), retest())
    assert outcome.code == 1 and ("bandwidth-low", "gpu005") in findings(outcome)
    assert outcome.json["coverage"]["nodes"]["bad"] == ["gpu005"]
    assert lack in story(outcome, "bandwidth-low")[1]


@plain_only
def test_a_pass_before_the_fault_clears_nothing_and_a_fault_may_come_back(join):
    assert join(one_slow(day=3), Journal(SOME, day=2).measure()).code == 1
    outcome = join(one_slow(), Journal(SOME, day=2).measure(), Journal(SOME, day=3).measure({"gpu005": 200}))
    assert (outcome.code, findings(outcome)) == (1, [("bandwidth-low", "gpu005")])
    assert story(outcome, "bandwidth-low")[0] == [(0, "found"), (1, "cleared"), (2, "found")]


@plain_only
def test_a_partner_that_fails_in_the_retest_fails_the_sign_off(join):
    outcome = join(one_slow(), Journal(SOME, day=2).measure({"gpu001": 200}))
    assert (outcome.code, findings(outcome)) == (1, [("bandwidth-low", "gpu001")])


def test_a_node_that_was_absent_owes_every_check(join):
    first = Journal(8).incident("node-unreachable", "gpu005").measure(without=["gpu005"])
    first.nodes["gpu005"] = {"fact": "node", "name": "gpu005"}
    outcome = join(first, Journal(SOME, day=2, checks=["hello"]))
    assert (outcome.code, findings(outcome)) == (3, [("retest-needed", "gpu005")] * 2)
    assert outcome.json["coverage"]["nodes"]["undecided"] == ["gpu005"]
    lax = Journal(SOME, day=2, expect={"single-node": {"min_busbw_gbs": 1}}).measure({"gpu005": 401})
    assert findings(join(first, lax)) == [("retest-needed", "gpu005")]
    assert join(first, Journal(SOME, day=2).measure()).code == 0


def test_a_fault_of_no_node_needs_them_all(join):
    first = Journal(8).measure(together=150)
    outcome = join(first, Journal(SOME, day=2).measure())
    assert outcome.code == 1 and story(outcome, "bandwidth-low")[1] == "did not include gpu003"
    narrow = Journal(8, day=2, checks=["hello", "multi-node"]).sweep(SOME, 380)
    assert story(join(first, narrow), "bandwidth-low")[1] == "ran multi-node on fewer nodes"
    outcome = join(first, Journal(8, day=2, checks=["hello", "multi-node"]).measure())
    assert (outcome.code, len(outcome.json["coverage"]["nodes"]["good"])) == (0, 8)


@plain_only
def test_a_fault_that_shows_against_peers_needs_healthy_ones(join):
    first = Journal(8).incident("node-slow", "gpu005", "multi-node").measure(without=["gpu005"])
    pair = Journal(["gpu004", "gpu005"], day=2).measure(together=480)
    assert "too few healthy nodes" in story(join(first, pair), "node-slow")[1]
    assert join(first, Journal(SOME, day=2).measure()).code == 0


def test_an_interrupted_run_is_not_finished_by_a_smaller_one(shakedown):
    first = Journal(8)
    for name in first.names[:3]:
        first.sweep([name], 480)
    first.save(shakedown, "first", "interrupted", ended=["hello"])
    Journal(SOME, day=2).measure().save(shakedown, "some")
    Journal(8, day=3).measure().save(shakedown, "cut", "interrupted")
    Journal(8, day=4).measure().save(shakedown, "all")
    outcome = shakedown("report first some --json")
    assert (outcome.code, findings(outcome)) == (3, [("retest-needed", None)] * 2)
    assert (shakedown("report first cut").code, shakedown("report first some cut all").code) == (3, 0)


@plain_only
def test_a_missing_expectation_is_cleared_by_a_run_that_has_one(join):
    def run(day, **expect):
        journal = Journal(4, day=day, expect=expect).measure()
        del journal.request["plan"]["expect"]["nic_gbit"]
        for node in journal.nodes.values():
            node["nics"] = []
        del journal.request["plan"]["expect"]["nics"]
        return journal

    assert findings(join(run(1), run(2))) == [("no-expectation", None)]
    assert join(run(1), run(2, **{"multi-node": {"min_busbw_gbs": 350}})).code == 0


def test_nodes_that_were_ordered_are_still_owed(join):
    outcome = join(Journal(4, expect={"nodes": 8}).measure(), Journal(4, day=2).measure())
    assert outcome.code == 3 and "fewer than the 8 nodes" in story(outcome, "coverage-short")[1]


@plain_only
def test_a_retest_does_not_lift_strict(join):
    def warned(**plan):
        return Journal(4, **plan).measure({"gpu001": 445})

    assert (join(warned(), warned(day=2)).json["verdict"], join(warned(strict=True), warned(day=2)).code) == ("warn", 1)


@plain_only
def test_runs_that_do_not_belong_together_are_refused(shakedown):
    one_slow().save(shakedown, "first")
    Journal(SOME, day=2).measure().save(shakedown, "second")
    Journal(["x", "y"], day=2).measure().save(shakedown, "other")
    shakedown("report first second --out signoff")
    shakedown("analyze - --out log", stdin="NCCL WARN Cuda failure 'out of memory'\n")
    for call, said in {
        "first first": "are the same run",
        "first other": "no node in common",
        "first log": "not the result of `shakedown run`",
        "signoff second": "is already a sign-off",
        "first second --out second": "second already holds a run",
    }.items():
        outcome = shakedown(f"report {call}")
        assert outcome.code == 2 and said in outcome.err, call


def repairs(outcome):
    return {repair["cause"]: repair["cleared_by"] for repair in outcome.json["history"]["repairs"]}


@plain_only
def test_a_retest_without_the_order_does_not_clear_the_wrong_model(gpus):
    gpus.env["STANDIN_GPUS"] = "2"
    order = gpus.write("order.yaml", "expect: {gpu: H100 SXM}")
    assert gpus(f"run --only hello --plan {order} --out first").code == 1
    assert gpus("run --only hello --out second").code == 0
    outcome = gpus("report first second --json")
    assert outcome.code == 1 and "settings: expect.gpu is" in story(outcome, "gpu-model-wrong")[1]


@pytest.mark.slow
@plain_only
def test_a_short_quiet_retest_does_not_clear_corruption_and_a_new_gpu_does(gpus):
    gpus.env["STANDIN_GPUS"] = "2"
    first = gpus("run --only hello,gpu --json --out first", STANDIN_FAULT="flip:0")
    assert [(f["cause"], f["soak_s"]) for f in first.json["findings"]] == [("gpu-corruption", 3600)]
    quiet = gpus("run --retest first --json --out quiet")
    assert [check["name"] for check in quiet.json["checks"]] == ["hello", "gpu"]
    assert quiet.code == 0 and "--soak 1h" in quiet.err
    outcome = gpus("report first quiet --json")
    assert outcome.code == 1 and "no new part and no soak of 1h" in story(outcome, "gpu-corruption")[1]
    assert gpus("run --retest first --out other", STANDIN_REPLACED=1).code == 0
    assert gpus("report first other").code == 1
    assert gpus("run --retest first --out new", STANDIN_REPLACED=0).code == 0
    outcome = gpus("report first quiet new --json")
    assert (outcome.code, repairs(outcome)) == (0, {"gpu-corruption": "new_part"})


def corrupting_after(seconds):
    return Journal(4, checks=["hello", "soak"], soak={"duration": 7200}).soak(fault=("gpu-corruption", seconds))


@pytest.mark.parametrize(
    ("shown_s", "soak_s", "cleared_by"),
    [(17, 7200, "soak"), (17, 3600, None), (1000, 7200, None), (1000, 10020, "soak")],
)
def test_the_same_gpu_needs_ten_times_as_long_as_the_fault_took_and_the_first_runs_soak(
    join, shown_s, soak_s, cleared_by
):
    outcome = join(
        corrupting_after(shown_s), Journal(4, day=2, checks=["hello", "soak"], soak={"duration": soak_s}).soak()
    )
    assert (outcome.code, repairs(outcome)) == (0 if cleared_by else 1, {"gpu-corruption": cleared_by})


def test_corruption_goes_with_a_gpu_that_is_moved(join):
    retest = Journal(4, day=2, checks=["hello", "soak"], soak={"duration": 7200}).soak()
    one, other = retest.nodes["gpu001"]["gpus"][0], retest.nodes["gpu002"]["gpus"][5]
    one["uuid"], other["uuid"] = other["uuid"], one["uuid"]
    outcome = join(corrupting_after(1000), retest)
    assert (outcome.code, outcome.json["coverage"]["gpus"]["bad"]) == (1, ["gpu002/gpu5"])


def test_a_node_that_was_left_out_of_the_soak_owes_it(join):
    plan = {"checks": ["hello", "single-node", "soak"], "soak": {"duration": 600}}
    first = Journal(8, **plan).measure({"gpu005": 200}).soak(without=["gpu005"])
    outcome = join(first, Journal(SOME, day=2, **{**plan, "checks": ["hello", "single-node"]}).measure())
    assert (outcome.code, findings(outcome)) == (3, [("retest-needed", "gpu005")])
    assert outcome.json["history"]["owed"] == [{"check": "soak", "nodes": ["gpu005"]}]
    assert join(first, Journal(SOME, day=2, **plan).measure().soak()).code == 0


def test_a_new_gpu_owes_the_checks_that_the_old_one_had_passed(join):
    first = Journal(8).measure().incident("gpu-xid", "gpu005", "hello", device="gpu2")
    retest = Journal(SOME, day=2, checks=["hello", "single-node"]).measure()
    assert join(first, retest).code == 0
    retest.nodes["gpu005"]["gpus"][2]["uuid"] = "GPU-new"
    outcome = join(first, retest)
    assert (outcome.code, outcome.json["coverage"]["gpus"]["undecided"]) == (3, ["gpu005/gpu2"])
    assert "gpu2 is new, and has not passed multi-node" in outcome.evidence


def test_a_fault_of_no_node_is_not_cleared_with_the_hosts_in_another_order(join):
    mixed = [f"gpu{n:03}" for n in (0, 4, 1, 5, 2, 6, 3, 7)]
    first = Journal(mixed).measure(together=150)
    outcome = join(first, Journal(8, day=2).measure())
    assert outcome.code == 1 and "in another order" in story(outcome, "bandwidth-low")[1]
    assert join(first, Journal(mixed, day=2).measure()).code == 0


def over_ip(journal, mac, launcher):
    journal.request["launcher"] = launcher
    for name, node in journal.nodes.items():
        node["nics"] += [{"name": "eth0", "kind": "ip", "up": True, "guid": f"{mac}:{name[-2:]}"}]
        for part in node["nics"][:-1] + node["gpus"]:
            part.pop("guid", None), part.pop("uuid", None)
    return journal


@pytest.mark.parametrize(("launcher", "code"), [("ssh", 2), ("slurm", 2), ("kubernetes", 0)])
def test_other_macs_mean_another_cluster_except_in_pods(join, launcher, code):
    outcome = join(over_ip(one_slow(), "02:aa", launcher), over_ip(Journal(SOME, day=2).measure(), "02:bb", launcher))
    assert (outcome.code, "a different cluster" in outcome.err) == (code, code == 2)


@pytest.mark.parametrize("launcher", ["ssh", "kubernetes"])
def test_other_uuids_and_guids_mean_another_cluster(join, launcher):
    retest = Journal(SOME, day=2).measure()
    retest.request["launcher"] = launcher
    retest.nodes = json.loads(json.dumps(retest.nodes).replace("-guid", "-other").replace("GPU-", "GPU-other"))
    outcome = join(one_slow(), retest)
    assert outcome.code == 2 and "a different cluster" in outcome.err


@pytest.mark.slow
@plain_only
@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("hardware.yaml", lambda text: text.replace("ring_busbw_gbs: 0.035", "ring_busbw_gbs: 0.001")),
        ("causes.yaml", lambda _: "causes:\n" + "".join(f"- {{name: {c}, status: pass, fix: None.}}\n" for c in SLOW)),
    ],
)
def test_a_laxer_catalogue_clears_nothing(gpus, file, change):
    gpus.env.update(STANDIN_GPUS="2", STANDIN_FAULT="slow:1")
    hardware = (REPO / "tests/standin/data/hardware.yaml").read_text()
    gpus.write("lax/hardware.yaml", hardware)
    gpus.write(f"lax/{file}", change(hardware))
    assert gpus("run --only hello,single-node --out first").code == 1
    assert gpus("run --retest first --out lax", SHAKEDOWN_DATA="lax").code == 0
    outcome = gpus("report first lax")
    assert outcome.code == 1 and f"had easier or different settings: {file}" in " ".join(outcome.out.split())


def by_path(journal, node, **route):
    for record in journal.records:
        if record["fact"] == "sweep" and node in record.get("nodes", ()) and len(record["nodes"]) > 1:
            record["routes"] = [
                {**record["routes"][0], "nodes": [n], **(route if n == node else {})} for n in record["nodes"]
            ]
    return journal


@pytest.mark.parametrize(
    ("cause", "route", "env"),
    [
        ("socket-fallback", {"channels": ["P2P", "NET/Socket"], "network": "Socket"}, {"NCCL_IB_DISABLE": "1"}),
        ("socket-fallback", {"channels": ["P2P", "NET/Socket"], "network": "Socket"}, {"NCCL_NET": "Socket"}),
        ("transport-wrong", {"channels": ["SHM", "NET/IB"]}, {"NCCL_P2P_LEVEL": "NVL"}),
        ("transport-wrong", {"channels": ["SHM", "NET/IB"]}, {"NCCL_P2P_DISABLE": "1"}),
        ("gpudirect-off", {"direct_nics": 0}, {"NCCL_NET_GDR_LEVEL": "LOC"}),
    ],
)
def test_a_variable_that_excuses_the_wrong_path_clears_nothing(join, cause, route, env):
    first = by_path(Journal(4).measure(), "gpu001", **route)
    retest = Journal(4, day=2, env=env).measure()
    for record in retest.records:
        if record.get("routes"):
            record["routes"] = [{**record["routes"][0], **route}]
    outcome = join(first, retest)
    assert (outcome.code, repairs(outcome)[cause]) == (1, None)
    assert join(first, Journal(4, day=2, env={"NCCL_IB_GID_INDEX": "3"}).measure()).code == 0


@pytest.mark.parametrize(
    ("variable", "first", "later", "route"),
    [
        ("NCCL_P2P_LEVEL", "NVL", "LOC", {"channels": ["SHM", "NET/IB"]}),
        ("NCCL_P2P_LEVEL", "NVL", "0", None),
        ("NCCL_NET_GDR_LEVEL", "PIX", "LOC", {"direct_nics": 0}),
    ],
)
def test_a_lower_level_clears_nothing_where_the_first_runs_path_is_unknown(join, variable, first, later, route):
    def retest(value, changes):
        journal = Journal(4, day=2, env={variable: value}).measure()
        for record in journal.records:
            if changes and record.get("routes"):
                record["routes"] = [{**record["routes"][0], **changes}]
        return journal

    failed = Journal(4, env={variable: first}).measure(together=100)
    for record in failed.records:
        record.pop("routes", None)
    assert join(failed, retest(first, None)).code == 0
    outcome = join(failed, retest(later, route))
    assert (outcome.code, repairs(outcome)["bandwidth-low"]) == (1, None)


def test_a_partner_that_passes_only_under_a_laxer_line_loses_its_earlier_pass(join):
    lax = Journal(SOME, day=2, expect={"single-node": {"min_busbw_gbs": 1}}).measure({"gpu001": 401})
    outcome = join(one_slow(), lax, Journal(["gpu000", "gpu002", "gpu003", "gpu005"], day=3).measure())
    assert (outcome.code, findings(outcome)) == (3, [("retest-needed", "gpu001")])


def test_a_nic_is_no_gpu_whatever_its_name(shakedown):
    journal = Journal(4).measure().incident("link-down", "gpu001", "hello", device="gpu0rdma0")
    journal.nodes["gpu001"]["nics"][0]["name"] = "gpu0rdma0"
    coverage = shakedown("report --json", journal.save(shakedown, "run")).json["coverage"]
    assert (coverage["nics"]["bad"], coverage["gpus"]["bad"]) == (["gpu001/gpu0rdma0"], [])


def test_a_healthy_node_that_missed_a_check_keeps_the_run_from_passing(shakedown):
    journal = Journal(4)
    for name in journal.names:
        journal.sweep([name], 480)
    outcome = shakedown("report --json", journal.sweep(journal.names[:3], 380).save(shakedown, "run"))
    assert (outcome.code, findings(outcome)) == (3, [("coverage-short", "gpu003")])


@pytest.mark.slow
@plain_only
@pytest.mark.parametrize(
    ("gpu_count", "expect", "flags"),
    [
        (4, {"gpus": 4}, "--only hello,single-node --ranks 2"),
        (2, {"each_gpu": {"min_sustained_tflops": 100}}, "--skip gpu,links,doctor"),
        (2, {"min_busbw_gbs": 100}, "--skip gpu,links,doctor,single-node"),
        (2, {"multi-node": {"min_busbw_gbs": 100}}, "--skip gpu,links,doctor"),
    ],
)
def test_a_retest_does_not_clear_what_the_order_asks_for_and_no_run_measured(gpus, gpu_count, expect, flags):
    gpus.env["STANDIN_GPUS"] = str(gpu_count)
    assert gpus(f"run {flags} --out first --plan", gpus.write("order.json", json.dumps({"expect": expect}))).code == 3
    gpus("run --retest first --out second")
    outcome = gpus("report first second --json")
    assert outcome.code == 3 and not any(repairs(outcome).values())


@pytest.mark.slow
@plain_only
def test_a_check_that_was_skipped_for_a_missing_gpu_is_owed_once_it_is_back(gpus):
    gpus.env["STANDIN_GPUS"] = "2"
    order = gpus.write("order.yaml", "expect: {gpus: 2, max_latency_us: 1e7}\nlatency: {iters: 100}")
    skipped = "doctor,containers,packages,gpu,transports,links,training"
    first = gpus(f"run --suite standard --skip {skipped} --plan {order} --json --out first", STANDIN_FAULT="gone:1")
    assert {check["name"]: check["status"] for check in first.json["checks"]}["latency"] == "skip"
    gpus("run --retest first --only hello,single-node --out brief")
    assert [(f["cause"], f["check"]) for f in gpus("report first brief --json").json["findings"]] == [
        ("retest-needed", "latency")
    ]
    gpus("run --retest first --out asked")
    assert gpus("report first asked").code == 0


SOAKED = {"checks": ["hello", "multi-node", "soak"], "soak": {"duration": 3600, "collectives": ["all_reduce"]}}


def cabled(journal, **swapped):
    for name, node in journal.nodes.items():
        for nic in node["nics"]:
            nic["cable"] = f"{name}-{nic['name']}"
        node["nics"][0]["cable"] = swapped.get(name, node["nics"][0]["cable"])
    return journal


def flapping():
    first = Journal(8, checks=["hello", "multi-node"]).measure()
    return cabled(first.incident("link-intermittent", "gpu005", "multi-node", device="mlx5_0"))


def test_an_intermittent_fault_goes_with_a_cable_that_is_moved(join):
    def retest(names, day, soak=False, **swapped):
        journal = Journal(names, day=day, **SOAKED).measure().soak() if soak else Journal(names, day=day).measure()
        return cabled(journal, **swapped)

    assert repairs(join(flapping(), retest(SOME, 2, gpu005="new"))) == {"link-intermittent": "new_part"}
    swap = {"gpu005": "gpu007-mlx5_0", "gpu007": "gpu005-mlx5_0"}
    assert findings(join(flapping(), retest(SOME, 2, **swap))) == [("retest-needed", "gpu007")] * 2
    outcome = join(flapping(), retest(8, 2, **swap), retest(SOME, 3, soak=True, **swap))
    assert findings(outcome) == [("link-intermittent", "gpu005"), ("link-intermittent", "gpu007")]
    assert repairs(join(flapping(), retest(8, 2, soak=True, **swap))) == {"link-intermittent": "soak"}


def test_a_soak_without_traffic_clears_no_link(join):
    retest = cabled(Journal(SOME, day=2, **{**SOAKED, "soak": {"duration": 3600}}).measure().soak(network_sweeps=0))
    assert repairs(join(flapping(), retest)) == {"link-intermittent": None}


@pytest.mark.parametrize(("cause", "moved"), [("cpu-corruption", ["gpus", "nics"]), ("wrong-results", ["gpus"])])
def test_a_nodes_intermittent_fault_goes_with_its_hardware(join, cause, moved):
    def swapped(journal):
        whole = Journal(8).nodes
        for name, other in [("gpu005", "gpu007"), ("gpu007", "gpu005")]:
            journal.nodes.get(name, {}).update({key: whole[other][key] for key in moved})
        return journal

    first = Journal(8, checks=["hello", "multi-node"]).measure().incident(cause, "gpu005", "multi-node")
    both = swapped(Journal(8, day=2).measure())
    outcome = join(first, both, swapped(Journal(SOME, day=3, **SOAKED).measure().soak()))
    assert findings(outcome) == [(cause, "gpu005"), (cause, "gpu007")]
    assert join(first, both, swapped(Journal(8, day=3, **SOAKED).measure().soak())).code == 0


def test_retests_alone_are_no_sign_off(join):
    retests = [Journal(SOME, day=day).measure() for day in (2, 3)]
    retests[0].request["retest"] = "monday"
    outcome = join(*retests)
    assert outcome.code == 2 and "is a retest of monday" in outcome.err
