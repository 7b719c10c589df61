/** Checking that a request came from the agent's own platform. */

import { createRemoteJWKSet, customFetch, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';

import { Connection } from '../client/connection.js';
import { AuthenticationError, PlatformError, UnreachableError } from '../errors.js';
import { PLATFORM_TOKEN_HEADER } from '../wire.js';

const KEYS = '/.well-known/jwks.json';

export class TrustedPlatform {
  readonly url: string;
  readonly #keys: JWTVerifyGetKey;
  readonly #tenant: string;
  readonly #agentId?: string;

  /** `agentId` is needed where it is not the agent's name. */
  constructor(url: string, options: { tenant?: string; agentId?: string } = {}) {
    const platform = new Connection(url, { timeoutSeconds: 10 });
    this.url = platform.url;
    this.#tenant = options.tenant ?? 'default';
    this.#agentId = options.agentId;
    this.#keys = createRemoteJWKSet(new URL(platform.url + KEYS), {
      cacheMaxAge: 300_000,
      // Made-up key ids must not turn into a stream of requests to the platform.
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

function refusal(cause: string): AuthenticationError {
  return new AuthenticationError(
    `This agent answers only its platform, and X-Platform-Token does not show that (${cause}).`,
    'unauthenticated',
    401,
  );
}
