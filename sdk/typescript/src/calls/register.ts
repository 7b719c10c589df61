/** Registers governed functions as an agent's tools. */

import { Connection } from '../client/connection.js';
import { setting } from './client.js';
import { declarationOf } from './governed.js';

export interface RegisterOptions {
  /** The agent's name. It is created if it does not exist. */
  agent: string;
  /** The default is AGENTIC_PLATFORM_URL. */
  url?: string;
  /** An administrator's or a developer's token. The default is AGENTIC_TOKEN. */
  token?: string;
  /** When to make a key for the agent. The default is `ifMissing`. */
  key?: 'ifMissing' | 'new' | 'none';
  dryRun?: boolean;
}

export interface Registration {
  agentId: string;
  functions: {
    name: string;
    action: string;
    changes: string[];
    status: 'active' | 'requested';
    requireApproval: boolean;
  }[];
  /** The value for AGENTIC_AGENT_KEY, if a key was made. It is given only once. */
  agentKey: string | null;
  warnings: string[];
}

/** Registers and grants the functions for an administrator, and requests them for a developer. */
export async function registerFunctions(
  governedFunctions: readonly ((...args: never[]) => unknown)[],
  { url, token, ...fields }: RegisterOptions,
): Promise<Registration> {
  const functions = governedFunctions.map((each) => {
    const declaration = declarationOf(each);
    if (declaration) return declaration;
    throw new TypeError(
      `${each.name || 'A function'} is not governed. Pass what governed returns.`,
    );
  });
  const connection = new Connection(url ?? setting('AGENTIC_PLATFORM_URL'), {
    token: token ?? setting('AGENTIC_TOKEN'),
  });
  return connection.post('/api/functions', { ...fields, functions });
}
