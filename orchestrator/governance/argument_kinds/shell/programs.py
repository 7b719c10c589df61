"""Finds what one command runs, looking through programs that start other programs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.shell.words import Word

Command = Sequence[Word]

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)\+?=")
# Too many variables make some program run another (PATH, LD_PRELOAD, PAGER) to list those instead.
_HARMLESS_VARIABLE = re.compile(
    r"LANG|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|CI|DEBUG|VERBOSE|LOG_LEVEL|PORT|(NO|FORCE)_COLOR"
    r"|(NODE|RAILS|APP)_ENV|RUST_(LOG|BACKTRACE)|GOOS|GOARCH|CGO_ENABLED"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|UTF8)|(?!.*path$|histchars)[a-z][a-z0-9]*"
)
_PROGRAM = re.compile(r"[\w./][\w./@+, -]{0,4095}|:|\[")
_SHELLS = {"sh", "bash", "dash"}
# These run text as code, change what later names mean, or start a program in ways of their own.
_OPAQUE = frozenset(
    """
    eval source . trap alias hash enable shopt let declare typeset local readonly unset mapfile
    readarray getopts fc bind compgen complete jobs coproc function select case esac in
    if then elif else fi for while until do done noglob nocorrect repeat emulate
    zsh ksh mksh ash rbash csh tcsh fish pwsh powershell cmd busybox toybox
    su runuser sg newgrp pkexec run0 chroot unshare nsenter setpriv setarch systemd-run bwrap
    firejail fakeroot watch parallel flock script strace ltrace ionice chrt taskset prlimit numactl
    unbuffer caffeinate xvfb-run at batch
    """.split()  # noqa: SIM905
)
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}


@dataclass(frozen=True)
class _Wrapper:
    """The options that may stand before the program that it starts. Any other has no facts."""

    flags: str = ""
    with_value: str = ""
    operands: int = 0


_WRAPPERS = {
    "builtin": _Wrapper(),
    "command": _Wrapper("-p"),
    "doas": _Wrapper("-n", "-u"),
    "env": _Wrapper("-i|--ignore-environment", "-u"),
    "exec": _Wrapper(),
    "nice": _Wrapper("-[0-9]+", "-n"),
    "nohup": _Wrapper(),
    "setsid": _Wrapper("-[fw]"),
    "stdbuf": _Wrapper("", "-[ioe]"),
    "sudo": _Wrapper("-[nEH]+", "-[ug]"),
    "time": _Wrapper("-[pv]"),
    "timeout": _Wrapper("--foreground|--preserve-status|--(signal|kill-after)=.+", "-[sk]", 1),
    "xargs": _Wrapper("-[0rtx]+|--null|--no-run-if-empty", "-[nPLdI]"),
}


def require_harmless_variable(name: str) -> None:
    if not _HARMLESS_VARIABLE.fullmatch(name):
        raise Unreadable("sets a variable that might change what a program runs")


def program_of(command: Command) -> str:
    program = command[0].known("the name of a program")
    if not _PROGRAM.fullmatch(program):
        raise Unreadable("has a program whose name a shell might read as something else")
    return program


def started_by(command: Command) -> Iterator[Command | str]:
    """Yields the commands that this one starts, and the text of any script."""
    name = program_of(command).rpartition("/")[2].lower().removesuffix(".exe")
    arguments = command[1:]
    if name in _OPAQUE:
        raise Unreadable(f"uses `{name}`, so what it runs cannot be known without running it")
    if name in _SHELLS:
        yield _script(name, arguments)
    elif name == "find":
        yield from _run_by_find(arguments)
    elif name == "command" and arguments and arguments[0].text in ("-v", "-V"):
        return
    elif name in _WRAPPERS:
        if wrapped := _wrapped(name, arguments):
            yield wrapped
    else:
        _check_builtin(name, arguments)


def _script(shell: str, arguments: Command) -> str:
    if len(arguments) >= 2 and re.fullmatch("-[eulx]*c[eulx]*", arguments[0].text or ""):
        script = arguments[1].known(f"the script of `{shell}`")
        if not script.startswith(("-", "+")):
            return script
    raise Unreadable(f"runs `{shell}` on a script that is not given with `-c`")


def _wrapped(name: str, arguments: Command) -> Command:
    wrapper, role = _WRAPPERS[name], f"the options or the program of `{name}`"
    index, placeholder = 0, None
    while index < len(arguments) and (option := arguments[index].known(role)).startswith("-"):
        index += 1
        if option == "--":
            break
        if re.fullmatch(wrapper.flags, option):
            continue
        if not re.fullmatch(wrapper.with_value, option[:2]):
            raise Unreadable(f"gives `{name}` an option that hides what it runs")
        if not (value := option[2:]) and index < len(arguments):
            value, index = arguments[index].known(role), index + 1
        if option.startswith("-I"):
            placeholder = value
    for operand in arguments[index : index + wrapper.operands]:
        operand.known(role)
    index += wrapper.operands
    while name in ("env", "sudo") and index < len(arguments):
        variable, is_assignment, _ = arguments[index].known(role).partition("=")
        if not is_assignment:
            break
        require_harmless_variable(variable)
        index += 1
    command = arguments[index:]
    if name == "xargs":
        from_input = Word(None, may_split=True)
        return [*_filled_in(command or [Word("echo")], placeholder), from_input]
    return command


def _filled_in(command: Command, placeholder: str | None) -> Command:
    return [
        Word(None, may_split=True) if placeholder and placeholder in (word.text or "") else word
        for word in command
    ]


def _run_by_find(arguments: Command) -> Iterator[Command]:
    # Any word that is not known might turn out to be `-exec`.
    texts = [word.known("the arguments of `find`") for word in arguments]
    start = None
    for index, text in enumerate(texts):
        if text in _FIND_ACTIONS:
            if start is not None:
                break
            start = index + 1
        elif start and index > start and (text == ";" or [texts[index - 1], text] == ["{}", "+"]):
            yield _filled_in(arguments[start:index], "{}")
            start = None
    if start is not None:
        raise Unreadable("has a `find` whose `-exec` has no clear end")


def _check_builtin(name: str, arguments: Command) -> None:
    """Refuses the uses that set variables. Bash even runs code that stands in a variable's name."""
    role = f"the arguments of `{name}`"
    if name == "export":
        for word in arguments:
            # Some shells split `export a=$b` into several assignments.
            assigned = None if word.may_split else ASSIGNMENT.match(word.source)
            require_harmless_variable(assigned[1] if assigned else word.known(role))
    elif name == "read":
        for word in arguments:
            if word.text != "-r":
                require_harmless_variable(word.known(role))
    elif name == "set":
        options = " ".join(word.known(role) for word in arguments)
        if not re.fullmatch(r"([-+][euxv]*(o (pipefail|errexit|nounset|xtrace))?( |$))*", options):
            raise Unreadable("has a `set` that might change how the rest is read")
    elif name in ("printf", "wait"):
        options_of = arguments[:1] if name == "printf" else arguments
        if any(re.match("-[a-z]*[vp]", word.known(role)) for word in options_of):
            raise Unreadable(f"has a `{name}` that sets a variable")
    elif name in ("test", "[") and (
        any(word.may_split for word in arguments)
        or any(a.text in ("-v", None) and "[" in (b.text or "[") for a, b in pairwise(arguments))
    ):
        raise Unreadable("has a test with `-v`, a wildcard or a variable that is not in quotes")
