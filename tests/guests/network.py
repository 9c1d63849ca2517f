"""The switches between the guests, and the faults of their links."""

from collections.abc import Callable

from lab.hosts import for_each
from lab.layout import MANAGEMENT, OPERATOR, check_range, check_rate

from .layout import RAIL_MTU, Layout

TABLE = "table bridge guests { chain faults { type filter hook prerouting priority 0; }; }"


class Network:
    """Each network is a bridge, named like the guests' interface. The operator has an address on `mgmt0` alone."""

    def __init__(self, layout: Layout, check: Callable[..., str]) -> None:
        self._layout = layout
        self._check = check
        self._repairs: list[Callable[[], object]] = []

    def build(self) -> None:
        layout = self._layout
        commands = ["link set lo up"]
        for bridge in layout.interfaces:
            commands += [f"link add {bridge} type bridge mcast_snooping 0", f"link set {bridge} addrgenmode none"]
            for port in (layout.port(name, bridge) for name in layout.names):
                commands += [
                    f"tuntap add {port} mode tap",
                    f"link set {port} addrgenmode none mtu {1500 if bridge == MANAGEMENT else RAIL_MTU}",
                    f"link set {port} master {bridge} up",
                ]
            commands.append(f"link set {bridge} up")
        commands.append(f"address add {layout.address(OPERATOR)}/24 dev {MANAGEMENT}")
        self._check(None, "ip", "-batch", "-", input="\n".join([*commands, ""]))

    def shape_rails(self) -> None:
        if self._layout.rate_mbit is not None:
            for rail in self._layout.interfaces[1:]:
                for_each(self._layout.names, lambda name, rail=rail: self._shape(name, rail, self._layout.rate_mbit))

    def shape(self, name: str, interface: str, mbit: float) -> None:
        """The interface sends at that rate."""
        check_rate(mbit)
        self._shape(name, interface, mbit)
        normal_mbit = None if interface == MANAGEMENT else self._layout.rate_mbit
        self._repairs.append(lambda: self._shape(name, interface, normal_mbit))

    def lose(self, name: str, interface: str, percent: float) -> None:
        """That share of the packets that the interface sends vanishes at the switch. ARP passes."""
        check_range("a loss in percent", percent, 0, 100)
        chance = f"numgen random mod 1000000 < {round(percent * 10_000)}" if percent < 100 else ""
        rule = f'iifname "{self._layout.port(name, interface)}" ether type != arp {chance} drop'
        self._check(None, "nft", "-f", "-", input=f"{TABLE}\nadd rule bridge guests faults {rule}\n")
        self._repairs.append(lambda: self._check(None, "nft", "flush table bridge guests"))

    def change(self, name: str, script: str, repair: str) -> None:
        """Runs the shell script `script` in the guest. `heal` later runs `repair`."""
        self._check(name, "sh", "-ec", script)
        self._repairs.append(lambda: self._check(name, "sh", "-ec", repair))

    def heal(self) -> None:
        while self._repairs:
            self._repairs.pop()()

    def _shape(self, name: str, interface: str, mbit: float | None) -> None:
        qdisc = "pfifo_fast" if mbit is None else f"tbf rate {round(mbit * 1000)}kbit burst 64k limit 8m"
        self._check(name, "tc", "qdisc", "replace", "dev", interface, "root", *qdisc.split())
