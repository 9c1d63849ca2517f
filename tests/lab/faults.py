"""Parses the values of --fault, which have the form KIND:ARGUMENT...[@DELAY]."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .cluster import Lab
from .errors import LabError
from .layout import Layout, check_range, check_rate
from .network import LEAST_MTU, MTU, check_direction


class Kind(NamedTuple):
    arguments: str  # those in brackets may be left out
    meaning: str
    inject: Callable[..., None]


KINDS = {
    "shape": Kind("HOST INTERFACE MBIT [DIRECTION]", "a slow link; both, send or receive", Lab.shape),
    "uplink": Kind("RAIL LEAF MBIT", "a slow link from a leaf to its spine", Lab.shape_uplink),
    "cut": Kind("HOST [INTERFACE]", "packets vanish; on mgmt0 by default", Lab.cut),
    "lossy": Kind("HOST INTERFACE PERCENT", "some packets vanish", Lab.lossy),
    "mtu": Kind("HOST INTERFACE BYTES", "the interface has that MTU", Lab.set_mtu),
    "drop-large": Kind("HOST INTERFACE BYTES", "its switch port drops larger packets", Lab.drop_large),
    "partition": Kind("HOST OTHERS", "HOST can't reach OTHERS, as in node02,node03", Lab.partition),
    "block-ports": Kind("HOST", "only SSH, Slurm and Kubernetes can connect to it", Lab.block_ports),
    "freeze": Kind("NODE", "all of its processes stop", Lab.freeze),
    "thaw": Kind("NODE", "its frozen processes continue", Lab.thaw),
    "kill": Kind("NODE", "all of its processes die", Lab.kill),
    "stop-sshd": Kind("NODE", "logins are refused", Lab.stop_sshd),
    "noexec-tmp": Kind("NODE", "its /tmp is noexec", lambda lab, name: lab.mount_tmp(name, noexec=True)),
    "full-tmp": Kind("NODE", "its /tmp is full", lambda lab, name: lab.mount_tmp(name, size=0)),
    "heal": Kind("", "every fault is undone, and Slurm's jobs are cancelled", Lab.heal),
}


@dataclass(frozen=True)
class Fault:
    text: str
    kind: Kind
    arguments: list[Any]
    delay_s: float

    def inject(self, lab: Lab) -> None:
        self.kind.inject(lab, *self.arguments)


def usage(name: str) -> str:
    return ":".join([name, *KINDS[name].arguments.split()]).replace(":[", "[:")


def parse(text: str, layout: Layout) -> Fault:
    """Checks all arguments now, so that a delayed fault does not fail in the middle of a run."""
    try:
        what, timed, delay = text.partition("@")
        name, *words = what.split(":")
        if name not in KINDS:
            raise LabError(f"the kinds of fault are {', '.join(KINDS)}")
        roles = KINDS[name].arguments.split()
        if not sum("[" not in role for role in roles) <= len(words) <= len(roles):
            raise LabError(f"write it as {usage(name)}")
        arguments = [_argument(role.strip("[]"), word, words, layout) for role, word in zip(roles, words, strict=False)]
        return Fault(text, KINDS[name], arguments, _seconds(delay) if timed else 0)
    except LabError as error:
        raise LabError(f"--fault {text}: {error}") from None


def _argument(role: str, word: str, words: list[str], layout: Layout) -> Any:
    match role:
        case "HOST":
            layout.check_host(word)
        case "NODE":
            layout.check_node(word)
        case "INTERFACE":
            layout.subnet(words[0], word)
        case "DIRECTION":
            check_direction(word)
        case "OTHERS":
            return [_argument("HOST", other, words, layout) for other in word.split(",")]
        case "MBIT":
            check_rate(_number(word, float))
            return float(word)
        case "BYTES":
            check_range("an MTU", _number(word, int), LEAST_MTU, MTU)
            return int(word)
        case "PERCENT":
            check_range("a loss in percent", _number(word, float), 0, 100)
            return float(word)
        case "RAIL" | "LEAF":
            index = _number(word.removeprefix(role.lower()), int)
            check_range(f"the {role.lower()}", index, 0, (layout.rails if role == "RAIL" else layout.leaves) - 1)
            return index
    return word


def _number(word: str, convert: Callable[[str], float]) -> float:
    try:
        return convert(word)
    except ValueError:
        raise LabError(f"{word!r} is not a {'whole ' if convert is int else ''}number") from None


def _seconds(delay: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(ms|s|m)?", delay)
    if not match:
        raise LabError("write the delay as in 500ms, 5s or 2m")
    return float(match[1]) * {"ms": 0.001, "s": 1, "m": 60}[match[2] or "s"]
