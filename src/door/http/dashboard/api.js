/**
 * Sends commands to the node. They go as batches, because an id such as `..` survives in a body and
 * not in a path. The token lives in this tab's session storage, and travels only in a header.
 */

/** @import { Answer, Problem } from "./schema.js" */

const TOKEN = "muster-operator-token";
/** A node that has hung looks like one that is down after this long. */
const PATIENCE_MS = 5000;

export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.code = problem.code;
  }
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @param {string | null} token */
export function keepToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  // A paste may bring spaces, quotes or line breaks, none of which is in a JWT.
  else sessionStorage.setItem(TOKEN, token.replace(/^\s*bearer\s|[^\w.-]/gi, ""));
}

/**
 * Throws a `Refusal` if the node refuses, and another error if it does not answer.
 * @template {keyof Answer} Key
 * @param {object} command
 * @param {Key} key what the answer holds
 * @returns {Promise<NonNullable<Answer[Key]>>}
 */
export async function ask(command, key) {
  const response = await fetch("../v1/batch", {
    method: "POST",
    headers: { authorization: `Bearer ${sessionStorage.getItem(TOKEN) ?? ""}` },
    body: JSON.stringify({ commands: [command] }),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const json = /** @type {unknown} */ (await response.json());
  if (!response.ok) throw new Refusal(/** @type {Problem} */ (json));
  const [answer] = /** @type {{ answers: [Answer] }} */ (json).answers;
  if (answer.problem) throw new Refusal(answer.problem);
  const body = answer[key];
  if (!body) throw new TypeError(`the node's answer has no \`${key}\``);
  return body;
}

/**
 * For `catch`: turns the refusal that says there is no such thing into `undefined`.
 * @param {unknown} error
 */
export function unlessUnknown(error) {
  if (error instanceof Refusal && ["unknown_ticket", "invalid_id"].includes(error.code)) {
    return undefined;
  }
  throw error;
}
