/** The SDK's errors. */

import type { Run } from './client/results.js';

/** Throw it in a local tool to fail the call with a message that the model may read. */
export class ToolError extends Error {
  override name = 'ToolError';
}

/** Throw it in `onTurn` to fail the run with a message that its user may read. */
export class AgentError extends Error {
  override name = 'AgentError';
}

export class PlatformError extends Error {
  constructor(
    readonly detail: string,
    /** A stable identifier, unlike the wording of `detail`. */
    readonly code: string,
    options?: ErrorOptions,
  ) {
    super(detail, options);
    this.name = new.target.name;
  }
}

/** The server did not respond. A request that changes something may still have taken effect. */
export class UnreachableError extends PlatformError {
  /** Set by `startRun` and by a governed function. Pass it again to get the same run or call. */
  idempotencyKey?: string;
}

/** The run failed or was cancelled. */
export class RunFailedError extends PlatformError {
  constructor(
    detail: string,
    code: string,
    readonly run: Run,
  ) {
    super(detail, code);
  }
}

/** The server responded with an error. */
export class ApiError extends PlatformError {
  constructor(
    detail: string,
    code: string,
    readonly status: number,
    /** The keys and indexes that lead to the invalid value in the request's body. */
    readonly place: readonly (string | number)[] = [],
  ) {
    super(detail, code);
  }
}

/** 401: the token is missing, wrong or revoked. */
export class AuthenticationError extends ApiError {}
/** 403: the caller is not allowed to do this. */
export class ForbiddenError extends ApiError {}
/** 404: the resource does not exist, or the caller may not see it. */
export class NotFoundError extends ApiError {}
/** 409: the request conflicts with the resource's current state. */
export class ConflictError extends ApiError {}
/** 422: the request is invalid. */
export class InvalidRequestError extends ApiError {}

/** What identifies a governed call. Repeat it with this `key` and `sessionId` to resume it. */
export interface CallIdentity {
  tool: string;
  key: string;
  sessionId?: string;
  callId?: string;
}

/** A call to a governed function has no result. */
export class CallError extends PlatformError implements CallIdentity {
  readonly tool: string;
  readonly key: string;
  readonly sessionId?: string;
  readonly callId?: string;

  constructor(detail: string, code: string, call: CallIdentity, options?: ErrorOptions) {
    super(detail, code, options);
    this.tool = call.tool;
    this.key = call.key;
    this.sessionId = call.sessionId;
    this.callId = call.callId;
  }
}

/** The function did not run. The `code` says why, such as `denied` or `rejected`. */
export class CallRefusedError extends CallError {}
/** The function ran, or may have run, and there is no result to give. */
export class CallFailedError extends CallError {}

/** The call is still open, and the program has waited as long as it can. */
export class CallPendingError extends CallError {
  constructor(
    detail: string,
    call: CallIdentity,
    /** Where a person decides, if one is needed. */
    readonly url?: string,
  ) {
    super(detail, url ? 'approval_pending' : 'call_pending', call);
  }
}

/** The function ran and returned, but its result cannot be given to the caller. */
export class ResultUnavailableError extends CallError {
  readonly #result: unknown;

  constructor(detail: string, code: string, call: CallIdentity, result: unknown) {
    super(detail, code, call);
    this.#result = result;
  }

  /** What there is of the result. Guardrails may not have seen it, so it is left out of logs. */
  get result(): unknown {
    return this.#result;
  }
}

/** The function ran, and the orchestrator has not acknowledged its `result`. */
export class UnreportedError extends ResultUnavailableError {}

export const BY_STATUS: Partial<Record<number, typeof ApiError>> = {
  401: AuthenticationError,
  403: ForbiddenError,
  404: NotFoundError,
  409: ConflictError,
  422: InvalidRequestError,
};

/** Converts an agent's failure to an error whose message is safe to send to the caller. */
export function publicError(error: unknown): AgentError {
  if (error instanceof AgentError) return error;
  console.error('The agent failed:', error);
  // The error's text may contain a secret, and would reach users, the audit trail and other agents.
  const kind = error instanceof Error ? error.constructor.name : 'an error';
  return new AgentError(`The agent raised ${kind}. Its own log has the traceback.`, {
    cause: error,
  });
}
