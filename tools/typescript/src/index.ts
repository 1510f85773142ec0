import { Client, type Options } from "./client.js";

export type { Client, Options, TicketOptions } from "./client.js";
export { MusterError } from "./error.js";
export type * from "./protocol.js";
export type { Ticket } from "./ticket.js";

/** Resolves once the node at `address`, such as `wss://play.example.com`, has taken the token. */
export function connect(address: string | string[], options: Options): Promise<Client> {
  return Client.open(address, options);
}
