/** The part of the node's JSON that a player sees. `/openapi.json` describes all of it. */

export type State = "queued" | "proposed" | "allocating" | "assigned" | "closed";

/** Round trips in milliseconds, by data centre. */
export type Latency = Record<string, number>;

/** What a player says about themself. Their id and rating come from their token. */
export interface Player {
  latency?: Latency;
  /** Favourite first. */
  roles?: string[];
  platform?: string;
  crossplay?: boolean;
  blocks?: string[];
  attributes?: Record<string, string | string[]>;
}

export interface Progress {
  state: State;
  /** Set when closed: `cancelled`, `timeout`, `declined` and so on. */
  reason?: string;
  waiting?: Waiting;
  ready_check?: ReadyCheck;
  match?: Match;
}

export interface Status extends Progress {
  id: string;
}

export interface Notice extends Progress {
  tickets: string[];
  superseded?: boolean;
}

export interface Waiting {
  /** What the ticket lacks: `players`, `capacity`, `latency` and so on. */
  need: string;
  seconds: number;
  rating_band: number;
  latency_band?: number;
  /** Half of the tickets like it match within this many seconds of joining. */
  wait_p50?: number;
  wait_p80?: number;
  /** Why its last match fell through, if one did. */
  setback?: string;
}

export interface ReadyCheck {
  match: string;
  accepted: number;
  players: number;
  seconds_left: number;
}

export interface Match {
  id: string;
  queue: string;
  region: string;
  datacenter?: string;
  room: number;
  teams: Team[];
  rule_set?: "a" | "b";
  server?: { id: string; address: string };
}

export interface Team {
  name: string;
  players: Seat[];
  bots?: number;
}

export interface Seat {
  id: string;
  ticket: string;
  role?: string;
  /** On the player's own seat: what they show the game server. */
  token?: string;
}

export interface Party {
  /** What a friend needs to enter. Empty for one who is no longer a member. */
  code: string;
  /** The leader comes first. */
  members: string[];
  ticket?: string;
}

export interface Catalog {
  queues: Queue[];
  datacenters: Datacenter[];
}

export interface Queue {
  name: string;
  teams: { name: string; size: number }[];
  max_party: number;
  max_wait_seconds: number;
  ready_check_seconds?: number;
  /** An operator has paused it, and it refuses joins. */
  paused?: boolean;
}

export interface Datacenter {
  name: string;
  region: string;
  beacon?: string;
}

export interface PlayerRecord {
  id: string;
  ratings: Record<string, Standing>;
  penalty?: { strikes: number; locked_for_ms: number };
}

export interface Standing {
  rating: number;
  uncertainty: number;
  games: number;
  calibrating: boolean;
}

export interface Problem {
  code: string;
  detail: string;
  retry_after_ms?: number;
  match?: Match;
}

/** A response has its `id`, which is zero if it answers nothing, and one of the other keys. */
export interface Response {
  id: number;
  done?: { repeat: boolean };
  problem?: Problem;
  status?: Status;
  notice?: Notice;
  party?: Party;
  catalog?: Catalog;
  player?: PlayerRecord;
}
