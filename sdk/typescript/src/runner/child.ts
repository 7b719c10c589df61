/** Runs `orchestrator embed`, which starts a server and imports the manifests. */

import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import { createInterface } from 'node:readline';

import { PlatformError } from '../errors.js';
import { isObject, type JsonObject, tryParseJson } from '../wire.js';

export interface EmbeddedServer {
  url: string;
  token: string;
  /** Returns once the server has exited. It is safe to call twice. */
  stop(): Promise<void>;
}

export async function startServer(request: JsonObject): Promise<EmbeddedServer> {
  const child = spawn('orchestrator', ['embed'], {
    // The child stops when its input ends, which also happens if this process is killed.
    stdio: ['pipe', 'pipe', 'inherit'],
    // Ctrl-C goes only to this process, which may still need the server.
    detached: true,
  });
  const exited = new Promise((resolve) => child.once('exit', resolve));
  await new Promise((resolve, reject) => {
    child.once('spawn', resolve).once('error', (error) => reject(spawnFailure(error)));
  });
  const stop = async () => {
    child.ref();
    child.stdin.end();
    await exited;
  };
  child.stdin.on('error', () => undefined); // A child that exits early is reported below.
  child.stdin.write(`${JSON.stringify(request)}\n`);

  let answer: unknown;
  for await (const line of createInterface({ input: child.stdout })) {
    if (isObject((answer = tryParseJson(line)))) break;
  }
  const { url, token, detail, code } = isObject(answer) ? answer : ({} as JsonObject);
  if (typeof url !== 'string' || typeof token !== 'string') {
    await stop();
    if (typeof detail === 'string') throw new PlatformError(detail, String(code));
    throw new PlatformError(
      '`orchestrator embed` exited before its server was ready. Its message is on standard ' +
        'error. If it has no such command, upgrade agentic-orchestrator.',
      'not_started',
    );
  }
  // A program that never calls close() must still be able to exit.
  child.unref();
  for (const pipe of [child.stdin, child.stdout]) if (pipe instanceof Socket) pipe.unref();
  return { url, token, stop };
}

function spawnFailure(cause: NodeJS.ErrnoException): PlatformError {
  if (cause.code !== 'ENOENT') {
    const detail = `The \`orchestrator\` program could not be started (${cause.message}).`;
    return new PlatformError(detail, 'not_started', { cause });
  }
  return new PlatformError(
    'Embedding needs the `orchestrator` program, and it is not on the PATH. Install the Python ' +
      'package agentic-orchestrator, or connect to a server with new Runner(url, { token }).',
    'not_installed',
  );
}
