"""Serves the Portal's bundle, which `portal/toolchain.py` builds into `static/`."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_BUNDLE = Path(__file__).with_name("static")
_SECTIONS = ("inbox", "surfaces", "chat", "runs", "admin", "sign-in", "consent", "connections")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; "
        "connect-src 'self'; img-src 'self' data:; media-src 'self' data:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Assets(StaticFiles):
    """A file's name holds a hash of its content, so a browser never needs to ask for it again."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
        return response


async def _page(request: Request) -> Response:
    if not (index := _BUNDLE / "index.html").exists():
        return PlainTextResponse("This checkout's Portal is not built. Run `make portal`.", 404)
    return FileResponse(index, headers=_HEADERS)


def install(app: FastAPI) -> None:
    for path in ("/", *(f"/{name}{rest}" for name in _SECTIONS for rest in ("", "/{rest:path}"))):
        app.add_route(path, _page, include_in_schema=False)
    if (assets := _BUNDLE / "assets").exists():
        app.mount("/assets", GZipMiddleware(_Assets(directory=assets), compresslevel=5))
