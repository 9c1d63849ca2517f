"""Downloads packages for the guests. They are unpacked into build/guests, and never installed on this machine."""

import fcntl
import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from lab.errors import LabError

from .programs import call

CACHE = Path(__file__).resolve().parents[2] / "build/guests"
KERNEL = "linux-image-amd64"
DEBIAN_MIRROR = "http://deb.debian.org/debian"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
TOOLS = ("busybox-static", "kmod", "perftest", "ibverbs-utils", "libfabric-bin")


def base() -> Path:
    """The kernel and the tools that every guest has."""

    def fill(folder: Path) -> None:
        _download_kernel(folder.parent)
        _unpack([*TOOLS, *_missing_libraries(TOOLS)], folder)
        (folder / "lib").symlink_to("usr/lib")
        call(folder / "usr/sbin/depmod", "--basedir", folder, kernel_version(folder))

    return _cached([KERNEL, *TOOLS], fill)


def extra(names: Sequence[str]) -> Path:
    """Those packages, and the libraries that they need and this machine lacks."""
    return _cached(names, lambda folder: _unpack([*names, *_missing_libraries(names)], folder))


def kernel_version(folder: Path) -> str:
    return next((folder / "usr/lib/modules").iterdir()).name


def _download_kernel(folder: Path) -> None:
    """The guests always boot Debian's kernel. Where apt does not offer it, as on Ubuntu, it comes from Debian 12."""
    options = [] if _apt_offers(KERNEL) else _debian_12_apt_options(folder / "apt")
    image = re.search(r"Depends: (linux-image-\S+)", call("apt-cache", *options, "depends", KERNEL))
    if not image:
        raise LabError(f"the guests need Debian's package {KERNEL}, which apt does not know")
    call("apt-get", *options, "download", "-qq", image[1], cwd=folder)


def _apt_offers(name: str) -> bool:
    return bool(re.search(r"Candidate: \d", call("env", "LC_ALL=C", "apt-cache", "policy", name)))


def _debian_12_apt_options(state: Path) -> list[str]:
    """Fetches Debian 12's package list into a temporary folder. The machine's own sources and lists do not change."""
    if not DEBIAN_KEYRING.exists():
        raise LabError("the guests need Debian's kernel. To download it, install the package debian-archive-keyring")
    (state / "lists/partial").mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(f"deb [signed-by={DEBIAN_KEYRING}] {DEBIAN_MIRROR} bookworm main\n")
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "APT::Sandbox::User": "root",  # apt's own user can't enter the temporary folder
    }
    options = [f"--option={name}={value}" for name, value in settings.items()]
    call("apt-get", *options, "update", "-qq")
    return options


def _cached(names: Sequence[str], fill: Callable[[Path], None]) -> Path:
    folder = CACHE / hashlib.sha256(" ".join(sorted(names)).encode()).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                fill(Path(scratch, "root"))
                Path(scratch, "root").rename(folder)
    return folder.resolve()


def _missing_libraries(names: Sequence[str]) -> list[str]:
    plan = call("apt-get", "install", "--simulate", "--no-install-recommends", *names)
    return re.findall(r"^Inst (lib\S+) \(", plan, re.MULTILINE)


def _unpack(names: Sequence[str], folder: Path) -> None:
    """Downloads these packages beside the folder, and extracts every package that is there."""
    call("apt-get", "download", "-qq", *names, cwd=folder.parent)
    (folder / "usr").mkdir(parents=True)
    for package in folder.parent.glob("*.deb"):
        call("dpkg-deb", "--extract", package, folder)
    # The guests have these as links into /usr.
    for old in (folder / name for name in ("bin", "sbin", "lib")):
        if old.exists():
            call("cp", "--archive", "--link", "--force", old, folder / "usr")
            shutil.rmtree(old)
    for link in (folder / "usr").rglob("*"):
        if link.is_symlink() and re.match(r"/(s?bin|lib)/", str(link.readlink())):
            target = folder / "usr" / link.readlink().relative_to("/")
            if target.exists():  # made relative, so that it also works on this machine
                call("ln", "--symbolic", "--relative", "--force", "--no-dereference", target, link)
