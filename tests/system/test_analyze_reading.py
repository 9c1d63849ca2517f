"""What analyze reads from an nccl-tests log, however the log was saved, prefixed or damaged."""

import csv
import gzip
import random
import subprocess

import pytest
from harness import COLLECTIVES
from logs import G, is_row, make_log

LOG = make_log(nodes=2, first=1 << 20)
DEBUG = "NCCL INFO Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/0/GDRDMA"


def read(shakedown, content, *flags):
    return shakedown("analyze - --json", *flags, stdin=content)


def essence(sweep):
    return {
        key: sweep[key]
        for key in ("collective", "ranks", "nodes", "node_count", "complete", "avg_busbw_gbs", "rows", "devices")
    }


def each_line(change):
    return "".join(change(line) + "\n" for line in LOG.splitlines())


def test_the_real_logs_give_their_figures(shakedown, shared):
    folder = shared / "corpus/nccl-tests"
    with (folder / "expected.tsv").open() as table:
        expected = list(csv.DictReader(table, delimiter="\t"))
    assert {row["file"] for row in expected} | {"placeholders.log"} == {path.name for path in folder.glob("*.log")}
    for row in expected:
        (sweep,) = shakedown("analyze --json", folder / row["file"]).json["benchmarks"]
        last = sweep["rows"][-1]
        found = {
            "rows": len(sweep["rows"]),
            "last_bytes": last["bytes"],
            "last_out_of_place_busbw": last["out_of_place"]["busbw_gbs"],
            "last_in_place_busbw": last["in_place"]["busbw_gbs"],
            "avg_busbw": sweep["avg_busbw_gbs"],
            "ranks": sweep["ranks"],
            "nodes": len(sweep["nodes"]),
        }
        assert {key: found[key] for key in found if row[key] != "-"} == {
            key: float(row[key]) for key in found if row[key] != "-"
        }, row["file"]
        assert row["collective"] in ("-", sweep["collective"]), row["file"]
        assert sweep["complete"] and sweep["status"] in ("pass", "incomplete"), row["file"]
    placeholders = shakedown("analyze", folder / "placeholders.log")
    assert placeholders.code == 2 and "placeholders.log:5" in placeholders.err


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(LOG.replace("\n", "\r\n"), id="crlf"),
        pytest.param(LOG.replace("\n", "\r\r\n"), id="crlf-through-a-terminal"),
        pytest.param(LOG.encode("utf-8-sig"), id="bom"),
        pytest.param(LOG.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param(("\ufeff" + LOG).encode("utf-16-be"), id="utf-16-big-endian"),
        pytest.param(gzip.compress(LOG.encode("utf-16")), id="utf-16-gzip"),
        pytest.param(b"\0" * 100000 + LOG.encode(), id="starts-with-zero-bytes"),
        pytest.param(b"\xe9\xc3\n" + LOG.encode().replace(b"#\n", b"# \xff\0\xe2\x80\n"), id="invalid-bytes"),
        pytest.param(LOG.replace(" ", "\u00a0"), id="from-a-web-page"),
        pytest.param(each_line(lambda line: " ".join(line.split())), id="spaces-collapsed"),
        pytest.param(each_line(lambda line: "\t".join(line.split()) if is_row(line) else line), id="tabs"),
        pytest.param(each_line(lambda line: f"  0: {line}"), id="srun"),
        pytest.param(each_line(lambda line: f"[1,0]<stdout>:{line}"), id="mpirun"),
        pytest.param(each_line(lambda line: f"[prterun-login-77@1,0]<stdout>: {line}"), id="mpirun-5"),
        pytest.param(each_line(lambda line: f"Mon Jan  5 10:21:07 2026[1,0]<stdout>:{line}"), id="mpirun-times"),
        pytest.param(each_line(lambda line: f"[0] {line}"), id="mpich"),
        pytest.param(
            each_line(lambda line: f"[pod/nccl-launcher-x2/main] 2026-01-05T10:21:07.123456789Z {line}"), id="kubectl"
        ),
        pytest.param(each_line(lambda line: f"2026-01-05T10:21:07.1+01:00 stdout F [1,0]<stdout>:{line}"), id="cri"),
        pytest.param(each_line(lambda line: f"gpu000: {line}"), id="pdsh"),
        pytest.param(each_line(lambda line: f"\033[36m(head, rank=0, pid=7)\033[0m {line}"), id="unknown-prefix"),
        pytest.param(
            each_line(lambda line: "\033[1;32m" + line.replace("float", "\033[0mfloat\033[K") + "\033[m"), id="colour"
        ),
        pytest.param(f"## Results\n\nWe got 2 4 float rows:\n\n```console\n{LOG}```\n", id="fence"),
        pytest.param(each_line(lambda line: "> " + line.replace("#", "\\#").replace("[", "\\[")), id="quoted"),
        pytest.param(
            each_line(
                lambda line: "| " + " | ".join(line.strip("# ").split()) + " |"
                if is_row(line) or "busbw" in line
                else line
            ),
            id="table",
        ),
        pytest.param(each_line(lambda line: line.lstrip("#")), id="no-hashes"),
        pytest.param(each_line(lambda line: f"{line}\n\ngpu001:12:34 [3] {DEBUG}\n" + "x" * 3000), id="noise"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(shakedown, content):
    (sweep,) = read(shakedown, content).json["benchmarks"]
    assert essence(sweep) == essence(read(shakedown, LOG).sweep)
    assert len(sweep["rows"]) == 14 and sweep["complete"]


def hide_gconv_modules():
    """A command prefix under which glibc has only its built-in conversions, as in a small container image."""
    hide = (
        'for folder in /usr/lib*/gconv /usr/lib/*/gconv; do [ ! -d "$folder" ] || mount -t tmpfs none "$folder"; done'
    )
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{hide}; exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user can't make a mount namespace")
    iconv = subprocess.run([*prefix, "iconv", "-f", "UTF-16LE", "/dev/null"], capture_output=True, check=False)
    assert iconv.returncode == 1, "the gconv modules are still visible"
    return prefix


@pytest.mark.parametrize("has_gconv", [True, False])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_works_with_and_without_gconv_modules(shakedown, encoding, has_gconv):
    prefix = [] if has_gconv else hide_gconv_modules()
    # The emoji fill several of the reader's blocks, and the lone surrogate is invalid in every encoding.
    emoji = "\U0001f680" * 40000
    text = f"\ufeff{emoji}\n\ud800 {emoji}\n{LOG}RuntimeError: caf\u00e9 \u4e2d \U0001f680\n"
    content = text.encode(encoding, "surrogatepass")
    for saved in (content, gzip.compress(content)):
        outcome = shakedown("analyze --json", shakedown.write("log", saved), prefix=prefix)
        assert essence(outcome.sweep) == essence(read(shakedown, LOG).sweep)
        keeps_emoji = has_gconv or "16" not in encoding
        assert "caf\u00e9 \u4e2d " + ("\U0001f680" if keeps_emoji else "\ufffd") in outcome.evidence


@pytest.mark.parametrize("encoding", ["UTF-16LE", "UTF-16BE"])
def test_utf16_without_a_mark_gets_the_command_that_converts_it(shakedown, encoding):
    outcome = shakedown("analyze", "--json", "--", shakedown.write("my log", LOG.encode(encoding)))
    command = f"iconv -f {encoding} -t UTF-8 'my log' > 'my log.utf8'"
    assert outcome.code == 2 and "my log is not UTF-8" in outcome.err and f"`{command}`" in outcome.err
    subprocess.run(command, shell=True, cwd=shakedown.folder, check=True)
    assert essence(shakedown("analyze --json", "my log.utf8").sweep) == essence(read(shakedown, LOG).sweep)


def test_a_character_or_a_line_end_may_span_two_blocks(shakedown):
    for cut in range(1, 8):
        text = "x" * ((1 << 16) - cut) + "\r\n\u200b\u00a0\r\n" + LOG
        assert read(shakedown, text.encode()).sweep["source"] == "stdin:3"
    for cut in range(1, 3):
        text = "\n" * ((1 << 16) - cut - len("# nThr")) + LOG.replace("nThread", "nThr\u200bead")
        assert read(shakedown, text.encode()).sweep["source"] == f"stdin:{text.index('#') + 1}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "prefix, intrusion",
    [
        ("", "{host}:12:34 [3] " + DEBUG + "\n"),
        ("", "[2026-01-05 10:21:07] {host}:12:34 [3] " + DEBUG + "\n"),
        ("", "\n{host}:12:34 [3] misc/ibvwrap.cc:9 NCCL WARN something passing\n"),
        ("", "NCCL version 2.21.5+cuda12.4\n"),
        ("0: ", "{host}:12:34 [3] " + DEBUG + "\n9: {host}:12:34 [3] " + DEBUG + "\n0: "),
        ("[1,0]<stdout>:", "[1,9]<stdout>:{host}:12:34 [3] " + DEBUG + "\n[1,0]<stdout>:"),
    ],
)
@pytest.mark.parametrize("host", ["gpu", "3f2a"])
def test_debug_lines_cut_into_a_row_at_every_column(shakedown, host, prefix, intrusion):
    clean = make_log(nodes=2, first=8 * G, host=host)
    lines = [prefix + line for line in clean.splitlines()]
    (index,) = [i for i, line in enumerate(lines) if is_row(line)]
    row, text = lines[index], intrusion.format(host=f"{host}001")
    cuts = range(len(prefix) + 1, len(row) + 1)
    content = "".join(
        "\n".join([*lines[:index], row[:cut] + text + row[cut:], *lines[index + 1 :], ""]) for cut in cuts
    )
    wanted = essence(read(shakedown, clean).sweep)
    found = [essence(sweep) for sweep in read(shakedown, content).json["benchmarks"]]
    assert [cut for cut, sweep in zip(cuts, found, strict=True) if sweep != wanted] == []


@pytest.mark.parametrize("year", [2019, 2021, 2024, 2026])
@pytest.mark.parametrize("checked", [True, False])
def test_the_collective_is_recovered_or_the_candidates_are_listed(shakedown, year, checked):
    names = COLLECTIVES[:5] if year == 2019 else COLLECTIVES
    sweeps = read(
        shakedown, "".join(make_log(200, collective=name, year=year, checked=checked) for name in names)
    ).json["benchmarks"]
    doubts = {
        name: sweep["candidates"] for name, sweep in zip(names, sweeps, strict=True) if sweep["collective"] != name
    }
    twins = {"gather": ["gather", "scatter"], "scatter": ["gather", "scatter"]}
    assert (
        doubts
        == {
            2019: {"all_gather": ["all_gather", "hypercube"]},
            2021: {**twins, "hypercube": ["all_gather", "hypercube"]},
            2024: twins
            if checked
            else {**twins, "all_gather": ["all_gather", "alltoall"], "alltoall": ["all_gather", "alltoall"]},
            2026: {},
        }[year]
    )
    assert all(sweep["collective"] is None for sweep in sweeps if sweep.get("candidates"))
    assert {(sweep["ranks"], sweep["node_count"], len(sweep["rows"])) for sweep in sweeps} == {(8, 1, 5)}


def test_a_command_line_or_flag_names_the_collective_only_if_the_table_fits(shakedown):
    log = make_log(collective="scatter")
    assert read(shakedown, "+ mpirun /opt/scatter_perf -b 8\n" + log).sweep["collective"] == "scatter"
    assert read(shakedown, "+ mpirun /opt/all_reduce_perf -b 8\n" + log).sweep["collective"] is None
    assert read(shakedown, log, "--collective", "gather").sweep["collective"] == "gather"
    assert (
        "this table is gather or scatter, not --collective reduce" in read(shakedown, log, "--collective", "reduce").err
    )


def test_the_collective_flag_must_match_some_table(shakedown):
    named = make_log(year=2026)
    for log in (named, make_log(), named + "srun: error: Unable to allocate resources\n"):
        outcome = read(shakedown, log, "--collective", "alltoall")
        assert outcome.code == 2 and "stdin:1: this table is all_reduce, not --collective alltoall" in outcome.err
    assert read(shakedown, named, "--collective", "all_reduce").code == 0
    sweeps = read(shakedown, named + make_log(collective="gather"), "--collective", "gather").json["benchmarks"]
    assert [sweep["collective"] for sweep in sweeps] == ["all_reduce", "gather"]


@pytest.mark.parametrize(
    "collective, nodes, ranks",
    [("all_reduce", 4, 32), ("all_gather", 300, 2400), ("all_reduce", 500, None), ("broadcast", 2, None)],
)
def test_rows_alone_give_the_ranks_where_they_can(shakedown, collective, nodes, ranks):
    rows = "".join(
        line + "\n" for line in make_log(370, collective=collective, nodes=nodes).splitlines() if is_row(line)
    )
    outcome = read(shakedown, rows)
    assert (outcome.sweep["collective"], outcome.sweep["ranks"], outcome.sweep["node_count"]) == (
        collective,
        ranks,
        None,
    )
    assert outcome.code == 3


def test_a_shortened_list_of_devices_is_not_taken_for_one_node(shakedown):
    log = "".join(line for line in make_log(480, nodes=4).splitlines(True) if "gpu00" not in line or "gpu000" in line)
    outcome = read(shakedown, log)
    assert (outcome.code, outcome.sweep["ranks"], outcome.sweep["node_count"]) == (3, 32, None)


def test_numbers_too_wide_for_their_columns(shakedown):
    log = make_log(first=8 * G).replace("  31317  274.29  480.00      0", "1.5e+07    0.57    1.00  1.2e+06", 1)
    timing = read(shakedown, log).sweep["rows"][0]["out_of_place"]
    assert (timing["time_us"], timing["wrong"]) == (1.5e7, 1200000)


def test_several_runs_and_files_are_judged_apart(shakedown):
    died = "".join(make_log().splitlines(True)[:-5])
    shakedown.write("a.log", make_log() + died + make_log(300, host="other"))
    outcome = shakedown("analyze a.log - --json", stdin=make_log(365, collective="all_gather"))
    assert [(sweep["source"].split(":")[0], sweep["status"]) for sweep in outcome.json["benchmarks"]] == [
        *[("a.log", "pass"), ("a.log", "incomplete"), ("a.log", "fail"), ("stdin", "pass")]
    ]
    assert [(finding["cause"], finding["node"]) for finding in outcome.json["findings"]] == [
        ("run-truncated", None),
        ("bandwidth-low", "other000"),
    ]


@pytest.mark.slow
def test_a_log_cut_at_any_byte_never_passes_before_its_footer(shakedown):
    log = make_log(gpus=2, busbw=370, first=2 * G)
    names = [shakedown.write(f"{cut}.log", log[:cut]) for cut in range(log.index("\n"), log.index("0 OK") + 3)]
    outcome = shakedown("analyze --json", *names)
    assert {sweep["status"] for sweep in outcome.json["benchmarks"]} == {"incomplete"}
    assert len(outcome.json["benchmarks"]) == len(names) == outcome.causes.count("run-truncated")


@pytest.mark.parametrize("prefixed", [False, True])
def test_tables_printed_at_the_same_time_show_that_the_ranks_did_not_join(shakedown, prefixed):
    one, two = (make_log(host=host).splitlines() for host in ("a", "b"))
    if prefixed:
        lines = [f"0: {line}" for line in one] + [f"1: {line}" for line in two]
    else:
        lines = one[:11] + two[:11] + [line for pair in zip(one[11:], two[11:], strict=True) for line in pair]
    outcome = read(shakedown, "\n".join(lines))
    assert outcome.code == 1 and set(outcome.causes) == {"ranks-not-joined"}
    assert [len(sweep["rows"]) for sweep in outcome.json["benchmarks"]] == [5, 5]


@pytest.mark.parametrize(
    "content, said",
    [
        ("", "found no nccl-tests table in its 0 lines"),
        ("Submitted batch job 7\n1 2 float\n", "found no nccl-tests table in its 2 lines"),
        ("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 480\n", "found no nccl-tests table"),
        (make_log().replace("480.00", "XXX.XX"), "x.log:16: this row of the table has no numbers"),
        (gzip.compress(b"Submitted batch job 7\n"), "found no nccl-tests table in its 1 line"),
        (random.Random(1).randbytes(100000), "found no nccl-tests table"),
    ],
    ids=["empty", "other", "footer", "placeholders", "gzip", "binary"],
)
def test_nothing_to_read_is_an_error_even_beside_a_good_log(shakedown, content, said):
    outcome = shakedown("analyze --json", shakedown.write("good.log", make_log()), shakedown.write("x.log", content))
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err


@pytest.mark.slow
def test_text_after_gzip_data_is_an_error_and_is_not_lost_silently(shakedown):
    failure = b"RuntimeError: CUDA error: uncorrectable ECC error encountered\n"
    outcome = shakedown("analyze -", stdin=gzip.compress(LOG.encode()) + failure)
    assert outcome.code == 2 and "is followed by other data" in outcome.err
    assert shakedown("analyze -", stdin=gzip.compress(LOG.encode()) + gzip.compress(failure)).code == 1


def test_damaged_logs_never_crash_it(shakedown):
    chance = random.Random(7)
    pieces = [
        " ",
        "\n",
        "0",
        "9" * 30,
        "-",
        "nan",
        "1e308",
        "#",
        "\0",
        "\xff",
        ":1:2 [0] NCCL INFO ",
        "[1,2]<stdout>:",
        "float",
        "7: ",
    ]
    names = []
    for number in range(300):
        text = make_log(collective=chance.choice(COLLECTIVES), year=chance.choice([2021, 2024, 2026]), gpus=2, nodes=2)
        for _ in range(chance.randint(1, 12)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 1, 5, 80]) :]
        names.append(shakedown.write(f"{number}.log", make_log() + text))
    outcome = shakedown("analyze --out o --json --platform nebius", *names)
    assert outcome.code in (1, 3) and len(outcome.json["benchmarks"]) > 500
    assert shakedown("report o --json").json == outcome.json


def test_names_from_a_log_stay_text(shakedown):
    outcome = shakedown("analyze - --out o", stdin=make_log(100, host="<b>|\x07\x9b2J[x](y)*"))
    report = (shakedown.folder / "o/report.md").read_text()
    assert outcome.code == 1 and not {"\x07", "\x9b"} & set(outcome.out + report)
    assert "\\<b\\>\\|" in report and "<b>" not in report and "[x](y)" not in report


GOOD = make_log()
CUT = GOOD.split("# Out of")[0]
COMMAND = "mpirun -np 16 all_reduce_perf -b 8 -e 8G\n"
SEGFAULT = "srun: error: gpu002: task 3: Segmentation fault\n"
EXITED = "srun: error: gpu002: tasks 0-3,5: Exited with exit code 1\n"
CANCELLED = "slurmstepd: error: *** STEP 7.0 ON gpu000 CANCELLED AT 2026-01-05T10:21:07 ***\n"
NO_SSH = "ssh: connect to host gpu001 port 22: Connection refused\n"


def findings(outcome):
    return [(finding["cause"], finding["node"]) for finding in outcome.json["findings"]]


@pytest.mark.parametrize(
    "report, cause",
    [
        (SEGFAULT, "rank-crashed"),
        (EXITED, "rank-crashed"),
        (EXITED + CANCELLED, "rank-crashed"),
        (CANCELLED + EXITED, "interrupted"),
        (CANCELLED + SEGFAULT, "rank-crashed"),
        (EXITED + CANCELLED.replace(" ***\n", " DUE TO TIME LIMIT ***\n"), "time-limit"),
        (CANCELLED.replace(" ***\n", " DUE TO NODE FAILURE ***\n"), "rank-crashed"),
        ("srun: error: gpu002: task 3: Out Of Memory", "out-of-memory"),
        (
            "mpirun noticed that process rank 3 with PID 0 on node a exited on signal 11 (Segmentation fault).",
            "rank-crashed",
        ),
        ("prterun noticed that process rank 3 with PID 0 on node a exited on signal 9 (Killed).", "rank-crashed"),
        ("mpirun detected that one or more processes exited with non-zero status, thus causing", "rank-crashed"),
        ("[1,3]<stderr>:[gpu001:77] Signal: Bus error (7)", "rank-crashed"),
        ("=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES", "rank-crashed"),
        ("Segmentation fault (core dumped)", "rank-crashed"),
        ("job.sh: line 9:  4242 Killed                  ./all_reduce_perf -g 8", "rank-crashed"),
        ("command terminated with exit code 139", "rank-crashed"),
        ("srun: error: Unable to create step for job 7: More processors requested than permitted", "launch-failed"),
        ("ORTE was unable to reliably start one or more daemons.", "launch-failed"),
        ("./alltoall_perf: error while loading shared libraries: libnccl.so.2", "launch-failed"),
        ("bash: mpirun: command not found", "launch-failed"),
        (NO_SSH, "launch-failed"),
    ],
)
def test_a_launchers_report_keeps_a_finished_table_from_passing(shakedown, report, cause):
    outcome = read(shakedown, GOOD + report)
    assert outcome.code == (1 if cause == "rank-crashed" else 3)
    assert findings(outcome) == [(cause, None)]


@pytest.mark.parametrize(
    "log, statuses, found",
    [
        (GOOD + COMMAND + SEGFAULT + EXITED, ["pass", "fail"], [("rank-crashed", None)]),
        (COMMAND + SEGFAULT + GOOD, ["fail", "pass"], [("rank-crashed", None)]),
        (EXITED + GOOD, ["incomplete", "pass"], [("launch-failed", None)]),
        (NO_SSH + GOOD, ["incomplete", "pass"], [("launch-failed", None)]),
        (CUT + SEGFAULT + GOOD, ["fail", "pass"], [("rank-crashed", None)]),
        (CUT + "srun: error: Node failure on gpu002\n", ["fail"], [("rank-crashed", "gpu002")]),
        (CUT + "srun: error: Node failure on gpu[002-003]\n", ["fail"], [("rank-crashed", None)]),
        (GOOD.replace("0 OK", "2 FAILED") + EXITED, ["fail"], [("wrong-results", "gpu000")]),
        (
            GOOD + COMMAND + "a: Test NCCL failure common.cu:9\n" + EXITED,
            ["pass", "fail"],
            [("unrecognized-error", None)],
        ),
    ],
    ids=range(9),
)
def test_an_exit_message_belongs_to_its_own_run_and_is_reported_once(shakedown, log, statuses, found):
    outcome = read(shakedown, log)
    assert ([sweep["status"] for sweep in outcome.json["benchmarks"]], findings(outcome)) == (statuses, found)


def test_harmless_launcher_messages_are_ignored(shakedown):
    noise = (
        "srun: job 7 queued and waiting for resources\n"
        "slurmstepd: error: couldn't chdir to `/x': No such file or directory: going to /tmp instead\n"
        "bash: module: command not found\n"
        "Last week this ended in a Segmentation fault\n"
        "nccl-1 exited with code 0\n"
    )
    assert read(shakedown, noise + GOOD + noise).code == 0
    assert read(shakedown, NO_SSH * 3 + make_log(370, nodes=4), "--min-busbw", "300").code == 0
    alone = read(shakedown, COMMAND + SEGFAULT)
    assert alone.causes == ["rank-crashed"] and "stdin:2: srun: error: gpu002" in alone.evidence


RING = "NCCL_ALGO=Ring"
TEST = "./build/all_reduce_perf -g 8"


def algorithms(shakedown, *befores):
    log = "".join(make_log(before=before) for before in befores)
    return [sweep["settings"].get("NCCL_ALGO") for sweep in read(shakedown, log).json["benchmarks"]]


@pytest.mark.parametrize(
    "prompt",
    [
        *("root@n1:~/x# ", "user@n1:~$ ", "(base) [me@n1 nccl tests]$ ", "me@n1 ~ % ", "bash-5.1# ", "n1:~ # "),
        *("/work # ", "$ ", "++ ", "", "\033[01;32mme@n1\033[00m:\033[01;34m~\033[00m$ "),
    ],
)
def test_a_setting_after_a_prompt_counts_for_that_command(shakedown, prompt):
    assert algorithms(shakedown, f"{prompt}{RING} {TEST}", "") == ["Ring", None]


@pytest.mark.parametrize(
    "befores, wanted",
    [
        ([f"export {RING}", "", "unset NCCL_DEBUG NCCL_ALGO", ""], ["Ring", "Ring", None, None]),
        ([f"export {RING}\nunset NCCL_ALGO"], [None]),
        ([f"+ export {RING}\n+ {RING}\n+ unset NCCL_ALGO"], [None]),
        ([f"export {RING}", f"NCCL_ALGO=Tree {TEST}", f"env -u NCCL_ALGO {TEST}", ""], ["Ring", "Tree", None, "Ring"]),
        ([f"export {RING}", "export NCCL_ALGO=", f"export {RING}", 'export NCCL_ALGO="$A"'], ["Ring", None] * 2),
        ([f"$ {RING}\n$ {TEST}", "$ export NCCL_ALGO", "$ NCCL_ALGO=Tree"], [None, "Ring", "Tree"]),
        ([f"$ cd x && export {RING}; {TEST} | tee log", ""], ["Ring", "Ring"]),
        ([f"+ {RING}\n+ {TEST}", ""], ["Ring", None]),
        ([f"$ mpirun -np 8 \\\n  --bind-to none -x {RING} \\\n  {TEST}"], ["Ring"]),
        ([f"$ {RING} \\\n> A='b c' {TEST}"], ["Ring"]),
        (
            [f"srun --export=ALL,{RING},NCCL_NVLS_ENABLE=1 {TEST}", f"mpiexec -genv NCCL_ALGO Tree {TEST}"],
            ["Ring", "Tree"],
        ),
        ([f"$ {RING} ./run.sh\n+ {TEST}"], ["Ring"]),
        ([f"$ {RING} {TEST} > ring.log\n$ {TEST}", f"{RING} {TEST} > ring.log\n{TEST}"], [None, None]),
        ([f"me@n1:~$ export {RING}", f"me@n1:~/x$ {TEST}", f"me@n2:~$ {TEST}"], ["Ring", "Ring", None]),
        (
            [f"me@n1:~$ echo {RING}", f"root@n1:~# # {RING} {TEST}", f"$ {TEST} # {RING}", f"{RING} may help"],
            [None] * 4,
        ),
    ],
)
def test_settings_last_as_they_do_in_a_shell(shakedown, befores, wanted):
    assert algorithms(shakedown, *befores) == wanted


def test_a_warning_fails_only_a_run_that_stopped_after_it(shakedown):
    passing, harmless, fatal = (
        f"gpu000:1:1 [0] misc/x.cc:63 NCCL WARN {text}\n"
        for text in ("something passing", "Failed to open libibverbs.so[.1]", "the real trouble")
    )
    log = CUT.replace("# Using devices\n", "# Using devices\n" + passing)

    def statuses(text):
        return [(finding["cause"], finding["status"]) for finding in read(shakedown, text).json["findings"]]

    assert statuses(CUT + harmless) == [("run-truncated", "incomplete")]
    assert statuses(log) == [("unrecognized-error", "warn"), ("run-truncated", "incomplete")]
    assert statuses(log + harmless + fatal) == [("unrecognized-error", "warn"), ("unrecognized-error", "fail")]


@pytest.mark.parametrize("words", [" hello there", "glued on", " <- busbw error in time 3", " timestamp"])
def test_words_after_the_header_change_nothing(shakedown, words):
    log = GOOD.replace("      0\n# Out", "      7\n# Out")
    sweep = read(shakedown, log.replace("#wrong\n", f"#wrong{words}\n")).sweep
    assert essence(sweep) == essence(read(shakedown, log).sweep) and sweep["rows"][-1]["in_place"]["wrong"] == 7


def test_a_failure_after_the_header_counts_and_a_damaged_header_is_named(shakedown):
    assert read(shakedown, GOOD.replace("#wrong\n", "#wrong a: Test NCCL failure common.cu:9\n")).code == 1
    outcome = read(shakedown, GOOD.replace(" root ", " root hello "))
    assert outcome.code == 2 and "stdin:14: this header" in outcome.err
