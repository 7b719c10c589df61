"""Finds the host of a URL and the domains of mail addresses, each in one spelling."""

import ipaddress
import re
from email.headerregistry import AddressHeader, HeaderRegistry
from urllib.parse import urlsplit

import idna

from orchestrator.governance.argument_kinds.errors import Unreadable

MAX_ADDRESS_TEXT = 4000
"""The standard library's parser slows down on longer text. A list can hold more addresses."""
_MAX_HOST = 253

# In other schemes the host need not be where the request goes, as in `file://host/etc`.
_WEB_URL = re.compile(r"(?i)(https?|wss?|ftps?)://", re.ASCII)
_AUTHORITY = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[^\[\]:]+)(:[0-9]{0,5})?")
_DOMAIN = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_ENDS_IN_NUMBER = re.compile(r"(^|\.)([0-9]+|0x[0-9a-f]*)$")
# Mail servers may relay `a%b@c` and `b!a@c` to b, and deliver `|a` or `/a` to a program or file.
_MAILBOX = re.compile(r"\w[\w.+'=&#-]*")


def host_of(url: str) -> str:
    if not url.isprintable() or " " in url or "\\" in url:
        raise Unreadable("has a URL with a space, a backslash or a control character")
    if not _WEB_URL.match(url):
        raise Unreadable("has a URL that does not begin with http://, https://, ws:// or ftp://")
    try:
        authority = urlsplit(url).netloc
        if "@" in authority:
            raise Unreadable("has a URL with a user name before its host")
        if not (parts := _AUTHORITY.fullmatch(authority)):
            raise ValueError
        if parts[1].startswith("["):
            address = ipaddress.IPv6Address(parts[1][1:-1])
            return str(address.ipv4_mapped or address)
    except ValueError:
        raise Unreadable("has a URL with no valid host and port") from None
    return _ascii_name(parts[1])


def domains_of(addresses: str) -> set[str]:
    """Reads one address, or several separated by commas, with or without display names."""
    if len(addresses) > MAX_ADDRESS_TEXT:
        raise Unreadable(f"has over {MAX_ADDRESS_TEXT:,} characters of addresses in one text")
    if not addresses.isprintable() or "\\" in addresses or "=?" in addresses:
        raise Unreadable("has an address with a line break, a backslash or an encoded word")
    if re.search(r"[():;\[\]]", re.sub(r'"[^"]*"', "", addresses)):
        raise Unreadable("has an address with a comment, a group, a semicolon or an IP address")
    try:
        header = HeaderRegistry()("to", addresses)
    except Exception:  # The parser fails in many ways on malformed text.
        raise Unreadable("has a mail address that does not parse") from None
    assert isinstance(header, AddressHeader)
    # Every mailer accepts the dot in `J. Smith <j@example.com>`.
    defects = [defect for defect in header.defects if str(defect) != "period in 'phrase'"]
    if defects or not header.addresses:
        raise Unreadable("has a mail address that does not parse")
    if addresses.count("@") != len(header.addresses):
        raise Unreadable("has an `@` in a name, which a mailer might take for an address")
    if not all(_MAILBOX.fullmatch(address.username) for address in header.addresses):
        raise Unreadable("has an address that a mail server might pass on elsewhere")
    return {_ascii_name(address.domain) for address in header.addresses}


def _ascii_name(host: str) -> str:
    """Returns the name in lower case and Punycode, without a final dot."""
    if len(host) > _MAX_HOST + 1:
        raise Unreadable(f"has a host name of more than {_MAX_HOST} characters")
    if not host.isascii():
        try:
            # The two IDNA standards are both in use, and send `faß.de` to different hosts.
            (encoded,) = {idna.encode(host, uts46=True).lower(), host.encode("idna").lower()}
        except ValueError:
            raise Unreadable("has an international name that programs read differently") from None
        host = encoded.decode()
    name = host.lower().removesuffix(".")
    if not _DOMAIN.fullmatch(name):
        raise Unreadable("has a host name that is not valid")
    if _ENDS_IN_NUMBER.search(name):
        try:
            ipaddress.IPv4Address(name)
        except ValueError:
            raise Unreadable("has an IP address that is not four decimal numbers") from None
    return name
