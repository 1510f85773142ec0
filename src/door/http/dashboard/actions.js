/** What an operator can change. Each action says what it will do, and waits to be confirmed. */

/** @import { Answer } from "./schema.js" */

import { ask, Refusal } from "./api.js";
import { byId, h, name, show } from "./dom.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {string} question before the name of its target
 * @property {string} consequence
 * @property {string} done before the name of its target
 * @property {(target: string) => [object, keyof Answer]} command and what answers it
 */

/** @satisfies {Record<string, Action>} */
const ACTIONS = {
  pause: {
    label: "Pause",
    question: "Pause the queue",
    consequence:
      "It forms no match and refuses joins, in every region, until it is resumed. " +
      "Waiting tickets keep their places, and time out as usual.",
    done: "Paused",
    command: (queue) => [{ set_pause: { queue, paused: true } }, "done"],
  },
  resume: {
    label: "Resume",
    question: "Resume the queue",
    consequence: "It takes joins again, and matches the tickets that have waited.",
    done: "Resumed",
    command: (queue) => [{ set_pause: { queue, paused: false } }, "done"],
  },
  cancel: {
    label: "Cancel ticket",
    question: "Cancel the ticket",
    consequence: "Its players leave the queue, and are told. Nobody is penalised.",
    done: "Cancelled",
    command: (ticket) => [{ cancel: { ticket } }, "status"],
  },
  lift: {
    label: "Lift penalty",
    question: "Lift the penalty of",
    consequence: "Their lock ends, and their strikes are forgiven.",
    done: "Lifted the penalty of",
    command: (player) => [{ lift_penalty: { player } }, "done"],
  },
};

/** How long a success stays on the screen. A failure stays until it is clicked. */
const SUCCESS_MS = 5000;

/**
 * @param {keyof typeof ACTIONS} action
 * @param {string} target
 */
export function button(action, target) {
  return h("button", { "data-action": action, value: target }, ACTIONS[action].label);
}

/** @param {() => void} changed called after each action */
export function listenForActions(changed) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  byId("back").onclick = () => {
    dialog.close();
  };
  byId("outcome").onclick = () => {
    show("outcome");
  };
  document.addEventListener("click", ({ target: clicked }) => {
    if (!(clicked instanceof HTMLButtonElement && clicked.dataset.action)) return;
    // Read now, because the button may show another target by the time this is confirmed.
    const action = ACTIONS[/** @type {keyof typeof ACTIONS} */ (clicked.dataset.action)];
    const target = clicked.value;
    show("question", `${action.question} `, name(target), "?");
    show("consequence", action.consequence);
    show("proceed", action.label);
    byId("proceed").onclick = () => {
      dialog.close();
      void carryOut(action, target).then(changed);
    };
    dialog.showModal();
  });
}

/**
 * @param {Action} action
 * @param {string} target
 */
async function carryOut(action, target) {
  try {
    await ask(...action.command(target));
    const success = h("p.notice.good", {}, `${action.done} `, name(target));
    byId("outcome").replaceChildren(success);
    setTimeout(() => {
      success.remove();
    }, SUCCESS_MS);
  } catch (error) {
    const why =
      error instanceof Refusal
        ? `Refused: ${error.message}.`
        : "The node did not answer, so this may or may not have been done.";
    byId("outcome").replaceChildren(h("p.notice.bad", {}, why));
  }
}
