"""Recognises, by name, files that hold secrets and files that make other programs run code."""

import re
from collections.abc import Sequence

from orchestrator.governance.argument_kinds.access.patterns import could_be, is_pattern

_FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube")
_FILES = re.compile(
    r"\.env\.(?!(example|sample|template|dist)$).*|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*"
    r"|.*\.(env|envrc|pem|key|p12|pfx|jks|keystore|kdbx|tfstate|tfvars)"
    r"|\.(netrc|npmrc|pypirc|pgpass|git-credentials)|\.?(credentials|secrets)(\.(json|ya?ml|toml))?"
)
_EXAMPLES = (
    *_FOLDERS,
    *(".env", ".env.local", ".env.production", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", "id_rsa", "id_ed25519", "_.pem", "_.key", "_.p12", "_.pfx"),
)
_TOOLING = (
    *(".git", ".githooks", ".husky", ".gitconfig", ".pre-commit-config.yaml", "lefthook.yml"),
    *(".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".mcp.json", ".vscode"),
    *(".venv", "site-packages", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv"),
)


def is_secret(parts: Sequence[str]) -> bool:
    """A wildcard counts if it singles secrets out, as `*.pem` and `.e*` do and `*` does not."""
    if not parts:
        return False
    name = parts[-1]
    is_aimed = is_pattern(name) and re.search(r"^\.|\w", re.sub(r"\[.*\]", "?", name))
    return bool(
        _FILES.fullmatch(name)
        or any(could_be(part, folder) for part in parts for folder in _FOLDERS)
        or (is_aimed and any(could_be(name, example) for example in _EXAMPLES))
    )


def is_tooling(parts: Sequence[str]) -> bool:
    # Git takes any folder with a file named HEAD for a repository, and obeys its `config`.
    # A wildcard can turn a name that begins with a dash into an option.
    return any(name == "head" or name[0] == "-" for name in parts[-1:]) or any(
        could_be(part, name) if name[0] == "." else part == name
        for part in parts
        for name in _TOOLING
    )
