"""Applies the operator's allow and deny lists for outbound addresses. It does no network I/O."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

PUBLIC = "public"
# The last two are metadata services that lie outside the link-local ranges.
_LINK_LOCAL = [
    ip_network(text) for text in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::254", "100.100.100.200")
]
_CARRY_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_LOCAL_DOMAINS = (".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".lan", ".svc")
_WITH_PORT = re.compile(r"(?:\[(?P<bracketed>.+)\]|(?P<plain>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"\*|(\*\.)?([a-z0-9_-]+\.)*(?!0x)[a-z_][a-z0-9_-]*")


@dataclass(frozen=True)
class Entry:
    target: str | Network
    port: int | None

    def covers(self, host: str, port: int, address: Address | None) -> bool:
        if self.port not in (None, port):
            return False
        if not isinstance(self.target, str):
            return address is not None and address in self.target
        if self.target == PUBLIC:
            return address is not None and address.is_global
        if self.target.startswith("*"):
            return host.endswith(self.target[1:])
        return host == self.target

    def lies_within(self, network: Network) -> bool:
        return not isinstance(self.target, str) and all(
            end in network for end in (self.target[0], self.target[-1])
        )


@dataclass(frozen=True)
class AddressRules:
    allow: tuple[Entry, ...] = ()
    deny: tuple[Entry, ...] = ()
    is_public_only: bool = False
    """For addresses that strangers choose. The allow list opens no private one to them."""

    def objection(
        self, host: str, port: int, resolved: str | None, *, is_reviewed: bool = True
    ) -> str | None:
        """Returns why the connection is refused, if it is.

        `resolved` is the host's IP address, or None if only a proxy can resolve it.
        """
        host = host.lower().rstrip(".")
        address = _normalise(ip_address(resolved)) if resolved else None
        if any(entry.covers(host, port, address) for entry in self.deny):
            return "ORCHESTRATOR_OUTBOUND_DENY forbids its address"
        allowing = [entry for entry in self.allow if entry.covers(host, port, address)]
        for network in _LINK_LOCAL:
            # Names and wide ranges do not allow these, since a name's owner chooses its address.
            if address and address in network and not any(e.lies_within(network) for e in allowing):
                return "its address is link-local, and ORCHESTRATOR_OUTBOUND_ALLOW does not list it"
        if self.allow and not allowing:
            return "ORCHESTRATOR_OUTBOUND_ALLOW does not list its address"
        if self.is_public_only and not (address and address.is_global):
            return "its address is not public"
        if not (is_reviewed or self._is_open_to_developers(host, port, address)):
            return (
                "a developer chose its address, which is not public. An administrator can approve "
                "it by removing it from the agent's `unreviewedAddresses`"
            )
        return None

    def needs_review(self, host: str, port: int) -> bool:
        """Whether the host is evidently not public, judged without a DNS lookup."""
        host, address = host.lower().rstrip("."), None
        with suppress(ValueError):
            address = _normalise(ip_address("127.0.0.1" if host == "localhost" else host))
        if address is None and "." in host and not host.endswith(_LOCAL_DOMAINS):
            return False
        return not self._is_open_to_developers(host, port, address)

    def _is_open_to_developers(self, host: str, port: int, address: Address | None) -> bool:
        """Public addresses need no review, nor do those that the operator's allow list names."""
        named = (entry for entry in self.allow if entry.target != "*")
        is_public = address is not None and address.is_global
        return is_public or any(entry.covers(host, port, address) for entry in named)


def entries(text: str) -> tuple[Entry, ...]:
    """Parses an allow or deny list. Raises ValueError."""
    return tuple(_entry(word) for word in re.findall(r"""[^\s,;"']+""", text.lower()))


def _entry(word: str) -> Entry:
    parts = _WITH_PORT.fullmatch(word)
    target = (parts["bracketed"] or parts["plain"]).rstrip(".") if parts else word
    port = int(parts["port"]) if parts and parts["port"] else None
    try:
        if port is not None and not 0 < port < 2**16:
            raise ValueError
        return Entry(target if _NAME.fullmatch(target) else _network(target), port)
    except ValueError:
        raise ValueError(
            f"{word!r} is not like tools.example.com, *.example.com, 10.0.0.0/8 or 10.1.2.3:8080"
        ) from None


def _network(text: str) -> Network:
    network = ip_network(text, strict=False)
    if network.prefixlen >= 96 and any(network[0] in carrier for carrier in _CARRY_IPV4):
        return IPv4Network((int(network[0]) % 2**32, network.prefixlen - 96))
    return network


def _normalise(address: Address) -> Address:
    """Normalises addresses that reach the same machine, such as IPv4-mapped IPv6."""
    if any(address in carrier for carrier in _CARRY_IPV4):
        address = IPv4Address(int(address) % 2**32)
    if address.is_unspecified:
        return ip_address("127.0.0.1" if address.version == 4 else "::1")
    return address
