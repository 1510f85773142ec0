/** Builds and updates elements. Text goes in only as text nodes and attribute values. */

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */

const SVG_TAGS = new Set(["svg", "path", "rect", "title"]);

/**
 * @param {string} tag with any classes, as in `td.number`
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {Element}
 */
export function h(tag, attributes = {}, ...children) {
  const [name = "", ...classes] = tag.split(".");
  const element = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(key, String(value));
  }
  element.append(...children.flat().filter((child) => child !== false && child !== undefined));
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Gives an element new content. What has not changed stays, and keeps its focus and selection.
 * @param {string} id
 * @param {(Child | Child[])[]} children
 */
export function show(id, ...children) {
  patch(byId(id), h("div", {}, ...children));
}

/**
 * @param {Element} old
 * @param {Element} wanted
 */
function patch(old, wanted) {
  const [before, after] = [[...old.childNodes], [...wanted.childNodes]];
  for (const [index, node] of after.entries()) {
    const present = before[index];
    if (!present) old.append(node);
    else if (present.isEqualNode(node)) continue;
    else if (
      present instanceof Element &&
      node instanceof Element &&
      present.tagName === node.tagName
    ) {
      for (const name of present.getAttributeNames()) {
        if (!node.hasAttribute(name)) present.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) present.setAttribute(name, value);
      patch(present, node);
    } else present.replaceWith(node);
  }
  for (const extra of before.slice(after.length)) extra.remove();
}

/**
 * A name that somebody else chose. It cannot turn the text around it, hide characters or overflow.
 * @param {string} text
 */
export function name(text) {
  const visible = text.replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]|^\s|\s$/gu,
    (hidden) => `\\u{${(hidden.codePointAt(0) ?? 0).toString(16)}}`,
  );
  return h("bdi", { title: visible }, visible);
}

/**
 * @param {string[]} headings one that starts with `#` is over numbers
 * @param {(Child | Child[])[][]} rows
 * @param {string} otherwise what to say if there are no rows
 */
export function table(headings, rows, otherwise = "") {
  if (rows.length === 0) return h("p.faint", {}, otherwise);
  /** @param {number} column */
  const kind = (column) => (headings[column]?.startsWith("#") ? "number" : "");
  const head = headings.map((text, column) => h(`th.${kind(column)}`, {}, text.replace("#", "")));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h(`td.${kind(column)}`, {}, cell)),
    ),
  );
  const whole = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div.scrolls", {}, whole);
}

/**
 * @param {string} title
 * @param {Child} note
 */
export function heading(title, note) {
  return h("h2", {}, title, h("small", {}, note));
}
