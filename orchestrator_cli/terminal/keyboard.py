"""Reads keyboard input without blocking the event loop, so that a prompt can be cancelled."""

import asyncio
import os
import sys
import termios

from agentic_sdk.cli.output import say


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


async def ask(question: str, *, secret: bool = False) -> str:
    """Prompts for one line. Raises EOFError on Ctrl-D."""
    loop, keyboard, typed = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
    before = termios.tcgetattr(keyboard)
    during = [*before[:3], before[3] & ~termios.ECHO if secret else before[3], *before[4:]]
    # Flushing discards earlier typing, which was not meant for this prompt.
    termios.tcsetattr(keyboard, termios.TCSAFLUSH, during)
    say((question, "bold"), " ", end="")
    loop.add_reader(keyboard, typed.set)
    line = b""
    try:
        await typed.wait()
        line = os.read(keyboard, 2**16)
    finally:
        loop.remove_reader(keyboard)
        termios.tcsetattr(keyboard, termios.TCSANOW, before)
        if secret or not line.endswith(b"\n"):
            say()
    if not line:
        raise EOFError
    return line.decode(errors="replace").strip()


async def ask_yes_or_no(question: str) -> bool | None:
    """Returns None for an empty line, so that Enter alone never approves."""
    while reply := (await ask(question)).lower():
        if reply in ("y", "yes", "n", "no"):
            return reply.startswith("y")
    return None
