/** Follows the integration guide to the letter, on another port. It packs and installs the client. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { BINARY, PATIENCE, somePort, temporaryFolder } from "./node.js";

test("the integration guide leads to a match by both routes", PATIENCE, async (t) => {
  const cwd = temporaryFolder(t);
  const guide = readFileSync("../../docs/integration.md", "utf8").replaceAll("7440", somePort());
  let script = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n";
  const shown: string[] = [];
  for (const [, language, code = ""] of guide.matchAll(/^```(\w+)\n(.*?)^```/gms)) {
    // A file starts with a comment that names it.
    const file = /^(?:#|\/\/) (\S+\.\w+)\n/.exec(code)?.[1];
    if (file) writeFileSync(join(cwd, file), code);
    else if (language === "sh") script += code;
    else if (language === "text") shown.push(...code.trim().split("\n"));
    else assert.fail(`this example is never run:\n${code}`);
  }
  const PATH = [dirname(BINARY), process.env.PATH].join(delimiter);
  const env = { ...process.env, PATH, CHECKOUT: resolve("../.."), npm_config_prefer_offline: "1" };
  const options = { cwd, env, signal: t.signal };
  const { stdout } = await promisify(execFile)("bash", ["-euo", "pipefail", "-c", script], options);
  assert.notEqual(shown.length, 0);
  for (const line of shown) assert.ok(stdout.includes(line), `${line}\nis not in\n${stdout}`);
});
