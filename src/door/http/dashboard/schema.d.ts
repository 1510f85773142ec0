/** The part of the node's JSON that the page reads. `/openapi.json` explains each field. */

import type {
  Match,
  PlayerRecord,
  Problem,
  Status,
} from "../../../../tools/typescript/src/protocol.js";

export type { Match, PlayerRecord, Problem, Status };

/** It has one of these keys. */
export interface Answer {
  problem?: Problem;
  done?: { repeat: boolean };
  status?: Status;
  player?: PlayerRecord;
  overview?: Overview;
  explanation?: Explanation;
}

export interface Overview {
  lately: Figures;
  history: Figures[];
  ratings?: { start: number; width: number; counts: number[] };
  matches: RecentMatch[];
  longest_waiters: LongWaiter[];
  queues: QueueOverview[];
  fleet: { datacenters: FleetSite[] };
  rooms?: number;
  stalled_seconds: number;
}

export interface Figures {
  date_ms: number;
  waiting: number;
  running: number;
  joins_per_second: number;
  matched_per_second: number;
  timeouts_per_second: number;
  wait_p50?: number;
  wait_p90?: number;
  spread?: number;
  team_gap?: number;
}

export interface RecentMatch {
  match: Match;
  date_ms: number;
  longest_wait: number;
  spread: number;
  team_gap: number;
}

export interface LongWaiter {
  ticket: string;
  player: string;
  party_size: number;
  queue: string;
  region: string;
  seconds: number;
}

export interface QueueOverview {
  name: string;
  lately: Figures;
  regions: RegionOverview[];
  pause?: { by: string; date_ms: number };
}

export interface RegionOverview {
  name: string;
  lately: Figures;
  lacks_servers: boolean;
}

export interface FleetSite {
  datacenter?: string;
  servers: number;
  slots: number;
  free_slots: number;
  matches_per_second: number;
  free_slots_wanted: number;
}

export interface Explanation {
  status: Status;
  players: { id: string; latency: Record<string, number> }[];
  seconds_left?: number;
  prospects: Prospect[];
}

export interface Prospect {
  queue: string;
  region: string;
  hindrance:
    | "expired"
    | "paused"
    | "players"
    | "rating_band"
    | "latency_band"
    | "vetoes"
    | "capacity"
    | "fit";
  rating: number;
  rating_band: number;
  nearest?: number;
  needed: number;
  considered: number;
  within_rating_band: number;
  within_latency_band: number;
  unvetoed: number;
}
