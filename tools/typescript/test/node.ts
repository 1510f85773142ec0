/** A `muster serve` process in a temporary directory. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { type Client, connect, type Options, type Status } from "muster-client";

export const BINARY = resolve(process.env.MUSTER_BINARY ?? "../../target/debug/muster");
export const DUEL = '[queue.duel]\nteams = 2\nteam_size = 1\ntick = "20ms"\nrating_band = 100\n';
/** Only a broken test takes this long. */
export const PATIENCE = { timeout: 120_000 };

/** Below the ports that the system hands out, so that a node can come back on it. */
export function somePort(): string {
  return randomInt(10_000, 32_000).toString();
}

export function temporaryFolder(t: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), "muster-"));
  t.after(() => {
    rmSync(folder, { recursive: true, maxRetries: 5 });
  });
  return folder;
}

/** Starts a real Valkey or Redis on loopback, and returns the `[cluster]` table of a group on it. */
export async function cluster(t: TestContext): Promise<string> {
  const program = '"$(command -v valkey-server || command -v redis-server)"';
  for (let tries = 0; tries < 20; tries++) {
    const port = somePort();
    const server = spawn("sh", ["-c", `exec ${program} --bind 127.0.0.1 --port ${port} --save ""`]);
    t.after(() => server.kill("SIGKILL"));
    for await (const line of createInterface(server.stdout)) {
      if (!line.includes("Ready to accept")) continue;
      return `[cluster]\nvalkey = "redis://127.0.0.1:${port}"\ngroup = "west"\nlease = "3s"\n`;
    }
  }
  throw new Error("neither valkey-server nor redis-server starts");
}

export class Node {
  host = "";
  readonly #t: TestContext;
  readonly #folder: string;
  #process: ChildProcess | undefined;
  #backend: string | undefined;

  private constructor(t: TestContext) {
    t.after(() => this.kill());
    this.#t = t;
    this.#folder = temporaryFolder(t);
  }

  /** `rules` may start with more keys for `[server]`. `HOST` in them is the node's address. */
  static async start(t: TestContext, rules: string): Promise<Node> {
    const node = new Node(t);
    for (;;) {
      node.host = `127.0.0.1:${somePort()}`;
      const text = `[server]\nlisten = "HOST"\n${rules}`.replaceAll("HOST", node.host);
      writeFileSync(join(node.#folder, "muster.toml"), text);
      try {
        await node.launch();
        return node;
      } catch (error) {
        if (!String(error).includes("cannot listen")) throw error;
      }
    }
  }

  launch(): Promise<void> {
    const child = spawn(BINARY, ["serve", "--config", "muster.toml"], { cwd: this.#folder });
    this.#process = child;
    let log = "";
    return new Promise((resolve, reject) => {
      child.stderr.on("data", (chunk: Buffer) => {
        if (/ serving |standing by/.test((log += chunk.toString()))) resolve();
      });
      child.on("close", () => {
        reject(new Error(log));
      });
    });
  }

  /** Waits until it is the active node of its group. */
  async active(): Promise<void> {
    const ready = (): Promise<Response> => fetch(`http://${this.host}/readyz`);
    while (!(await ready().catch(() => undefined))?.ok) {
      await sleep(20, undefined, { signal: this.#t.signal });
    }
  }

  signal(signal: NodeJS.Signals): boolean {
    return this.#process?.kill(signal) ?? false;
  }

  async kill(): Promise<void> {
    if (this.#process && this.signal("SIGKILL")) await once(this.#process, "close");
  }

  token(subject: string, role = "player"): string {
    const flags = ["token", "--config", "muster.toml", "--role", role, "--subject", subject];
    return execFileSync(BINARY, flags, { cwd: this.#folder, encoding: "utf8" }).trim();
  }

  async connect(player: string, options: Partial<Options> = {}): Promise<Client> {
    const client = await connect(`ws://${this.host}`, { token: this.token(player), ...options });
    this.#t.after(() => {
      client.close();
    });
    return client;
  }

  /** Calls a route such as `GET /v1/queues` as a backend, and returns its JSON. */
  async call(route: string, body?: object): Promise<unknown> {
    const [method, path = ""] = route.split(" ");
    const headers = {
      authorization: `Bearer ${(this.#backend ??= this.token("test", "backend"))}`,
    };
    const request = { method, headers, body: JSON.stringify(body) };
    return (await fetch(`http://${this.host}${path}`, request)).json();
  }

  /** Polls a ticket, as a backend, until its status is as wanted. */
  async until(ticket: string, wanted: (status: Status) => boolean): Promise<void> {
    for (;;) {
      if (wanted((await this.call(`GET /v1/tickets/${ticket}`)) as Status)) return;
      await sleep(20, undefined, { signal: this.#t.signal });
    }
  }
}
