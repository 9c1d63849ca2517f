"""The guests themselves: what a layout asks for is there, and nothing else is in reach."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import REPO, wait_for_value

from guests import Guests, Layout
from lab import LabError

GUESTS = Layout(
    disk_mb=64,
    packages=["socat"],
    modules=["veth"],
    folders=[REPO / "data"],
    files={"/usr/bin/greet": "#!/bin/sh\necho hello\n", "/etc/greeting": "hello\n"},
    setup=["echo $NODE >/var/lib/number"],
)


def test_a_guest_has_what_its_layout_names(guests):
    assert guests.check("node02", "cat", "/var/lib/number") == "2\n"
    assert guests.check("node02", "greet") == guests.check(None, "cat", "/etc/greeting") == "hello\n"
    assert "socat version" in guests.check("node01", "socat", "-V")
    assert guests.run("node01", "test", "-d", "/sys/module/veth").returncode == 0
    assert guests.check("node01", "cat", REPO / "data/hardware.yaml") == (REPO / "data/hardware.yaml").read_text()
    kinds = guests.check("node01", "stat", "--file-system", "--format=%T", "/", "/var/lib", "/sys/fs/cgroup")
    assert kinds.split() == ["tmpfs", "ext2/ext3", "cgroup2fs"]


def test_guests_reach_each_other_and_have_no_route_out(guests):
    assert guests.check("node01", "ssh", "user@node02", "hostname") == "node02\n"
    for host in (None, "node01"):
        assert [line.split()[0] for line in guests.check(host, "ip", "route").splitlines()] == ["10.0.0.0/24"]


def test_guests_write_only_to_the_shared_folder(guests):
    guests.check("node01", "touch", guests.shared / "note")
    assert (guests.shared / "note").exists()
    assert "Read-only" in guests.run("node01", "touch", REPO / "data/note").stderr
    guests.check("node01", "touch", "/usr/bin/only-in-the-guest")
    assert not Path("/usr/bin/only-in-the-guest").exists()


def test_a_file_that_is_left_in_a_guest_is_listed(guests):
    guests.check("node02", "touch", "/tmp/left")
    assert guests.leftovers() == ["node02: /tmp/left"]
    guests.check("node02", "rm", "/tmp/left")


def test_a_failing_setup_script_is_reported_with_its_output():
    with pytest.raises(LabError, match="no such luck"), Guests(Layout(nodes=1, setup=["echo no such luck; false"])):
        pass


def test_the_guests_end_with_an_owner_that_is_killed():
    command = [sys.executable, REPO / "tests/guests", "--nodes=1", "--", "sh", "-c", "echo $LAB_SHARED; kill -9 $PPID"]
    folder = Path(subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=600).stdout.strip()).parent
    assert folder.name.startswith("guests-")
    wait_for_value(folder.exists, False)
    assert subprocess.run(["pgrep", "--full", str(folder)]).returncode == 1
