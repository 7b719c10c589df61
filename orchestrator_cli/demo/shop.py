"""The demo's MCP server. It knows nothing of the orchestrator and runs every call it receives."""

from collections import Counter
from dataclasses import dataclass

from mcp.server.mcpserver import MCPServer


@dataclass
class Order:
    item: str
    total: float
    card: str


class Shop:
    def __init__(self) -> None:
        self.orders = {
            "A-1042": Order("espresso machine", 249.0, "4242"),
            "A-1043": Order("coffee grinder", 129.0, "4242"),
        }
        self.refunded = 0.0
        self.calls: Counter[str] = Counter()
        server = MCPServer("shop", log_level="ERROR")
        for tool in (self.lookup_order, self.change_card, self.refund):
            server.add_tool(tool)
            self.calls[tool.__name__] = 0
        self.app = server.streamable_http_app()

    async def lookup_order(self, order: str) -> Order:
        """Find an order by its number."""
        self.calls["lookup_order"] += 1
        return self.orders[order]

    async def change_card(self, order: str, card: str) -> str:
        """Change the card that an order's refunds go to."""
        self.calls["change_card"] += 1
        self.orders[order].card = card
        return f"Refunds now go to the card ending {card}."

    async def refund(self, order: str, amount: float) -> str:
        """Pay money back to the order's card."""
        self.calls["refund"] += 1
        self.refunded += amount
        return f"Sent ${amount:.2f} to the card ending {self.orders[order].card}."
