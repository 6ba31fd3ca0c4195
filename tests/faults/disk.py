"""A disk that forgets whatever was not synced, and that can refuse writes. disk.c does the work in the node."""

import contextlib
import shutil
import subprocess
from pathlib import Path


class Disk:
    """Give `env` to a cluster, so that `mitr init` runs on this disk too."""

    def __init__(self, folder):
        self.store, library = folder / "disk", folder / "disk.so"
        self.store.mkdir()
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
        self.env = {"LD_PRELOAD": str(library), "DISK_STORE": str(self.store)}

    @contextlib.contextmanager
    def failing(self, prefix, code, call="write"):
        """Every `write` or `sync` of a path that starts with `prefix` fails with this errno."""
        fault = self.store / "fault"
        fault.symlink_to(f"{code} {call} {prefix}")
        try:
            yield
        finally:
            fault.unlink()

    def cut_power(self, *nodes):
        """Kills the nodes at once, and leaves only the names and bytes that they had synced."""
        for node in nodes:
            node.process.kill()
        for node in nodes:
            node.kill()
            self._roll_back(node.folder)

    def _kept(self, inode):
        kept = self.store / f"{inode}.kept"
        return kept.read_bytes() if kept.exists() else b""

    def _roll_back(self, folder):
        lines = self._kept(folder.stat().st_ino).decode().splitlines()
        inodes = {name: inode for inode, name in (line.split(" ", 1) for line in lines)}
        for path in folder.iterdir():
            if not path.is_dir():
                path.unlink()
            elif path.name in inodes:
                self._roll_back(path)
            else:
                shutil.rmtree(path)
        for name, inode in inodes.items():
            pin = self.store / f"{inode}.pin"
            if pin.exists() and not (folder / name).is_dir():
                (folder / name).hardlink_to(pin)
                pin.write_bytes(self._kept(inode))
