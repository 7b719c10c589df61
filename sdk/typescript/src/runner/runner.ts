/** A client that runs manifests, in the shape that agntz's programs expect. */

import { PlatformClient } from '../client/platform-client.js';
import type { Message, Run, RunStatus, Session } from '../client/results.js';
import { AttachedRuns, type AttachOptions, outputOf, type RunInput } from './attached-runs.js';
import type { RunnerEvent, RunResult, StreamEvent } from './events.js';
import { checkOptions, refuseMembers } from './options.js';
import { type LocalTool, localTools } from './tools.js';

export interface RunnerOptions {
  token?: string;
  /** The functions that implement the manifests' `local` tools. */
  tools?: readonly LocalTool[];
  onEvent?: (event: RunnerEvent) => unknown;
}

export type RunRecord = Run & { result?: { output: unknown } };

export interface RunFilter {
  agentId?: string;
  sessionId?: string;
  status?: RunStatus;
  rootsOnly?: boolean;
  startedAfter?: string;
  startedBefore?: string;
  limit?: number;
  cursor?: string;
}

const FILTERS = [
  'agentId',
  'sessionId',
  'status',
  'rootsOnly',
  'startedAfter',
  'startedBefore',
  'limit',
  'cursor',
];
const IMPORT = 'Use `orchestrator import`.';
const EVALUATE = 'Use `agentic eval`.';

export class Runner {
  /** The rest of the API, with the same token. */
  readonly platform: PlatformClient;
  protected readonly attached: AttachedRuns;

  readonly agents = {
    /** Returns once the run has completed, or throws `RunFailedError`. */
    run: (input: RunInput): Promise<RunResult> => this.attached.run(input),
    /** Works like `run`, but yields the events. A failure is thrown after the last. */
    stream: (input: RunInput): AsyncGenerator<StreamEvent, void, void> =>
      this.attached.stream(input),
  };

  readonly runs = {
    /** Returns a page of runs, newest first. Pass its `cursor` to get the next. */
    list: async (filter: RunFilter = {}): Promise<{ rows: RunRecord[]; cursor?: string }> => {
      checkOptions('runs.list', filter, FILTERS);
      const { rootsOnly = true, startedAfter: from, startedBefore: to, ...same } = filter;
      const params = { ...same, from, to, topLevel: rootsOnly || undefined };
      const page = await this.platform.get<{ items: Run[]; nextCursor: string | null }>(
        '/api/runs',
        { params },
      );
      return { rows: page.items.map(recordOf), cursor: page.nextCursor ?? undefined };
    },
    get: async (runId: string): Promise<RunRecord> => recordOf(await this.platform.getRun(runId)),
    cancel: async (runId: string): Promise<RunRecord> =>
      recordOf(await this.platform.cancelRun(runId)),
    /** Works like `agents.run` for a run whose process has died. Leaving does not cancel it. */
    attach: (runId: string, options: AttachOptions = {}): Promise<RunResult> =>
      this.attached.attach(runId, options),
  };

  readonly sessions = {
    list: async (agentId?: string): Promise<(Session & { sessionId: string })[]> =>
      (await this.platform.listSessions())
        .filter((session) => agentId === undefined || session.agentId === agentId)
        .map((session) => ({ ...session, sessionId: session.id })),
    get: async (sessionId: string): Promise<{ sessionId: string; messages: Message[] }> => ({
      sessionId,
      messages: await this.platform.listMessages(sessionId),
    }),
  };

  constructor(url: string, options: RunnerOptions = {}) {
    checkOptions('Runner', options, ['token', 'tools', 'onEvent']);
    const { token, tools = [], onEvent } = options;
    this.platform = new PlatformClient(url, { token });
    this.attached = new AttachedRuns(this.platform, localTools(tools), onEvent);
    refuseMembers(this, 'client', {
      traces: 'Use client.platform.getTrace(runId).',
      manifests: 'Use client.platform.listAgents().',
      memory: 'Use /api/memory through client.platform, or `orchestrator import`.',
      datasets: EVALUATE,
      evals: EVALUATE,
    });
    refuseMembers(this.agents, 'agents', {
      list: 'Use client.platform.listAgents().',
      get: 'Use client.platform.getAgent(agentId).',
      import: IMPORT,
    });
    refuseMembers(this.runs, 'runs', {
      start: 'For an agent with no local tools, use client.platform.startRun(agentId, input).',
      stream: 'Use client.platform.streamRun(runId).',
    });
    refuseMembers(this.sessions, 'sessions', {
      import: IMPORT,
      delete: 'Set `retention` in the manifest, or erase the user.',
    });
  }

  /** Cancels the runs that this client has started and not finished. It is safe to call twice. */
  close(): Promise<void> {
    return this.attached.close();
  }
}

function recordOf(run: Run): RunRecord {
  return run.status === 'completed' ? { ...run, result: { output: outputOf(run) } } : run;
}
