import type { Match, Problem } from "./protocol.js";

/**
 * Why something failed. The code is the node's, the reason that a ticket closed, or one of the
 * client's own: `unreachable`, `superseded` and `stopped`.
 */
export class MusterError extends Error {
  override readonly name = "MusterError";
  readonly code: string;
  /** Set if the same request may succeed after this long. */
  readonly retryAfterMs: number | undefined;
  /** Set with `too_late`. */
  readonly match: Match | undefined;

  constructor({ code, detail, retry_after_ms, match }: Problem) {
    super(`${code}: ${detail}`);
    this.code = code;
    this.retryAfterMs = retry_after_ms;
    this.match = match;
  }
}

/** For a `catch` in which one code means "there is none". */
export function noneIf(code: string): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof MusterError && error.code === code)) throw error;
    return undefined;
  };
}
