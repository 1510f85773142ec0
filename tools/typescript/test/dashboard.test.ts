/** The operator's dashboard, in Chromium. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";

import type { Page } from "playwright-core";

import { openBrowser } from "./chromium.js";
import { BINARY, DUEL, Node, PATIENCE } from "./node.js";

/** Each with what the page must show for it, if that differs. */
const HOSTILE: [string, string?][] = [
  ['<img src=x onerror="document.title=1">'],
  ["</bdi><script>alert(1)</script>"],
  ["javascript:alert(1)"],
  ["x&token=stolen#%zz+/?"],
  [".."],
  ["__proto__"],
  ["W".repeat(128)],
  [`Z${"\u0351".repeat(60)}`],
  ["\u202eadmin\n\0", "\\u{202e}admin\\u{a}\\u{0}"],
];

/** A page, and all that it does wrong: errors, dialogs, and requests that leak or leave the node. */
async function openPage(t: TestContext, host: string): Promise<[Page, string[]]> {
  const [page, faults] = [await (await openBrowser(t)).newPage(), [] as string[]];
  page.setDefaultTimeout(PATIENCE.timeout / 2);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (message) => {
    if (!message.text().startsWith("Failed to load resource")) faults.push(message.text());
  });
  page.on("request", (request) => {
    const url = new URL(request.url());
    if (url.host !== host || url.search || request.headers().referer) faults.push(url.href);
  });
  return [page, faults];
}

function sees(page: Page, id: string, text: string): Promise<void> {
  return page.locator(`#${id}`, { hasText: text }).waitFor();
}

async function search(page: Page, id: string): Promise<void> {
  await page.getByRole("searchbox").fill(id);
  await page.keyboard.press("Enter");
}

async function act(page: Page, label: string): Promise<void> {
  await page.locator("#columns").getByRole("button", { name: label }).click();
  await page.getByRole("dialog").getByRole("button", { name: label }).click();
}

function join(node: Node, id: string, player: string, rating: number): Promise<unknown> {
  const players = [{ id: player, rating }];
  return node.call("POST /v1/tickets", { id, queues: ["duel"], players });
}

test("hostile names stay text, and each can be found and cancelled", PATIENCE, async (t) => {
  const node = await Node.start(t, DUEL);
  for (const [place, [name]] of HOSTILE.entries()) await join(node, name, name, 1000 * place);
  const [page, faults] = await openPage(t, node.host);
  await page.goto(`http://${node.host}/dashboard#token=${node.token("olga", "operator")}`);

  const oldest = page.locator("#waiters tbody a").first();
  await oldest.waitFor();
  assert.equal(page.url(), `http://${node.host}/dashboard/#`);
  assert.deepEqual(
    await page.locator("#waiters tbody a").allTextContents(),
    HOSTILE.map(([name, shown = name]) => shown),
  );
  const fits = (box: Element): boolean => box.scrollWidth <= box.clientWidth;
  assert.ok(await page.locator("#waiters .scrolls").evaluate(fits));
  await join(node, "t", "<b>rival</b>", 8000);
  await node.until("t", ({ state }) => state === "assigned");
  for (const [name] of HOSTILE.slice(0, -1)) {
    await page.locator("#waiters").getByText(name, { exact: true }).click();
    await sees(page, "player h2", name);
    assert.ok(await page.locator("#player").evaluate(fits), name);
    await act(page, "Cancel ticket");
    await sees(page, "player", "Closed: cancelled");
  }
  await sees(page, "matches", "<b>rival</b>");
  await sees(page, "waiters", "Nobody is waiting");
  assert.deepEqual(faults, []);
  const inject = (): string => (document.body.innerHTML = "<b>markup</b>");
  await assert.rejects(page.evaluate(inject), /TrustedHTML/);
});

test("an operator signs in, steps in, and sits out a restart", PATIENCE, async (t) => {
  const node = await Node.start(t, `${DUEL}ready_check = "60s"\nmax_wait = "10m"\n`);
  await join(node, "t1", "ada", 1500);
  await join(node, "t2", "bob", 1500);
  await node.until("t2", ({ state }) => state === "proposed");
  await node.call("POST /v1/tickets/t2/decline", { player: "bob" });
  await join(node, "t3", "cy", 1750);

  const [page, faults] = await openPage(t, node.host);
  const signIn = async (token: string): Promise<void> => {
    await page.getByLabel("An operator's token").fill(token);
    await page.keyboard.press("Enter");
  };
  await page.goto(`http://${node.host}/dashboard/#queue=gone`);
  await signIn(node.token("studio", "backend"));
  await sees(page, "refusal", "needs the role operator");
  await signIn(` Bearer ${node.token("olga", "operator")} `);
  await sees(page, "outcome", 'there is no queue "gone"');

  await search(page, " ada ");
  await sees(page, "player", "It accepts a spread of 100, and the nearest ticket is 250 away");
  await search(page, "bob");
  await sees(page, "player", "Locked out");
  await act(page, "Lift penalty");
  await sees(page, "player", "No ticket, rating or penalty");
  await act(page, "Pause");
  await sees(page, "warnings", "duel was paused by olga");

  await node.kill();
  await sees(page, "outage", "The node does not answer");
  await act(page, "Resume");
  await sees(page, "outcome", "may or may not have been done");
  await node.launch();
  await search(page, "t1");
  await page.reload();
  await sees(page, "player", "An operator has paused this queue");
  await act(page, "Resume");
  await sees(page, "outcome", "Resumed duel");
  await join(node, "t4", "bob", 1500);
  await sees(page, "player", "In a ready check");
  assert.deepEqual(faults, []);
});

test("the link that the demo prints opens its dashboard", PATIENCE, async (t) => {
  const demo = spawn(BINARY, ["demo"], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(async () => demo.kill("SIGINT") && (await once(demo, "close")));
  const link = await new Promise<URL>((resolve) => {
    createInterface(demo.stdout).on("line", (line) => {
      if (line.includes("#token=")) resolve(new URL(line.slice(line.indexOf("http"))));
    });
  });
  const [page, faults] = await openPage(t, link.host);
  await page.goto(link.href);
  await sees(page, "fleet", "frankfurt");
  await page.locator("#plots path[d^=M]").first().waitFor({ state: "attached" });
  assert.deepEqual(faults, []);
});
