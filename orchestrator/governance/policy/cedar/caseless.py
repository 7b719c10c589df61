"""Rewrites a statement so that it compares a resource's URI without regard to letter case.

Both the URI and the text that it is compared with are folded. So whatever matched as written still
matches, and a list of allowed URIs may use upper case.
"""

import unicodedata

from orchestrator.domain.json import Json, JsonObject

FOLDED_URI = "foldedUri"
"""The context attribute that the rewritten comparisons read."""

_CONTEXT = {"Var": "context"}
_URI = {".": {"left": {".": {"left": _CONTEXT, "attr": "args"}}, "attr": "uri"}}
_FOLDED = {".": {"left": _CONTEXT, "attr": FOLDED_URI}}
_COMPARISONS = {"==", "!=", "contains", "containsAll", "containsAny"}


def fold(text: str) -> str:
    """Also separates accents from their letters, since some file systems equate the two forms."""
    return unicodedata.normalize("NFD", text.casefold())


def rewrite(tree: Json) -> Json:
    """Takes any part of a statement in Cedar's JSON form."""
    if isinstance(tree, list):
        return [rewrite(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    match next(iter(tree.items()), None):
        case "like", {"left": subject, "pattern": pattern} if subject == _URI:
            parts = [p if p == "Wildcard" else {"Literal": fold(p["Literal"])} for p in pattern]
            return {"like": {"left": _FOLDED, "pattern": parts}}
        case operator, {"left": left, "right": right} if operator in _COMPARISONS:
            if (one := _operand(left)) and (other := _operand(right)):
                has_uri = any(_URI in side.get("Set", [side]) for side in (left, right))
                return {operator: {"left": one, "right": other}} if has_uri else tree
    return {name: rewrite(part) for name, part in tree.items()}


def _operand(expression: JsonObject) -> JsonObject | None:
    """Returns the folded form of the URI, of a string or of a set of those, and else None."""
    match expression:
        case {"Value": str(text)}:
            return {"Value": fold(text)}
        case {"Set": list(items)} if all(folded := [_operand(item) for item in items]):
            return {"Set": folded}
    return _FOLDED if expression == _URI else None
