"""bench against the flags, arithmetic and table of nccl-tests."""

import json
import re

import pytest
from harness import BINARY, COLLECTIVES

pytestmark = pytest.mark.slow

# Written out from the format strings of nccl-tests 2.19.6.
TITLES = [
    "#" + " " * 62 + "out-of-place" + " " * 23 + "in-place" + " " * 10,
    "#       size         count      type   redop    root" + "     time   algbw   busbw  #wrong" * 2 + " ",
    "#        (B)    (elements)" + " " * 26 + "     (us)  (GB/s)  (GB/s)        " * 2 + " ",
]


def test_the_defaults_and_the_layout(shakedown):
    outcome = shakedown("bench all_reduce --ranks 2")
    lines = outcome.out.splitlines()
    assert outcome.code == 0
    assert lines[1:3] == [
        "# Collective test starting: all_reduce_perf",
        "# nThread 1 nGpus 1 minBytes 33554432 maxBytes 33554432 step: 1048576(bytes) warmup iters: 1 iters: 20"
        " agg iters: 1 validation: 1 graph: 0 unalign: 0",
    ]
    assert re.fullmatch(r"#  Rank  1 Group  0 Pid +\d+ on +\S+ device  1 \[0000:00:00\] host memory", lines[6])
    assert lines[8:11] == TITLES
    assert re.fullmatch(
        r"    33554432       8388608     float     sum      -1(  [ \d.]{7}(  [ \d.]{6}){2}       0){2}", lines[11]
    )
    assert lines[12] == "# Out of bounds values : 0 OK"
    assert re.fullmatch(r"# Avg bus bandwidth    : [\d.]+ ", lines[13])
    assert "PASS" in outcome.err and "no GPU was tested" in outcome.err


@pytest.mark.parametrize(
    "collective, sizes, counts, redop, root, algbw_share, bus_factor",
    [
        ("all_reduce", [100, 1000000], [25, 250000], "sum", None, 1, 1.5),
        ("all_gather", [64, 1000000], [4, 62500], None, None, 1, 0.75),
        ("reduce_scatter", [64, 1000000], [4, 62500], "sum", None, 1, 0.75),
        ("broadcast", [100, 1000000], [25, 250000], None, 0, 1, 1),
        ("reduce", [100, 1000000], [25, 250000], "sum", 0, 1, 1),
        ("alltoall", [64, 1000000], [4, 62500], None, None, 1, 0.75),
        ("gather", [64, 1000000], [4, 62500], None, 0, 1, 0.75),
        ("scatter", [64, 1000000], [4, 62500], None, 0, 1, 0.75),
        ("sendrecv", [100, 1000000], [25, 250000], "sum", None, 1, 1),
        ("hypercube", [64, 1000000], [4, 62500], None, None, 0.75, 1),
    ],
)
def test_sizes_and_bandwidth_factors(shakedown, collective, sizes, counts, redop, root, algbw_share, bus_factor):
    sweep = shakedown(f"bench {collective} -b 102 -e 1000003 -i 999901 -n 2 -g 4 --json").sweep
    rows = sweep["rows"]
    assert [row["bytes"] for row in rows] == sizes
    assert [row["count"] for row in rows] == counts
    assert (rows[1]["op"], rows[1]["root"]) == (redop, root)
    timing = rows[1]["out_of_place"]
    assert timing["algbw_gbs"] == pytest.approx(algbw_share * sizes[1] / timing["time_us"] / 1e3)
    assert timing["busbw_gbs"] == pytest.approx(timing["algbw_gbs"] * bus_factor)
    assert rows[1]["in_place"]["wrong"] == (None if collective in ("alltoall", "sendrecv") else 0)
    figures = [row[placement]["busbw_gbs"] for row in rows for placement in ("out_of_place", "in_place")]
    assert sweep["avg_busbw_gbs"] == pytest.approx(sum(figures) / 4)


def test_small_shares_print_as_rows_of_size_zero(shakedown):
    rows = shakedown("bench all_gather -b8 -e64 -f2 --ranks 2").rows
    assert [row[:5] for row in rows] == [
        [size, count, "float", "none", "-1"] for size, count in [("0", "0"), ("0", "0"), ("32", "4"), ("64", "8")]
    ]


def test_long_names_cycles_and_roots(shakedown):
    rows = shakedown(
        "bench reduce --minbytes=1k --maxbytes 2K --stepbytes 1K --run_cycles 2 --root all"
        " --op max --datatype int8 --nthreads 2"
    ).rows
    assert [(row[0], row[4]) for row in rows] == [(size, root) for root in "01" for size in ("1024", "2048") * 2]
    assert {(row[2], row[3]) for row in rows} == {("int8", "max")}


@pytest.mark.parametrize(
    "mode, pick", [(0, lambda times: times[0]), (1, lambda times: sum(times) / 3), (2, min), (3, max)]
)
def test_the_average_flag_chooses_how_the_ranks_times_are_combined(shakedown, mode, pick):
    timing = shakedown(f"bench broadcast -b 4M -e 4M --ranks 3 -z 3 -a {mode} --json").sweep["rows"][0]["out_of_place"]
    assert len(set(timing["rank_time_us"])) == 3
    assert timing["time_us"] == pytest.approx(pick(timing["rank_time_us"]))


def test_json_has_percentiles_and_stdout_nothing_else(shakedown):
    outcome = shakedown("bench all_reduce -b 64K -e 64K -n 200 --ranks 2 --json")
    spread = outcome.sweep["rows"][0]["in_place"]["iterations"]
    assert 0 < spread["min_us"] <= spread["p50_us"] <= spread["p95_us"] <= spread["p99_us"] <= spread["max_us"]
    assert spread["min_us"] < spread["max_us"] and spread["cv_percent"] > 0
    assert "# Out of bounds values : 0 OK" in outcome.err


def test_columns_that_flags_add(shakedown):
    outcome = shakedown("bench all_reduce -b 1K -e 1K --ranks 2 -I 1 -K 3 -S 1 -C 1")
    titles = next(line for line in outcome.out.splitlines() if "busbw" in line).split()[6:]
    assert titles == ["cputime", "algbw", "busbw", "#wrong", "i_min", "i_max", "i_p99", "i_cv%"] * 2 + ["timestamp"]
    (row,) = outcome.rows
    assert float(row[9]) <= float(row[11]) <= float(row[10])
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", " ".join(row[21:]))


def test_a_sweep_in_host_memory_without_checked_results_is_incomplete(shakedown):
    outcome = shakedown("bench all_reduce -b 1K -e 1K --ranks 2 -c 0")
    assert outcome.rows[0][8] == outcome.rows[0][12] == "N/A"
    assert outcome.code == 3 and "results-unchecked" in outcome.err


def test_one_rank_tests_nothing(shakedown):
    outcome = shakedown("bench all_reduce -b 1K -e 1K --json")
    assert (outcome.code, outcome.causes) == (3, ["single-rank"])


@pytest.mark.parametrize("name", [f"{collective}_perf" for collective in COLLECTIVES] + ["all_reduce_perf_mpi"])
def test_a_symlink_named_after_a_collective_runs_it(shakedown, name):
    (shakedown.folder / name).symlink_to(BINARY)
    outcome = shakedown("-b 1K -e 1K -g 2 --json", program=shakedown.folder / name)
    assert outcome.code == 0
    assert outcome.sweep["collective"] == name.split("_perf")[0]
    assert f"# Collective test concluded: {name}\n" in outcome.err


def test_a_symlink_exits_0_like_nccl_tests_if_the_bandwidth_cannot_be_judged(gpus):
    link = gpus.folder / "all_reduce_perf"
    link.symlink_to(BINARY)
    assert gpus("bench all_reduce -b 1K -e 1K -g 2").code == 3
    assert gpus("-b 1K -e 1K -g 2", program=link).code == 0
    assert gpus("-b 1K -e 1K -g 2 --min-busbw 400", program=link).code == 3
    assert gpus("-b 1K -e 1K -g 2", program=link, STANDIN_FAULT="busy:1").code == 3
    assert gpus("-b 64K -e 64K -g 2", program=link, STANDIN_FAULT="wrong:1").code == 1


@pytest.mark.parametrize(
    "variable, value, groups",
    [
        ("NCCL_TESTS_SPLIT", "AND 0x1", [0, 1, 0, 1]),
        ("NCCL_TESTS_SPLIT", "|0b01", [1, 1, 3, 3]),
        ("NCCL_TESTS_SPLIT", "mod 3", [0, 1, 2, 0]),
        ("NCCL_TESTS_SPLIT", "/2", [0, 0, 1, 1]),
        ("NCCL_TESTS_SPLIT_MASK", "a", [0, 0, 2, 2]),
    ],
)
def test_split_groups_run_side_by_side(shakedown, variable, value, groups):
    outcome = shakedown("bench all_gather -b 64K -e 64K --ranks 4 --json", **{variable: value})
    assert outcome.code == 0
    assert [device["group"] for device in outcome.sweep["devices"]] == groups
    assert outcome.sweep["ranks"] == 2
    assert outcome.sweep["rows"][0]["count"] == 8192


@pytest.mark.parametrize("least, code, word", [("0.000001", 0, "OK"), ("100000", 1, "FAILED")])
def test_nccl_tests_min_bw_is_a_minimum_for_the_average(shakedown, least, code, word):
    outcome = shakedown("bench all_reduce -b 1M -e 1M --ranks 2", NCCL_TESTS_MIN_BW=least)
    assert outcome.code == code
    assert re.search(rf"# Avg bus bandwidth    : \S+ {word}\n", outcome.out)


def test_the_json_file_of_nccl_tests_never_replaces_another(shakedown):
    shakedown.write("t.json", "mine")
    outcome = shakedown("bench reduce -b 1K -e 2K -f 2 --ranks 2 -I 1 -J t.json --env TOKEN=hush")
    text = (shakedown.folder / "t.json.0").read_text()
    saved = json.loads(text)
    assert (shakedown.folder / "t.json").read_text() == "mine" and "hush" not in text
    assert [(row["size"], row["out_of_place"]["nwrong"]) for row in saved["results"]] == [(1024, 0), (2048, 0)]
    assert saved["results"][1]["in_place"]["time"] == pytest.approx(float(outcome.rows[1][13]), abs=0.51)
    assert saved["out_of_bounds"] == {"count": 0, "okay": "true"}
    assert saved["config"]["step_factor"] == 2 and len(saved["config"]["devices"]) == 2


@pytest.mark.parametrize(
    "words, said",
    [
        ("all_reduce -D 1", "-D (device_implementation) is not supported: it needs device code"),
        ("all_reduce --device_cta_count 8", "-V (device_cta_count) is not supported: it needs device code"),
        ("all_reduce -G 2", "-G (cudagraph) needs GPUs"),
        ("all_reduce -R 2", "-R 2 (local_register) needs GPUs"),
        ("all_reduce -M 1", "-M (memory) needs GPUs"),
        ("all_reduce -y 1", "-y (stream_null) needs GPUs"),
        ("all_reduce -x 1", "-x (cta_policy) needs GPUs"),
        ("all_reduce -G 2 -I 1", "-I (per_iter_timing)"),
        ("all_reduce -G 2 -z 1", "-z (blocking)"),
        ("all_reduce -K 2", "-K (per_iter_skip) needs -I 1"),
        ("all_reduce -I 1 -K 20", "skips all 20 iterations"),
        ("all_reduce -b 64M", "-b (minbytes) 64M is more than -e (maxbytes) 32M"),
        ("all_reduce -b 0 -f 2", "never grows"),
        ("all_reduce -i 0", "-i (stepbytes): must be at least 1"),
        ("all_reduce -e 8X", "-e (maxbytes): '8X' is not a size"),
        ("all_reduce -n 0", "-n (iters): must be at least 1"),
        ("all_reduce -n", "-n (iters) needs a value"),
        ("all_reduce -d flaot", "did you mean 'float'?"),
        ("all_reduce -a 4", "-a (average): must be at most 3"),
        ("all_reduce -Q 1", "unknown flag -Q"),
        ("all_reduce --backnd host", "did you mean --backend?"),
        ("all_reduce -J out.csv", "does not end in .json"),
        ("all_reduce -r 1 -g 2", "all_reduce has no root"),
        ("all_reduce 8", "'8' is neither a flag nor a flag's value"),
        ("all_reduce --on nomad", "'nomad' is not a launcher"),
        ("all_reduce --env NCCL_TESTS_SPLIT=XOR1", "NCCL_TESTS_SPLIT: 'XOR1'"),
        ("all_reduce --env NCCL_TESTS_SPLIT=MOD0", "divides by 0"),
        ("all_gather -o max", "all_gather is not a reduction"),
        ("reduce -r 2 -g 2", "the ranks are 0 to 1"),
        ("hypercube -g 3", "power of two"),
        ("allreduce", "did you mean 'all_reduce'?"),
        ("", "bench needs a collective"),
    ],
)
def test_an_unsupported_flag_is_refused_by_name(shakedown, words, said):
    outcome = shakedown(f"bench {words}")
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err


def test_analyze_reads_our_own_table(shakedown):
    table = shakedown("bench hypercube -b 1K -e 4M -f 8 -g 4 -I 1 -S 1")
    outcome = shakedown("analyze - --json", stdin=table.out)
    assert outcome.code == 0 and "no GPU was tested" in outcome.json["summary"]
    assert (outcome.sweep["collective"], outcome.sweep["backend"], outcome.sweep["ranks"]) == ("hypercube", "host", 4)
    assert [row["in_place"]["time_us"] for row in outcome.sweep["rows"]] == [float(row[12]) for row in table.rows]


def test_the_table_carries_the_settings_that_it_was_judged_by(shakedown):
    machine, call = shakedown.with_standin(), "bench all_reduce -b 1K -e 1K -g 2"
    settings = {"NCCL_ALGO": "ring;allreduce:^nvls", "NCCL_NET": "AWS Libfabric"}
    table, plain = machine(call, **settings).out, machine(call).out
    assert "# NCCL setting: NCCL_NET=AWS Libfabric\n" in table and "NCCL setting" not in plain
    sweeps = machine("analyze - --json", stdin=f"{table}export NCCL_ALGO=Tree\n{plain}").json["benchmarks"]
    assert [sweep["settings"] for sweep in sweeps] == [settings, {}]
