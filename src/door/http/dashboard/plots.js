/** The four plots over time, and the histogram of ratings. */

/** @import { Figures, Overview } from "./schema.js" */

import { h, heading } from "./dom.js";
import { duration, number, short, some, time } from "./format.js";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {(value: number | undefined) => string} format
 * @property {[keyof Figures, string][]} lines each with its label. The first is filled.
 */

/** @type {Chart[]} */
const CHARTS = [
  { title: "Queue depth", format: number, lines: [["waiting", "tickets waiting"]] },
  {
    title: "Tickets a second",
    format: number,
    lines: [
      ["joins_per_second", "joined"],
      ["matched_per_second", "matched"],
      ["timeouts_per_second", "timed out"],
    ],
  },
  {
    title: "Wait for a match",
    format: duration,
    lines: [
      ["wait_p50", "median"],
      ["wait_p90", "90th percentile"],
    ],
  },
  {
    title: "Match quality",
    format: number,
    lines: [
      ["spread", "rating spread"],
      ["team_gap", "team gap"],
    ],
  },
];

/** A plot's coordinates run from 0 to this, and are stretched over its box. */
const SIZE = 1000;
const CANVAS = { viewBox: `0 0 ${String(SIZE)} ${String(SIZE)}`, preserveAspectRatio: "none" };
/** A young node's plots show this much time, so that its first points are not stretched. */
const SHORTEST_MS = 60_000;
/** A line goes on over this many points without a value, and breaks at more. */
const BRIDGED = 8;

/**
 * @param {Overview} overview
 * @param {number | undefined} pointer how far across a plot the pointer is, from 0 to 1
 */
export function plots({ history, lately }, pointer) {
  const end = history.at(-1)?.date_ms ?? lately.date_ms;
  const span = Math.max(end - (history[0]?.date_ms ?? end), SHORTEST_MS);
  /** @param {Figures} point */
  const x = (point) => Math.round(SIZE * (1 - (end - point.date_ms) / span));
  /** @param {Figures} point */
  const distance = (point) => Math.abs(x(point) - SIZE * (pointer ?? 0));
  const [chosen] =
    pointer === undefined ? [] : history.toSorted((a, b) => distance(a) - distance(b));

  return CHARTS.map(({ title, format, lines }) => {
    const top = ceiling(Math.max(...lines.flatMap(([key]) => history.map((at) => at[key] ?? 0))));
    const paths = lines.map(([key], index) => {
      const runs = runsOf(history, key, (point, value) => [x(point), SIZE * (1 - value / top)]);
      const shade = `line${String(index)}`;
      return [
        index === 0 && h(`path.area.${shade}`, { d: runs.map(area).join("") }),
        h(`path.${shade}`, { d: runs.map(line).join("") }),
      ];
    });
    const cursor = chosen && h("path.cursor", { d: `M${String(x(chosen))} 0v${String(SIZE)}` });
    const legend = lines.map(([key, label], index) =>
      h(
        `div.line${String(index)}`,
        {},
        h("strong", {}, format((chosen ?? lately)[key])),
        h("span", {}, label),
      ),
    );
    const when = chosen ? time(chosen.date_ms) : lines.length > 1 ? "last minute" : "now";
    return h(
      "section.card",
      {},
      heading(title, when),
      h("div.legend", {}, legend),
      frame(
        h(
          "svg",
          { ...CANVAS, role: "img", "aria-label": title },
          paths.toReversed().flat(),
          cursor,
        ),
        [top, top / 2, 0].map((tick) => (format === number ? short(tick) : format(tick))),
        [time(end - span), time(end)],
      ),
    );
  });
}

/** @param {Overview} overview */
export function ratings({ ratings }) {
  if (!ratings)
    return [heading("Ratings in the queue", ""), h("p.faint", {}, "Nobody is waiting.")];
  const { start, width, counts } = ratings;
  const [top, across] = [ceiling(Math.max(...counts)), SIZE / counts.length];
  /** @param {number} bar */
  const edge = (bar) => String(Number((start + bar * width).toPrecision(10)));
  const bars = counts.map((count, bar) => {
    const height = (SIZE * count) / top;
    const from = bar === 0 ? "up" : edge(bar);
    const range = bar === counts.length - 1 ? `${edge(bar)} and up` : `${from} to ${edge(bar + 1)}`;
    const box = { x: (bar + 0.08) * across, width: 0.84 * across, y: SIZE - height, height };
    return h("rect", box, h("title", {}, `${range}: ${some(count, "ticket")}`));
  });
  return [
    heading("Ratings in the queue", `${String(width)} points a bar`),
    frame(
      h("svg", { ...CANVAS, role: "img", "aria-label": "Tickets by rating" }, bars),
      [top, top / 2, 0].map(short),
      [0, counts.length / 2, counts.length].map(edge),
    ),
  ];
}

/**
 * @param {Element} canvas
 * @param {string[]} side labels from the top down
 * @param {string[]} foot labels from the left
 */
function frame(canvas, side, foot) {
  /** @param {string} text */
  const label = (text) => h("span", {}, text);
  const axes = [h("div.side", {}, side.map(label)), h("div.foot", {}, foot.map(label))];
  return h("div.plot", {}, canvas, axes);
}

/**
 * A round number, with a round half, that is not below the value.
 * @param {number} value
 */
function ceiling(value) {
  if (value <= 0) return 2;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/** @typedef {[number, number][]} Run */

/**
 * The unbroken stretches of one line.
 * @param {Figures[]} history
 * @param {keyof Figures} key
 * @param {(point: Figures, value: number) => [number, number]} place
 */
function runsOf(history, key, place) {
  /** @type {Run[]} */
  const runs = [];
  let missing = Infinity;
  for (const point of history) {
    const value = point[key];
    if (value !== undefined) {
      if (missing > BRIDGED) runs.push([]);
      runs.at(-1)?.push(place(point, value));
    }
    missing = value === undefined ? missing + 1 : 0;
  }
  return runs;
}

/**
 * It ends with a stroke of no length, which draws a lone point as a dot.
 * @param {Run} run
 */
function line(run) {
  return `M${run.map(([x, y]) => `${String(x)} ${y.toFixed()}`).join("L")}h0`;
}

/** @param {Run} run */
function area(run) {
  return `${line(run)}V${String(SIZE)}H${String(run[0]?.[0])}Z`;
}
