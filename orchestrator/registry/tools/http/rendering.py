"""Renders an HTTP tool's request. No value can escape its path segment, parameter or header."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote, unquote, urlencode

from orchestrator.domain.json import Json, JsonObject, as_text, compact
from orchestrator.infra.templates import Template, Values, paths_in, render_json
from orchestrator.registry.credentials.placeholders import CREDENTIAL_ROOTS
from orchestrator.registry.tools.http.spec import RequestSpec

MAX_URL_CHARACTERS = 16_384
MAX_HEADER_CHARACTERS = 16_384

_escape = partial(quote, safe="")


class RenderError(Exception):
    """A value cannot be used at its place in the request. The message does not quote it."""


@dataclass(frozen=True, repr=False)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    """The names are in lower case."""
    body: str | None = None

    def with_headers(self, headers: Mapping[str, str]) -> "Request":
        return replace(self, headers={**self.headers, **{n.lower(): v for n, v in headers.items()}})


def complaint_about(spec: RequestSpec, arguments: JsonObject) -> str | None:
    """Returns why the arguments cannot be rendered, if so.

    It reads no credential, so it can run before anyone is asked to approve the call.
    """
    stand_ins = {
        root: {path[1]: "x" for path in spec.paths if path[0] == root} for root in CREDENTIAL_ROOTS
    }
    try:
        render(spec, arguments | stand_ins)
    except RenderError as unfit:
        return str(unfit)
    return None


def render(spec: RequestSpec, values: Values) -> Request:
    origin, segments, query = spec.url_parts
    params = _fields(spec.params or {}, values)
    pinned = {
        name: params.pop(name, None) for name, *_ in spec.slots if name in (spec.params or {})
    }
    slots = {**values, **pinned}
    body = None if spec.body is None else _fields(spec.body, values)

    pairs = [Template(pair).text(slots, _escape) for pair in query if not _is_missing(pair, slots)]
    pairs += [_form(params), _form(body or {}) if spec.body_type == "query" else ""]
    url = origin + "/".join(_segment(Template(segment), slots) for segment in segments)
    url += f"?{'&'.join(filter(None, pairs))}" if any(pairs) else ""
    if len(url) > MAX_URL_CHARACTERS:
        raise RenderError(f"The URL would have more than {MAX_URL_CHARACTERS:,} characters.")

    request = Request(spec.method, url)
    if body is not None and spec.body_type == "json":
        request = Request(spec.method, url, {"content-type": "application/json"}, compact(body))
    if body is not None and spec.body_type == "form":
        media_type = "application/x-www-form-urlencoded"
        request = Request(spec.method, url, {"content-type": media_type}, _form(body))
    return request.with_headers(dict(_headers(spec.headers or {}, values)))


def _segment(template: Template, values: Values) -> str:
    """Renders a path segment, and rejects values that could change the path.

    Escaping is not enough: many servers decode %2F before routing, and some decode twice.
    """
    text = template.text(values, _escape)
    meant = unquote(unquote(text))
    is_lost = not meant.partition(";")[0].strip(". \t") or "/" in meant or "\\" in meant
    if template.paths and (is_lost or not meant.isprintable()):
        names = ", ".join(sorted(f"`{'.'.join(path)}`" for path in template.paths))
        raise RenderError(
            f"{names} is one step of the URL's path, so it cannot be empty, be only dots, "
            "or hold a slash or a control character."
        )
    return text


def _headers(templates: Mapping[str, str], values: Values) -> Iterator[tuple[str, str]]:
    for name, template in templates.items():
        text = Template(template).text(values)
        if not (text.isascii() and text.isprintable()) or len(text) > MAX_HEADER_CHARACTERS:
            raise RenderError(
                f"The header {name} can hold only one line of ASCII, "
                f"of up to {MAX_HEADER_CHARACTERS:,} characters."
            )
        if text.strip():
            yield name, text.strip()


def _fields(mapping: JsonObject, values: Values) -> JsonObject:
    """Renders fields, omitting missing arguments, since many APIs take null to mean "erase"."""
    return {
        key: _fields(item, values) if isinstance(item, dict) else render_json(item, values)
        for key, item in mapping.items()
        if not (
            isinstance(item, str) and _is_missing(item, values) and not render_json(item, values)
        )
    }


def _is_missing(template: str, values: Values) -> bool:
    paths = paths_in(template)
    return bool(paths) and not any(_is_given(path, values) for path in paths)


def _is_given(path: tuple[str, ...], value: Json) -> bool:
    if not path or isinstance(value, list):
        return True
    return isinstance(value, Mapping) and path[0] in value and _is_given(path[1:], value[path[0]])


def _form(fields: JsonObject) -> str:
    pairs = [
        (name, as_text(item))
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return urlencode(pairs, quote_via=quote)
