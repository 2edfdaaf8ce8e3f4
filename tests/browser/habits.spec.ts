import fs from "node:fs";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";

test("the title counts what needs the user, and notifications come only once asked for", async ({ board, host, page, context }) => {
  const shown: string[] = [];
  await context.grantPermissions(["notifications"]);
  await page.exposeFunction("record", (title: string) => shown.push(title));
  // A headless page always has the focus, and has no desktop to show a notification on.
  await page.addInitScript(`document.hasFocus = () => false;
    const { prototype } = ServiceWorkerRegistration;
    prototype.showNotification = new Proxy(prototype.showNotification, { apply: (real, self, given) => real.apply(self, given).then(() => record(given[0])) });`);
  host.addTask("old", { status: "closed" });
  await board.open();
  host.addTask("unannounced", { status: "closed" });
  await expect(page).toHaveTitle("(2) shuttle · workstation");

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("switch").click();
  await expect(page.getByRole("switch")).toBeChecked();
  await page.reload();
  await expect(page).toHaveTitle(/^\(2\)/);
  host.addTask("asking", { status: "active", agent: "asker" });
  await expect(page).toHaveTitle(/^\(3\)/);
  host.addTask("new", { status: "closed" });
  await expect.poll(() => shown.toSorted()).toEqual(["Needs you: asking", "Ready for review: new"]);

  await context.serviceWorkers()[0]!.evaluate(`registration.getNotifications().then((all) => {
    const notification = all.find(({ title }) => title.endsWith("asking"));
    dispatchEvent(new NotificationEvent("notificationclick", { notification }));
  })`);
  await expect(page.locator("[data-panel] h2")).toHaveText("asking");
});

test("the palette moves the focused card, opens cards and goes to views", async ({ board, host, page }) => {
  host.addTask("export", { name: "Speed up the export", status: "closed" });
  host.addTask("docs", { name: "Rewrite the guide" });
  await board.open();
  const run = async (text: string) => {
    await page.getByRole("combobox", { name: "Command" }).fill(text);
    await page.keyboard.press("Enter");
  };
  await board.card("awaitingReview", "export").focus();
  await page.keyboard.press("Control+k");
  await expect(page.getByRole("option", { name: "Accept" })).toContainText("Speed up the export");
  await expectAccessibleEverywhere(page, "palette");
  await run("accept");
  await expect.poll(() => host.fiberText("export")).toContain("tempered: true");

  await page.keyboard.press("Control+k");
  await run("guide");
  await expect(page.locator("[data-panel]")).toContainText("Rewrite the guide");
  await page.goBack();
  await page.getByRole("button", { name: "Commands" }).click();
  await page.getByRole("combobox", { name: "Command" }).fill("go to");
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/#settings$/);
  await page.keyboard.press("Control+k");
  await run("new");
  await expect(page.getByRole("textbox", { name: "Task" })).toBeFocused();
});

test("Chromium reads the manifest, and its icons are served", async ({ board, host, page, context }) => {
  await board.open();
  const { errors, data = "" } = await (await context.newCDPSession(page)).send("Page.getAppManifest");
  expect(errors).toEqual([]);
  const { display, icons } = JSON.parse(data) as { display: string; icons: { src: string; type: string }[] };
  expect([display, icons.length]).toEqual(["standalone", 3]);
  for (const { src, type } of icons) expect((await page.request.get(host.url + src)).headers()["content-type"]).toBe(type);
});

test("the app opens with the daemon away, on its last state, and catches up", async ({ board, host, page, context }) => {
  host.addTask("task", { name: "Rewrite the guide" });
  await board.open();
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  await expect.poll(() => page.evaluate(async () => (await caches.match("/last-state"))?.text())).toContain("Rewrite the guide");
  await host.crash();
  await (await context.newCDPSession(page)).send("Network.clearBrowserCache");
  await page.goto("about:blank");
  await page.goto(host.url);
  await expect(board.banner("away")).toContainText("This is how things stood");
  await expect(board.card("drafts", "task").getByRole("button", { name: "Start" })).toBeDisabled();
  await expectAccessibleEverywhere(page, "offline");
  await board.card("drafts", "task").getByRole("heading").click();
  await expect(page.locator("[data-panel]")).toContainText("out of reach");

  host.addTask("task", { status: "closed" });
  await host.start();
  await expect(board.card("awaitingReview", "task")).toBeAttached();
});

test("the browser keeps only the page and the cards, without a crashed worker's screen", async ({ board, host, page }) => {
  await board.open();
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  host.addTask("task", { status: "active", agent: "crasher" });
  await expect(page.locator("[data-crash]")).toContainText("no space left");
  await board.card("inFlight", "task").getByRole("heading").click();
  await expect(page.getByRole("button", { name: "Edit" })).toBeVisible();
  await host.crash();
  const kept = () => page.evaluate(async () => (await caches.match("/last-state"))?.text());
  await expect.poll(kept).toContain("crashed");
  expect(await kept()).not.toContain("no space left");
  const addresses = await page.evaluate(async () => {
    const lists = await Promise.all((await caches.keys()).map(async (name) => (await caches.open(name)).keys()));
    return lists.flat().map(({ url }) => url);
  });
  expect(addresses.filter((url) => url.includes("/api/"))).toEqual([]);
});

test("an open page takes up an upgrade, but not from under the user's hands", async ({ board, host, page, context }) => {
  await board.open();
  const upgrade = async (build: string) => {
    await host.crash();
    await expect(board.banner("away")).toBeVisible();
    await context.route("**/index.html", (route) => route.fulfill({ body: `<script src="/assets/index-${build}.js"></script>` }));
    await host.start();
  };
  await page.keyboard.press("c");
  await page.getByRole("textbox", { name: "Task" }).fill("Half a thought");
  await upgrade("second");
  await expect(board.banner("upgraded")).toBeVisible();
  await expect(page.getByRole("textbox", { name: "Task" })).toHaveValue("Half a thought");

  await page.keyboard.press("Escape");
  await Promise.all([page.waitForEvent("load"), upgrade("third")]);
  // The reload brought the same page, and is not tried for ever.
  await expect(board.banner("upgraded")).toBeVisible();
});

test("a selected card that is deleted leaves the selection", async ({ board, host, page }) => {
  host.addTask("gone");
  host.addTask("stays");
  await board.open();
  await board.card("drafts", "gone").press("x");
  fs.rmSync(join(host.root, "project/.felt/gone"), { recursive: true });
  await expect(page.locator("[data-selection]")).toBeHidden();
  await board.card("drafts", "stays").press("r");
  await expect(board.card("awaitingReview", "stays")).toBeVisible();
});

test("a selected card that an edit hides, behind the filter or in another view, is not moved with the others", async ({ board, host, page }) => {
  for (const id of ["renamed", "accepted", "stays"]) host.addTask(id, { outcome: "Urgent" });
  await board.open();
  await page.getByRole("searchbox").fill("urgent");
  for (const id of ["renamed", "accepted", "stays"]) await board.card("drafts", id).press("x");
  await expect(page.locator("[data-selection]")).toContainText("3 selected");
  host.addTask("renamed", { outcome: "It can wait" });
  await expect(page.locator("[data-selection]")).toContainText("2 selected");
  host.addTask("accepted", { outcome: "Urgent", status: "closed", keys: "tempered: true" });
  await expect(page.locator("[data-selection]")).toContainText("1 selected");
  await board.card("drafts", "stays").press("r");
  await expect(board.card("awaitingReview", "stays")).toBeVisible();
  await board.settle();
  expect(host.fiberText("renamed")).toContain("status: open");
  expect(host.fiberText("accepted")).toContain("tempered: true");
});

test("a board that comes in several parts has every card", async ({ board, host }) => {
  for (let n = 0; n < 1100; n++) host.addTask(`task-${n}`);
  await board.open();
  await expect(board.column("drafts").locator("[data-count]")).toHaveText("1100");
});

test("a phone opens on what needs the user, and reaches every view from its bar", async ({ board, host, page }) => {
  host.addTask("finished", { status: "closed" });
  await page.setViewportSize({ width: 390, height: 844 });
  await board.open();
  await expect(board.card("awaitingReview", "finished")).toBeInViewport({ ratio: 1 });
  await expect(page.getByRole("link", { name: "Time" })).toBeInViewport();
  await page.getByRole("button", { name: "More views" }).click();
  await expectAccessibleEverywhere(page, "more-views");
  await page.setViewportSize({ width: 390, height: 844 });
  await page.getByRole("link", { name: "Fleet" }).click();
  await expect(page.locator("[data-fleet-host]")).toBeVisible();
  await expect(page.getByRole("navigation").getByRole("link", { name: "Settings" })).toBeHidden();
});
