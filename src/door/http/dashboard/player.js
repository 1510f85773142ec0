/** Finds a player or a ticket, and says where they stand and why. */

/** @import { Explanation, PlayerRecord, Prospect, Status } from "./schema.js" */

import { button } from "./actions.js";
import { ask, unlessUnknown } from "./api.js";
import { h, name, table } from "./dom.js";
import { duration, number, some, words } from "./format.js";
import { towards } from "./place.js";
import { finder, lineUp } from "./tables.js";

/**
 * @typedef {object} Finding
 * @property {string} id
 * @property {PlayerRecord} [record] absent if the player store knows nothing of them
 * @property {Explanation} [explanation] absent if there is no ticket
 */

/** Players in the largest match. */
const EVERYBODY = 200;

/**
 * What keeps a ticket waiting however many players come, by its need.
 * @type {Record<string, string>}
 */
const OBSTACLES = {
  connection: "A player's connection has dropped. The ticket cannot match until they are back.",
  latency: "No data centre is known to be within every member's latency limit.",
  capacity: "There is no free room or game server for a match.",
};

/** @type {Record<Prospect["hindrance"], (prospect: Prospect) => string>} */
const HINDRANCES = {
  expired: () => "It has waited longer than this queue allows.",
  paused: () => "An operator has paused this queue.",
  players: ({ needed, considered }) =>
    `A match needs ${some(needed - considered, "more player")} in this queue.`,
  rating_band: ({ rating_band, nearest }) =>
    `Too few players are close enough in rating. It accepts a spread of ${number(rating_band)}, ` +
    `and the nearest ticket is ${number(nearest)} away.`,
  latency_band: () => "Too few players of its rating share a data centre with it.",
  vetoes: () => "Blocks, cross-play or attributes rule out too many players.",
  capacity: () => "There are enough players, and no free game server.",
  fit: ({ nearest }) =>
    `Enough players suit it, the nearest ${number(nearest)} points away. ` +
    "Either they do not yet make teams, or a fairer match is worth the wait.",
};

/**
 * An id is tried as a player's, then as a ticket's, then without the spaces of a careless paste.
 * @param {string} id
 * @returns {Promise<Finding>}
 */
export async function find(id) {
  const [stored, status] = await Promise.all([
    ask({ read_player: { player: id } }, "player").catch(unlessUnknown),
    ask({ find_player: { player: id } }, "status").catch(unlessUnknown),
  ]);
  const explanation = await ask({ explain: { ticket: status?.id ?? id } }, "explanation").catch(
    unlessUnknown,
  );
  const known = stored && (Object.keys(stored.ratings).length > 0 || isPenalised(stored));
  if (!known && !explanation && id !== id.trim()) return find(id.trim());
  return { id, record: known ? stored : undefined, explanation };
}

/** @param {PlayerRecord} record */
function isPenalised({ penalty }) {
  return penalty !== undefined && penalty.strikes + penalty.locked_for_ms > 0;
}

/** @param {Finding} finding */
export function report({ id, record, explanation }) {
  const close = h("a.close", { href: towards({ find: undefined }), "aria-label": "Close" }, "×");
  const nothing = record
    ? "They are not in a queue or a match."
    : "No ticket, rating or penalty has this id. An id must match exactly.";
  return [
    h("h2", {}, name(id), close),
    ...(explanation ? ticket(explanation) : [h("p.faint", {}, nothing)]),
    ...(record ? standing(record) : []),
  ];
}

/** @param {Status} status */
function summary({ state, waiting, ready_check: check, reason }) {
  if (waiting) return `Waiting for ${duration(waiting.seconds)}`;
  if (check) {
    const count = `${number(check.accepted)} of ${number(check.players)} have accepted`;
    return `In a ready check: ${count}, with ${duration(check.seconds_left)} left`;
  }
  if (state === "allocating") return "Matched, and waiting for a game server";
  return state === "assigned" ? "In a match" : `Closed: ${words(reason ?? "")}`;
}

/** @param {Explanation} explanation */
function ticket({ status, players, prospects, seconds_left }) {
  const { waiting, match } = status;
  const obstacle = OBSTACLES[waiting?.need ?? ""];
  const members = players.map(({ id, latency }) => {
    const sites = Object.entries(latency).sort((a, b) => a[1] - b[1]);
    const trips = sites.map(([site, ms]) => h("span", {}, name(site), ` ${number(ms)}`));
    return [finder(id), h("span.list", {}, trips.length > 0 ? trips : "–")];
  });
  /** @type {[string, Element | string | undefined][]} */
  const facts = [
    ["Ticket", name(status.id)],
    ["Times out in", waiting && duration(seconds_left)],
    ["Usual wait", waiting?.wait_p50 === undefined ? undefined : duration(waiting.wait_p50)],
    [
      "Latency band",
      waiting?.latency_band === undefined ? undefined : `${number(waiting.latency_band)} ms`,
    ],
    ["Last match failed", waiting?.setback && words(waiting.setback)],
    ["Match", match?.id],
    ["Queue", match && name(match.queue)],
    ["Where", match && name(match.datacenter ?? match.region)],
    ["Server", match?.server && name(`${match.server.id} at ${match.server.address}`)],
    ["Teams", match && lineUp(match, EVERYBODY)],
  ];
  const known = facts.flatMap(([label, value]) =>
    value ? [h("dt", {}, label), h("dd", {}, value)] : [],
  );
  return [
    h(
      "p.summary",
      {},
      summary(status),
      ["queued", "proposed"].includes(status.state) && button("cancel", status.id),
    ),
    obstacle !== undefined && h("p.notice.bad", {}, obstacle),
    h("dl", {}, known),
    ...prospects.map(prospect),
    members.length > 0 && table(["On the ticket", "Latency in ms"], members),
  ];
}

/** @param {Prospect} found */
function prospect(found) {
  /** @type {[string, number][]} */
  const steps = [
    ["Others waiting", found.considered],
    ["…within the rating band", found.within_rating_band],
    ["…and the latency band", found.within_latency_band],
    ["…and not vetoed", found.unvetoed],
  ];
  const funnel = steps.map(([label, count]) => [
    label,
    h("meter", { max: Math.max(found.considered, found.needed, 1), value: count }),
    h(count < found.needed ? "span.warn" : "span", {}, number(count)),
  ]);
  return h(
    "section",
    {},
    h(
      "h3",
      {},
      name(found.queue),
      " in ",
      name(found.region),
      h("small", {}, `rated ${number(found.rating)}`),
    ),
    h(
      `p.notice.${found.hindrance === "fit" ? "" : "warn"}`,
      {},
      HINDRANCES[found.hindrance](found),
    ),
    table([`Needs ${some(found.needed, "other")}`, "", "#Players"], funnel),
  );
}

/** @param {PlayerRecord} record */
function standing(record) {
  const { strikes = 0, locked_for_ms: locked = 0 } = record.penalty ?? {};
  const lock = locked > 0 ? `Locked out for ${duration(locked / 1000)}, with ` : "May queue, with ";
  const rows = Object.entries(record.ratings).map(([queue, { rating, uncertainty, games }]) => [
    name(queue),
    `${number(rating)} ± ${number(uncertainty)}`,
    number(games),
  ]);
  return [
    isPenalised(record) &&
      h("p.summary.warn", {}, lock + some(strikes, "strike"), button("lift", record.id)),
    table(["Queue", "#Stored rating", "#Games"], rows, "No rating is stored."),
  ];
}
