"""Turns a database URL, as hosted PostgreSQL hands it out, into one that asyncpg understands.

asyncpg sends every parameter that it does not know to the server, which refuses it by name.
"""

import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode

CONNECT_SECONDS = 5
MAX_CONNECT_SECONDS = 3600

# These tune another client's sockets or pool. We have our own pool and check our own connections.
_TUNING = {
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "load_balance_hosts", "fallback_application_name", "sslcompression"),
    *("pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"),
    *("prepared_statement_cache_size", "pool_max_conns", "uselibpqcompat", "supa"),
}
# The driver lacks these options, and always behaves as the listed values say.
_FIXED = {
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
    "schema": ("public",),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
    "hostaddr": (),
}
# The variables that libpq reads when the URL lacks the parameter.
_VARIABLES = {
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "channel_binding": "PGCHANNELBINDING",
    "gssencmode": "PGGSSENCMODE",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "sslcrldir": "PGSSLCRLDIR",
}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
# How JDBC, node-postgres, SQLAlchemy and Prisma ask for an `sslmode`.
_SSL_MODE_ALIASES = {
    "ssl": {"true": "require", "1": "require", "false": "disable", "0": "disable"}
    | {mode: mode for mode in _SSL_MODES},
    "requiressl": {"1": "require", "0": "prefer"},
    "sslaccept": {"strict": "verify-full", "accept_invalid_certs": "prefer"},
}
_CA_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


@dataclass(frozen=True)
class DatabaseUrl:
    base: str = field(repr=False)
    parameters: dict[str, str] = field(repr=False)
    connect_seconds: int
    requires_channel_binding: bool
    """asyncpg has none. We verify the server's certificate, which stops the same attack."""

    @property
    def for_asyncpg(self) -> str:
        return self._with({})

    @property
    def for_libpq(self) -> str:
        binding = {"channel_binding": "require"} if self.requires_channel_binding else {}
        return self._with(binding | {"connect_timeout": str(self.connect_seconds)})

    def _with(self, more: dict[str, str]) -> str:
        query = urlencode(self.parameters | more, quote_via=quote)
        return f"{self.base}?{query}" if query else self.base


def parse_url(url: str) -> DatabaseUrl:
    """Raises ValueError, naming the parameter, if the URL asks for what we cannot give."""
    base, _, query = url.partition("?")
    # Otherwise a mistyped `sslmode` could be dropped, alone or inside another parameter's value.
    if re.search(r"[?;]\w+=", query) or any(p and "=" not in p for p in query.split("&")):
        raise ValueError(
            "write its parameters as `?name=value&name=value`, and a `?` in a password as `%3F`"
        )
    given = {name: value for name, value in parse_qsl(query) if name not in _TUNING}
    _resolve_aliases(given)
    inherited = {name: os.environ.get(variable) for name, variable in _VARIABLES.items()}
    if "service" in given:  # The driver reads the service's file first, and then these variables.
        del inherited["sslmode"], inherited["sslrootcert"]
    parameters = {name: value for name, value in inherited.items() if value} | given
    for name, harmless in _FIXED.items():
        if name in parameters and parameters.pop(name) not in harmless:
            origin = f"`{name}`" if name in given else _VARIABLES[name]
            remedy = f"Set it to {' or '.join(harmless)}" if harmless else "Remove it"
            raise ValueError(
                f"the PostgreSQL driver cannot do what {origin} asks. {remedy}. "
                "To be sure of the server, use `sslmode=verify-full`"
            )
    binding = parameters.pop("channel_binding", "prefer")
    if binding not in ("disable", "prefer", "require"):
        raise ValueError("`channel_binding` must be disable, prefer or require")
    _choose_verification(parameters, binding == "require")
    seconds = _connect_seconds(parameters.pop("connect_timeout", "0"))
    return DatabaseUrl(base, parameters, seconds, binding == "require")


def _resolve_aliases(parameters: dict[str, str]) -> None:
    """Where several parameters give an `sslmode`, the strictest holds."""
    modes = [parameters["sslmode"]] if "sslmode" in parameters else []
    if modes and modes[0] not in _SSL_MODES:
        raise ValueError(f"`sslmode` must be one of {', '.join(_SSL_MODES)}")
    # Only `sslmode` itself may ask for less than the environment does.
    has_alias = parameters.keys() & _SSL_MODE_ALIASES
    if has_alias and not modes and (inherited := os.environ.get("PGSSLMODE")) in _SSL_MODES:
        modes.append(inherited)
    for name, meanings in _SSL_MODE_ALIASES.items():
        if (value := parameters.pop(name, None)) is not None:
            if value not in meanings:
                raise ValueError(f"`{name}` must be one of {', '.join(meanings)}")
            modes.append(meanings[value])
    if modes:
        parameters["sslmode"] = max(modes, key=_SSL_MODES.index)


def _choose_verification(parameters: dict[str, str], requires_channel_binding: bool) -> None:
    roots = parameters.get("sslrootcert")
    # Anyone can get a certificate from a public authority, so the host's name must be checked too.
    if requires_channel_binding or roots == "system":
        if parameters.get("sslmode") == "disable":
            asked = "channel_binding=require" if requires_channel_binding else "sslrootcert=system"
            raise ValueError(f"`{asked}` needs TLS, which `sslmode=disable` turns off. Remove one")
        parameters["sslmode"] = "verify-full"
    if parameters.get("sslmode") != "verify-full":
        return
    usual_roots = Path("~/.postgresql/root.crt")
    with suppress(RuntimeError):  # A container's user may have no home.
        usual_roots = usual_roots.expanduser()
    if roots == "system" or not (roots or usual_roots.exists()):
        parameters["sslrootcert"] = _system_roots()


def _system_roots() -> str:
    for file in (os.environ.get("SSL_CERT_FILE"), ssl.get_default_verify_paths().cafile):
        if file:
            return file
    for file in _CA_BUNDLES:
        if Path(file).is_file():
            return file
    raise ValueError(
        "this system's certificate authorities were not found. Name their file in `sslrootcert`"
    )


def _connect_seconds(text: str) -> int:
    if not text.isdecimal() or len(text) > 4 or int(text) > MAX_CONNECT_SECONDS:
        raise ValueError(f"`connect_timeout` must be 0 to {MAX_CONNECT_SECONDS} whole seconds")
    # To libpq 0 means for ever, which would keep a process from recovering after an outage.
    return int(text) or CONNECT_SECONDS
