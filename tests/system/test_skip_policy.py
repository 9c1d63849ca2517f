"""Tests of tests/conftest.py: which tests are skipped, how they are listed, and which skips fail in CI."""

import shutil
import subprocess
import sys

import pytest
from harness import REPO

pytestmark = pytest.mark.plain_only

SAMPLE_TESTS = """
import pytest

@pytest.fixture
def lab(): pass

def test_in_the_lab(lab): pass

@pytest.mark.needs("sh")
def test_with_its_program(): pass

@pytest.mark.needs("no-such-program")
def test_without_its_program(): assert False

@pytest.mark.needs("pytorch")
def test_without_pytorch(): assert False

@pytest.mark.skipif(True, reason="no reason")
def test_by_marker(): pass

def test_by_call(): pytest.skip("no reason")

@pytest.mark.parametrize("case", [1, 2])
def test_without_a_gpu(case): pytest.skip("needs a GPU")

def test_without_shared(): pytest.skip("needs ../shared")
"""
SKIPS_THAT_FAIL_IN_CI = {
    "test_without_its_program": "needs the program no-such-program",
    "test_without_pytorch": "needs PyTorch",
    "test_by_marker": "no reason",
    "test_by_call": "no reason",
}
SKIPS_ALLOWED_IN_CI = {"test_without_a_gpu": "needs a GPU (2 cases)", "test_without_shared": "needs ../shared"}


@pytest.fixture
def run_pytest(tmp_path):
    """Runs the sample tests with the repository's settings. Returns the exit code, the output and the list of skips."""
    shutil.copy(REPO / "pytest.ini", tmp_path)
    shutil.copy(REPO / "tests/conftest.py", tmp_path)
    (tmp_path / "test_sample.py").write_text(SAMPLE_TESTS)
    skip_list = tmp_path / "skipped.txt"
    skip_list.touch()

    def run(*flags, **variables):
        env = {
            "PATH": "/usr/bin:/bin",
            "PYTHONPATH": REPO / "tests/system",
            "SHAKEDOWN_SKIP_LIST": skip_list,
            "SHAKEDOWN_TEST_PYTHON": "/bin/false",
            **variables,
        }
        command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/scratch", "test_sample.py", *flags]
        done = subprocess.run(command, cwd=tmp_path, env=env, text=True, capture_output=True)
        return done.returncode, done.stdout, skip_list.read_text()

    return run


def assert_listed(skips, output, skip_list):
    assert len(skip_list.splitlines()) == len(skips), skip_list
    for name, reason in skips.items():
        assert f"::{name}: {reason}" in output and f"::{name}: {reason}" in skip_list


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_each_skip_is_listed_once_with_its_reason(run_pytest, workers):
    code, output, skip_list = run_pytest("-m", "not lab", f"-n{workers}")
    assert code == 0 and "1 passed, 7 skipped" in output, output
    assert_listed(SKIPS_THAT_FAIL_IN_CI | SKIPS_ALLOWED_IN_CI, output, skip_list)


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_in_ci_a_skip_fails_unless_it_needs_what_cannot_be_installed(run_pytest, workers):
    code, output, skip_list = run_pytest("-m", "not lab", f"-n{workers}", CI="true")
    assert code == 1 and "1 failed, 1 passed, 3 skipped" in output and "3 errors" in output, output
    for reason in SKIPS_THAT_FAIL_IN_CI.values():
        assert f"this test must run, but it was skipped: {reason}" in output
    assert_listed(SKIPS_ALLOWED_IN_CI, output, skip_list)


def test_in_ci_a_file_that_is_skipped_as_a_whole_fails(run_pytest, tmp_path):
    (tmp_path / "test_sample.py").write_text("import pytest\npytest.importorskip('no_such_module')\n")
    code, output, _ = run_pytest(CI="true")
    assert code == 2 and "this test must run, but it was skipped" in output, output
