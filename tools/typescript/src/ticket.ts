import { MusterError } from "./error.js";
import type { Link } from "./link.js";
import type { Match, Status } from "./protocol.js";

/** One ticket, followed until it has a match or has closed. */
export class Ticket {
  readonly id: string;
  readonly #link: Link;
  readonly #listeners = new Set<(status: Status) => void>();
  readonly #outcome: Promise<Match>;
  #resolve!: (match: Match) => void;
  #reject!: (error: unknown) => void;
  #status: Status | undefined;
  #settled = false;

  /** @internal */
  constructor(id: string, link: Link, onSettled: () => void) {
    this.id = id;
    this.#link = link;
    this.#outcome = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#outcome.then(onSettled, onSettled);
  }

  /** The latest that the node has said. */
  get status(): Status | undefined {
    return this.#status;
  }

  /** Resolves to the match. If the ticket closes first, it rejects with the reason as its code. */
  matched(): Promise<Match> {
    return this.#outcome;
  }

  /** Calls `listener` now and at each change. Returns a function that stops it. */
  onStatus(listener: (status: Status) => void): () => void {
    this.#listeners.add(listener);
    if (this.#status) listener(this.#status);
    return () => this.#listeners.delete(listener);
  }

  /** Accepts the ready check that the ticket last heard of. */
  async accept(): Promise<void> {
    await this.#link.ask({ accept: this.#answer() }, "done");
  }

  /** Declines it, which closes the ticket and may earn a penalty. */
  async decline(): Promise<void> {
    await this.#link.ask({ decline: this.#answer() }, "status");
  }

  /** Rejects with `too_late` if a match had the ticket first. */
  async cancel(): Promise<void> {
    await this.#link.ask({ cancel: { ticket: this.id } }, "status");
  }

  /** Leaves the running match, so that the player may queue again. */
  async leave(): Promise<void> {
    await this.#link.ask({ leave: { ticket: this.id } }, "done");
  }

  /** @internal */
  update(status: Status): void {
    if (this.#settled) return;
    this.#status = status;
    if (status.state === "closed") {
      this.fail(new MusterError({ code: status.reason ?? "closed", detail: "the ticket closed" }));
    } else if (status.state === "assigned" && status.match) {
      this.#settled = true;
      this.#resolve(status.match);
    }
    for (const listener of this.#listeners) listener(status);
  }

  /** @internal */
  fail(error: unknown): void {
    this.#settled = true;
    this.#reject(error);
  }

  #answer(): object {
    return { ticket: this.id, match: this.#status?.ready_check?.match };
  }
}
