import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { expect } from "@playwright/test";

import { test } from "./fixtures.ts";

test("a card that should run and does not says why", async ({ board, host }) => {
  await board.open();
  host.addTask("crashing", { status: "active", agent: "crasher" });
  host.addTask("homeless", { status: "active", projectDir: `${host.root}/gone` });
  host.write("project/.felt/broken/broken.md", "---\nname: [unclosed\nstatus: active\nshuttle:\n  host: workstation\n---\n");

  const crash = board.card("inFlight", "crashing").locator("[data-crash]");
  await expect(crash).toContainText("exited with status 3");
  await expect(crash).toContainText("no space left for the cache");
  await expect(board.card("inFlight", "homeless").locator("[data-why]")).toContainText(`${host.root}/gone`);
  await expect(board.card("inFlight", "broken").locator("[data-why]")).toContainText("cannot be read");
});

test("a settings problem shows until it is mended", async ({ board, host }) => {
  await board.open();
  host.write("home/.config/shuttle/host.json", "{");
  await expect(board.banner("problems")).toContainText("host.json");
  host.writeSettings("host", {});
  await expect(board.banner("problems")).toBeHidden();
});

test("the boot quarantine is released from its banner", async ({ board, host }) => {
  host.addTask("task", { status: "active" });
  await board.open();
  await expect(board.banner("quarantine")).toContainText("1 armed task held back");
  expect(host.workers()).toEqual([]);
  await board.banner("quarantine").getByRole("button", { name: "Release" }).click();
  await expect(board.card("inFlight", "task")).toHaveAttribute("data-reason", "running");
  await expect(board.banner("quarantine")).toBeHidden();
});

test("the last state stays while the daemon is away, and the page catches up", async ({ board, host }) => {
  host.addTask("task");
  await board.open();
  await host.crash();
  await expect(board.banner("away")).toBeVisible();
  await expect(board.card("drafts", "task").getByRole("button", { name: "Start" })).toBeDisabled();

  host.addTask("task", { status: "closed" });
  await host.start();
  await expect(board.card("awaitingReview", "task")).toBeVisible();
  await expect(board.banner("away")).toBeHidden();
});

test("a fiber's text stays text, and its odd fields break nothing", async ({ board, host, page }) => {
  const markup = `<img src=x onerror="document.title='ran'"><b>bold</b>`;
  host.addTask("markup", { name: markup, outcome: markup });
  host.write("project/.felt/odd/odd.md", "---\nslug: [1]\ncard: 2\ncreated-at: 0001-01-01T00:00:00Z\nshuttle:\n  host: workstation\n---\n");
  await board.open();
  await expect(board.card("drafts", "markup").getByRole("heading")).toHaveText(markup);
  await expect(page.locator("main img")).toHaveCount(0);
  await expect(board.card("drafts", "odd").getByRole("heading")).toHaveText("odd");

  host.addTask("it's $5", { status: "active" });
  const awkward = board.card("inFlight", "it's $5");
  await awkward.getByRole("button", { name: "More" }).click();
  await expect(awkward).toContainText(String.raw`shuttle attach 'it'\''s $5'`);
});

test("a page on another port can neither write to the daemon nor follow it", async ({ host, page }) => {
  host.addTask("task");
  await host.start();
  const site = createServer((_, response) => response.end("<title>A dev server</title>")).listen(0, "127.0.0.1");
  await once(site, "listening");
  await page.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}`);
  site.close().closeAllConnections();

  const stream = await page.evaluate(async (api) => {
    const body = JSON.stringify({ fiber_id: "task", target: "composted" });
    await fetch(`${api}/transition`, { method: "POST", mode: "no-cors", body }).catch(() => undefined);
    const socket = new WebSocket(`${api.replace("http", "ws")}/stream`);
    return new Promise((resolve) => (socket.onopen = socket.onerror = (event: Event) => resolve(event.type)));
  }, `${host.url}/api/v1`);
  expect(stream).toBe("error");
  expect(host.fiberText("task")).toContain("status: open");
});

test("a worker that needs the user comes first, and says what for", async ({ board, host }) => {
  host.addTask("asks", { agent: "asker" });
  host.addTask("later");
  await board.open();
  for (const id of ["asks", "later"]) {
    await board.card("drafts", id).getByRole("button", { name: "Start" }).click();
    await expect(board.card("inFlight", id)).toHaveAttribute("data-reason", "running");
  }
  const first = board.column("inFlight").locator("[data-card]").first();
  await expect(first).toContainText("Needs you");
  await expect(first.locator("[data-phase-reason]")).toHaveText("Asks to run <b>make</b>");
});
