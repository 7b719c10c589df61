"""Prompts the person who is watching a run to answer a pending surface."""

import asyncio
from contextlib import suppress

from agentic_sdk import ApiError, PlatformClient, Surface, UnreachableError
from agentic_sdk.cli.output import CommandError, print_error, say
from orchestrator_cli.terminal import cards
from orchestrator_cli.terminal.forms import Form
from orchestrator_cli.terminal.keyboard import ask, ask_yes_or_no, is_interactive

_CHECK_SECONDS = 1


async def prompt_for_answer(client: PlatformClient, surface: Surface) -> None:
    """Prompts for an answer. With no terminal or no answer, prints the commands that answer it."""
    if is_interactive() and surface["kind"] != "connect" and await _may_answer(client, surface):
        asking = asyncio.create_task(_ask(client, surface))
        elsewhere = asyncio.create_task(_wait_until_settled(client, surface))
        try:
            await asyncio.wait([asking, elsewhere], return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            elsewhere.cancel()
            await asyncio.wait([asking, elsewhere])
        if asking.cancelled() or asking.result():
            return
    cards.show_commands(surface)
    say(("Waiting for an answer…", "dim"))


async def _may_answer(client: PlatformClient, surface: Surface) -> bool:
    """Returns False if this user is the requester and the server would refuse their answer."""
    others_only = all(each["excludeRequester"] for each in surface["requirements"])
    return not others_only or (await client.me())["id"] != surface["requestedBy"]


async def _wait_until_settled(client: PlatformClient, surface: Surface) -> None:
    while surface["status"] == "pending":
        await asyncio.sleep(_CHECK_SECONDS)
        with suppress(ApiError, UnreachableError):
            surface = await client.get_surface(surface["id"])


async def _ask(client: PlatformClient, surface: Surface) -> bool:
    """Prompts until the answer is valid, and returns whether one was submitted."""
    while True:
        try:
            if cards.takes_yes_or_no(surface):
                return await _confirm(client, surface)
            return await _fill_in(client, surface)
        except EOFError:
            return False
        except (ApiError, UnreachableError, CommandError) as error:
            print_error(error.detail)
            if error.code not in ("invalid", "invalid_answer"):
                return False


async def _confirm(client: PlatformClient, surface: Surface) -> bool:
    approved = await ask_yes_or_no("Approve? [y/n, or Enter to leave it waiting]")
    if approved:
        await client.approve(surface["id"])
    elif approved is False:
        await client.reject(surface["id"], reason=await ask("Reason (optional):") or None)
    return approved is not None


async def _fill_in(client: PlatformClient, surface: Surface) -> bool:
    form = Form(surface["envelopes"])
    button, touched = form.buttons[0], False
    if len(form.buttons) > 1:
        if not (typed := await ask(f"Choose [{'|'.join(each.word for each in form.buttons)}]:")):
            return False
        button, touched = form.button(typed), True
    refuses = cards.is_from_tool(surface) and not button.sends_inputs
    for field in [] if refuses else form.inputs:
        hint = "" if field.hint == "..." else f" [{field.hint}]"
        if typed := await ask(f"{field.label}{hint}:", secret=field.variant == "obscured"):
            form.set(field.path, field.read(typed))
            touched = True
    if not touched and not await ask_yes_or_no(f"{button.label} as it stands? [y/n]"):
        return False
    context = form.context_of(button)
    await client.answer(surface["id"], context, action=button.action, data_model=form.data)
    return True
