/**
 * The load of the `typescript` benchmark: `node load.js URL QUEUE TOKEN_FILE SECONDS`.
 *
 * Each token is a player who joins, is matched, leaves and joins again. It prints its phases and
 * its report as `muster load --json` does.
 */

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { type Client, connect, MusterError } from "muster-client";

/** A ticket that has no outcome this long after the end is lost. */
const WIND_DOWN_MS = 5000;
/** Players start over this time, so that they do not all join at once. */
const RAMP_MS = 500;

const [url = "", queue = "", tokenFile = "", seconds = ""] = process.argv.slice(2);
const acks: number[] = [];
const counts = { matched: 0, lost: 0, double_matched: 0, errors: 0, no_free_connection: 0 };
const cancels = new Set<() => Promise<void>>();
const seats = new Map<string, string>();

function expected(code: string): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof MusterError && error.code === code)) counts.errors += 1;
    return undefined;
  };
}

async function play(client: Client, end: number): Promise<void> {
  await sleep(Math.random() * RAMP_MS);
  const latency = { frankfurt: 10 + Math.random() * 40, london: 10 + Math.random() * 40 };
  while (performance.now() < end) {
    const sent = performance.now();
    const ticket = await client.play(queue, { latency });
    acks.push(performance.now() - sent);
    const cancel = (): Promise<void> => ticket.cancel().catch(expected("too_late"));
    if (performance.now() < end) cancels.add(cancel);
    else await cancel();
    counts.lost += 1;
    const match = await ticket.matched().catch(expected("cancelled"));
    counts.lost -= 1;
    cancels.delete(cancel);
    if (!match) continue;
    counts.matched += 1;
    for (const seat of match.teams.flatMap((team) => team.players)) {
      if ((seats.get(seat.ticket) ?? match.id) !== match.id) counts.double_matched += 1;
      seats.set(seat.ticket, match.id);
    }
    await ticket.leave();
  }
}

const clients: Client[] = [];
for (const token of readFileSync(tokenFile, "utf8").split("\n")) {
  clients.push(await connect(url, { token }));
}
console.log("running");
const end = performance.now() + 1000 * Number(seconds);
const players = Promise.all(clients.map((client) => play(client, end)));
await sleep(end - performance.now() + 1);
console.log("finishing");
await Promise.all([...cancels].map((cancel) => cancel()));
await Promise.race([players, sleep(WIND_DOWN_MS)]);

acks.sort((a, b) => a - b);
const [ack_p50_ms, ack_p99_ms] = [0.5, 0.99].map((share) => acks[Math.floor(share * acks.length)]);
const joins = { joins: acks.length, joins_per_second: acks.length / Number(seconds) };
console.log(JSON.stringify({ ...joins, ack_p50_ms, ack_p99_ms, ...counts }));
process.exit();
