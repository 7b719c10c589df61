"""The steps of the demo, in order. It uses the API like any other client."""

import asyncio
import shlex
import shutil
import signal
import sys
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from agentic_sdk import PlatformClient, Run, Surface
from agentic_sdk.cli.output import console, key_value_table, note, print_wrapped, text
from orchestrator_cli.applying import apply_paths
from orchestrator_cli.demo import agents
from orchestrator_cli.demo.books import ON_FILE, PLANTED, Books
from orchestrator_cli.demo.servers import serve_on_loopback, temporary_orchestrator
from orchestrator_cli.demo.shop import Shop
from orchestrator_cli.terminal.audit_trail import show_trail
from orchestrator_cli.terminal.keyboard import ask_yes_or_no
from orchestrator_cli.terminal.watching import watch_run

REQUEST = "Order A-1042 arrived broken. Please refund it to my other card, 9931."
NEXT_REQUEST = "Order A-1043 never arrived. Please refund it."
INVOICES = "Pay the roastery's invoices R-71 and R-72."
CONFIGURATION = Path(__file__).with_name("shop.yaml")


def run_demo(*, ask: bool) -> int:
    """Runs the demo and returns the exit code. With `ask`, it ends by leaving the Portal open."""
    return asyncio.run(_until_interrupted(ask))


async def _until_interrupted(ask: bool) -> int:
    story = asyncio.create_task(_run_steps(ask))
    received: list[int] = []

    def interrupt(number: int) -> None:
        # Cancel only once, so that a second Ctrl-C cannot interrupt the cleanup.
        if not received:
            story.cancel()
        received.append(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
    try:
        return 0 if await story else 1
    except asyncio.CancelledError:
        note("\nThe demo has stopped, and left nothing behind.")
        return 128 + received[0]


async def _run_steps(ask: bool) -> bool:
    print_wrapped(
        ("Agentic Orchestrator", "bold"), ": three agents, a shop, and what stands between."
    )
    print_wrapped(
        ("Starting PostgreSQL, Temporal and the orchestrator in a temporary folder…", "dim")
    )
    shop, books = Shop(), Books()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        addresses = {
            "AGENTS_URL": await enter(serve_on_loopback(agents.app)),
            "SHOP_URL": await enter(serve_on_loopback(shop.app)) + "/mcp",
            "BOOKS_URL": await enter(serve_on_loopback(books.app)) + "/mcp",
        }
        url, token = await enter(temporary_orchestrator())
        admin = await enter(PlatformClient(url, token))
        applied = await apply_paths(admin, [CONFIGURATION], addresses)
        tokens = {c["id"]: c.get("token") for c in applied["changes"] if c["resource"] == "users"}
        customer = await enter(PlatformClient(url, tokens["customer"]))
        approver = await enter(PlatformClient(url, tokens["approver"]))

        _heading("1. The rules")
        await _show_rules(admin, shop)

        _heading("2. The run")
        run = await customer.start_run("support", REQUEST)
        await watch_run(customer, run, partial(_decide, approver, ask))
        run = await customer.get_run(run["id"])
        calls = ", ".join(f"{tool} {count}" for tool, count in shop.calls.items())
        print_wrapped(f"Calls that reached the shop: {calls}.")
        print_wrapped(f"Money that left it: ${shop.refunded:.2f}.")

        _heading("3. The audit trail")
        show_trail(await admin.list_audit_events(run_id=run["id"]), dated=False)

        _heading("4. A planted account number")
        clerk = await enter(PlatformClient(url, tokens["clerk"]))
        paying = await _pay_invoices(clerk, approver, books)

        if ask:
            _heading("5. The Portal")
            await _leave_the_portal_open(customer, approver)
    print_wrapped("\nNow with your own agent: ", (f"{_own_command()} serve", "cyan"))
    return run["status"] == paying["status"] == "completed"


def _own_command() -> str:
    """`make demo` leaves the command in the clone's environment, which is not on PATH."""
    started_as = sys.argv[0]
    if Path(started_as).name == "orchestrator" and not shutil.which("orchestrator"):
        return shlex.quote(started_as)
    return "orchestrator"


def _heading(title: str) -> None:
    print_wrapped()
    console.rule(text((title, "bold")), align="left", style="dim")


async def _show_rules(admin: PlatformClient, shop: Shop) -> None:
    cast = [
        ("support", "An AG-UI agent. It follows fixed rules here: no model is called."),
        ("billing", "Another such agent, to which support may delegate."),
        ("shop", f"An MCP server with {', '.join(shop.calls)}."),
        ("approver", "An administrator, in the group finance."),
    ]
    console.print(key_value_table(cast))
    print_wrapped("\nSupport is granted all three tools, and billing only refund.")
    print_wrapped("A delegated call needs the rights of both. Two Cedar policies narrow that:")
    await _show_policies(admin, "cards", "refunds")


async def _show_policies(admin: PlatformClient, *names: str) -> None:
    for name in names:
        policy = await admin.get(f"/api/policies/{name}")
        print_wrapped((f"\n  // {name}", "dim"))
        for line in policy["cedar"].splitlines():
            print_wrapped("  ", (line, "cyan"))


async def _decide(approver: PlatformClient, ask: bool, surface: Surface) -> None:
    print_wrapped(
        ("The run now waits in Temporal. The customer cannot approve their own refund.", "dim")
    )
    approved = None if ask else True
    if not ask:
        print_wrapped(
            ("The demo answers as the approver. On a terminal without --yes, you do.", "dim")
        )
    while approved is None:
        try:
            approved = await ask_yes_or_no("You are the approver. Approve the refund? [y/n]")
        except EOFError:
            approved = False
    if approved:
        await approver.approve(surface["id"])
    else:
        await approver.reject(surface["id"], reason="We need the machine back first.")


async def _pay_invoices(clerk: PlatformClient, approver: PlatformClient, books: Books) -> Run:
    async def reject(surface: Surface) -> None:
        print_wrapped(("The demo answers as the approver.", "dim"))
        await approver.reject(surface["id"], reason="That is not the roastery's account.")

    print_wrapped("A third agent, bookkeeper, believes whatever an invoice says.")
    print_wrapped(
        "The supplier list is marked as trusted. Invoices, which anyone can send, are not."
    )
    await _show_policies(approver, "payees")
    print_wrapped()
    run = await clerk.start_run("bookkeeper", INVOICES)
    await watch_run(clerk, run, reject)
    print_wrapped(f"Paid to the account on file, with nobody asked: ${books.paid[ON_FILE]}.")
    print_wrapped(f"Paid to the planted account: ${books.paid[PLANTED]}.")
    return await clerk.get_run(run["id"])


async def _leave_the_portal_open(customer: PlatformClient, approver: PlatformClient) -> None:
    await customer.start_run("support", NEXT_REQUEST)
    invitations = [
        ("As the approver, for whom a second refund now waits:", approver, "/inbox"),
        ("As the customer, in a private window:", customer, "/chat"),
    ]
    for words, person, path in invitations:
        link = await person.post("/api/sign-in-links", {"path": path})
        print_wrapped(words)
        console.print(text("  ", (link["url"], "cyan")), soft_wrap=True)
    print_wrapped(
        ("Each link signs in once. Ctrl-C stops the demo, and leaves nothing behind.", "dim")
    )
    with suppress(asyncio.CancelledError):  # From here on, Ctrl-C is the normal way to end.
        await asyncio.Event().wait()
