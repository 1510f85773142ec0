/** One player's connection to a node: their tickets, their party and their latency. */

import { MusterError, noneIf } from "./error.js";
import { Link, type LinkOptions } from "./link.js";
import { measureLatency } from "./probe.js";
import type { Catalog, Latency, Party, Player, PlayerRecord, Response } from "./protocol.js";
import { Ticket } from "./ticket.js";

export interface Options extends LinkOptions {
  /** The party changed. */
  onParty?(party: Party): void;
  /** The party's leader queued it. */
  onTicket?(ticket: Ticket): void;
  /** The connection was lost, or is back. */
  onConnection?(connected: boolean): void;
}

export interface TicketOptions {
  /** Defaults to a random one. */
  id?: string;
  /** Defaults to the one with the lowest latency. */
  region?: string;
}

/** Routes change, so a ticket that still waits is measured again. */
const PROBE_INTERVAL_MS = 60_000;

export class Client {
  readonly #options: Options;
  readonly #link: Link;
  /** Those that have no outcome yet. */
  readonly #tickets = new Map<string, Ticket>();
  #inParty = false;

  private constructor(address: string | string[], options: Options) {
    const [first, ...others] = [address].flat().map(socketUrl);
    if (!first) throw new TypeError("the list of addresses is empty");
    this.#options = options;
    this.#link = new Link([first, ...others], options, {
      heard: (response) => {
        this.#hear(response);
      },
      lost: () => options.onConnection?.(false),
      mended: () => {
        this.#catchUp();
        options.onConnection?.(true);
      },
      ended: (error) => {
        for (const ticket of this.#tickets.values()) ticket.fail(error);
      },
    });
  }

  /** @internal */
  static async open(address: string | string[], options: Options): Promise<Client> {
    const client = new Client(address, options);
    await client.#link.open();
    return client;
  }

  /** Joins one queue or several. Unless `latency` is given, it measures that too. */
  async play(queues: string | string[], options: TicketOptions & Player = {}): Promise<Ticket> {
    const { id = randomId(), region, ...player } = options;
    const join = (latency?: Latency): Promise<Ticket> => {
      const players = [{ ...player, id: "", latency }];
      return this.#follow(id, { join: { id, queues: [queues].flat(), region, players } });
    };
    if (player.latency) return join(player.latency);
    const { datacenters } = await this.catalog();
    const measuring = this.#probe({ datacenters });
    // The join waits for the probes only if they decide its region.
    const regions = new Set(datacenters.map((datacenter) => datacenter.region));
    const waits = region === undefined && regions.size > 1;
    const ticket = await join(waits ? await measuring : undefined);
    if (!waits) this.#report(ticket, measuring);
    this.#keepMeasuring(ticket);
    return ticket;
  }

  /** Takes up the player's ticket or running match, if they have one, as after a page reload. */
  async resume(): Promise<Ticket | undefined> {
    const status = await this.#link.ask({ status: {} }, "status").catch(noneIf("unknown_ticket"));
    if (!status) return undefined;
    const ticket = await this.#follow(status.id, { resume: { ticket: status.id } });
    // The page before may have gone before its probes came back.
    if (ticket.status?.waiting?.need === "latency") this.#report(ticket, this.measureLatency());
    return ticket;
  }

  catalog(): Promise<Catalog> {
    return this.#link.ask({ catalog: {} }, "catalog");
  }

  /** The median round trip to each data centre whose beacon answers. */
  async measureLatency(): Promise<Latency> {
    return this.#probe(await this.catalog());
  }

  /** The player's ratings and penalty. */
  record(): Promise<PlayerRecord> {
    return this.#link.ask({ read_player: {} }, "player");
  }

  /** The player's party, if they have one. `onParty` then hears of its changes. */
  party(): Promise<Party | undefined> {
    return this.#link.ask({ party: {} }, "party").catch(noneIf("unknown_party"));
  }

  async createParty(player: Player = {}): Promise<Party> {
    return this.#link.ask({ create_party: { player: await this.#member(player) } }, "party");
  }

  /** Entering a party is consent to be queued by its leader. */
  async joinParty(code: string, player: Player = {}): Promise<Party> {
    return this.#link.ask({ join_party: { code, player: await this.#member(player) } }, "party");
  }

  async leaveParty(): Promise<void> {
    await this.#link.ask({ leave_party: {} }, "done");
    this.#inParty = false;
  }

  kick(player: string): Promise<Party> {
    return this.#link.ask({ kick: { player } }, "party");
  }

  /** Queues the party, as its leader. */
  playAsParty(queues: string | string[], options: TicketOptions = {}): Promise<Ticket> {
    const { id = randomId(), region } = options;
    return this.#follow(id, { queue_party: { id, queues: [queues].flat(), region } });
  }

  /** Hangs up. A waiting ticket keeps its place through the node's grace, unless it is cancelled. */
  close(): void {
    this.#link.close();
  }

  #hear({ id, status, notice, party }: Response): void {
    if (status) this.#tickets.get(status.id)?.update(status);
    if (party) {
      this.#inParty = party.code !== "";
      if (id === 0) this.#options.onParty?.(party);
    }
    if (!notice) return;
    const { tickets, superseded, ...progress } = notice;
    for (const id of tickets) {
      const known = this.#tickets.get(id);
      if (superseded) {
        known?.fail(new MusterError({ code: "superseded", detail: "a newer connection has it" }));
      } else {
        const ticket = this.#ticket(id);
        ticket.update({ id, ...progress });
        if (!known) this.#options.onTicket?.(ticket);
      }
    }
  }

  /** Notices were missed while the connection was down. A join with no answer is sent again. */
  #catchUp(): void {
    for (const ticket of this.#tickets.values()) {
      if (!ticket.status) continue;
      this.#link.ask({ resume: { ticket: ticket.id } }, "status").catch((error: unknown) => {
        ticket.fail(error);
      });
    }
    if (this.#inParty) this.#catchUpWithParty().catch(() => undefined);
  }

  async #catchUpWithParty(): Promise<void> {
    const party = (await this.party()) ?? { code: "", members: [] };
    this.#options.onParty?.(party);
    if (party.ticket === undefined || this.#tickets.has(party.ticket)) return;
    const ticket = await this.#follow(party.ticket, { resume: { ticket: party.ticket } });
    if (ticket.status?.state !== "assigned") this.#options.onTicket?.(ticket);
  }

  #ticket(id: string): Ticket {
    const forget = (): boolean => this.#tickets.delete(id);
    const ticket = this.#tickets.get(id) ?? new Ticket(id, this.#link, forget);
    this.#tickets.set(id, ticket);
    return ticket;
  }

  /** The ticket is known before the command leaves, so that no notice of it can be missed. */
  async #follow(id: string, command: object): Promise<Ticket> {
    const ticket = this.#ticket(id);
    try {
      await this.#link.ask(command, "status");
    } catch (error) {
      if (!ticket.status) ticket.fail(error);
      throw error;
    }
    return ticket;
  }

  async #member(player: Player): Promise<object> {
    return { ...player, id: "", latency: player.latency ?? (await this.measureLatency()) };
  }

  #probe({ datacenters }: Pick<Catalog, "datacenters">): Promise<Latency> {
    return measureLatency(
      datacenters,
      this.#link.url.protocol,
      this.#options.WebSocket ?? WebSocket,
    );
  }

  #keepMeasuring(ticket: Ticket): void {
    const timer = setInterval(() => {
      this.#report(ticket, this.measureLatency());
    }, PROBE_INTERVAL_MS);
    const stop = (): void => {
      clearInterval(timer);
    };
    ticket.matched().then(stop, stop);
  }

  /** A report may come too late to count. If one was needed, the ticket's status says so. */
  #report(ticket: Ticket, measuring: Promise<Latency>): void {
    const send = async (latency: Latency): Promise<void> => {
      if (Object.keys(latency).length === 0) return;
      await this.#link.ask({ report_latency: { ticket: ticket.id, latency } }, "done");
    };
    measuring.then(send).catch(() => undefined);
  }
}

/** `crypto.randomUUID` is missing from a page that is served without TLS. */
function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function socketUrl(address: string): URL {
  const url = new URL(address.replace(/^http/, "ws"));
  url.pathname = url.pathname.replace(/\/?$/, "/v1/socket");
  return url;
}
