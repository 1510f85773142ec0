/** The entry point in Node, which has no WebSocket of its own before version 22. */

import NodeSocket from "ws";

import { Client, type Options } from "./client.js";

export { MusterError } from "./error.js";

export function connect(address: string | string[], options: Options): Promise<Client> {
  return Client.open(address, { WebSocket: NodeSocket as unknown as typeof WebSocket, ...options });
}
