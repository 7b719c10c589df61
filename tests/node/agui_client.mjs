// The official AG-UI client on one thread. Each line in is a turn, and each line out its result.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agent = new HttpAgent(JSON.parse(process.argv[2]));
let warnings = [];
console.warn = console.error = (...words) => warnings.push(words.join(" "));

for await (const line of createInterface({ input: process.stdin })) {
  const { add, ...parameters } = JSON.parse(line);
  const events = [];
  warnings = [];
  agent.addMessages(add);
  try {
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  } catch (error) {
    warnings.push(String(error));
  }
  console.log(JSON.stringify({ events, warnings, messages: agent.messages, state: agent.state }));
}
