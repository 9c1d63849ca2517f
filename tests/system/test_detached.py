"""A detached run counts as ended only when its lead is known to be gone. No other command may use its folder."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from cluster import BRISK, ENDLESS
from harness import wait_until
from logs import make_log
from yaml import safe_dump

pytestmark = pytest.mark.slow

# The programs that a run may use in an image that has only sh and coreutils.
BARE = ["sh", "cat", "rm", "rmdir", "sleep", "readlink", "uname", "sha256sum", "mktemp", "chmod", "head"]
FOR_EVER = safe_dump({**BRISK, "single-node": {**BRISK["single-node"], **ENDLESS}})


class Run:
    """An endless detached run on this machine, reached through a login command that the test can change."""

    def __init__(self, shakedown):
        self.shakedown, self.home = shakedown, shakedown.folder / "home"
        self.home.mkdir()
        self.log_in_with('exec sh -c "$2"')
        plan = shakedown.write("plan.yaml", FOR_EVER)
        assert shakedown(f"run --hosts alone --ssh-command ./login --detach --out o --plan {plan}").code == 0
        (self.spool,) = self.home.iterdir()
        wait_until(lambda: "single-node" in shakedown("status o").out)

    def log_in_with(self, script):
        self.shakedown.write("login", f"#!/bin/sh\nexport HOME={self.home}\n{script}\n")
        (self.shakedown.folder / "login").chmod(0o755)

    def keep_only(self, programs):
        folder = self.shakedown.folder / "bin"
        folder.mkdir()
        for name in programs:
            (folder / name).symlink_to(shutil.which(name))
        self.log_in_with(f'PATH={folder} exec /bin/sh -c "$2"')

    def is_intact(self):
        return (self.spool / "messages").exists() and (self.shakedown.folder / "o/detached.json").exists()

    def cancel(self):
        outcome = self.shakedown("cancel o --json")
        assert (outcome.code, outcome.causes) == (0, ["interrupted"]) and not self.spool.exists(), outcome.err


@pytest.fixture
def run(shakedown):
    return Run(shakedown)


def test_a_live_run_is_seen_with_only_sh_and_coreutils(shakedown, run):
    run.keep_only(BARE)
    outcome = shakedown("collect o")
    assert outcome.code == 3 and "the run has not ended" in outcome.err and run.is_intact()
    run.cancel()


@pytest.mark.skipif(os.geteuid() != 0, reason="a namespace of processes needs root")
def test_a_live_run_is_seen_by_a_login_that_cannot_see_its_process(shakedown, run):
    run.log_in_with('exec unshare --pid --fork --mount-proc sh -c "$2"')
    assert shakedown("status o --json").json["state"] == "running"
    assert shakedown("collect o").code == 3 and run.is_intact()
    run.cancel()


def test_nothing_is_removed_if_the_lead_cannot_be_checked(shakedown, run):
    for pid in shakedown.processes("agent"):
        os.kill(pid, signal.SIGKILL)

    def refused():
        outcome = shakedown("collect o")
        assert (
            outcome.code == 3 and "cannot check the run on its lead node alone" in outcome.err and not outcome.out
        ), outcome.err

    for login in "exit 0", 'sh -c "$2" | head -c 300':
        run.log_in_with(login)
        refused()
    for lacking in "cat", "sleep", "rm":
        run.keep_only(set(BARE) - {lacking})
        refused()
        shutil.rmtree(shakedown.folder / "bin")
    run.log_in_with('exec sh -c "$2"')
    unmounted = run.home.rename(f"{run.home}.away")
    refused()
    Path(unmounted).rename(run.home)
    assert run.is_intact()
    outcome = shakedown("collect o --json")
    assert outcome.causes == ["run-truncated"] and not run.spool.exists()


def test_a_lead_whose_folder_was_removed_can_still_be_stopped(shakedown, run):
    wait_until(lambda: shutil.rmtree(run.spool, ignore_errors=True) or not run.spool.exists())
    assert shakedown("status o --json").json["state"] == "running"
    assert shakedown("cancel o --json").json["verdict"] == "incomplete"


# A folder holds one run at a time


def assert_no_command_takes(shakedown, folder):
    shakedown.write("a.log", make_log())
    assert shakedown("analyze a.log --out other").code == 0
    names = sorted(path.name for path in (shakedown.folder / folder).iterdir())
    commands = ["doctor", "run --only hello", "bench all_reduce -b 8 -e 8", "analyze a.log", "report other"]
    for words in [*(f"{command} --out {folder}" for command in commands), f"doctor --capture {folder}/journal.jsonl"]:
        outcome = shakedown(words)
        assert outcome.code == 2 and folder in outcome.err, words
    assert sorted(path.name for path in (shakedown.folder / folder).iterdir()) == names


def test_no_command_takes_the_folder_of_a_detached_run(shakedown, run):
    assert_no_command_takes(shakedown, "o")
    assert shakedown("doctor --out o", SLURM_JOB_ID=7).code == 2
    run.cancel()
    assert shakedown("doctor --out o").code == 0


def test_no_command_takes_the_folder_of_an_attached_run(shakedown):
    process = shakedown.start("run", "--out", "busy", "--json", "--plan", shakedown.write("plan.yaml", FOR_EVER))
    wait_until(lambda: any(record["fact"] == "sweep" for record in shakedown.journal("busy")))
    assert_no_command_takes(shakedown, "busy")
    process.send_signal(signal.SIGINT)
    assert shakedown.finish(process).json == shakedown("report busy --json").json


def test_commands_that_start_together_lose_no_run(shakedown):
    shakedown.write("a.log", make_log())
    processes = [shakedown.start("analyze", "a.log", "--out", "o", "--min-busbw", least) for least in range(1, 9)]
    codes = [process.wait() for process in processes]
    folders = [path.parent for path in (shakedown.folder / "o").rglob("journal.jsonl")]
    kept = [shakedown("report --json", folder).json["request"]["min_busbw_gbs"] for folder in folders]
    assert set(codes) <= {0, 2} and sorted(kept) == [least for least, code in enumerate(codes, 1) if code == 0]
    assert all((folder / "result.json").exists() for folder in folders)


def test_a_result_file_from_another_run_is_refused(shakedown, run):
    assert shakedown("analyze - --out other", stdin=make_log()).code == 0
    shutil.copy(shakedown.folder / "other/result.json", shakedown.folder / "o")
    outcome = shakedown("report o")
    assert (outcome.code, outcome.out) == (2, "") and "from a different run" in outcome.err
    run.cancel()
    shutil.copy(shakedown.folder / "other/result.json", shakedown.folder / "o")
    assert [shakedown(command, "o").code for command in ("report", "collect")] == [2, 2]
