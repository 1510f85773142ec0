import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { test, type TestContext } from "node:test";

import { openBrowser } from "./chromium.js";
import { DUEL, Node, PATIENCE } from "./node.js";

const PAGE = `<!doctype html><p id="ticket"></p><p id="outcome"></p>
<script type="module">
  import { connect } from "./index.js";
  const { host, token } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  try {
    const client = await connect("ws://" + host, { token, connectTimeoutMs: 0 });
    const ticket = (await client.resume()) ?? (await client.play("duel"));
    document.querySelector("#ticket").textContent = ticket.id;
    document.querySelector("#outcome").textContent = (await ticket.matched()).id;
  } catch (error) {
    document.querySelector("#outcome").textContent = error.code;
  }
</script>`;

/** Serves the page and the built client, and returns the port. */
async function serveGame(t: TestContext): Promise<string> {
  const site = createServer(({ url = "/" }, response) => {
    const send = (type: string, body: string | Buffer): void => {
      response.writeHead(200, { "content-type": type }).end(body);
    };
    if (url.endsWith(".js"))
      void readFile(`dist/${basename(url)}`).then(send.bind(null, "text/javascript"));
    else send("text/html", PAGE);
  });
  t.after(() => site.close());
  await once(site.listen(0, "127.0.0.1"), "listening");
  return (site.address() as AddressInfo).port.toString();
}

test("a page of an allowed origin probes, is reloaded, and gets its match", PATIENCE, async (t) => {
  const browser = await openBrowser(t);
  const port = await serveGame(t);
  const origins = `allowed_origins = ["http://127.0.0.1:${port}"]\n`;
  const region = `[region.eu]\ndatacenters = ["here"]\nbeacons = { here = "HOST" }\n`;
  const band = "latency_band = { start = 5000, per_second = 0, max = 5000 }";
  const node = await Node.start(t, origins + region + DUEL + band);
  const [page, token] = [await browser.newPage(), node.token("ada")];
  const visit = (name: string): Promise<unknown> =>
    page.goto(`http://${name}:${port}/#host=${node.host}&token=${token}`);
  const read = (id: string): Promise<string> => page.locator(`#${id}:not(:empty)`).innerText();
  const fetchQueues = (): Promise<number | string> =>
    page.evaluate(
      ({ host, token }) =>
        fetch(`http://${host}/v1/queues`, { headers: { authorization: `Bearer ${token}` } }).then(
          (response) => response.status,
          () => "blocked",
        ),
      { host: node.host, token },
    );

  await visit("localhost");
  assert.equal(await read("outcome"), "unreachable");
  assert.equal(await fetchQueues(), "blocked");

  await visit("127.0.0.1");
  assert.equal(await fetchQueues(), 200);
  const ticket = await read("ticket");
  await node.until(ticket, ({ waiting }) => waiting?.need !== "latency");
  await page.reload();
  assert.equal(await read("ticket"), ticket);
  const match = await (await (await node.connect("bob")).play("duel")).matched();
  assert.equal(await read("outcome"), match.id);
});
