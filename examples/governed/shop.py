from agentic_sdk import governed


@governed(read_only=True)
def order_total(order: str) -> int:
    """Gives an order's total, in cents."""
    return 2500


@governed
def send_refund(order: str, cents: int) -> str:
    """Refunds an order."""
    return f"Refunded {cents} cents of {order}."


if __name__ == "__main__":
    print(send_refund("A-17", order_total("A-17")))
