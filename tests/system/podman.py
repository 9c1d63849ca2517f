"""Sets up the Podman that scripts/unpack-podman unpacked, and makes a tiny image from this machine's programs."""

import json
import re
import shutil
import subprocess
import sysconfig

from harness import REPO

PODMAN = REPO / "build/podman"


def make_root(root):
    """A root file system with a shell."""
    (root / "bin").mkdir(parents=True)
    for program in ("/bin/sh", "/bin/true", "/bin/sleep"):
        shutil.copy(program, root / "bin")
        for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
            subprocess.run(["cp", "--parents", library, root], check=True)
    return root


def install_podman(folder, store, driver="vfs"):
    """Returns the folder to put on the PATH. Cgroups are disabled, so that Podman does not change the machine's."""
    unpacked = shutil.copytree(PODMAN, folder / "unpacked", symlinks=True)
    libraries = f"{unpacked}/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
    files = {
        "containers.conf": '[containers]\ncgroups="disabled"\ndefault_ulimits=[]\nnetns="host"\n'
        f'[network]\nnetwork_config_dir="{store}/networks"\n'
        '[engine]\ncgroup_manager="cgroupfs"\nevents_logger="file"\nno_pivot_root=true\n'
        f'conmon_path=["{folder}/bin/conmon"]\nruntime="{folder}/bin/crun"\n',
        "storage.conf": f'[storage]\ndriver="{driver}"\nrunroot="{store}/run"\ngraphroot="{store}/graph"\n',
        ".config/containers/policy.json": json.dumps({"default": [{"type": "insecureAcceptAnything"}]}),
    }
    # crun makes a file in _LIBCONTAINER_STATEDIR, or else in /tmp, whenever it starts. It stays if crun is killed then.
    for program, options in {"podman": "", "conmon": "", "crun": "--cgroup-manager=disabled"}.items():
        files[f"bin/{program}"] = (
            f"#!/bin/sh\nexport HOME={folder} LD_LIBRARY_PATH={libraries} PATH=/usr/bin:/bin\n"
            f"export CONTAINERS_CONF={folder}/containers.conf CONTAINERS_STORAGE_CONF={folder}/storage.conf\n"
            f"export _LIBCONTAINER_STATEDIR={store}\n"
            f'exec {unpacked}/usr/bin/{program} {options} "$@"\n'
        )
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
        (folder / name).chmod(0o755)
    return folder / "bin"
