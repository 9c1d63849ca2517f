"""The containers check with real Apptainer, on a lab node that has a real registry on its loopback address."""

import json
import os
import pwd
import shutil
import signal
import stat
import subprocess

import pytest
from cluster import named
from gpu_nodes import GpuNodes, summary
from harness import REPO, Outcome, wait_until
from podman import install_podman, make_root

from guests import packages

APPTAINER = REPO / "build/current/apptainer"
LAB = {"nodes": 1, "rails": 0, "folders": [APPTAINER]}
NODE = "node01"
USER = pwd.getpwnam("nobody")
IMAGE = "localhost:5000/lab/image:1"
REGISTRY = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": "127.0.0.1:5000"}}


def on_node(lab, *words):
    done = lab.run(
        NODE, "env", f"PATH={APPTAINER}/bin:/usr/bin:/bin", "APPTAINER_CONFIGDIR=/run/apptainer", "HOME=/run", *words
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def images(lab):
    """A folder with one image in three forms: a folder, a SIF file and a tar file."""
    root = make_root(lab.shared / "images/folder")
    for name in ("usr/bin", "etc", "tmp", "var/tmp", "proc", "sys", "dev", "root"):
        (root / name).mkdir(parents=True, exist_ok=True)
    shutil.make_archive(str(root.parent / "image"), "tar", root)
    os.mknod(lab.path(NODE, "/dev/fuse"), stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    lab.path(NODE, "/dev/fuse").chmod(0o666)
    on_node(lab, "install", "--directory", f"--owner={USER.pw_uid}", USER.pw_dir)
    on_node(lab, "chmod", "755", lab.shared.parent, lab.shared)
    on_node(lab, "apptainer", "build", root.parent / "image.sif", root)
    return root.parent


@pytest.fixture
def registry(lab, images):
    program = shutil.copy(packages.extra(["docker-registry"]) / "usr/bin/docker-registry", lab.shared)
    (lab.shared / "registry.yaml").write_text(json.dumps(REGISTRY))
    words = [*lab.on(NODE), program, "serve", lab.shared / "registry.yaml"]
    with subprocess.Popen(
        words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as server:
        try:
            wait_until(lambda: lab.run(NODE, "ss", "-Hltn", "sport = 5000").stdout)
            podman = install_podman(lab.shared / "podman", "/run/podman") / "podman"
            lab.run(NODE, "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup", check=True)
            on_node(lab, podman, "import", images / "image.tar", IMAGE)
            on_node(lab, podman, "push", "--tls-verify=false", IMAGE)
            lab.path(NODE, "/dev/shm/libpod_lock").unlink()
            settings = lab.path(NODE, USER.pw_dir) / ".config/containers/registries.conf"
            settings.parent.mkdir(parents=True)
            settings.write_text('[[registry]]\nlocation = "localhost:5000"\ninsecure = true\n')
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)


class Node(GpuNodes):
    """`--nv` puts the node's own nvidia-smi into the container, so that script decides what a container shows."""

    def __init__(self, cluster):
        super().__init__(cluster)
        self.env["PATH"] = f"{cluster.folder}/bin:{APPTAINER}/bin:/usr/sbin:/bin"
        self.nvidia_smi("echo GPU 0: Stand-in GPU; echo GPU 1: Stand-in GPU")

    def nvidia_smi(self, commands):
        (self.cluster.folder / self.cluster.write("bin/nvidia-smi", f"#!/bin/sh\n{commands}\n")).chmod(0o755)

    def check(self, image, flags="", **keys):
        """As a user with no privileges, which is how Apptainer is used on a cluster."""
        cluster, plan = self.cluster, self.plan(**keys)
        for folder in (cluster.folder, cluster.folder / "memory"):
            folder.chmod(0o777)
        words = f"{cluster.installed()} run --on local --only containers --image {image} {flags} --json".split()
        env = ["env", f"--chdir={cluster.folder}", f"HOME={USER.pw_dir}", f"SHAKEDOWN_DATA={cluster.folder}/data"]
        user = ["setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]
        done = self.lab.run(NODE, *env, *user, *words, plan)
        return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def node(cluster, images):
    return Node(cluster)


def assert_passed(outcome, gpus=2):
    assert (outcome.code, named(outcome)) == (0, []), outcome.evidence
    assert summary(outcome, "containers") == "apptainer started on 1 of 1 node"
    assert [(test["runtime"], test["gpus"]) for test in outcome.json["nodes"][0]["containers"]] == [("apptainer", gpus)]


@pytest.mark.parametrize("name", ["image.sif", "folder"])
def test_an_image_on_the_node_starts_and_sees_every_gpu(node, images, name):
    assert_passed(node.check(images / name))


def test_an_image_is_pulled_from_a_registry_and_nothing_of_it_stays(node, registry):
    assert_passed(node.check(IMAGE.replace("/", "#", 1)))


def test_without_gpus_a_container_only_has_to_start(node, images):
    assert_passed(node.check(images / "image.sif", "--backend host"), gpus=None)


def test_a_container_that_sees_one_of_two_gpus_fails(node, images):
    node.nvidia_smi("echo GPU 0: Stand-in GPU")
    outcome = node.check(images / "image.sif")
    assert (outcome.code, named(outcome)) == (1, [("container-gpus-missing", NODE)]), outcome.evidence


def test_a_container_that_hangs_is_named_and_ended(node, images):
    node.nvidia_smi("exec sleep 600")
    outcome = node.check(images / "image.sif", hang_timeout="5s")
    assert (outcome.code, named(outcome)) == (1, [("container-failed", NODE)])
    assert "printed nothing for 5 s" in outcome.evidence


def test_a_registry_that_is_down_is_no_fault_of_the_node(node):
    outcome = node.check(IMAGE)
    assert (outcome.code, outcome.causes) == (3, ["image-pull-failed"]) and "connection refused" in outcome.evidence


@pytest.mark.parametrize("damage", ["empty", "text", "header only", "half"])
def test_a_damaged_image_is_no_fault_of_the_node(node, images, damage):
    whole = (images / "image.sif").read_bytes()
    content = {
        "empty": b"",
        "text": b"<html>Not found</html>",
        "header only": whole[:200],
        "half": whole[: len(whole) // 2],
    }[damage]
    outcome = node.check(node.cluster.folder / node.cluster.write("damaged.sif", content))
    assert (outcome.code, outcome.causes) == (3, ["image-pull-failed"]), outcome.evidence
