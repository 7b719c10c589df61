"""Recognises programs that start others in ways of their own, and the orchestrator's commands."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.governance.argument_kinds.access.patterns import folded

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "fish"}
_PYTHON = re.compile(r"(python|pypy)[\d.]*|py")
_RUNNERS = {"uvx", "npx", "bunx"}
_WITH_SUBCOMMANDS = {
    *("uv", "pipx", "poetry", "pdm", "hatch", "pipenv", "pixi", "conda", "mamba", "micromamba"),
    *("npm", "pnpm", "yarn", "bun", "bundle", "mise", "direnv", "docker", "podman", "kubectl"),
    *("cargo", "go", "pip", "pip3", "make", "just", "gh", "ruff", "terraform", "dotnet"),
}
# These take a host, a container or a folder before the program.
REMOTE = {"ssh", "docker", "podman", "kubectl", "direnv", "mise", "tmux", "screen"}
_OWN_COMMANDS = {
    "orchestrator": "orchestrator",
    "orchestrator_cli": "orchestrator",
    "agentic-orchestrator": "orchestrator",
    "agentic": "agentic",
    "agentic_sdk": "agentic",
    "agentic-sdk": "agentic",
}
_IN_CODE = re.compile(
    r"""(?:^|[;&|(`"'!=\n]|\be\ )[ \t]{0,9}(?:[\w./~-]{0,200}/)?(orchestrator|agentic)"""
    r"""(?=\ +[a-z-]|\\?["'],\ *\\?["'])"""
)
_OWN_MODULES = re.compile(r"\b(orchestrator)_cli\b|\b(agentic)_sdk[./](?:cli|hooks)\b")


def base_name(program: str) -> str:
    return folded(program).rpartition("/")[2].removesuffix(".exe")


def own_command(word: str) -> Iterator[str]:
    """Yields `orchestrator` or `agentic`, if the word is its path, package or module."""
    if name := _OWN_COMMANDS.get(re.split(r"[.@=\[]", base_name(word))[0]):
        is_file = re.search(r"\.(ya?ml|toml|json|md|txt|log|py|sh|js|ts)$", word)
        yield from () if is_file else [name]


def own_commands_in_code(text: str) -> Iterator[str]:
    yield from _IN_CODE.findall(folded(text))


def own_commands_imported(text: str) -> Iterator[str]:
    yield from ("".join(found) for found in _OWN_MODULES.findall(text))


def is_python(name: str) -> bool:
    return bool(_PYTHON.fullmatch(name))


def name_of(name: str, words: Sequence[str]) -> str:
    """Adds the subcommand where a program has them: `npm test`, `npm run lint`, `python -m pip`."""
    has_two = (is_python(name) and words[:1] == ["-m"]) or (
        name in ("npm", "pnpm", "yarn", "bun") and words[:1] == ["run"]
    )
    count = 2 if has_two else int(name in _WITH_SUBCOMMANDS)
    return " ".join([name, *(w for w in words[:count] if re.fullmatch(r"[\w.:-]{1,64}", w))])


def program_positions(name: str, words: Sequence[str]) -> Iterator[int]:
    """Yields where the started program may stand. A word after an option may be only its value."""
    if is_python(name) or name in _RUNNERS:
        start = 0
    elif name in _WITH_SUBCOMMANDS - {"make", "just", "gh", "go", "cargo"} - REMOTE:
        start = next(
            (i + 1 for i, w in enumerate(words) if w in ("run", "exec", "dlx")), len(words)
        )
    else:
        return
    for index in range(start, len(words)):
        if not words[index].startswith("-"):
            yield index
            before = words[index - 1] if index > start else ""
            if not before.startswith("-") or "=" in before or before in ("--", "-m", "-c"):
                return
