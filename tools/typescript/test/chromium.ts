/** The machine's own Chromium, which `CHROMIUM` may name. */

import { execSync } from "node:child_process";
import type { TestContext } from "node:test";

import { type Browser, chromium } from "playwright-core";

/** It talks to nothing but the pages that it is sent to. */
const args = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export async function openBrowser(t: TestContext): Promise<Browser> {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args });
  t.after(() => browser.close());
  return browser;
}
