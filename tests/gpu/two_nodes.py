"""Two nodes on this machine: namespaces with their own names, connected by a control network and one rail."""

import shlex
import subprocess

from harness import wait_until

NAMES = ["node1", "node2"]
INTERFACES = ["eth0", "eth1"]


class CannotMakeNodes(Exception):
    pass


def address(name, interface):
    return f"10.99.{INTERFACES.index(interface)}.{NAMES.index(name) + 1}"


class TwoNodes:
    """A context manager. A node lasts as long as its first process, which ends when this process closes its stdin."""

    def __init__(self, folder):
        self.folder = folder
        self.ssh_command = folder / "enter-node"
        self.first_processes = {}

    def __enter__(self):
        try:
            self._make()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.first_processes.values():
            process.communicate()

    def _enter(self, name):
        return ["nsenter", f"--target={self.first_processes[name].pid}", "--net", "--uts", "--mount"]

    def _run(self, name, script):
        done = subprocess.run([*self._enter(name), "sh", "-ec", script], text=True, capture_output=True)
        if done.returncode:
            raise CannotMakeNodes(done.stderr.strip())
        return done.stdout

    def _start(self, name):
        process = self.first_processes[name] = subprocess.Popen(
            ["sh", "-c", "exec unshare --net --uts --mount sh -c 'echo ready; exec cat'"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (line := process.stdout.readline().strip()) != "ready":
            raise CannotMakeNodes(line)

    def _make(self):
        hosts = self.folder / "hosts"
        hosts.write_text("127.0.0.1 localhost\n" + "".join(f"{address(name, 'eth0')} {name}\n" for name in NAMES))
        for name in NAMES:
            self._start(name)
        peer = self.first_processes[NAMES[1]].pid
        for interface in INTERFACES:
            self._run(NAMES[0], f"ip link add {interface} type veth peer name {interface} netns {peer}")
        for name in NAMES:
            self._run(name, f"echo {name} >/proc/sys/kernel/hostname")
            self._run(name, f"mount --bind {shlex.quote(str(hosts))} /etc/hosts")
            # The byte counters of a node's own interfaces show only in a sysfs that was mounted inside it.
            self._run(name, "umount --lazy /sys; mount -t sysfs sysfs /sys; ip link set lo up")
            for each in INTERFACES:
                self._run(name, f"ip address add {address(name, each)}/24 dev {each}; ip link set {each} up")
        # The kernel can take a second to mark a link as running.
        wait_until(lambda: all(self._run(name, "ip link").count("state UP") == len(INTERFACES) for name in NAMES), 30)
        cases = "".join(f'{name}) exec {shlex.join(self._enter(name))} sh -c "$2";;\n' for name in NAMES)
        self.ssh_command.write_text(f'#!/bin/sh\ncase "$1" in\n{cases}esac\nexit 255\n')
        self.ssh_command.chmod(0o755)
