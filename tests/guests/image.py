"""What a guest boots from: its root folder, its initramfs and QEMU's command line."""

import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from lab import ssh
from lab.hosts import PATH, program
from lab.layout import OPERATOR

from . import packages
from .layout import RAIL_MTU, Layout
from .programs import call

READY = "guest is ready"  # the last line of init.sh
USER = "user"  # has no capabilities, so resource limits and file modes apply to it

EARLY_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
DISK_MODULES = ("virtio_blk", "crc32c_generic", "ext4")
RDMA_MODULES = ("crc32_generic", "rdma_rxe", "rdma_ucm", "sch_tbf")
# The guests get only these parts of this machine's /etc. The programs in /usr need them.
FROM_ETC = ("alternatives", "ld.so.cache", "libibverbs.d", "os-release", "protocols", "services", "iproute2")
KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check tsc=reliable cryptomgr.notests init_on_alloc=0"
    " norandmaps"  # QEMU translates a program anew for each address at which it is loaded
)


class Share(NamedTuple):
    source: Path
    target: str | Path
    writable: bool = False


class Image:
    def __init__(self, layout: Layout, folder: Path) -> None:
        self._layout = layout
        self._folder = folder
        self._base = packages.base()
        self._version = packages.kernel_version(self._base)
        self._unpacked = [*([packages.extra(layout.packages)] if layout.packages else []), self._base]
        layers = [*(root / "usr" for root in self._unpacked), Path("/usr")]
        self._layers = [Share(source, f"/.usr/layer{index}") for index, source in enumerate(layers)]
        self._shares = [
            *self._layers,
            *(Share(path.resolve(), path.resolve()) for path in layout.folders),
            Share(folder / "shared", folder / "shared", writable=True),
        ]
        self.operator_etc = folder / "operator/etc"
        (folder / "shared").mkdir()
        (folder / "shared").chmod(0o1777)
        common = self._common_files()
        _write(folder / "operator", common)
        self._build_root(folder / "initramfs/files", common)
        self._build_initramfs(folder / "initramfs")

    def qemu(self, name: str) -> list[str]:
        """The command that runs that guest, with its console on standard output."""
        layout = self._layout
        argv = [program("qemu-system-x86_64"), "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]
        argv += ["-accel", "tcg", "-machine", "q35", "-cpu", "Nehalem", "-serial", "stdio"]
        argv += ["-smp", str(layout.cpus), "-m", str(layout.memory_mb)]
        argv += ["-kernel", f"{self._base}/boot/vmlinuz-{self._version}", "-initrd", f"{self._folder}/initramfs.cpio"]
        argv += ["-append", f"{KERNEL_OPTIONS} NODE={layout.number(name)}"]
        for interface in layout.interfaces:
            argv += ["-netdev", f"tap,id={interface},ifname={layout.port(name, interface)},script=no,downscript=no"]
            argv += ["-device", f"virtio-net-pci,netdev={interface},mac={layout.mac(name, interface)},romfile="]
        for index, share in enumerate(self._shares):
            options = f"mount_tag=share{index},security_model=passthrough,multidevs=remap"
            path = str(share.source).replace(",", ",,")
            argv += ["-virtfs", f"local,path={path},{options},readonly={'off' if share.writable else 'on'}"]
        if layout.disk_mb:
            disk = self._folder / f"{name}.ext4"
            call("mkfs.ext4", "-q", "-O", "^has_journal", disk, f"{layout.disk_mb}M")
            argv += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
        return argv

    def _common_files(self) -> dict[str, str | bytes]:
        """The files that both the guests and the operator have."""
        layout = self._layout
        hosts = "".join(f"{layout.address(name)} {name}\n" for name in [OPERATOR, *layout.names])
        keys = ssh.make_keys(self._folder)
        etc = {
            **ssh.system_files(keys),
            "hosts": f"127.0.0.1 localhost\n{hosts}",
            "nsswitch.conf": "".join(f"{kind}: files\n" for kind in ("passwd", "group", "hosts", "services")),
            "resolv.conf": "nameserver 127.0.0.1\noptions attempts:1 timeout:1\n",
            "passwd": _accounts("passwd", "root:x:0:0::/root:/bin/sh", f"{USER}:x:1000:1000::/home/{USER}:/bin/sh"),
            "group": _accounts("group", "root:x:0:", f"{USER}:x:1000:"),
            "shadow": f"root:*:::::::\n{USER}:*:::::::\n",
        }
        etc["ssh/sshd_config"] += f"SetEnv PATH={PATH}\nMaxSessions 100\n"
        return {**{f"/etc/{name}": text for name, text in etc.items()}, **layout.files}

    def _build_root(self, root: Path, common: dict[str, str | bytes]) -> None:
        layout = self._layout
        folders = "etc proc sys dev usr opt root run/sshd tmp var/tmp var/log var/lib .usr/upper .usr/work"
        for name in [*folders.split(), f"home/{USER}"]:
            (root / name).mkdir(parents=True)
        for name in ("tmp", "var/tmp"):
            (root / name).chmod(0o1777)
        os.chown(root / "home" / USER, 1000, 1000)
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        (root / "var/run").symlink_to("../run")
        call("cp", "--archive", *filter(Path.exists, (Path("/etc", name) for name in FROM_ETC)), root / "etc")
        for etc in filter(Path.exists, (unpacked / "etc" for unpacked in self._unpacked)):
            call("cp", "--archive", "--remove-destination", etc, root)
        modules = ["virtio_net", *(DISK_MODULES if layout.disk_mb else ()), *(RDMA_MODULES if layout.rails else ())]
        settings = {
            "LAYERS": ":".join(f"/new{layer.target}" for layer in self._layers),
            "MODULES": " ".join([*modules, *layout.modules]),
            "INTERFACES": " ".join(layout.interfaces),
            "RAIL_MTU": str(RAIL_MTU),
        }
        own = {
            "/etc/guest/init.sh": Path(__file__).with_name("init.sh").read_text(),
            "/etc/guest/settings": "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items()),
            **{f"/etc/guest/setup/{index:03}": script for index, script in enumerate(layout.setup)},
        }
        _write(root, {**own, **common})
        # What a caller puts in /usr must lie above the overlay that is mounted there.
        call("cp", "--archive", "--no-target-directory", root / "usr", root / ".usr/upper")

    def _build_initramfs(self, folder: Path) -> None:
        for name in ("bin", "modules"):
            (folder / name).mkdir()
        busybox = shutil.copy(self._base / "usr/bin/busybox", folder / "bin")
        shutil.copy(Path(__file__).with_name("init.sh"), folder / "init")
        (folder / "init").chmod(0o755)
        modprobe = [self._base / "usr/sbin/modprobe", "--dirname", self._base, "--set-version", self._version]
        steps = [line.split() for line in call(*modprobe, "--show-depends", "--all", *EARLY_MODULES).splitlines()]
        for index, path in enumerate(dict.fromkeys(step[1] for step in steps if step[0] == "insmod")):
            shutil.copy(path, folder / "modules" / f"{index:02}-{Path(path).name}")
        (folder / "shares").write_text(
            "".join(
                f"share{index} {'cache=none' if share.writable else 'ro,cache=loose'} {share.target}\n"
                for index, share in enumerate(self._shares)
            )
        )
        archive = self._folder / "initramfs.cpio"
        call(busybox, "cpio", "-o", "-H", "newc", "-F", archive, cwd=folder, input=call("find", ".", cwd=folder))


def _accounts(name: str, *own: str) -> str:
    """With this machine's system accounts, which its daemons expect."""
    numbered = [(int(line.split(":")[2]), line) for line in Path("/etc", name).read_text().splitlines()]
    system = [line for number, line in numbered if 0 < number < 1000 or number >= 60000]
    return "".join(f"{line}\n" for line in [*own, *system])


def _write(root: Path, files: dict[str, str | bytes]) -> None:
    """Scripts are made executable, and keys private."""
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a copy of a link to one of this machine's files
        path.write_bytes(data)
        path.chmod(0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o600 if name.endswith("key") else 0o644)
