"""A platform's variables, scripts and libraries, which reach the ranks under any launcher."""

import json

import pytest
import yaml
from harness import REPO
from logs import make_log

BENCH = "bench all_reduce -b 8K -e 8K -n 1 -g 2 --json --platform site.yaml"


def run(gpus, profile, flags="", **env):
    gpus.write("site.yaml", json.dumps(profile))
    return gpus(f"{BENCH} {flags}", **env)


def test_a_profile_only_fills_in_what_nobody_has_set(gpus):
    profile = {"env": {"NCCL_ALGO": "Ring"}}
    assert run(gpus, profile).sweep["settings"] == {"NCCL_ALGO": "Ring"}
    assert run(gpus, profile, "--env NCCL_ALGO=Tree").sweep["settings"] == {"NCCL_ALGO": "Tree"}
    assert run(gpus, profile, NCCL_ALGO="NVLS").sweep["settings"] == {"NCCL_ALGO": "NVLS"}


def test_a_script_sets_variables_except_nccl_debug_and_those_to_unset(gpus):
    gpus.write("set.sh", "echo noise\nexport NCCL_PROTO=$WANTED NCCL_ALGO=Tree NCCL_DEBUG=VERSION\n")
    scripts = [{"path": "/nonesuch.sh"}, {"path": str(gpus.folder / "set.sh"), "env": {"WANTED": "LL128"}}]
    outcome = run(gpus, {"scripts": scripts, "unset": ["NCCL_ALGO"]})
    assert outcome.json["nodes"][0]["profile"] == {"NCCL_PROTO": "LL128"}


def test_a_profiles_libraries_are_searched(gpus):
    folders = gpus.env.pop("LD_LIBRARY_PATH").split(":")
    assert run(gpus, {}, "--backend nccl").code != 0
    assert run(gpus, {"libraries": ["/nonesuch", *folders]}, "--backend nccl").sweep["complete"]


@pytest.mark.parametrize(
    ("script", "words"), [(None, "the node has no"), ("exit 0", "the script exited"), ("exit 7", "failed")]
)
def test_a_script_that_is_missing_or_fails_is_named(gpus, script, words):
    if script:
        gpus.write("set.sh", script)
    outcome = run(gpus, {"scripts": [{"path": str(gpus.folder / "set.sh")}]})
    assert "platform-files-missing" in outcome.causes and words in outcome.evidence


@pytest.mark.parametrize("detected, causes", [(False, ["gpu-model-wrong"]), (True, [])])
def test_only_a_platform_that_was_named_says_which_gpus_are_right(gpus, detected, causes):
    gpus.write("site.yaml", "machines: [{name: large, gpu: B200}]")
    plan = gpus.write("plan.yaml", json.dumps({"platform": "site.yaml", "platform_detected": detected}))
    assert gpus("run --only hello --json --plan", plan).causes == causes


AWS, OTHER = b"\x7fELF\0NET/OFI Initializing\0", b"\x7fELF\0NET/IB\0"


@pytest.mark.parametrize(
    ("files", "own", "selected"),
    [
        ({"ours/libnccl-net.so": AWS, "ours/libnccl-net-ofi.so": AWS}, None, None),
        # As in NGC images, where HPC-X's plugin has the default name.
        ({"ours/libnccl-net-aws-ofi.so": AWS, "image/libnccl-net.so": OTHER}, None, "aws-ofi"),
        ({"ours/libnccl-net-ofi.so": AWS, "image/libnccl-net.so": OTHER}, None, "ofi"),
        ({"ours/libnccl-net-ofi.so": AWS}, "spcx", "ofi"),
        ({"ours/libnccl-net.so": AWS}, "spcx", "{folder}/ours/libnccl-net.so"),
        ({"ours/libnccl-net.so": OTHER, "image/libnccl-net.so": AWS}, None, "{folder}/image/libnccl-net.so"),
        ({"ours/libnccl-net-ofi.so": AWS}, "mine", None),
        ({"elsewhere/plugin.so": AWS}, "{folder}/elsewhere/plugin.so", None),
        ({}, "none", None),
        ({}, None, "missing"),
        ({}, "ofi", "missing"),
        ({"image/libnccl-net.so": OTHER}, None, "missing"),
    ],
)
def test_efas_plugin_is_found_and_selected_or_said_to_be_missing(gpus, files, own, selected):
    efa = yaml.safe_load((REPO / "data/platforms/eks-efa.yaml").read_text())
    assert "/opt/amazon/aws-ofi-nccl/lib" in efa["libraries"]
    gpus.write("site.yaml", json.dumps({"libraries": [f"{gpus.folder}/ours"], "net_plugin": efa["net_plugin"]}))
    for name, content in files.items():
        gpus.write(name, content)
    gpus.env["LD_LIBRARY_PATH"] += f":{gpus.folder}/image"
    if own:
        gpus.env["NCCL_NET_PLUGIN"] = own.format(folder=gpus.folder)
    outcome = gpus("run --only hello --json --platform site.yaml")
    value = (outcome.json["nodes"][0].get("profile") or {}).get("NCCL_NET_PLUGIN")
    if selected == "missing":
        assert (outcome.causes, value) == (["net-plugin-missing"], None) and "aws-ofi-nccl" in outcome.evidence
    else:
        assert (outcome.causes, value) == ([], selected and selected.format(folder=gpus.folder))


@pytest.mark.parametrize("model", ["NVIDIA B200", "NVIDIA B300 SXM6 AC"])
@pytest.mark.parametrize("platform", ["nebius", "eks-efa"])
def test_blackwell_is_a_gpu_of_these_clouds(shakedown, platform, model):
    def causes(gpu):
        return shakedown(f"analyze - --json --platform {platform}", stdin=make_log(800, gpu=gpu)).causes

    assert "gpu-model-wrong" not in causes(model) and "gpu-model-wrong" in causes("NVIDIA GB300")
