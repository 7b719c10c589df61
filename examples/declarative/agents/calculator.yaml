id: calculator
kind: llm
model: {provider: openai, name: gpt-4.1-mini}
instruction: Answer with the help of the `add` tool.
tools:
  - kind: local
    tools: [add]
