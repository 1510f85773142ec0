/**
 * A connection that mends itself. Every request is answered or rejected once, and one whose answer
 * was lost with a connection is sent again on the next.
 */

import { MusterError } from "./error.js";
import type { Response } from "./protocol.js";

export interface LinkOptions {
  /** The player's JWT. A function is called for each connection, so that it can renew it. */
  token: string | (() => string | Promise<string>);
  /** How long the first connection may take. Defaults to 10 seconds. */
  connectTimeoutMs?: number;
  /** How long to try after a connection is lost. Defaults to a node's grace, 90 seconds. */
  reconnectTimeoutMs?: number;
  /** Replaces the platform's WebSocket. */
  WebSocket?: typeof WebSocket;
}

export type Nodes = [URL, ...URL[]];

export interface Listener {
  /** Every response, in order, before its request settles. */
  heard(response: Response): void;
  lost(): void;
  mended(): void;
  /** Nothing follows. */
  ended(error: MusterError): void;
}

interface Pending {
  text: string;
  resolve(response: Response): void;
  reject(error: MusterError): void;
}

const HELLO_ID = 1;
/** A node that has said nothing from one beat to the next is taken for dead. */
const HEARTBEAT_MS = 5000;
/** Pauses are cut short at random, so that a restarted node's clients do not return together. */
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const BUSY = ["overloaded", "unavailable"];
/** It outlasts a drain and a restart. */
const BUSY_PATIENCE_MS = 30_000;

export class Link {
  /** The nodes of one group. The one that is in use, or is to be tried next, comes first. */
  #urls: Nodes;
  readonly #options: LinkOptions;
  readonly #listener: Listener;
  readonly #pending = new Map<number, Pending>();
  #lastId = HELLO_ID;
  /** Set while a node has accepted the token. */
  #socket: WebSocket | undefined;
  #heartbeat: ReturnType<typeof setInterval> | undefined;
  #end: MusterError | undefined;

  constructor(urls: Nodes, options: LinkOptions, listener: Listener) {
    this.#urls = urls;
    this.#options = options;
    this.#listener = listener;
  }

  get url(): URL {
    return this.#urls[0];
  }

  /** Tries again and again for `patienceMs`, unless trying again cannot help. */
  async open(patienceMs = this.#options.connectTimeoutMs ?? 10_000): Promise<void> {
    const deadline = performance.now() + patienceMs;
    for (let pause = FIRST_PAUSE_MS, tried = 1; ; tried++) {
      try {
        await this.#greet(await this.#token());
        return;
      } catch (error) {
        if (!(error instanceof MusterError)) throw error;
        const passing = error.code === "unreachable" || error.retryAfterMs !== undefined;
        if (!passing || performance.now() >= deadline) throw error;
        const [failed, next, ...others] = this.#urls;
        if (next) this.#urls = [next, ...others, failed];
        if (tried % this.#urls.length > 0) continue;
        await sleep((error.retryAfterMs ?? 0) + pause * Math.random());
        pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
      }
    }
  }

  /** Resolves to the `key` of the answer. A node that is overloaded or stopping is asked again. */
  async ask<Key extends keyof Response>(
    command: object,
    key: Key,
  ): Promise<NonNullable<Response[Key]>> {
    const deadline = performance.now() + BUSY_PATIENCE_MS;
    for (;;) {
      try {
        return await this.#askOnce(command, key);
      } catch (error) {
        const busy = error instanceof MusterError && BUSY.includes(error.code);
        if (!busy || error.retryAfterMs === undefined) throw error;
        const pause = error.retryAfterMs * (1 + Math.random());
        if (performance.now() + pause > deadline) throw error;
        await sleep(pause);
      }
    }
  }

  async #askOnce<Key extends keyof Response>(
    command: object,
    key: Key,
  ): Promise<NonNullable<Response[Key]>> {
    if (this.#end) throw this.#end;
    const id = ++this.#lastId;
    const text = JSON.stringify({ id, ...command });
    const response = await new Promise<Response>((resolve, reject) => {
      this.#pending.set(id, { text, resolve, reject });
      this.#socket?.send(text);
    });
    const body = response[key];
    if (body === undefined) throw new TypeError(`the node's answer has no \`${key}\``);
    return body;
  }

  close(error = new MusterError({ code: "stopped", detail: "the client was closed" })): void {
    if (this.#end) return;
    this.#end = error;
    this.#hangUp();
    this.#rejectAll(error);
    this.#listener.ended(error);
  }

  async #token(): Promise<string> {
    const { token } = this.#options;
    try {
      return typeof token === "string" ? token : await token();
    } catch (error) {
      // Whatever cut off the node has often cut off the token's source too.
      throw unreachable(`no token could be had: ${String(error)}`);
    }
  }

  #greet(token: string): Promise<void> {
    if (this.#end) throw this.#end;
    const socket = new (this.#options.WebSocket ?? WebSocket)(this.url, "muster.json");
    return new Promise((resolve, reject) => {
      const fail = (error: MusterError): void => {
        clearTimeout(timer);
        abandon(socket);
        reject(error);
      };
      const silent = (): void => {
        fail(unreachable(`${this.url.host} is down, or does not allow this page's origin`));
      };
      const timer = setTimeout(silent, HEARTBEAT_MS);
      socket.onerror = socket.onclose = silent;
      socket.onopen = () => {
        socket.send(JSON.stringify({ id: HELLO_ID, hello: { token } }));
      };
      socket.onmessage = (event) => {
        const { problem } = read(event);
        const error = this.#end ?? (problem && new MusterError(problem));
        if (error) {
          fail(error);
        } else {
          clearTimeout(timer);
          this.#adopt(socket);
          resolve();
        }
      };
    });
  }

  #adopt(socket: WebSocket): void {
    let silentBeats = 0;
    this.#socket = socket;
    socket.onerror = socket.onclose = () => void this.#mend();
    socket.onmessage = (event) => {
      silentBeats = 0;
      this.#receive(read(event));
    };
    // It counts beats, not time, because a hidden tab's timers may be a minute late.
    this.#heartbeat = setInterval(() => {
      if (silentBeats++ > 0) void this.#mend();
      else socket.send(JSON.stringify({ id: ++this.#lastId, heartbeat: {} }));
    }, HEARTBEAT_MS);
    for (const { text } of this.#pending.values()) socket.send(text);
  }

  #receive(response: Response): void {
    const pending = this.#pending.get(response.id);
    this.#pending.delete(response.id);
    const error = response.problem && new MusterError(response.problem);
    if (error && response.id === 0) {
      // The node could not tell which request it was, and sending it again would fail again.
      this.#rejectAll(error);
    } else if (error) {
      pending?.reject(error);
    } else {
      pending?.resolve(response);
      this.#listener.heard(response);
    }
  }

  async #mend(): Promise<void> {
    this.#hangUp();
    this.#listener.lost();
    await sleep(FIRST_PAUSE_MS * Math.random());
    try {
      await this.open(this.#options.reconnectTimeoutMs ?? 90_000);
    } catch (error) {
      this.close(error instanceof MusterError ? error : unreachable(String(error)));
      return;
    }
    this.#listener.mended();
  }

  #hangUp(): void {
    clearInterval(this.#heartbeat);
    if (this.#socket) abandon(this.#socket);
    this.#socket = undefined;
  }

  #rejectAll(error: MusterError): void {
    for (const pending of this.#pending.values()) pending.reject(error);
    this.#pending.clear();
  }
}

/** Closes a socket, and hears no more from it. */
export function abandon(socket: WebSocket): void {
  // In Node, an error that nothing listens for ends the process.
  socket.onopen = socket.onmessage = socket.onerror = socket.onclose = () => undefined;
  socket.close();
}

function read(event: MessageEvent): Response {
  return JSON.parse(event.data as string) as Response;
}

function unreachable(detail: string): MusterError {
  return new MusterError({ code: "unreachable", detail });
}

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
