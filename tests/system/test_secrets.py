"""No secret reaches a folder, a report or the terminal, and no run goes on without a setting that was left out.

tests/unit/test_redact.c tests the forms of secrets. These tests cover each way in which a text reaches a file.
"""

import json
import random
import re
import shutil
import string
from xml.etree import ElementTree

import pytest
import yaml
from harness import REPO
from logs import make_log

FORMATS = ["text", "json", "markdown", "html", "junit", "csv", "prometheus"]
HIDDEN = "(not recorded)"
FORMS = [
    "hf_token={}",
    "Authorization: Bearer {}",
    "['train.py', '--hf-token', '{}']",
    "--api-key={}",
    "https://b.s3.amazonaws.com/k?X-Amz-Signature={}",
    "https://{}@host/repo.git",
    '{{"client_secret": "{}"}}',
    "ghp_{}",
]
EVIDENCE = "max_tokens=512 tokenizer=llama pkey=0x8001"


class Secrets:
    """Made up as the test runs, so that no file holds one."""

    def __init__(self):
        self.random, self.made = random.Random(13), []

    def __call__(self):
        self.made.append("".join(self.random.choices(string.ascii_letters + string.digits, k=32)))
        return self.made[-1]

    def leaks(self, machine, folder, *outcomes):
        """Names each output that has part of a secret, among the folder's files, the formats and the outcomes."""
        texts = {str(path): path.read_text() for path in (machine.folder / folder).rglob("*") if path.is_file()}
        texts |= {name: machine("report", folder, "--format", name).out for name in FORMATS}
        texts |= {f"command {number}": outcome.out + outcome.err for number, outcome in enumerate(outcomes)}
        pieces = re.compile("|".join(secret[at : at + 12] for secret in self.made for at in range(0, 21, 4)))
        return [name for name, text in texts.items() if pieces.search(text)]


@pytest.fixture
def secret():
    return Secrets()


@pytest.mark.parametrize("form", FORMS)
def test_an_error_that_analyze_quotes_keeps_its_evidence_and_no_secret(shakedown, secret, form):
    log = make_log(100) + f"NCCL WARN Cuda failure 'out of memory' {form.format(secret())} {EVIDENCE}\n"
    outcome = shakedown("analyze - --json --out o", stdin=log)
    assert EVIDENCE in outcome.evidence and HIDDEN in outcome.evidence
    assert secret.leaks(shakedown, "o", outcome) == []


@pytest.mark.plain_only
def test_a_secret_is_gone_wherever_a_long_line_is_cut(shakedown, secret):
    error = "NCCL WARN Cuda failure 'out of memory'"
    for shift in range(0, 48, 6):
        cut_before = f"{'. ' * 200}password={secret()} {'.' * (60 + shift)} {error}"
        cut_after = f"{error} {'.' * (310 + shift)} https://{secret()}@host"
        for line in cut_before, cut_after:
            outcome = shakedown("analyze - --json", stdin=f"{make_log(100)}{line}\n")
            assert error in outcome.evidence and secret.made[-2][-12:] not in outcome.out
            assert secret.made[-1][:12] not in outcome.out


@pytest.mark.parametrize("command", ["run --only hello,single-node", "bench all_reduce -b 64K -e 64K -g 2 -J o/t.json"])
def test_what_a_worker_prints_loses_its_secrets(gpus, secret, command):
    (gpus.folder / "o").mkdir()
    inherited, given = secret(), secret()
    warning = " ".join([inherited, given, *(form.format(secret()) for form in FORMS)])
    flags = f"--out o --on local --env SITE={given} --srun-options=--export=ALL,login={secret()}"
    faults = {"STANDIN_GPUS": 2, "STANDIN_FAULT": "async:1", "STANDIN_WARN": warning}
    outcome = gpus(f"{command} {flags}", wandb_api_key=inherited, **faults)
    assert outcome.code == 1 and f"hf_token={HIDDEN}" in "".join(
        log.read_text() for log in gpus.folder.glob("o/logs/*")
    )
    assert secret.leaks(gpus, "o", outcome) == []


def test_what_a_launcher_prints_loses_its_secrets(shakedown, secret):
    password = secret()
    said = f"{'.' * 460} https://{secret()}@proxy"
    shakedown.write("login", f"#!/bin/sh\necho 'bad password {password}' >&2\necho '{said}' >&2\nexit 1\n")
    (shakedown.folder / "login").chmod(0o755)
    outcome = shakedown("doctor --hosts a --out o", f"--ssh-command=./login --password {password}")
    assert outcome.code == 3 and f"bad password {HIDDEN}" in (shakedown.folder / "o/logs/launcher.log").read_text()
    refusal = shakedown("doctor", f"--srun-options=--export=hf_token={secret()} 'open", f"--hf-token={secret()}")
    assert refusal.code == 2 and secret.leaks(shakedown, "o", outcome, refusal) == []


def test_a_setting_of_nccl_keeps_its_value_unless_that_is_a_secret(shakedown, secret):
    settings = {"NCCL_IB_PKEY": "0x8001", "NCCL_PROFILER_URL": f"https://me:{secret()}@host"}
    outcome = shakedown("doctor --json --out o --capture o/node.json", NCCL_plugin_token=secret(), **settings)
    stored = {item["name"]: item["value"] for item in outcome.json["nodes"][0]["health"]["settings"]}
    assert stored["NCCL_IB_PKEY"] == "0x8001" and secret.leaks(shakedown, "o", outcome) == []


@pytest.mark.parametrize("name", ["result.json", "journal.jsonl"])
def test_a_stored_run_that_holds_a_secret_is_printed_without_it(shakedown, secret, name):
    stored = (REPO / "tests/released/format-1/faulty" / name).read_text()
    if name == "result.json":
        result = json.loads(stored)
        result["findings"][0]["evidence"] += f" hf_token={secret()}"
        result["request"]["plan"]["slurm"] = {"srun_options": f"--export=wandb_key={secret()},site={secret()}"}
        result["request"]["call"] = f"shakedown run --srun-options=--export=ALL,site={secret()}"
        stored = json.dumps(result)
    else:
        first, rest = stored.split("\n", 1)
        incident = {"fact": "incident", "cause": "launch-failed", "detail": f"hf_token={secret()}"}
        stored = f"{first}\n{json.dumps(incident)}\n{rest}"
    shakedown.write(f"old/{name}", stored)
    outcomes = [shakedown("report old --out o"), shakedown("compare old old")]
    assert f"hf_token={HIDDEN}" in (shakedown.folder / "o/result.json").read_text()
    assert secret.leaks(shakedown, "o", *outcomes) == []


@pytest.mark.slow
@pytest.mark.plain_only
def test_nothing_is_redacted_from_real_logs(shakedown, shared):
    folders = "corpus/healthy", "corpus/nccl-tests", "corpus/training", "cases/field", "cases/logs"
    reports = [shakedown("analyze", path).out for folder in folders for path in (shared / folder).glob("*.log*")]
    assert sum(map(bool, reports)) > 50 and HIDDEN not in "".join(reports)


# Settings that were not recorded


def store(shakedown, *flags):
    assert shakedown("run --on local --only hello --out o", *flags).code == 0
    return json.loads((shakedown.folder / "o/result.json").read_text())["request"]["plan"]


def plan_in_report(shakedown):
    *_, plan = ElementTree.parse(shakedown.folder / "o/report.html").iter("pre")
    return "".join(plan.itertext())


@pytest.mark.slow
@pytest.mark.parametrize(
    "flag, value",
    [
        ("--env", "SITE={}"),
        ("--env", "NCCL_PROFILER_URL=https://{}@host"),
        ("--ssh-command", "sshpass -p {} ssh"),
        ("--ssh-command", "ssh -oSetEnv=SITE={}"),
        ("--kubectl", "kubectl --token {}"),
        ("--srun-options", "--export=ALL,NCCL_ALGO=Ring,site={}"),
        ("--slurm-options", "--comment=api_key={}"),
        ("--image", "docker://me:{}@host/training"),
        ("--pod-patch", "spec: {{containers: [{{name: node, env: [{{name: SITE, value: {}}}]}}]}}"),
    ],
)
def test_a_stored_plan_runs_again_only_if_its_secrets_are_given_again(shakedown, secret, flag, value):
    value = value.format(secret())
    given = f"{flag}={shakedown.write('patch.yaml', value) if flag == '--pod-patch' else value}"
    plans = [json.dumps(store(shakedown, given)), plan_in_report(shakedown)]
    assert secret.leaks(shakedown, "o") == []
    for plan in plans:
        shakedown.write("again.yaml", plan)
        for command in "run --on local", "doctor", "render --offline":
            outcome = shakedown(f"{command} --plan again.yaml")
            assert outcome.code == 2 and f"Give {flag}" in outcome.err, outcome.err
        assert shakedown("run --on local --plan again.yaml", given).code == 0


def test_a_setting_that_can_hold_no_secret_is_recorded(shakedown):
    patch = {"spec": {"priorityClassName": "high", "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}}
    ssh, options = "ssh -i cluster.pem -p 2222 -o StrictHostKeyChecking=no", "--mpi=pmix --export=ALL,NCCL_ALGO=Ring"
    flags = [f"--ssh-command={ssh}", "--kubectl=oc --kubeconfig /etc/kube", f"--srun-options={options}"]
    flags += ["--env=OMP_NUM_THREADS=4", "--env=NCCL_IB_PKEY=1", "--pod-patch", shakedown.write("p", json.dumps(patch))]
    plan = store(shakedown, *flags)
    assert (plan["ssh_command"], plan["slurm"]["srun_options"], plan["kubernetes"]["patch"]) == (ssh, options, patch)
    assert HIDDEN not in (shakedown.folder / "o/result.json").read_text()
    assert yaml.safe_load(plan_in_report(shakedown))["env"] == {"OMP_NUM_THREADS": "4", "NCCL_IB_PKEY": "1"}
    shutil.rmtree(shakedown.folder / "o")
    assert store(shakedown, "--plan", shakedown.write("again.yaml", json.dumps(plan))) == plan
