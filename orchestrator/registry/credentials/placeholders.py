"""Recognises the placeholders that name a credential: `{{secrets.NAME}}` and `{{env.NAME}}`."""

from collections.abc import Iterable

from orchestrator.infra.templates import Path

CREDENTIAL_ROOTS = ("secrets", "env")


def are_all_credentials(paths: Iterable[Path]) -> bool:
    return all(len(path) == 2 and path[0] in CREDENTIAL_ROOTS for path in paths)
