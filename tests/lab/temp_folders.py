"""Lists and empties the nodes' temporary folders and homes, and makes them noexec or full."""

import os
import shutil
from pathlib import Path

from .hosts import Hosts
from .layout import NODE_HOME, TEMP_FOLDERS

FILLER = ".lab-filler"


class TempFolders:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._mounted: list[tuple[str, str]] = []

    def mount(self, name: str, path: str, noexec: bool, size: int | str | None) -> None:
        path = NODE_HOME if path == "~" else path
        full = size in (0, "0")  # to tmpfs, 0 means no limit
        options = ["mode=1777", "noexec" if noexec else "exec"]
        if size is not None:
            options.append("nr_blocks=1" if full else f"size={size}")
        self._hosts.call(name, "mount", "--no-mtab", "--types", "tmpfs", "--options", ",".join(options), "tmpfs", path)
        self._mounted.append((name, path))
        if full:
            self._hosts.call(name, "tee", f"{path}/{FILLER}", stdin="full\n")

    def heal(self) -> None:
        while self._mounted:
            name, path = self._mounted.pop()
            self._hosts.call(name, "umount", "--no-mtab", "--lazy", path)

    def files(self, name: str) -> list[str]:
        """Files and folders, as the node names them."""
        root = self._hosts.path(name, "/")
        return sorted(
            f"/{Path(parent, entry).relative_to(root)}"
            for folder in TEMP_FOLDERS
            for parent, folders, files in os.walk(self._hosts.path(name, folder))
            for entry in folders + files
            if entry != FILLER
        )

    def empty(self, name: str) -> None:
        for folder in TEMP_FOLDERS:
            for entry in self._hosts.path(name, folder).iterdir():
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
