"""The packages check, in a real Python with PyTorch."""

import shutil
import sys

import pytest
from gpu_nodes import checks
from training import PYTHON, PYTHON_ENV, PYTHON_WITH_GPUS

pytestmark = [pytest.mark.plain_only, pytest.mark.needs("pytorch")]


@pytest.fixture
def shakedown(shakedown):
    shakedown.env.update(PYTHON_ENV)
    return shakedown


def install(machine, name, version, module, code=""):
    machine.write(f"site/{module}/__init__.py", code)
    machine.write(f"site/{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    machine.write(f"site/{name}-{version}.dist-info/top_level.txt", module)
    machine.env["PYTHONPATH"] = str(machine.folder / "site")


def evidence(outcome):
    return [finding["evidence"] for finding in outcome.json["findings"]]


def test_each_package_that_is_absent_old_or_broken_is_named(shakedown):
    install(shakedown, "accelerate", "0.9.0", "accelerate")
    install(shakedown, "deepspeed", "0.16.1", "deepspeed", "raise OSError('libaio.so.1: no such file')")
    install(shakedown, "Other_Name", "1.0", "its_module", "raise SystemExit(4)")
    install(shakedown, "fine", "3.1", "fine")
    (shakedown.folder / "site/transformers").mkdir()
    wanted = "torch>=1.10,numpy,fine~=3.0,accelerate>=0.10,deepspeed,other.name,transformers>=4.40,<5"
    outcome = shakedown("run --only packages --json --packages", wanted)
    assert (outcome.code, set(outcome.causes)) == (1, {"package-mismatch"})
    assert evidence(outcome) == [
        "accelerate has version 0.9.0, but the plan asks for >=0.10",
        "deepspeed 0.16.1 cannot be imported: OSError: libaio.so.1: no such file",
        "other-name 1.0 cannot be imported: SystemExit: 4",
        "transformers is not installed",
    ]
    assert f"`{PYTHON} -m pip install 'transformers>=4.40,<5'`" in outcome.json["findings"][3]["fix"]


@pytest.mark.parametrize(
    "python, cause, words",
    [
        ("/nowhere/python", "python-missing", "cannot run /nowhere/python: No such file"),
        ("/bin/false", "python-missing", "exited with status 1"),
        ("/bin/true", "python-missing", "exited with status 0"),
        (sys.executable, "torch-missing", "No module named 'torch'"),
    ],
)
@pytest.mark.parametrize("only", ["packages,training", "training"])
def test_without_python_or_torch_nothing_passes_and_the_fix_is_given(shakedown, python, cause, words, only):
    outcome = shakedown(f"run --only {only} --json --python", python)
    assert (outcome.code, set(checks(outcome).values())) == (3, {"incomplete"})
    assert outcome.causes == [cause] and words in outcome.evidence
    assert "--python" in outcome.json["findings"][0]["fix"]
    assert outcome.json["coverage"]["nodes"]["bad"] == []


def test_a_torch_that_dies_as_it_loads_is_no_fault_of_the_node(shakedown):
    install(shakedown, "torch", "2.8.0", "torch", "import os; os.kill(os.getpid(), 4)")
    outcome = shakedown("run --only packages --json")
    assert (outcome.code, outcome.causes) == (3, ["torch-missing"]) and "Illegal instruction" in outcome.evidence


def test_a_torch_that_lacks_what_the_workload_calls_is_no_fault_of_the_node(shakedown):
    install(shakedown, "torch", "9.0", "torch", "autocast = None")
    outcome = shakedown("run --only packages --json")
    assert (outcome.code, outcome.causes) == (3, ["torch-missing"]) and "AttributeError" in outcome.evidence


@pytest.mark.parametrize("wanted", ["torch=2.4", ">=2", "torch>=two", "torch>=2.*", "torch~=2", "torch[cuda]", "a;b"])
def test_a_requirement_that_cannot_be_read_is_refused(shakedown, wanted):
    outcome = shakedown("run --plan", shakedown.write("plan.yaml", f"suite: quick\npackages: ['{wanted}']\n"))
    assert outcome.code == 2 and "plan.yaml:2" in outcome.err, outcome.err


def test_packages_and_training_limits_add_their_checks_to_any_suite(shakedown):
    plan = shakedown.write("plan.yaml", "packages: [numpy]\nexpect: {training: {min_tokens_per_s_per_gpu: 1}}\n")
    steps = shakedown("run --dry-run --json --plan", plan).json["steps"]
    assert [step["check"] for step in steps if step["check"] in ("packages", "training")] == [
        *("packages", "training", "training")
    ]


def test_a_pytorch_without_cuda_fails_on_a_node_with_gpus(shakedown):
    outcome = shakedown.with_standin()("run --only packages,training --json")
    assert (outcome.code, outcome.causes, outcome.json["trainings"]) == (1, ["package-mismatch"], [])
    assert "sees 0 of the node's 8 GPUs" in outcome.evidence and "built without CUDA" in outcome.evidence


def on_gpus(machine, gpus=3, **env):
    flags = "run --only packages --packages flash-attn>=2 --json --python"
    return machine.with_standin()(flags, PYTHON_WITH_GPUS, STANDIN_GPUS=gpus, **env)


def test_tensors_are_copied_between_all_gpus_and_each_fault_is_reported_once(shakedown):
    outcome = on_gpus(shakedown, 4, STANDIN_TORCH_FAULT="wrong:0,flash:2,lossy:3")
    assert outcome.blamed == [("wrong-results", "gpu0"), ("wrong-results", "gpu3"), ("package-mismatch", "gpu2")]
    assert "copied from gpu1" in evidence(outcome)[1] and "differs from plain attention" in evidence(outcome)[2]
    tests = [test["test"] for test in outcome.json["nodes"][0]["python"]["tests"]]
    assert [tests.count(name) for name in ("multiply", "copy", "flash_attention")] == [4, 12, 4]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "env, blamed, words",
    [
        ({}, [], ""),
        ({"STANDIN_TORCH_GPUS": 2}, [("package-mismatch", None)], "sees 2 of the node's 3 GPUs"),
        ({"STANDIN_TORCH_FAULT": "error:1"}, [("package-mismatch", "gpu1")], "no kernel image"),
        ({"STANDIN_FAULT": "busy:1"}, [("gpu-busy", None)], "0000:a1:00.0"),
    ],
)
def test_each_reason_that_pytorch_cannot_use_a_gpu_is_named(shakedown, env, blamed, words):
    outcome = on_gpus(shakedown, **env)
    assert (outcome.blamed, outcome.code == 0) == (blamed, not blamed) and words in outcome.evidence


@pytest.mark.thorough
def test_flash_attention_does_not_pass_without_a_gpu(shakedown):
    install(shakedown, "flash_attn", "2.8.3", "flash_attn")
    outcome = shakedown("run --only packages --packages flash-attn --json")
    assert (outcome.code, outcome.causes) == (3, ["coverage-short"])


def test_the_nccl_of_the_plans_python_is_the_one_that_is_tested(shakedown):
    libraries = shakedown.with_standin().env["LD_LIBRARY_PATH"].split(":")
    folder = shakedown.folder / "venv/lib/python3.12/site-packages/nvidia/nccl/lib"
    folder.mkdir(parents=True)
    (shakedown.folder / "venv/bin").mkdir()
    shutil.copy(f"{libraries[1]}/libnccl.so.2", folder)
    for python in ("venv/bin/python", "~/venv/bin/python"):
        outcome = shakedown(
            f"run --only hello --json --python {python}", LD_LIBRARY_PATH=libraries[0], HOME=shakedown.folder
        )
        assert "/site-packages/nvidia/nccl/lib/" in outcome.out
