/** The mock platform's sessions and runs. */

import { AgenticAgent } from '../agent.js';
import { turn } from '../server/agui.js';
import { runInput } from '../server/agui-input.js';
import type { AgentTurnRequest, Skill, Tool } from '../turns.js';
import { type JsonObject, tryParseJson } from '../wire.js';
import { type RecordedCall, replies } from './mock-tools.js';
import { eventOf, runInputFor, Segment } from './segments.js';

export interface Session {
  id: string;
  messages: object[];
  /** The state left by the last completed run. */
  state: unknown;
}

export class Run {
  state: unknown;
  steps = 0;
  said = '';
  /** The calls of the latest turn. */
  calls: RecordedCall[] = [];
  answer?: JsonObject;

  constructor(readonly session: Session) {
    this.state = session.state;
  }

  /** Runs one turn, and rethrows any error from the agent. */
  async turn(agent: AgenticAgent, tools: Tool[], skills: Skill[]): Promise<Segment> {
    const forwardedProps = { skills, hitlResponse: this.answer };
    const { id, messages } = this.session;
    const sent = runInputFor(id, messages, { state: this.state, tools, forwardedProps });
    const [watched, segment] = [new Watched(agent), new Segment()];
    const produce = turn(watched, runInput.parse(overTheWire(sent)));
    await produce(
      (event) => segment.take(eventOf(overTheWire(event))),
      new AbortController().signal,
    );
    if (watched.thrown.length) throw watched.thrown[0];
    return segment;
  }

  commit({ messages, calls, state, reply }: Segment): void {
    this.session.messages.push(...messages.values());
    [this.state, this.said, this.answer] = [state, reply || this.said, undefined];
    this.steps += 1;
    this.calls = [...calls.values()].map(({ id, function: it }) => ({
      id,
      name: it.name,
      arguments: tryParseJson(it.arguments) as JsonObject,
      sessionId: this.session.id,
      status: 'waiting',
    }));
  }

  handOverResults(): void {
    this.session.messages.push(...this.calls.map((call) => replies.get(call)).filter((it) => !!it));
    this.calls = [];
  }
}

function overTheWire(value: JsonObject): unknown {
  return tryParseJson(JSON.stringify(value));
}

/** Captures the agent's exception, which the server would otherwise turn into RUN_ERROR. */
class Watched extends AgenticAgent {
  readonly thrown: unknown[] = [];

  constructor(private readonly agent: AgenticAgent) {
    super();
  }

  async onTurn(request: AgentTurnRequest) {
    return this.agent.onA2aMessage(request).catch((error: unknown) => {
      this.thrown.push(error);
      return {};
    });
  }
}
