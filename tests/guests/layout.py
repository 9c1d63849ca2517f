"""The configuration of the guests, and the names and addresses that follow from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lab.errors import LabError
from lab.layout import MANAGEMENT, OPERATOR, check_range, check_rate

RAIL_MTU = 4200  # holds RoCE's largest payload, 4,096 bytes, and its headers


@dataclass(frozen=True)
class Layout:
    nodes: int = 2
    rails: int = 0  # each is an interface railN with the soft-RoCE device rxeN
    rate_mbit: float | None = None  # what each rail interface can send
    cpus: int = 1
    memory_mb: int = 1024
    disk_mb: int = 0  # an empty ext4 disk on /var/lib
    packages: Sequence[str] = ()  # Debian packages, unpacked over the guests' /usr and /etc
    modules: Sequence[str] = ()  # kernel modules to load at boot
    folders: Sequence[Path] = ()  # this machine's folders, which the guests see read-only at their resolved paths
    files: Mapping[str, str | bytes] = field(default_factory=dict)  # by path. The operator sees those in /etc too
    setup: Sequence[str] = ()  # shell scripts that each guest runs as root, with $NODE as its number from 1
    services: Sequence[Callable[..., object]] = ()  # each is called with the Guests, once all have booted

    def __post_init__(self) -> None:
        check_range("the number of guests", self.nodes, 1, 16)
        check_range("the number of rails", self.rails, 0, 8)
        if self.rate_mbit is not None:
            check_rate(self.rate_mbit)

    @property
    def names(self) -> list[str]:
        return [f"node{number:02}" for number in range(1, self.nodes + 1)]

    @property
    def interfaces(self) -> list[str]:
        return [MANAGEMENT, *(f"rail{rail}" for rail in range(self.rails))]

    def number(self, name: str) -> int:
        if name not in self.names:
            raise LabError(f"there is no guest {name!r}: they are {', '.join(self.names)}")
        return self.names.index(name) + 1

    def network(self, interface: str) -> int:
        if interface not in self.interfaces:
            raise LabError(f"there is no interface {interface!r}: they are {', '.join(self.interfaces)}")
        return self.interfaces.index(interface)

    def address(self, name: str, interface: str = MANAGEMENT) -> str:
        """In a /24 for each interface. init.sh gives the guests the same addresses."""
        return f"10.{self.network(interface)}.0.{254 if name == OPERATOR else self.number(name)}"

    def mac(self, name: str, interface: str) -> str:
        return f"52:54:00:00:{self.network(interface):02x}:{self.number(name):02x}"

    def port(self, name: str, interface: str) -> str:
        """The switch's end of the cable, which is a tap device."""
        return f"tap{self.number(name)}-{self.interfaces[self.network(interface)]}"
