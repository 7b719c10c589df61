/** Imitates the orchestrator's agent loop inside the test's process. */

import { isDeepStrictEqual } from 'node:util';

import type { AgenticAgent } from '../agent.js';
import { ConflictError, InvalidRequestError, NotFoundError, PlatformError } from '../errors.js';
import { conversationOf, runInput } from '../server/agui-input.js';
import type { Envelope } from '../surfaces/a2ui.js';
import type { AgentMessage, Skill } from '../turns.js';
import { asText, type JsonObject, SUBMIT } from '../wire.js';
import { Run, type Session } from './mock-session.js';
import {
  fail,
  MockTool,
  needsApproval,
  type RecordedCall,
  type ToolHandler,
  type ToolOptions,
} from './mock-tools.js';
import { runInputFor, type Segment, userMessage } from './segments.js';

const DEFAULT_SESSION = 'default';
const USER = 'tester';

/** The run ended with the status `failed` and this `code`. */
export class RunFailedError extends PlatformError {}

export interface PendingSurface {
  kind: 'tool_approval' | 'agent';
  sessionId: string;
  prompt: string;
  /** The tool call that is waiting for approval. */
  call?: RecordedCall;
  /** The A2UI envelopes of an agent's question. */
  envelopes: Envelope[];
}

/** `surface` defaults to the only pending one. */
interface Answering {
  surface?: PendingSurface;
}

/** Each async method runs the agent until it ends or waits, and returns its latest text. */
export class MockPlatform {
  /** Every call that the agent has requested, in order. */
  readonly calls: RecordedCall[] = [];
  /** The surfaces that are waiting for a person. */
  pending: PendingSurface[] = [];
  readonly #maxSteps: number;
  readonly #tools = new Map<string, MockTool>();
  readonly #skills = new Map<string, Skill>();
  readonly #sessions = new Map<string, Session>();
  readonly #runs = new Map<string, Run>();

  constructor(
    readonly agent: AgenticAgent,
    { maxSteps = 50 } = {},
  ) {
    this.#maxSteps = maxSteps;
    for (const { name, instructions } of agent.newSkills) this.addSkill(name, instructions);
  }

  registerTool(name: string, handler: ToolHandler, options: ToolOptions = {}): void {
    const requireApproval = options.requireApproval ?? needsApproval(this.agent, name);
    const tool = new MockTool(name, handler, { ...options, requireApproval });
    this.#tools.set(tool.offered.name, tool);
  }

  addSkill(name: string, instructions: string, { version = 1 } = {}): void {
    this.#skills.set(name, { name, version, instructions });
  }

  /** Returns the session's history, as the agent receives it. */
  messages(sessionId = DEFAULT_SESSION): AgentMessage[] {
    const sent = runInputFor(sessionId, this.#session(sessionId).messages);
    return conversationOf(runInput.parse(sent)).messages;
  }

  /** Returns the state that the session's next run starts with. */
  state(sessionId = DEFAULT_SESSION): JsonObject {
    return structuredClone(this.#session(sessionId).state) as JsonObject;
  }

  async sendMessage(text: string, { sessionId = DEFAULT_SESSION } = {}): Promise<string> {
    if (this.#runs.has(sessionId)) {
      const detail = 'The session is busy. Answer what is in `pending`, or use another session.';
      throw new ConflictError(detail, 'session_busy', 409);
    }
    const run = new Run(this.#session(sessionId));
    run.session.messages.push(userMessage(text));
    this.#runs.set(sessionId, run);
    return this.#advance(run, []);
  }

  approve({ surface, ...more }: Answering & { editedArgs?: JsonObject } = {}): Promise<string> {
    return this.answer({ confirmed: true, ...more }, { surface });
  }

  reject({ surface, ...more }: Answering & { reason?: string } = {}): Promise<string> {
    return this.answer({ confirmed: false, ...more }, { surface });
  }

  /** Submits what a button would, such as `{ selected: ['0'] }`. */
  async answer(
    context: JsonObject,
    options: Answering & { action?: string; dataModel?: JsonObject } = {},
  ): Promise<string> {
    const { surface = this.#onlyPending(), action: name = SUBMIT, dataModel = null } = options;
    const run = this.#runs.get(surface.sessionId);
    if (!run || !this.pending.includes(surface)) {
      throw new ConflictError('Too late: it was answered.', 'surface_resolved', 409);
    }
    if (surface.call) {
      this.#decide(surface.call, context);
    } else {
      run.session.messages.push(userMessage(`Submitted ${asText(context)}`));
      const action = { kind: 'event', name, context };
      run.answer = { action, dataModel, respondedBy: USER, respondedAt: new Date().toISOString() };
    }
    this.pending = this.pending.filter((other) => other !== surface);
    return this.#advance(run, surface.call?.status === 'waiting' ? [surface.call] : []);
  }

  #session(id: string): Session {
    const session = this.#sessions.get(id) ?? { id, messages: [], state: {} };
    this.#sessions.set(id, session);
    return session;
  }

  #onlyPending(): PendingSurface {
    const [only, other] = this.pending;
    if (only && !other) return only;
    const detail = `${this.pending.length} surfaces are pending. Name one of \`pending\`.`;
    throw new NotFoundError(detail, 'not_found', 404);
  }

  #decide(call: RecordedCall, { confirmed, editedArgs, reason }: JsonObject): void {
    if (typeof confirmed !== 'boolean') {
      const detail = 'An approval needs `confirmed`, as true or false.';
      throw new InvalidRequestError(detail, 'invalid', 422);
    }
    if (!confirmed) {
      const why = reason ? ` Reason: ${asText(reason)}` : '';
      fail(call, 'rejected', `${USER} rejected ${call.name}.${why}`);
    } else if (editedArgs && !isDeepStrictEqual(editedArgs, call.arguments)) {
      const tool = this.#tools.get(call.name);
      if (!tool?.allowEdit) {
        const detail = 'An edit needs `allowEdit`, as it does on the orchestrator.';
        throw new InvalidRequestError(detail, 'edit_not_allowed', 422);
      }
      const complaint = tool.complaintAbout(editedArgs);
      if (complaint) {
        throw new InvalidRequestError(
          `The edit is refused. ${complaint}`,
          'invalid_arguments',
          422,
        );
      }
      Object.assign(call, { arguments: editedArgs, edited: true });
    }
  }

  async #advance(run: Run, cleared: RecordedCall[]): Promise<string> {
    try {
      await this.#execute(cleared);
      while (!this.#waits(run)) {
        const segment = await this.#turn(run);
        if (!segment.calls.size && !segment.interrupts.length) {
          run.session.state = run.state;
          this.#runs.delete(run.session.id);
          return segment.reply;
        }
        await this.#execute(this.#admit(run, segment));
      }
      return run.said;
    } catch (error) {
      this.#abandon(run);
      throw error;
    }
  }

  #waits({ session, calls }: Run): boolean {
    const asks = this.pending.some(({ sessionId }) => sessionId === session.id);
    return asks || calls.some(({ status }) => status === 'waiting');
  }

  async #execute(calls: RecordedCall[]): Promise<void> {
    await Promise.all(calls.map(async (call) => this.#tools.get(call.name)?.run(call)));
  }

  async #turn(run: Run): Promise<Segment> {
    run.handOverResults();
    if (run.steps >= this.#maxSteps) {
      const detail = `The run reached maxSteps (${this.#maxSteps}). Raise it in the agent's \`limits\` if that is too low.`;
      throw new RunFailedError(detail, 'budget_exceeded');
    }
    const tools = [...this.#tools.values()].map(({ offered }) => offered);
    const segment = await run.turn(this.agent, tools, [...this.#skills.values()]);
    if (segment.error) throw new RunFailedError(segment.error, 'agent_error');
    if (segment.repeatedCall) {
      const detail = `Two tool calls in one step have the id '${segment.repeatedCall}'. Fix the agent.`;
      throw new RunFailedError(detail, 'agent_protocol_error');
    }
    run.commit(segment);
    return segment;
  }

  /** Returns the calls that may run at once. */
  #admit({ session: { id: sessionId }, calls }: Run, { interrupts, envelopes }: Segment) {
    const cleared: RecordedCall[] = [];
    this.calls.push(...calls);
    for (const call of calls) {
      const tool = this.#tools.get(call.name);
      const complaint = tool?.complaintAbout(call.arguments);
      if (!tool) {
        fail(
          call,
          'unknown_tool',
          `There is no tool named '${call.name}'. Call one that is offered.`,
        );
      } else if (complaint) {
        fail(call, 'invalid_arguments', complaint);
      } else if (tool.requireApproval) {
        const prompt = `Approve ${call.name}?`;
        this.pending.push({ kind: 'tool_approval', sessionId, prompt, call, envelopes: [] });
      } else {
        cleared.push(call);
      }
    }
    for (const { message: prompt = '' } of interrupts) {
      this.pending.push({ kind: 'agent', sessionId, prompt, envelopes });
    }
    return cleared;
  }

  #abandon(run: Run): void {
    for (const call of run.calls) {
      if (call.status === 'waiting') fail(call, 'cancelled', 'The run ended first.');
    }
    run.handOverResults();
    this.pending = this.pending.filter(({ sessionId }) => sessionId !== run.session.id);
    this.#runs.delete(run.session.id);
  }
}
