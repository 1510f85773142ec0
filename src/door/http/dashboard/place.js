/** What the page shows is in its address's fragment, so a view can be reloaded and passed on. */

/** @typedef {{ queue?: string, region?: string, seconds?: string, find?: string }} Place */

/** @returns {Place} */
export function here() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * The address of this view with some changes. `undefined` takes a key out.
 * @param {Place & { token?: undefined }} changes
 */
export function towards(changes) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (typeof value === "string") fragment.set(key, value);
    else fragment.delete(key);
  }
  return `#${fragment.toString()}`;
}

/** Removes the token that a link brought from the address, and returns it. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) history.replaceState(null, "", towards({ token: undefined }));
  return token;
}
