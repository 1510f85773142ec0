import assert from "node:assert/strict";
import { test } from "node:test";

import { connect, MusterError, type Ticket } from "muster-client";

import { cluster, DUEL, Node, PATIENCE } from "./node.js";

function acceptWhenAsked(ticket: Ticket): void {
  const stop = ticket.onStatus(({ state }) => {
    if (state !== "proposed") return;
    queueMicrotask(() => {
      stop();
    });
    void ticket.accept();
  });
}

test("two players probe, accept and are told the same match", PATIENCE, async (t) => {
  const region = `[region.eu]\ndatacenters = ["here", "nowhere"]\nbeacons = { here = "HOST" }\n`;
  const band = "latency_band = { start = 5000, per_second = 0, max = 5000 }";
  const node = await Node.start(t, `${region}${DUEL}ready_check = "60s"\n${band}`);
  const [ada, bob] = [await node.connect("ada"), await node.connect("bob")];
  assert.deepEqual(Object.keys(await ada.measureLatency()), ["here"]);
  const tickets = [await ada.play("duel"), await bob.play(["duel"])];
  tickets.forEach(acceptWhenAsked);
  const [first, second] = await Promise.all(tickets.map((ticket) => ticket.matched()));
  assert.equal(first?.datacenter, "here");
  assert.deepEqual(first, second);
  await assert.rejects(async () => tickets[0]?.cancel(), { code: "too_late", match: first });
  assert.deepEqual(await (await ada.resume())?.matched(), first);
});

test("a refusal has the node's code, and a closed ticket its reason", PATIENCE, async (t) => {
  const node = await Node.start(t, DUEL);
  await assert.rejects(connect(`http://${node.host}/`, { token: "junk" }), { code: "bad_token" });
  const ada = await node.connect("ada");
  assert.equal(await ada.resume(), undefined);
  await assert.rejects(ada.play("chess"), MusterError);
  await assert.rejects(ada.play("duel", { platform: "x".repeat(1 << 20) }), { code: "too_large" });
  const ticket = await ada.play("duel");
  await assert.rejects(ada.play("duel"), { code: "player_busy" });
  await ticket.cancel();
  await assert.rejects(ticket.matched(), { code: "cancelled" });
  ada.close();
  await assert.rejects(ada.record(), { code: "stopped" });
});

test("a ticket outlasts a killed node, with a fresh token", PATIENCE, async (t) => {
  const node = await Node.start(t, DUEL);
  let tokens = 0;
  const token = (): string => (++tokens === 2 ? assert.fail("offline") : node.token("ada"));
  const [ada, bob] = [await node.connect("ada", { token }), await node.connect("bob")];
  const waiting = await ada.play("duel");
  await node.kill();
  const joining = bob.play("duel", { latency: {} });
  await node.launch();
  assert.deepEqual(await waiting.matched(), await (await joining).matched());
  assert.ok(tokens > 2);
});

test("a list of addresses finds the active node, and follows a takeover", PATIENCE, async (t) => {
  const rules = `${DUEL}${await cluster(t)}`;
  const first = await Node.start(t, rules);
  await first.active();
  const second = await Node.start(t, rules);
  const addresses = [second.host, first.host].map((host) => `ws://${host}`);
  const ada = await connect(addresses, { token: first.token("ada") });
  t.after(() => {
    ada.close();
  });
  const waiting = await ada.play("duel");
  await first.until(waiting.id, ({ state }) => state === "queued");

  await first.kill();
  await second.active();
  const joined = await (await second.connect("bob")).play("duel");
  assert.deepEqual(await waiting.matched(), await joined.matched());
});

test("a node that goes silent is noticed, and given up in time", PATIENCE, async (t) => {
  const node = await Node.start(t, DUEL);
  const changes: boolean[] = [];
  const onConnection = (connected: boolean): void => {
    changes.push(connected);
    node.signal("SIGKILL");
  };
  const ada = await node.connect("ada", { reconnectTimeoutMs: 200, onConnection });
  const ticket = await ada.play("duel");
  node.signal("SIGSTOP");
  await assert.rejects(ticket.matched(), { code: "unreachable" });
  assert.deepEqual(changes, [false]);
});

test("a newer connection takes the ticket", PATIENCE, async (t) => {
  const node = await Node.start(t, DUEL);
  const first = await (await node.connect("ada")).play("duel");
  assert.equal((await (await node.connect("ada")).resume())?.id, first.id);
  await assert.rejects(first.matched(), { code: "superseded" });
});

test("a party's member is handed the leader's ticket", PATIENCE, async (t) => {
  const node = await Node.start(t, '[queue.coop]\nteams = 1\nteam_size = 2\ntick = "20ms"');
  let onTicket!: (ticket: Ticket) => void;
  const handed = new Promise<Ticket>((resolve) => (onTicket = resolve));
  const [ada, bob] = [await node.connect("ada"), await node.connect("bob", { onTicket })];
  assert.equal(await ada.party(), undefined);
  const { code } = await ada.createParty();
  assert.deepEqual((await bob.joinParty(code)).members, ["ada", "bob"]);
  const ticket = await ada.playAsParty("coop");
  assert.deepEqual(await (await handed).matched(), await ticket.matched());
});

test("a join that finds the node overloaded is sent again", PATIENCE, async (t) => {
  const node = await Node.start(t, `max_waiting = 1\n${DUEL}`);
  const [ada, bob] = [await node.connect("ada"), await node.connect("bob")];
  const first = await ada.play("duel", { latency: {} });
  const second = bob.play("duel", { latency: {} });
  // Requests are served in order, so the join has been refused by the time that this is answered.
  await bob.record();
  await first.cancel();
  assert.equal((await second).status?.state, "queued");
});
