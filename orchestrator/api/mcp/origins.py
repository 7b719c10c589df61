"""Keeping other sites' pages out, also when their name has been pointed at this machine."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from orchestrator.domain.errors import Forbidden

_LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
# DNS rebinding cannot use an IP address, or a name without a dot such as a container's.
_UNBINDABLE = re.compile(r"[\w-]+|[\d.]+|\[[\da-f:.]+\]")


def require_own_site(headers: Headers, public_url: str) -> None:
    """Refuses requests from other sites' pages, including those that use DNS rebinding."""
    public = urlsplit(public_url.lower())
    host = re.sub(r":\d+$", "", headers.get("host", "").lower())
    if host != public.hostname and not _UNBINDABLE.fullmatch(host):
        raise Forbidden(
            "The Host header does not name this server. Use the address in "
            "ORCHESTRATOR_PUBLIC_URL, and have any proxy pass the header on.",
            code="unknown_host",
        )
    origin = headers.get("origin", "").lower()
    own = f"{public.scheme}://{public.netloc}"
    if origin not in ("", own) and not _LOCAL_PAGE.fullmatch(origin):
        raise Forbidden("Pages of other sites may not use /mcp.", code="foreign_origin")
