"""Plans, suites, flags and the user's own data: what they set, and the error message for each mistake."""

import json
import re

import pytest
from logs import make_log

PLAN = """\
suite: standard
strict: yes
env:
  NCCL_DEBUG: WARN
single-node:
  max_bytes: 4G
expect:
  gpu: H100 SXM
  nic_gbit: 400
  single-node:
    all_reduce:
      min_busbw_gbs: 460
"""


def read_plan(shakedown, content, *flags):
    return shakedown("analyze - --json --plan", shakedown.write("plan.yaml", content), *flags, stdin=make_log())


def test_flags_override_the_plan_and_the_plan_overrides_the_suite(shakedown):
    plan = read_plan(shakedown, PLAN).json["request"]["plan"]
    assert plan["single-node"] == {
        "collectives": ["all_reduce", "all_gather", "reduce_scatter", "alltoall"],
        **{
            "min_bytes": 8 << 10,
            "max_bytes": 4 << 30,
            "host_max_bytes": 512 << 20,
            "step_factor": 2,
            "iters": 20,
            "warmup_iters": 1,
        },
    }
    shakedown.write("plan.yaml", "suite: full\nbackend: nccl\nchecks: [single-node]\nenv: {NCCL_A: 1, NCCL_B: 1}\n")
    plan = shakedown("run --suite quick --backend host --only hello --env NCCL_B=2=3 --plan plan.yaml --json").json[
        "request"
    ]["plan"]
    assert (plan["suite"], plan["backend"], plan["checks"]) == ("quick", "host", ["hello"])
    assert plan["env"] == {"NCCL_A": "1", "NCCL_B": "2=3"}


@pytest.mark.parametrize(
    "content",
    [
        PLAN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAN.replace("\n", "\r\n").encode("utf-16"),
        PLAN.replace(" ", "\u00a0"),
        "---\n" + PLAN.replace("4G", '"4 GiB"').replace("yes", "True") + "...\n",
        PLAN.replace("  NCCL_DEBUG: WARN", "  - NCCL_DEBUG=WARN").replace("460", "460.0  # the contract"),
        ("# für Zoë\n" + PLAN.replace("460", "460 # ±2%") + "\x1a").replace("\n", "\r\n").encode("cp1252"),
        PLAN.replace("H100 SXM", "\u201cH100 SXM\u201d").replace("WARN", "\u2018WARN\u2019\u200b"),
        PLAN.replace("suite: standard", "Suite: STANDARD").replace("-node", "_node").replace("max_b", "max-b"),
        PLAN.replace("  gpu: H100 SXM", "  <<: {gpu: H100 SXM, nic_gbit: 100}"),
    ],
)
def test_a_plan_means_the_same_however_it_was_saved(shakedown, content):
    assert read_plan(shakedown, content).json["request"]["plan"] == read_plan(shakedown, PLAN).json["request"]["plan"]


@pytest.mark.parametrize(
    "loose, clean",
    [
        ("timeout: 1 hour 30 mins", "timeout: 90m"),
        ("hosts:\n  - a1\n  - b[1-2]\nslurm: {exclude: [a1, b1]}", "hosts: a1,b[1-2]\nslurm: {exclude: 'a1,b1'}"),
        ("platform: EKS_EFA", "platform: eks-efa"),
    ],
)
def test_a_value_may_be_typed_loosely(shakedown, loose, clean):
    one, other = (read_plan(shakedown, content).json["request"] for content in (loose, clean))
    assert (one["plan"], one.get("platform")) == (other["plan"], other.get("platform"))


@pytest.mark.parametrize(
    "content, said",
    [
        ("strict: true\nexpct:\n  gpus: 8\n", "plan.yaml:2: unknown key 'expct'; did you mean 'expect'?"),
        (
            "expect:\n  gpus: 8\n\n  min_busbw: 400\n",
            "plan.yaml:4: unknown key 'min_busbw'; did you mean 'min_busbw_gbs'?",
        ),
        (
            "expect:\n  single-node:\n    allreduce: {}\n",
            "plan.yaml:3: unknown key 'allreduce'; did you mean 'all_reduce'?",
        ),
        ("expect:\ngpus: 8\n", "plan.yaml:2: unknown key 'gpus' here; indent it under 'expect:'"),
        ("expect:\n  min_busbw_gbs:\n", "plan.yaml:2: min_busbw_gbs: has no value"),
        ("expect:\n  min_busbw_gbs: 400 GB/s\n", "plan.yaml:2: min_busbw_gbs: '400 GB/s' is not a number"),
        ("expect:\n  min_busbw_gbs: 0\n", "plan.yaml:2: min_busbw_gbs: must be more than 0"),
        ("expect:\n  nic_gbit: 12,5\n", "plan.yaml:2: nic_gbit: '12,5' is not a number"),
        ("expect:\n  gpus: [8]\n", "plan.yaml:2: gpus: needs a single value"),
        ("expect: 400\n", "plan.yaml:1: expect: needs keys under it"),
        (
            "checks:\n  - hello\n  - singel-node\n",
            "plan.yaml:3: checks: 'singel-node' is not known; did you mean 'single-node'?",
        ),
        ("checks: []\n", "'checks' is empty"),
        ("\nsuite: quik\n", "plan.yaml:2: suite: 'quik' is not among the suites; did you mean 'quick'?"),
        ("\nplatform: eks\n", "plan.yaml:2: platform: 'eks' is not among the platforms; did you mean 'eks-efa'?"),
        ("ranks: 2\nranks: 4\n", "plan.yaml:2: 'ranks' is already set on line 1"),
        ("hang_timeout: 2\nhang-timeout: 4\n", "plan.yaml:2: 'hang-timeout' is also set on line 1"),
        ("ranks: 2\n<<: 4\n", "plan.yaml:2: << needs the alias of one mapping"),
        ("hosts: [[a1]]\n", "plan.yaml:1: hosts: each item must be a name"),
        ("expect:\n\tgpus: 8\n", "plan.yaml:2: this is not YAML"),
        (f"```yaml\n{PLAN}```\n", "plan.yaml:1: this is a Markdown fence"),
        (f"Use this plan\n\n~~~\n{PLAN}~~~\n", "plan.yaml:3: this is a Markdown fence"),
        ("ranks: 2\n```\n", "plan.yaml:2: this is a Markdown fence"),
        ("ranks: 2\n---\nranks: 4\n", "plan.yaml:3: a second YAML document"),
        ("env:\n  A B: 1\n", "plan.yaml:2: env: 'A B' is not the name of a variable"),
        ("timeout: soon\n", "plan.yaml:1: timeout: 'soon' is not a duration"),
        ("single-node: {max_bytes: 1K}\n", "min_bytes 8K is more than max_bytes 1K"),
        ("- hello\n", "plan.yaml:1: expected keys with values"),
        (b"ranks: 2\nsuite: \xe9\n", "plan.yaml:2: this line is not UTF-8"),
        (b"suite: \xe9\n", "`iconv -f WINDOWS-1252 -t UTF-8 plan.yaml > plan.yaml.utf8`"),
        (PLAN.encode("utf-16-le"), "`iconv -f UTF-16LE -t UTF-8 plan.yaml > plan.yaml.utf8`"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_cause(shakedown, content, said):
    outcome = shakedown("run --plan", shakedown.write("plan.yaml", content))
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err
    assert not (shakedown.folder / "results").exists()


@pytest.mark.parametrize(
    "words, said",
    [
        ("run --plan absent.yaml", "cannot read absent.yaml: No such file"),
        ("run --suite standrd", "--suite: 'standrd' is not among the suites; did you mean 'standard'?"),
        ("run --only link", "--only: 'link' is not known"),
        ("run --only hello --skip hello", "'checks' is empty"),
        ("run --topology nowhere.conf", "--topology: cannot"),
        ("run --retest nowhere", "--retest: nowhere is not a run's folder"),
        ("run --env A", "--env: 'A' is not NAME=VALUE"),
        ("run --min-busbw -4", "--min-busbw: must be more than 0"),
        ("run --json --format text", "contradict"),
        ("run plan.yaml", "a plan goes after --plan"),
        ("run --out /dev/null/x", "cannot make the folder"),
        ("report .", "is not a run's folder"),
        ("anaylze x", "did you mean 'analyze'?"),
    ],
)
def test_a_usage_error_exits_with_2_and_says_why(shakedown, words, said):
    outcome = shakedown(words)
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err


@pytest.mark.parametrize(
    "words, typo, meant, unrelated, listed",
    [
        ("{}", "docter", "'doctor'", "install", "the choices are run, bench"),
        ("run --{}", "hostflie", "--hostfile", "verbose", "--help lists the flags"),
        ("run --only {}", "lnks", "'links'", "everything", "the choices are hello, doctor"),
        ("run --suite {}", "ful", "'full'", "nightly", "the choices are"),
        ("run --platform {}", "nebuis", "'nebius'", "mainframe", "the choices are"),
        ("run --plan {}", "timeuot", "'timeout'", "colour", "the choices are"),
        ("bench {}", "allgather", "'all_gather'", "pingpong", "the choices are all_reduce"),
        ("explain {}", "gpu-slwo", "'gpu-slow'", "coffee-cold", "`shakedown explain` lists all causes"),
    ],
)
def test_did_you_mean_appears_only_for_a_near_miss(shakedown, words, typo, meant, unrelated, listed):
    for key in (typo, unrelated):
        shakedown.write(key, f"{key}: 1\n")
    near, far = shakedown(words.format(typo)), shakedown(words.format(unrelated))
    assert near.code == 2 and f"did you mean {meant}?" in near.err
    assert far.code == 2 and "did you mean" not in far.err and listed in far.err


@pytest.mark.parametrize(
    "command, common",
    [("run", "--suite"), ("bench", "--minbytes"), ("doctor", "--root"), ("render", "--image")],
)
def test_help_groups_the_flags_with_the_common_ones_first(shakedown, command, common):
    text = shakedown(command, "--help").out
    groups = {
        heading: re.findall(r"^  (?:-., |    )(--\S+)", rows, re.M)
        for heading, rows in re.findall(r"^(.+) flags:\n((?:.+\n)+)", text, re.M)
    }
    assert next(iter(groups)) == "Common" and common in groups["Common"] and len(groups["Common"]) < 15
    assert "--partition" in groups["Slurm"] and "--namespace" in groups["Kubernetes"]
    flags = [flag for group in groups.values() for flag in group]
    assert len(flags) == len(set(flags)) == len(shakedown("complete", command, "--").out.splitlines())
    assert max(map(len, text.splitlines())) <= 120


def test_a_user_adds_and_overrides_data_without_a_rebuild(shakedown):
    shakedown.write("data/hardware.yaml", "gpus:\n  - {name: H100 SXM, match: H100, ring_busbw_gbs: 900}\n")
    shakedown.write("data/causes.yaml", "causes:\n  - {name: bandwidth-low, status: fail, fix: Call the desk.}\n")
    shakedown.write("data/platforms/ours.yaml", "machines:\n  - {gpus: 8, nics: 1, nic_gbit: 100}\n")
    shakedown.write("data/suites/tiny.yaml", "checks: [hello]\n")
    data = {"SHAKEDOWN_DATA": shakedown.folder / "data"}
    assert shakedown("analyze - --json", stdin=make_log(), **data).json["findings"][0]["fix"] == "Call the desk."
    assert shakedown("analyze - --platform ours", stdin=make_log(11.5, nodes=4), **data).code == 0
    assert shakedown("analyze - --platform data/platforms/ours.yaml", stdin=make_log(5, nodes=4)).code == 1
    assert len(shakedown("run --suite tiny --json", **data).json["checks"]) == 1

    shakedown.write("data/hardware.yaml", "gpus:\n\n  - {name: X, match: X}\n")
    assert "hardware.yaml:3: this entry has no 'ring_busbw_gbs'" in shakedown("run", **data).err


@pytest.mark.parametrize("layout", [{}, {"indent": "\t"}, {"separators": (",", ":")}, {"ensure_ascii": False}])
def test_a_plan_in_json_keeps_every_character(shakedown, layout):
    text = '\U0001f680 caf\u00e9 \\ud83d\\ude80 "\U00020000" a/b'
    outcome = read_plan(shakedown, json.dumps({"env": {"NCCL_NOTE": text}}, **layout))
    assert outcome.json["request"]["plan"]["env"] == {"NCCL_NOTE": text}


@pytest.mark.parametrize("plan", ['{"image": null}', "python: ~", '{"nics": null}', "expect: {min_busbw_gbs: null}"])
def test_a_null_value_is_refused(shakedown, plan):
    outcome = read_plan(shakedown, plan)
    assert outcome.code == 2 and "plan.yaml:1" in outcome.err and "has no value" in outcome.err
