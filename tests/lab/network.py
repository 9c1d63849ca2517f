"""Builds the lab's network from veth pairs and bridges, and shapes and filters its traffic."""

from collections.abc import Iterable

from .errors import LabError
from .hosts import Hosts, for_each
from .layout import MANAGEMENT, SWITCH, check_range, check_rate

DIRECTIONS = ("both", "send", "receive")
MTU, LEAST_MTU = 1500, 576

SWITCH_TABLE = "table bridge lab { chain faults { type filter hook forward priority 0; }; }"
HOST_TABLE = "table inet lab { chain faults { type filter hook input priority 0; }; }"


def check_direction(direction: str) -> None:
    if direction not in DIRECTIONS:
        raise LabError(f"a direction is one of {', '.join(DIRECTIONS)}, not {direction!r}")


def _shaping(device: str, mbit: float | None) -> str:
    if mbit is None:
        return f"qdisc replace dev {device} root noqueue"
    check_rate(mbit)
    # The bucket holds 2 ms of traffic, and at least one 64 KiB offloaded packet, so that the kernel need not split it.
    burst_bytes = max(80_000, int(mbit * 250))
    return f"qdisc replace dev {device} root tbf rate {int(mbit * 1000)}kbit burst {burst_bytes} latency 20ms"


class Network:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._layout = hosts.layout
        self._shaped: dict[tuple[str, str], float | None] = {}  # (host, device): the rate to go back to
        self._filtered: set[str] = set()
        self._resized: set[tuple[str, str]] = set()

    def build(self) -> None:
        self._batch(SWITCH, "ip", self._cabling())
        for_each(self._layout.hosts, self._configure)
        if self._layout.rate_mbit is not None:
            ports = [self._layout.port(name, rail) for name in self._layout.names for rail in self._rails(name)]
            self._batch(SWITCH, "tc", (_shaping(port, self._layout.rate_mbit) for port in ports))

    def shape(self, name: str, interface: str, mbit: float, direction: str) -> None:
        check_direction(direction)
        port = self._layout.port(name, interface)
        normal_mbit = None if interface == MANAGEMENT else self._layout.rate_mbit
        # Shaping acts on what leaves a device.
        if direction != "receive":
            self._shape(name, interface, mbit, normal_mbit)
        if direction != "send":
            self._shape(SWITCH, port, mbit, normal_mbit)

    def shape_uplink(self, rail: int, leaf: int, mbit: float) -> None:
        for end in self._layout.uplink(rail, leaf):
            self._shape(SWITCH, end, mbit, None)

    def lose(self, name: str, interface: str, percent: float) -> None:
        """Drops packets silently. ARP still passes, because otherwise senders would get "No route to host"."""
        check_range("a loss in percent", percent, 0, 100)
        port = self._layout.port(name, interface)
        chance = f"numgen random mod 1000000 < {round(percent * 10_000)}" if percent < 100 else ""
        self._filter(SWITCH, [f'{way} "{port}" ether type != arp {chance} drop' for way in ("iifname", "oifname")])

    def set_mtu(self, name: str, interface: str, size: int) -> None:
        self._layout.subnet(name, interface)
        check_range("an MTU", size, LEAST_MTU, MTU)
        self._batch(name, "ip", [f"link set {interface} mtu {size}"])
        self._resized.add((name, interface))

    def drop_large(self, name: str, interface: str, size: int) -> None:
        """Acts like a switch port with a smaller MTU, which drops large packets without telling either end."""
        check_range("an MTU", size, LEAST_MTU, MTU)
        port = self._layout.port(name, interface)
        self._filter(SWITCH, [f'{way} "{port}" meta length > {size} drop' for way in ("iifname", "oifname")])

    def partition(self, name: str, others: Iterable[str]) -> None:
        def addresses(*names: str) -> str:
            return ", ".join(self._layout.address(n, each) for n in names for each in self._layout.interfaces(n))

        near, far = addresses(name), addresses(*(other for other in others if other != name))
        if far:
            self._filter(SWITCH, [f"ip saddr {{ {a} }} ip daddr {{ {b} }} drop" for a, b in ((near, far), (far, near))])

    def block_ports(self, name: str, except_ports: Iterable[int | str], reject: bool) -> None:
        self._layout.check_host(name)
        ports = ", ".join(map(str, except_ports))
        exceptions = f"tcp dport != {{ {ports} }}" if ports else ""
        verdict = "reject with tcp reset" if reject else "drop"
        self._filter(name, [f'iifname != "lo" tcp flags & (syn | ack) == syn {exceptions} {verdict}'])

    def heal(self) -> None:
        for (name, device), mbit in self._shaped.items():
            self._batch(name, "tc", [_shaping(device, mbit)])
        self._shaped.clear()
        for name in self._filtered:
            self._hosts.call(name, "nft", f"delete table {'bridge' if name == SWITCH else 'inet'} lab", kinds=["net"])
        self._filtered.clear()
        for name, interface in self._resized:
            self._batch(name, "ip", [f"link set {interface} mtu {MTU}"])
        self._resized.clear()

    def _rails(self, name: str) -> list[str]:
        return self._layout.interfaces(name)[1:]

    def _cabling(self) -> list[str]:
        layout = self._layout
        bridges = ["management"]
        cables = []
        bridge_of = {}  # port: bridge
        for rail in range(layout.rails):
            bridges.append(f"spine{rail}")
            for leaf in range(layout.leaves):
                up, down = layout.uplink(rail, leaf)
                bridges.append(f"leaf{rail}-{leaf}")
                cables.append(f"link add {up} type veth peer name {down}")
                bridge_of |= {up: f"leaf{rail}-{leaf}", down: f"spine{rail}"}
        for name in layout.hosts:
            for rail, interface in enumerate(layout.interfaces(name), start=-1):
                port = layout.port(name, interface)
                cables.append(f"link add {port} type veth peer name {interface} netns {self._hosts.init(name)}")
                bridge_of[port] = "management" if interface == MANAGEMENT else f"leaf{rail}-{layout.leaf(name)}"
        return [
            *(f"link add {bridge} type bridge mcast_snooping 0" for bridge in bridges),
            *cables,
            *(f"link set {device} addrgenmode none" for device in [*bridges, *bridge_of]),
            *(f"link set {port} master {bridge} up" for port, bridge in bridge_of.items()),
            *(f"link set {bridge} up" for bridge in bridges),
        ]

    def _configure(self, name: str) -> None:
        commands = ["link set lo up"]
        for interface in self._layout.interfaces(name):
            commands += [
                f"link set {interface} addrgenmode none",
                f"address add {self._layout.address(name, interface)}/16 dev {interface}",
                f"link set {interface} up",
            ]
        self._batch(name, "ip", commands)
        if self._layout.rate_mbit is not None:
            self._batch(name, "tc", (_shaping(rail, self._layout.rate_mbit) for rail in self._rails(name)))

    def _shape(self, name: str, device: str, mbit: float, normal_mbit: float | None) -> None:
        self._batch(name, "tc", [_shaping(device, mbit)])
        self._shaped[name, device] = normal_mbit

    def _filter(self, name: str, rules: list[str]) -> None:
        table, family = (SWITCH_TABLE, "bridge") if name == SWITCH else (HOST_TABLE, "inet")
        script = "\n".join([table, *(f"add rule {family} lab faults {rule}" for rule in rules), ""])
        self._hosts.call(name, "nft", "-f", "-", stdin=script, kinds=["net"])
        self._filtered.add(name)

    def _batch(self, name: str, tool: str, commands: Iterable[str]) -> None:
        if script := "".join(f"{command}\n" for command in commands):
            self._hosts.call(name, tool, "-batch", "-", stdin=script, kinds=["net"])
