/** The pinned Codex, on the mock model: as an app worker, and in a terminal. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join, resolve } from "node:path";

import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test as base } from "./fixtures.ts";
import { BIN_DIR } from "./host.ts";

const CODEX = resolve(import.meta.dirname, "../harnesses/node_modules/.bin/codex");
const TURNS = [
  { when: "You are a shuttle worker", steps: [{ shell: "echo 4 minutes | tee timing" }, { text: "The export now takes **4 minutes**." }] },
  { when: "Keep the old route", steps: [{ text: "Kept, behind `--legacy`." }] },
];

const test = base.extend<{ appServer: undefined }>({
  appServer: [
    async ({ host }, use) => {
      host.write("script.json", JSON.stringify({ turns: TURNS }));
      const mock = spawn(join(BIN_DIR, "mock-model"), [join(host.root, "script.json")], { env: host.env });
      const url = String((await once(mock.stdout, "data"))[0]).trim();
      const settings = [
        'model = "mock-model"',
        'model_provider = "mock"',
        "check_for_update_on_startup = false",
        "analytics = { enabled = false }",
        "feedback = { enabled = false }",
        "features = { plugins = false, apps = false, daemon_auto_start = false }",
        `model_providers.mock = { name = "mock", base_url = "${url}/v1", wire_api = "responses" }`,
      ];
      host.write("home/.codex/config.toml", settings.join("\n"));
      const agent = (id: string, approval: string) => ({ id, cli: "codex", wrapper: CODEX, extra_flags: `-a ${approval} -s danger-full-access` });
      const agents = [agent("careful", "untrusted"), agent("bold", "never")];
      host.writeSettings("agents", { version: 1, builtins: "restrict", agents });
      // Its launcher may stay as the real program's parent, so it gets a group of its own.
      const server = spawn(CODEX, ["app-server", "--listen", "unix://"], { env: host.env, cwd: host.root, detached: true, stdio: "ignore" });
      try {
        await expect.poll(() => fs.existsSync(join(host.root, "home/.codex/app-server-control/app-server-control.sock"))).toBe(true);
        await use(undefined);
      } finally {
        mock.kill();
        if (server.pid) process.kill(-server.pid, "SIGKILL");
      }
    },
    { auto: true },
  ],
});

test("an app worker is approved and answered, and its transcript outlives it", async ({ board, host, page }) => {
  await board.open();
  host.addTask("task", { name: "Speed up the export", status: "active", agent: "careful", surface: "app" });
  await board.card("inFlight", "task").getByRole("heading").click();
  await page.getByRole("link", { name: "Answer" }).click();
  const [panel, said] = [page.locator("[data-panel]"), page.locator("[data-remark=agent]")];
  await expect(page.locator("[data-approval]")).toContainText("tee timing");
  await expect(page.getByRole("link", { name: "Open in Codex" })).toHaveAttribute("href", /^codex:\/\/threads\//);
  await expectAccessibleEverywhere(page, "approval");
  expect(fs.existsSync(join(host.root, "project/timing"))).toBe(false);

  await page.getByRole("button", { name: "Allow", exact: true }).click();
  await expect(said).toHaveText(["The export now takes 4 minutes."]);
  await expect(panel.getByRole("status")).toHaveText("Waiting for you");
  await page.getByRole("textbox", { name: "Reply" }).fill("Keep the old route");
  await page.keyboard.press("Enter");
  const replies = ["The export now takes 4 minutes.", "Kept, behind --legacy."];
  await expect(said).toHaveText(replies);
  await expect(page.locator("[data-remark=user]")).toHaveCount(2);
  await expect(panel.getByRole("status")).toHaveText("Waiting for you");

  await panel.getByRole("button", { name: "Pause" }).click();
  await expect(page.getByRole("combobox", { name: "Session" })).toBeVisible();
  await expect(said).toHaveText(replies);
  await page.locator("[data-remark=tool] summary").click();
  await expect(page.locator("[data-remark=tool] p").last()).toContainText("4 minutes");
  await expectAccessibleEverywhere(page, "conversation");
  await panel.getByRole("link", { name: "Runs" }).click();
  await expect(page.locator("[data-run=stopped]")).toContainText(/\d+ tokens in/);
});

test("a real harness is watched and typed to in the terminal, and its transcript is read", async ({ board, host, page }) => {
  await board.open();
  host.addTask("task", { name: "Speed up the export", status: "active", agent: "bold" });
  await board.card("inFlight", "task").getByRole("heading").click();
  await page.getByRole("link", { name: "Terminal" }).click();
  const screen = page.locator(".xterm-rows");
  await expect(screen).toContainText("The export now takes");
  await page.getByRole("button", { name: "Take the keyboard" }).click();
  await page.keyboard.type("Keep the old route");
  await expect(screen).toContainText("Keep the old route");
  await expectAccessibleEverywhere(page, "harness");

  await page.getByRole("link", { name: "Conversation" }).click();
  await expect(page.locator("[data-remark=agent]")).toHaveText("The export now takes 4 minutes.");
  await page.locator("[data-panel]").getByRole("button", { name: "Pause" }).click();
  await expect.poll(() => host.workers()).toEqual([]);
});
