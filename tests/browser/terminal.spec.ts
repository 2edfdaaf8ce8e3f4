import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { request } from "node:http";
import { join } from "node:path";

import { type Page, expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";
import { BIN_DIR, Host } from "./host.ts";

const typed = (host: Host) => fs.readFileSync(join(host.root, "project/typed"), "utf8");
const paneSize = (host: Host) => host.tmux("list-panes", "-a", "-F", "#{pane_width}x#{pane_height}").trim();

async function answer(page: Page, words: string) {
  await page.getByRole("button", { name: "Take the keyboard" }).click();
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
  const status = (fiber: string, origin: string) =>
    new Promise((resolve) => {
      const headers = { origin, connection: "upgrade", upgrade: "websocket", "sec-websocket-version": "13", "sec-websocket-key": `${"A".repeat(22)}==` };
      request(`${host.url}/api/v1/terminal?fiber_id=${fiber}`, { headers, agent: false })
        .on("response", (response) => resolve(response.resume().statusCode))
        .on("upgrade", (response, socket) => resolve(socket.destroy() && response.statusCode))
        .end();
    });
  const asked = [status("task", host.url), status("task", "https://example.com"), status("draft", host.url), status("private", host.url)];
  expect(await Promise.all(asked)).toEqual([101, 403, 409, 404]);
});

test("another host's card is read, and its worker answered, from here", async ({ board, host, page }) => {
  const peer = await Host.create("cluster");
  try {
    host.writeSettings("remotes", { defaults: { discover: false }, remotes: [{ name: peer.name, url: peer.url }] });
    await peer.start();
    await board.open();
    peer.addTask("far", { status: "active", agent: "questioner", body: "Kept on the cluster." });
    await board.card("inFlight", "far").getByRole("heading").click();
    await expect(page.locator(".prose")).toHaveText("Kept on the cluster.");
    await page.getByRole("link", { name: "Answer" }).click();
    await answer(page, "main");
    await expect.poll(() => typed(peer)).toBe("main\n");
  } finally {
    await peer.dispose();
  }
});

test("the demo's worker is answered in the browser", async ({ host, page }) => {
  const demo = spawn(join(BIN_DIR, "shuttle"), ["demo", "--no-open", "--pause", "0"], { env: host.env });
  const ended = once(demo, "exit");
  let said = "";
  demo.stdout.on("data", (text) => (said += String(text)));
  try {
    await expect.poll(() => said).toContain("Ctrl-C");
    await page.goto(/http:\S+/.exec(said)?.[0] ?? "");
    await page.locator("[data-column=inFlight] [data-card=name-release] h3").click();
    await page.getByRole("link", { name: "Answer" }).click();
    await answer(page, "Juniper");
    await expect.poll(() => said).toContain("The release is called Juniper");
  } finally {
    demo.kill("SIGINT");
    await ended;
  }
});
