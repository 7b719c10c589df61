/** Verifies that a request came from the agent's own orchestrator. */

import { BlockList, isIP } from 'node:net';

import {
  createLocalJWKSet,
  createRemoteJWKSet,
  customFetch,
  errors,
  type JSONWebKeySet,
  jwtVerify,
  type JWTVerifyGetKey,
} from 'jose';

import { Connection } from '../client/connection.js';
import { AuthenticationError, PlatformError, UnreachableError } from '../errors.js';
import { PLATFORM_TOKEN_HEADER } from '../wire.js';

const KEYS = '/.well-known/jwks.json';

export class TrustedPlatform {
  readonly url: string;
  readonly #keys: JWTVerifyGetKey;
  readonly #tenant: string;
  readonly #agentId?: string;

  /** Pass `agentId` if it differs from the agent's name. Pass `keys` to avoid fetching them. */
  constructor(
    url: string,
    options: { tenant?: string; agentId?: string; keys?: JSONWebKeySet } = {},
  ) {
    const platform = new Connection(url, { timeoutSeconds: 10 });
    this.url = platform.url;
    this.#tenant = options.tenant ?? 'default';
    this.#agentId = options.agentId;
    this.#keys = options.keys
      ? createLocalJWKSet(options.keys)
      : createRemoteJWKSet(new URL(platform.url + KEYS), {
          cacheMaxAge: 300_000,
          // This keeps invented key ids from causing a flood of requests to the orchestrator.
          cooldownDuration: 5000,
          [customFetch]: async () => Response.json(await platform.get(KEYS)),
        });
  }

  /** Returns the id of the run's user. */
  async verify(headers: Headers, agentName: string): Promise<string> {
    const { payload } = await jwtVerify(headers.get(PLATFORM_TOKEN_HEADER) ?? '', this.#keys, {
      algorithms: ['Ed25519'],
      audience: this.#agentId ?? agentName,
      requiredClaims: ['exp', 'sub'],
      clockTolerance: 30,
    }).catch((error: unknown) => {
      if (error instanceof PlatformError) throw new UnreachableError(error.detail, error.code);
      const isSigned = error instanceof errors.JOSEError && !(error instanceof errors.JWSInvalid);
      throw refusal(isSigned ? error.message : 'it is missing or malformed');
    });
    if (payload.tenant !== this.#tenant) throw refusal('it is for another tenant');
    return String(payload.sub);
  }
}

export type OnlyFrom = TrustedPlatform | 'anyone';

export const NO_PLATFORM =
  'An agent that other machines can reach answers only its orchestrator, and this one has not ' +
  'been told which that is. Set AGENTIC_PLATFORM_URL for it, or pass `onlyFrom`.';
const FORWARDED_HEADERS = ['forwarded', 'x-forwarded-for', 'x-real-ip'];
const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Verifies callers. By default it skips only local callers of an agent on loopback. */
export class CallerCheck {
  readonly platform?: TrustedPlatform;
  readonly #isOpen: boolean;
  readonly #trustsLoopback: boolean;

  /** `host` is where the agent listens, if that is known. */
  constructor(onlyFrom?: OnlyFrom, host = process.env.AGENTIC_HOST || 'localhost') {
    this.#isOpen = onlyFrom === 'anyone';
    if (onlyFrom && !this.#isOpen && !(onlyFrom instanceof TrustedPlatform)) {
      throw new TypeError("`onlyFrom` is a TrustedPlatform, or 'anyone'.");
    }
    this.#trustsLoopback = !onlyFrom && isLoopback(host);
    this.platform = onlyFrom instanceof TrustedPlatform ? onlyFrom : fromEnvironment();
  }

  get refusesAll(): boolean {
    return !(this.#isOpen || this.#trustsLoopback || this.platform);
  }

  /** Returns the user's id, or undefined for an unchecked caller. */
  async userOf(peer: string, headers: Headers, agentName: string): Promise<string | undefined> {
    const isLocal = isLoopback(peer) && !FORWARDED_HEADERS.some((name) => headers.has(name));
    if (this.#isOpen || (this.#trustsLoopback && isLocal)) return undefined;
    if (!this.platform) throw new AuthenticationError(NO_PLATFORM, 'unauthenticated', 401);
    return this.platform.verify(headers, agentName);
  }
}

function fromEnvironment(): TrustedPlatform | undefined {
  const { AGENTIC_TENANT, AGENTIC_AGENT_ID, AGENTIC_PLATFORM_KEYS: keys } = process.env;
  const url = process.env.AGENTIC_PLATFORM_URL?.trim();
  if (!url) return undefined;
  try {
    return new TrustedPlatform(url, {
      tenant: AGENTIC_TENANT || undefined,
      agentId: AGENTIC_AGENT_ID || undefined,
      keys: keys ? (JSON.parse(keys) as JSONWebKeySet) : undefined,
    });
  } catch (error) {
    if (error instanceof PlatformError) throw error;
    throw new TypeError(
      "AGENTIC_PLATFORM_KEYS must be the orchestrator's /.well-known/jwks.json, or be unset.",
    );
  }
}

function isLoopback(host: string): boolean {
  const family = isIP(host);
  return family ? LOOPBACK.check(host, family === 6 ? 'ipv6' : 'ipv4') : host === 'localhost';
}

function refusal(cause: string): AuthenticationError {
  return new AuthenticationError(
    `This agent answers only its orchestrator, and X-Platform-Token does not show that (${cause}).`,
    'unauthenticated',
    401,
  );
}
