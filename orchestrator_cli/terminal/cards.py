"""Prints a surface as a card, with the commands that answer it."""

import shlex
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.panel import Panel

from agentic_sdk import Surface
from agentic_sdk.cli.output import Part, console, key_value_table, say, styled, text, truncate
from orchestrator_cli.terminal.forms import Form

_WIDTH = 100
_QUESTIONS = ("agent", "elicitation")
_HEADINGS = {"outcome_unknown": "Unknown outcome", "connect": "Connection"}


def show_card(surface: Surface, story: Sequence[tuple[str, str]] = ()) -> None:
    form = Form(surface["envelopes"])
    body: list[RenderableType]
    if surface["kind"] in _QUESTIONS:
        # The heading is fixed here, so that an agent's or a tool's question cannot imitate an
        # approval.
        call = surface["toolCall"]
        heading = f"The tool {call['name']} asks" if call else f"{surface['chain'][-1]} asks"
        body = [text(paragraph) for paragraph in form.paragraphs] or [text(surface["title"])]
        body.append(
            key_value_table([(field.name, f"{field.label}: {field.hint}") for field in form.inputs])
        )
        if surface.get("clientGoneAt"):
            body.append(text(("The client that made this call has gone away.", "yellow")))
    else:
        heading = _HEADINGS.get(surface["kind"], "Approval")
        title, *rest = form.paragraphs
        body = [
            text((title, "bold")),
            key_value_table([*story, *zip(rest[::2], rest[1::2], strict=False)]),
        ]
    console.print(
        Panel(
            Group(*body),
            title=text(heading),
            title_align="left",
            border_style="yellow" if surface["status"] == "pending" else "dim",
            width=min(console.width, _WIDTH),
        )
    )


def is_from_tool(surface: Surface) -> bool:
    return str(surface["kind"]) == "elicitation"


def takes_yes_or_no(surface: Surface) -> bool:
    buttons = Form(surface["envelopes"]).buttons
    return all(isinstance(button.context.get("confirmed"), bool) for button in buttons)


def commands(surface: Surface) -> list[str]:
    def command(verb: str, *words: str) -> str:
        options_end = ["--"] if any(word.startswith("-") for word in words) else []
        return shlex.join(["orchestrator", "surfaces", verb, surface["id"], *options_end, *words])

    if surface["kind"] == "connect":
        return [command("reject")]
    if takes_yes_or_no(surface):
        return [command("approve"), command("reject")]
    form = Form(surface["envelopes"])
    inputs = form.inputs if surface["kind"] in _QUESTIONS else []
    if is_from_tool(surface):
        submit, *refusals = (button.word.lower() for button in form.buttons)
        blanks = [f"{field.name}=..." for field in inputs]
        return [command("answer", submit, *blanks), *(command("answer", r) for r in refusals)]
    presses = [[button.word] for button in form.buttons] if len(form.buttons) > 1 else [[]]
    if len(inputs) == len(presses) == 1 and 0 < len(inputs[0].options) <= 10:
        return [command("answer", option) for option in inputs[0].options]
    blanks = ["YOUR ANSWER"] if len(inputs) == 1 else [f"{field.name}=..." for field in inputs]
    return [command("answer", *press, *blanks) for press in presses]


def show_commands(surface: Surface) -> None:
    if connect := surface.get("connect"):
        say(("To connect, open:", "dim"))
        say("  ", (connect["url"], "cyan"))
    say(("To decline:" if connect else "To answer it:", "dim"))
    for command in commands(surface):
        say("  ", (command, "cyan"))


def show_status(surface: Surface) -> None:
    counted = [vote for vote in surface["votes"] if vote.get("counts", True)]
    voters = ", ".join(vote["userId"] for vote in counted)
    reasons = "; ".join(vote["reason"] for vote in counted if vote["reason"])
    if surface["status"] == "pending":
        say(f"Counted: {voters}. It still needs others to agree.")
        return
    call = surface["toolCall"]
    line: list[Part] = [call["name"] if call else truncate(surface["title"], 60), ": "]
    line.append(styled(surface["decision"] or surface["status"]))
    if voters and surface["status"] == "resolved":
        line += [f" by {voters}", f" ({truncate(reasons, 200)})" if reasons else ""]
    say(*line)
