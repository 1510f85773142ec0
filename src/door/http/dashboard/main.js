/** Signs in, asks the node for an overview every few seconds, and draws it. */

/** @import { Overview } from "./schema.js" */

import { listenForActions } from "./actions.js";
import { ask, hasToken, keepToken, Refusal } from "./api.js";
import { byId, h, show } from "./dom.js";
import { number, time } from "./format.js";
import { here, takeToken, towards } from "./place.js";
import { find, report } from "./player.js";
import { plots, ratings } from "./plots.js";
import { fleet, matches, queues, scope, waiters, warnings } from "./tables.js";

/** The step of the node's finest history. */
const REFRESH_MS = 2000;
/** By their seconds. */
const RANGES = { 300: "5 min", 3600: "1 hour", 86400: "1 day" };

const tokenField = /** @type {HTMLInputElement} */ (byId("token"));
const queryField = /** @type {HTMLInputElement} */ (byId("query"));

/** @type {Overview | undefined} */
let latest;
/** @type {number | undefined} how far across a plot the pointer is */
let pointer;
/** Counts refreshes, so that one which has been overtaken shows nothing. */
let turn = 0;
let timer = 0;

function seconds() {
  const { seconds = "" } = here();
  return Object.hasOwn(RANGES, seconds) ? Number(seconds) : 300;
}

/** @param {boolean} routine whether nothing but time has called for it */
async function refresh(routine = false) {
  const own = ++turn;
  clearTimeout(timer);
  byId("sign-in").hidden = hasToken();
  byId("board").hidden = !hasToken();
  // A tab that nobody sees costs the node nothing.
  if (!hasToken() || document.hidden) return;
  const { queue, region, find: sought } = here();
  try {
    const overview = await ask({ overview: { queue, region, seconds: seconds() } }, "overview");
    const finding = sought ? await find(sought) : undefined;
    if (own !== turn) return;
    latest = overview;
    draw(overview, routine);
    byId("player").hidden = !finding;
    show("player", finding && report(finding));
  } catch (error) {
    if (own !== turn) return;
    fail(error);
  }
  timer = setTimeout(() => void refresh(true), REFRESH_MS);
}

/**
 * @param {Overview} overview
 * @param {boolean} routine
 */
function draw(overview, routine) {
  document.title = `${number(overview.lately.waiting)} waiting · Muster`;
  byId("columns").classList.remove("stale");
  show("outage");
  show("link", h("span.tag.good", {}, "live"), h("span.faint", {}, location.host));
  const ranges = Object.entries(RANGES).map(([span, label]) => {
    const current = String(Number(span) === seconds());
    return h("a", { href: towards({ seconds: span }), "aria-current": current }, label);
  });
  show("ranges", ranges);
  show("plots", plots(overview, pointer));
  for (const [id, view] of Object.entries({ warnings, scope, queues, ratings, fleet })) {
    show(id, view(overview));
  }
  // These rows move, and would slip from under a click.
  for (const [id, view] of Object.entries({ waiters, matches })) {
    if (!routine || !byId(id).querySelector("tbody:hover")) show(id, view(overview));
  }
}

/** @param {unknown} error */
function fail(error) {
  const refusal = error instanceof Refusal ? error : undefined;
  if (refusal?.code === "bad_token" || refusal?.code === "forbidden") {
    signOut(`Refused: ${refusal.message}.`);
  } else if (refusal?.code === "unknown_queue" || refusal?.code === "unknown_region") {
    show("outcome", h("p.notice.warn", {}, `Showing everything, because ${refusal.message}.`));
    location.replace(towards({ queue: undefined, region: undefined }));
  } else {
    const cause = refusal ? `The node refuses: ${refusal.message}.` : "The node does not answer.";
    const age = latest ? ` These figures are from ${time(latest.lately.date_ms)}.` : "";
    document.title = "No answer · Muster";
    byId("columns").classList.add("stale");
    show("link", h("span.tag.bad", {}, "offline"), h("span.faint", {}, location.host));
    show("outage", h("p.notice.bad", {}, `${cause}${age} Trying again every few seconds.`));
  }
}

/** @param {string} why */
function signOut(why) {
  keepToken(null);
  document.title = "Muster";
  show("refusal", why);
  void refresh();
  tokenField.focus();
}

function arrive() {
  const token = takeToken();
  if (token !== null) keepToken(token);
  queryField.value = here().find ?? "";
  if (!queryField.value) byId("player").hidden = true;
  void refresh();
}

/** @param {PointerEvent} event */
function point({ type, target, clientX }) {
  const canvas = type === "pointermove" && target instanceof Element && target.closest("svg");
  const box = canvas ? canvas.getBoundingClientRect() : undefined;
  pointer = box && (clientX - box.left) / box.width;
  if (latest) show("plots", plots(latest, pointer));
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepToken(tokenField.value);
  tokenField.value = "";
  void refresh();
};
byId("sign-out").onclick = () => {
  signOut("");
};
byId("search").onsubmit = (event) => {
  event.preventDefault();
  location.assign(towards({ find: queryField.value || undefined }));
};
byId("plots").onpointermove = byId("plots").onpointerleave = point;
document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" && here().find) location.assign(towards({ find: undefined }));
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    queryField.focus();
    queryField.select();
  }
});
document.addEventListener("visibilitychange", () => void refresh());
addEventListener("hashchange", arrive);
listenForActions(() => void refresh());
arrive();
