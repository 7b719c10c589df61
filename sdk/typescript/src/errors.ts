/** What a call to the platform can throw, and what an agent can. */

/** Throw it in `onTurn` to fail the run with a message that its user may read. */
export class AgentError extends Error {
  override name = 'AgentError';
}

export class PlatformError extends Error {
  constructor(
    readonly detail: string,
    /** Stable, unlike the wording of `detail`. */
    readonly code: string,
    options?: ErrorOptions,
  ) {
    super(detail, options);
    this.name = new.target.name;
  }
}

/** No answer came. A request that changes something may still have taken effect. */
export class UnreachableError extends PlatformError {
  /** From `startRun`: pass it to `startRun` again, to get the run without starting a second. */
  idempotencyKey?: string;
}

/** The server's problem document. */
export class ApiError extends PlatformError {
  constructor(
    detail: string,
    code: string,
    readonly status: number,
    /** The keys and indexes that lead to the fault in the request's body. */
    readonly place: readonly (string | number)[] = [],
  ) {
    super(detail, code);
  }
}

/** 401: the token is missing, wrong or revoked. */
export class AuthenticationError extends ApiError {}
/** 403 */
export class ForbiddenError extends ApiError {}
/** 404: it does not exist, or is not the caller's to see. */
export class NotFoundError extends ApiError {}
/** 409 */
export class ConflictError extends ApiError {}
/** 422 */
export class InvalidRequestError extends ApiError {}

export const BY_STATUS: Partial<Record<number, typeof ApiError>> = {
  401: AuthenticationError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  422: InvalidRequestError,
};

/** An agent's failure, in words that may leave its process. */
export function publicError(error: unknown): AgentError {
  if (error instanceof AgentError) return error;
  console.error('The agent failed:', error);
  // Its text may quote a key, and would reach people, the audit trail and other agents.
  const kind = error instanceof Error ? error.constructor.name : 'an error';
  return new AgentError(`The agent raised ${kind}. Its own log has the traceback.`, {
    cause: error,
  });
}
