import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { request } from "node:http";
import type { Socket } from "node:net";
import { join } from "node:path";

import { type Page, expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";
import { BIN_DIR, type Host } from "./host.ts";

const typed = (host: Host) => fs.readFileSync(join(host.root, "project/typed"), "utf8");
const paneSize = (host: Host) => host.tmux("list-panes", "-a", "-F", "#{pane_width}x#{pane_height}").trim();

/** Asks for a terminal, and reads nothing from it. */
function attach(host: Host, fiber: string, origin = host.url): Promise<{ status?: number; socket: Socket }> {
  const headers = { origin, connection: "upgrade", upgrade: "websocket", "sec-websocket-version": "13", "sec-websocket-key": `${"A".repeat(22)}==` };
  return new Promise((resolve) => {
    request(`${host.url}/api/v1/terminal?fiber_id=${fiber}`, { headers, agent: false })
      .on("response", (response) => resolve({ status: response.resume().statusCode, socket: response.socket }))
      .on("upgrade", (response, socket) => resolve({ status: response.statusCode, socket: socket.pause() }))
      .end();
  });
}

async function answer(page: Page, words: string) {
  await page.getByRole("button", { name: "Take the keyboard" }).click();
  await expect(page.getByRole("textbox", { name: "Terminal input" })).toBeFocused();
  await page.keyboard.type(`${words}\n`);
}

test("a viewer neither types nor resizes until it takes the keyboard", async ({ board, host, page }) => {
  await board.open();
  host.addTask("task", { name: "Cut the release", status: "active", agent: "questioner" });
  await board.card("inFlight", "task").getByRole("heading").click();
  await page.getByRole("link", { name: "Answer" }).click();
  const screen = page.locator(".xterm-rows");
  await expect(screen).toContainText("Which branch?");
  await expect(screen.getByText("branch")).toHaveCSS("color", "rgb(255, 160, 90)");
  await expectAccessibleEverywhere(page, "terminal");
  await expect.poll(() => page.locator(".glass > div").evaluate((frame) => frame.scrollHeight - frame.clientHeight)).toBe(0);

  // The daemon must hold to this even for a client that does not.
  await page.evaluate(async () => {
    const socket = new WebSocket(`ws://${location.host}/api/v1/terminal?fiber_id=task`);
    await new Promise((resolve) => (socket.onmessage = resolve));
    socket.send(new TextEncoder().encode("too early\r"));
    for (const request of [{ type: "paste", text: "too early\n" }, { type: "resize", columns: 30, rows: 10 }, { type: "keyboard", taken: true }]) {
      socket.send(JSON.stringify(request));
    }
    socket.send(JSON.stringify({ type: "paste", text: "~ \"$HOME\" ; #{pid} \\ é\x1b\n" }));
  });
  const pasted = '~ "$HOME" ; #{pid} \\ é\n';
  await expect.poll(() => typed(host)).toBe(pasted);
  expect(paneSize(host)).toBe("120x40");

  await page.getByRole("button", { name: "Take the keyboard" }).click();
  for (const key of ["Control+b", "d", "Escape", "Enter"]) await page.keyboard.press(key);
  await expect.poll(() => typed(host)).toBe(`${pasted}\x02d\x1b\n`);
  await page.getByRole("button", { name: "Fit here" }).click();
  await expect.poll(() => paneSize(host)).not.toBe("120x40");

  await host.crash();
  await expect(page.locator("[data-terminal=connecting]")).toBeVisible();
  await host.start();
  await page.locator("[data-terminal=typing] .xterm").click();
  await page.keyboard.type("main\n");
  await expect(screen).toContainText("main");
  await page.keyboard.press("Control+]");
  await page.keyboard.press("Escape");
  await expect(page.locator("[data-panel]")).toBeHidden();
  await expect.poll(() => host.tmux("list-clients")).toBe("");
  expect(host.workers()).toHaveLength(1);
});

test("the socket reaches only live workers, and only from the board", async ({ board, host }) => {
  await board.open();
  host.addTask("draft");
  host.addTask("task", { status: "active" });
  await expect(board.card("inFlight", "task")).toHaveAttribute("data-reason", "running");
  host.tmux("new-session", "-d", "-s", "private", "cat");
  const asked = [attach(host, "task"), attach(host, "task", "https://example.com"), attach(host, "draft"), attach(host, "private")];
  const answers = await Promise.all(asked);
  expect(answers.map(({ status }) => status)).toEqual([101, 403, 409, 404]);

  // With this setting, tmux moves the client of a session that ends to another.
  await expect.poll(() => host.tmux("list-clients")).not.toBe("");
  host.tmux("set-option", "-g", "detach-on-destroy", "off");
  await board.card("inFlight", "task").getByRole("button", { name: "Pause" }).click();
  await expect.poll(() => answers[0]!.socket.resume().readableEnded).toBe(true);
  await expect.poll(() => host.tmux("list-clients")).toBe("");
});

test("a daemon that is killed in a flood leaves no client to hold the worker back", async ({ board, host }) => {
  await board.open();
  host.write("idler", "until [ -e go ]; do seq 10000; done; seq 100000; touch done; exec cat");
  host.addTask("task", { status: "active" });
  await expect(board.card("inFlight", "task")).toHaveAttribute("data-reason", "running");
  const { socket } = await attach(host, "task");
  await once(socket.on("error", () => undefined).resume(), "data");
  await host.crash();
  await expect.poll(() => host.tmux("list-clients")).toBe("");
  fs.writeFileSync(join(host.root, "project/go"), "");
  await expect.poll(() => fs.existsSync(join(host.root, "project/done"))).toBe(true);
});

test("a flood ends on the right screen, though another viewer has stalled", async ({ board, host, page }) => {
  await board.open();
  host.write("idler", String.raw`read go; seq 2000000; printf '\033[?1049h\033[5;10Hat the 端\033[3;30r\033[7;1H'; touch done; exec cat`);
  host.addTask("task", { status: "active" });
  await board.card("inFlight", "task").getByRole("heading").click();
  await page.getByRole("link", { name: "Terminal" }).click();
  const stalled = await attach(host, "task");
  await answer(page, "go");
  await expect.poll(() => fs.existsSync(join(host.root, "project/done")), { timeout: 90_000 }).toBe(true);
  const rows = page.locator(".xterm-rows > div");
  await expect(rows.nth(4)).toHaveText("at the 端");
  stalled.socket.destroy();

  // A later viewer is put where the program left the screen.
  await page.reload();
  await answer(page, "here");
  await expect(rows.nth(6)).toHaveText("here");
  await expect(rows.nth(4)).toHaveText("at the 端");
});

test("another host's card is read, and its worker answered, from here", async ({ board, page, peer }) => {
  await peer.start();
  await board.open();
  peer.addTask("far", { status: "active", agent: "questioner", body: "Kept on the cluster." });
  await board.card("inFlight", "far").getByRole("heading").click();
  await expect(page.locator(".prose")).toHaveText("Kept on the cluster.");
  await page.getByRole("button", { name: "Edit" }).click();
  await page.locator("[name=body]").fill("Edited from here.");
  await page.getByRole("button", { name: "Save" }).click();
  await expect.poll(() => peer.fiberText("far")).toContain("Edited from here.");
  await page.getByRole("link", { name: "Answer" }).click();
  await answer(page, "main");
  await expect.poll(() => typed(peer)).toBe("main\n");
  await page.locator("[data-panel]").getByRole("button", { name: "Pause" }).click();
  await page.getByRole("link", { name: "Runs" }).click();
  await expect(page.locator("[data-run=stopped]")).toBeVisible();
});

test("the demo's worker is answered in the browser", async ({ host, page }) => {
  const demo = spawn(join(BIN_DIR, "shuttle"), ["demo", "--no-open", "--pause", "0"], { env: host.env });
  const ended = once(demo, "exit");
  let said = "";
  demo.stdout.on("data", (text) => (said += String(text)));
  try {
    await expect.poll(() => said).toContain("Ctrl-C");
    await page.goto(/http:\S+/.exec(said)?.[0] ?? "");
    await expect(page.locator("[data-cycle]")).toHaveCount(2);
    await expect(page.locator("[data-follower]")).toHaveCount(2);
    await page.getByRole("link", { name: "Time" }).click();
    await page.getByRole("link", { name: "Quarter" }).click();
    for (const kind of ["worked", "waited", "crashed", "commit", "scheduled", "due", "cycle"]) await expect(page.locator(`[data-mark=${kind}]`).first()).toBeAttached();
    await page.getByRole("link", { name: "Desk" }).click();
    await page.locator("[data-column=inFlight] [data-card=name-release] h3").click();
    await page.getByRole("link", { name: "Answer" }).click();
    await answer(page, "Juniper");
    await expect.poll(() => said).toContain("The release is called Juniper");
  } finally {
    demo.kill("SIGINT");
    await ended;
  }
});
