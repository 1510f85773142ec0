/** What needs attention, and the tables of queues, fleet, longest waiters and recent matches. */

/** @import { Figures, Match, Overview, QueueOverview, RegionOverview } from "./schema.js" */

import { button } from "./actions.js";
import { h, heading, name, table } from "./dom.js";
import { duration, number, some, time } from "./format.js";
import { here, towards } from "./place.js";

/** A round or a sync takes milliseconds. */
const STALL_SECONDS = 2;
/** The share of tickets that may time out before it is worth a look. */
const TIMEOUT_SHARE = 0.05;
/** Names in one warning. */
const NAMED = 6;

/** @param {Figures} figures */
function timeoutShare({ matched_per_second, timeouts_per_second }) {
  return timeouts_per_second / (matched_per_second + timeouts_per_second) || 0;
}

/**
 * @param {string | undefined} queue
 * @param {string | undefined} region
 */
function select(queue, region) {
  return towards({ queue, region });
}

/**
 * The first few of some things, and how many more there are.
 * @param {Element[]} items
 * @param {number} most
 */
function few(items, most) {
  const rest = items.length > most && h("span.faint", {}, `+${number(items.length - most)}`);
  return h("span.list", {}, items.slice(0, most), rest);
}

/** @param {Overview} overview */
export function warnings({ queues, stalled_seconds, rooms }) {
  const regions = (queues[0]?.regions ?? []).filter((region) => region.lacks_servers);
  const running = queues.reduce((sum, queue) => sum + queue.lately.running, 0);
  const slow = queues
    .filter((queue) => !queue.pause)
    .flatMap((queue) =>
      queue.regions.map((region) => ({ queue, region, share: timeoutShare(region.lately) })),
    )
    .filter(({ share }) => share >= TIMEOUT_SHARE)
    .sort((a, b) => b.region.lately.timeouts_per_second - a.region.lately.timeouts_per_second)
    .map(({ queue, region, share }) =>
      h(
        "a",
        { href: select(queue.name, region.name) },
        name(queue.regions.length > 1 ? `${queue.name} in ${region.name}` : queue.name),
        ` ${number(100 * share)}%`,
      ),
    );
  const full = regions.map((region) =>
    h("a", { href: select(undefined, region.name) }, name(region.name)),
  );
  return [
    stalled_seconds >= STALL_SECONDS &&
      h(
        "p.notice.bad",
        {},
        `A shard has waited ${duration(stalled_seconds)} for the matcher or a store.`,
      ),
    rooms !== undefined && running >= rooms && h("p.notice.bad", {}, "Every room is in use."),
    full.length > 0 && h("p.notice.bad", {}, "No free game server: ", few(full, NAMED)),
    slow.length > 0 && h("p.notice.warn", {}, "Tickets are timing out: ", few(slow, NAMED)),
    ...queues.map(
      ({ name: queue, pause }) =>
        pause &&
        h(
          "p.notice.warn",
          {},
          name(queue),
          " was paused by ",
          name(pause.by),
          ` at ${time(pause.date_ms)}.`,
        ),
    ),
  ];
}

/** @param {Overview} overview */
export function scope({ lately }) {
  const { queue, region } = here();
  /**
   * @param {string} chosen
   * @param {string} href
   */
  const chip = (chosen, href) => h("a.chip", { href, title: "Show all" }, name(chosen), " ×");
  return [
    queue === undefined ? h("b", {}, "All queues") : chip(queue, select(undefined, region)),
    region !== undefined && chip(region, select(queue, undefined)),
    h(
      "span.faint",
      {},
      `${number(lately.running)} ${lately.running === 1 ? "match" : "matches"} running`,
    ),
  ];
}

/** @param {Figures} figures */
function cells(figures) {
  const share = timeoutShare(figures);
  return [
    number(figures.waiting),
    number(figures.joins_per_second),
    duration(figures.wait_p50),
    duration(figures.wait_p90),
    h(share >= TIMEOUT_SHARE ? "span.warn" : "span", {}, `${number(100 * share)}%`),
    number(figures.spread),
  ];
}

/**
 * A square that shows at a glance how a shard is doing.
 * @param {QueueOverview} queue
 * @param {RegionOverview} region
 */
function lamp(queue, { name, lately, lacks_servers }) {
  /** @type {[boolean, string, string][]} */
  const states = [
    [lacks_servers, "bad", "no free game server"],
    [timeoutShare(lately) >= TIMEOUT_SHARE, "warn", "tickets are timing out"],
    [lately.matched_per_second > 0, "good", `median wait ${duration(lately.wait_p50)}`],
  ];
  const [, shade, state] = states.find(([holds]) => holds) ?? [true, "idle", "no recent match"];
  const title = `${name}: ${number(lately.waiting)} waiting, ${state}`;
  return h(`a.lamp.${shade}`, { href: select(queue.name, name), title, "aria-label": title });
}

/** @param {Overview} overview */
export function queues({ queues }) {
  const place = here();
  const rows = queues.flatMap((queue) => {
    const [chosen, paused] = [place.queue === queue.name, queue.pause !== undefined];
    const href = select(chosen ? undefined : queue.name, undefined);
    const own = [
      [
        h("a", { href, "aria-current": String(chosen) }, name(queue.name)),
        paused && h("span.tag.warn", {}, "paused"),
      ],
      h(
        "span.lamps",
        {},
        queue.regions.map((region) => lamp(queue, region)),
      ),
      ...cells(queue.lately),
      button(paused ? "resume" : "pause", queue.name),
    ];
    const regions = chosen && queue.regions.length > 1 ? queue.regions : [];
    const parts = regions.map((region) => {
      const link = {
        href: select(queue.name, region.name),
        "aria-current": String(place.region === region.name),
      };
      return [
        h("a.nested", link, name(region.name)),
        lamp(queue, region),
        ...cells(region.lately),
        "",
      ];
    });
    return [own, ...parts];
  });
  const headings = [
    "Queue",
    "Regions",
    "#Waiting",
    "#Joins/s",
    "#Median",
    "#90th",
    "#Timeouts",
    "#Spread",
    "#",
  ];
  return [heading("Queues", "last minute"), table(headings, rows)];
}

/** @param {Overview} overview */
export function fleet({ fleet, rooms, queues }) {
  const running = queues.reduce((sum, queue) => sum + queue.lately.running, 0);
  const rows = fleet.datacenters.map((site) => {
    const [place, rate] = [name(site.datacenter ?? "anywhere"), number(site.matches_per_second)];
    if (rooms !== undefined) return [place, rate];
    const shade =
      site.free_slots === 0 ? "bad" : site.free_slots < site.free_slots_wanted ? "warn" : "";
    return [
      place,
      rate,
      number(site.servers),
      h("meter", {
        max: site.slots,
        value: site.slots - site.free_slots,
        title: `of ${some(site.slots, "slot")}`,
      }),
      h(`span.${shade}`, {}, number(site.free_slots)),
      number(site.free_slots_wanted),
    ];
  });
  const slots = rooms === undefined ? ["#Servers", "In use", "#Free", "#Wanted"] : [];
  const note =
    rooms === undefined
      ? "slots on game servers"
      : `${number(running)} of ${some(rooms, "room")} in use`;
  return [heading("Fleet", note), table(["Data centre", "#Matches/s", ...slots], rows)];
}

/** @param {string} id of a player or a ticket */
export function finder(id) {
  return h("a", { href: towards({ find: id }) }, name(id));
}

/** @param {Overview} overview */
export function waiters({ longest_waiters, queues }) {
  const regional = (queues[0]?.regions.length ?? 0) > 1;
  const rows = longest_waiters.map(({ player, party_size, queue, region, seconds }) => [
    [finder(player), party_size > 1 && h("span.faint", {}, ` +${number(party_size - 1)}`)],
    name(regional ? `${queue} in ${region}` : queue),
    duration(seconds),
  ]);
  return [
    heading("Longest waiting", "pick one to see why"),
    table(["Player", "Queue", "#Waited"], rows, "Nobody is waiting."),
  ];
}

/**
 * @param {Match} match
 * @param {number} most players to name
 */
export function lineUp({ teams }, most) {
  const shown = teams.slice(0, most);
  const sides = shown.flatMap((team, index) => [
    index > 0 && h("span.faint", {}, "v"),
    few(
      team.players.map((seat) => finder(seat.id)),
      Math.floor(most / shown.length),
    ),
    team.bots !== undefined && h("span.faint", {}, some(team.bots, "bot")),
  ]);
  const rest = teams.length > most && h("span.faint", {}, `+${some(teams.length - most, "team")}`);
  return h("span.list", {}, sides, rest);
}

/** @param {Overview} overview */
export function matches({ matches }) {
  const rows = matches.map(({ match, date_ms, longest_wait, spread, team_gap }) => [
    h("span.faint", { title: match.id }, time(date_ms)),
    name(match.queue),
    name(match.datacenter ?? match.region),
    lineUp(match, 2),
    duration(longest_wait),
    number(Math.round(spread)),
    number(Math.round(team_gap)),
  ]);
  const headings = ["Time", "Queue", "Where", "Players", "#Waited", "#Spread", "#Gap"];
  return [
    heading("Recent matches", "held while you point at them"),
    table(headings, rows, "No match has formed since the node started."),
  ];
}
