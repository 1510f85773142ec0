/** Numbers and times as people read them. A value that is not known is a dash. */

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** @param {number | undefined} value */
export function number(value) {
  return value === undefined ? "–" : (Math.abs(value) < 10 ? SMALL : WHOLE).format(value);
}

/** @param {number} value */
export function short(value) {
  return SHORT.format(value);
}

/** @param {number | undefined} seconds */
export function duration(seconds) {
  if (seconds === undefined) return "–";
  if (seconds < 10) return `${String(Number(seconds.toFixed(1)))} s`;
  if (seconds < 180) return `${WHOLE.format(seconds)} s`;
  return seconds < 10_800 ? `${number(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

/**
 * In the browser's time zone, with the day unless that is today.
 * @param {number} ms since 1970
 */
export function time(ms) {
  const day = DAY.format(ms);
  return day === DAY.format(Date.now()) ? CLOCK.format(ms) : `${day} ${CLOCK.format(ms)}`;
}

/**
 * @param {number} count
 * @param {string} noun in the singular
 */
export function some(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} code such as `lease_expired` */
export function words(code) {
  return code.replaceAll("_", " ");
}
