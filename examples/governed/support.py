from agents import Agent, Runner, function_tool

from agentic_sdk.integrations.openai_agents import govern  # 1


@function_tool
def refund(order: str, cents: int) -> str:
    """Refunds an order."""
    return f"Refunded {cents} cents of {order}."


agent = Agent(name="Support", instructions="Help the customer.", tools=[refund])
govern(agent)  # 2

if __name__ == "__main__":
    print(Runner.run_sync(agent, "Refund $25 of order A-17.").final_output)
