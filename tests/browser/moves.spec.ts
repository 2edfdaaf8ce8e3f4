import { expect } from "@playwright/test";

import { test } from "./fixtures.ts";

test("a draft is dragged into flight, finished by its worker, and accepted", async ({ board, host, page }) => {
  host.addTask("export", { name: "Speed up the export", agent: "finisher" });
  await board.open();
  await board.drag(board.card("drafts", "export"), "inFlight");
  await expect(board.card("inFlight", "export")).toHaveAttribute("data-reason", "running");

  host.write("project/go", "");
  const finished = board.card("awaitingReview", "export");
  await expect(finished.getByRole("heading")).toHaveText("The export takes 4 minutes instead of 51.");
  await expect(page).toHaveTitle(/^\(1\)/);

  await board.drag(finished, "tempered");
  await expect.poll(() => host.fiberText("export")).toContain("tempered: true");
  await page.getByRole("link", { name: "Done" }).click();
  await expect(board.card("tempered", "export")).toBeVisible();
});

test("dragging back to Drafts stops the worker, and Discard keeps the file", async ({ board, host }) => {
  host.addTask("task");
  await board.open();
  await board.card("drafts", "task").getByRole("button", { name: "Start" }).click();
  await expect.poll(() => host.workers()).toHaveLength(1);
  await board.drag(board.card("inFlight", "task"), "drafts");
  await expect.poll(() => host.workers()).toEqual([]);
  expect(host.fiberText("task")).toContain("status: open");

  await board.drag(board.card("drafts", "task"), "composted");
  await expect.poll(() => host.fiberText("task")).toContain("tempered: false");
});

test("one press runs a role, whether it is parked or in review", async ({ board, host, page }) => {
  host.addTask("parked", { kind: "pinned" });
  for (const kind of ["pinned", "standing"] as const) host.addTask(kind, { kind, status: "closed" });
  await board.open();
  for (const id of ["pinned", "standing"]) {
    await board.card("awaitingReview", id).getByRole("button", { name: "More" }).click();
    await board.card("awaitingReview", id).getByRole("button", { name: "Run again" }).click();
  }
  await page.getByRole("link", { name: "Roles" }).click();
  await board.card("pinned", "parked").getByRole("button", { name: "Start" }).click();
  await expect.poll(() => host.workers()).toHaveLength(3);
});

test("keys do what drags do, and the focus stays in the column", async ({ board, host, page }) => {
  for (const id of ["a", "b"]) host.addTask(id, { status: "closed" });
  host.addTask("draft");
  await board.open();
  for (const key of ["ArrowDown", "ArrowRight", "a", "d"]) await page.keyboard.press(key);
  await expect.poll(() => host.fiberText("a")).toContain("tempered: true");
  await expect.poll(() => host.fiberText("b")).toContain("tempered: false");

  for (const key of ["j", "s"]) await page.keyboard.press(key);
  await expect(board.card("inFlight", "draft").getByRole("button", { name: "Pause" })).toBeVisible();
  for (const key of ["j", "p"]) await page.keyboard.press(key);
  await expect(board.card("drafts", "draft")).toHaveAttribute("data-reason", "draft");
});

test("a move shows before the daemon answers, and rolls back with the reason", async ({ board, host, page }) => {
  host.addTask("task", { agent: "nobody" });
  host.addTask("other", { status: "closed" });
  await board.open();
  host.signal("SIGSTOP");
  await board.drag(board.card("drafts", "task"), "inFlight");
  await expect(board.card("inFlight", "task")).toHaveAttribute("aria-busy", "true");
  host.signal("SIGCONT");
  await expect(page.locator("[data-notice=refused]")).toContainText("nobody");
  await expect(board.card("drafts", "task")).toBeVisible();

  await board.card("awaitingReview", "other").getByRole("button", { name: "Accept" }).click();
  await page.getByRole("link", { name: "Done" }).click();
  await expect(board.card("tempered", "other")).toHaveAttribute("aria-busy", "false");
  await expect(page.locator("[data-notice=refused]")).toBeVisible();
});

test("Escape ends a drag, and a double click moves one card", async ({ board, host, page }) => {
  for (const id of ["a", "b"]) host.addTask(id, { status: "closed" });
  await board.open();
  await board.carry(board.card("awaitingReview", "b"), "composted");
  await page.keyboard.press("Escape");
  await page.mouse.up();
  await board.card("awaitingReview", "a").getByRole("button", { name: "Accept" }).dblclick();
  await expect.poll(() => host.fiberText("a")).toContain("tempered: true");
  await expect(board.card("awaitingReview", "b")).toHaveAttribute("aria-busy", "false");
  expect(host.fiberText("b")).not.toContain("tempered");
});

test("a thousand cards are drawn as they scroll into view, and filtered", async ({ board, host, page }) => {
  for (let n = 1000; n < 2000; n++) host.addTask(`task-${n}`);
  await board.open();
  const cards = board.column("drafts").locator("[data-card]");
  await expect(board.column("drafts").locator("[data-count]")).toHaveText("1000");
  const drawn = await cards.count();
  expect(drawn).toBeLessThan(100);
  await cards.last().scrollIntoViewIfNeeded();
  await expect.poll(() => cards.count()).toBeGreaterThan(drawn);

  await page.keyboard.press("/");
  await page.keyboard.type("TASK 1999");
  await expect(cards).toHaveText([/task-1999/]);
});
