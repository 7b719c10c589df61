/** Runs an orchestrator for as long as the program needs it. */

import { fileURLToPath } from 'node:url';

import { type EmbeddedServer, startServer } from './child.js';
import { checkOptions } from './options.js';
import { Runner, type RunnerOptions } from './runner.js';
import { localTools } from './tools.js';

type Path = string | URL;

export interface EmbeddedOptions extends Omit<RunnerOptions, 'token'> {
  /** Manifests, or folders of them. */
  agents?: Path | Path[];
  /** Where sessions, runs and traces are kept. Without it, they are removed at the end. */
  dataDir?: Path;
  /** Adds to the server's environment. */
  env?: Record<string, string>;
}

const RETAIN = 'Set `retention` in the manifest.';
const EVALUATE = 'Use `agentic eval`.';
const MEMORY = 'Memory is built in: give the manifest `resources: {memory: …}`.';
const REMEDIES = {
  store: 'Pass `dataDir`, a folder that keeps sessions, runs and traces.',
  envProvider: 'Pass the variables as `env`.',
  modelProvider: "Set the model's `baseUrl` in the manifest.",
  tokenCache: 'The server caches tokens itself.',
  resources: MEMORY,
  memrez: MEMORY,
  evals: EVALUATE,
  datasets: EVALUATE,
  runsCapacity: RETAIN,
  tracesCapacity: RETAIN,
};

/** The open runners with a `dataDir`, which must be left ready for the program's next start. */
const durable = new Set<EmbeddedRunner>();

/** Cancels open runs on Ctrl-C, unless the program handles it. They would block their sessions. */
function onInterrupt(): void {
  if (process.listenerCount('SIGINT')) return;
  const closing = [...durable].map((runner) => runner.closeBeforeExit());
  void Promise.allSettled(closing).then(() => process.kill(process.pid, 'SIGINT'));
}

/** Waits for the servers to stop, because only one at a time can use a data directory. */
function onIdle(): void {
  for (const runner of durable) void runner.close();
}

function updateListeners(): void {
  process.off('SIGINT', onInterrupt).off('beforeExit', onIdle);
  if (durable.size) process.prependOnceListener('SIGINT', onInterrupt).once('beforeExit', onIdle);
}

class EmbeddedRunner extends Runner {
  readonly #server: EmbeddedServer;

  constructor(server: EmbeddedServer, options: RunnerOptions) {
    super(server.url, { ...options, token: server.token });
    this.#server = server;
  }

  override async close(): Promise<void> {
    await super.close();
    await this.#server.stop();
    if (durable.delete(this)) updateListeners();
  }

  closeBeforeExit(): Promise<void> {
    this.attached.isExiting = true;
    return this.close();
  }
}

/** Starts a server, imports the manifests, and returns its administrator's client. */
export async function embedded(options: EmbeddedOptions = {}): Promise<Runner> {
  checkOptions('The runner', options, ['agents', 'tools', 'onEvent', 'dataDir', 'env'], REMEDIES);
  const { agents = [], tools = [], onEvent, dataDir, env } = options;
  const server = await startServer({
    agents: [agents].flat().map(pathOf),
    tools: [...localTools(tools).keys()],
    dataDir: dataDir === undefined ? undefined : pathOf(dataDir),
    env,
  });
  const runner = new EmbeddedRunner(server, { tools, onEvent });
  if (dataDir !== undefined) {
    durable.add(runner);
    updateListeners();
  }
  return runner;
}

function pathOf(path: Path): string {
  return path instanceof URL ? fileURLToPath(path) : path;
}
