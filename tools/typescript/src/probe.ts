/** Measures the round trip to each data centre's beacon, over WebSocket. */

import { abandon } from "./link.js";
import type { Datacenter, Latency } from "./protocol.js";

/** The fewest whose median ignores one outlier. */
const PROBES = 3;
/** For the handshakes and the probes, to the far side of the world. */
const PATIENCE_MS = 3000;
/** A probe request. Only one is in flight at a time, so its number can stay zero. */
const REQUEST = new TextEncoder().encode("\0MUSTR\x01".padEnd(16, "\0"));

/** All are probed at once. One with no beacon or no reply is left out. */
export async function measureLatency(
  datacenters: Datacenter[],
  scheme: string,
  Socket: typeof WebSocket,
): Promise<Latency> {
  const latency: Latency = {};
  const measure = async ({ name, beacon }: Datacenter): Promise<void> => {
    if (beacon === undefined) return;
    const samples = await roundTrips(new Socket(`${scheme}//${beacon}/v1/probe`));
    const median = samples.sort((a, b) => a - b)[Math.floor(samples.length / 2)];
    if (median !== undefined) latency[name] = median;
  };
  await Promise.allSettled(datacenters.map(measure));
  return latency;
}

function roundTrips(socket: WebSocket): Promise<number[]> {
  return new Promise((resolve) => {
    const samples: number[] = [];
    let sent = 0;
    const finish = (): void => {
      clearTimeout(timer);
      abandon(socket);
      resolve(samples);
    };
    const send = (): void => {
      sent = performance.now();
      socket.send(REQUEST);
    };
    const timer = setTimeout(finish, PATIENCE_MS);
    socket.binaryType = "arraybuffer";
    socket.onerror = socket.onclose = finish;
    socket.onopen = send;
    socket.onmessage = () => {
      if (samples.push(performance.now() - sent) < PROBES) send();
      else finish();
    };
  });
}
