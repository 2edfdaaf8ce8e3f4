import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";
import type { Host } from "./host.ts";

function addDraft(host: Host, id: string, keys: string) {
  host.addTask(id);
  host.write(`project/.felt/${id}/${id}.md`, host.fiberText(id).replace("shuttle:", `${keys}\nshuttle:`));
}

test("a card rests until its day, or until it is moved", async ({ board, host, peer, page }) => {
  addDraft(host, "overdue", "horizon: stashed\ndue: 2020-01-01");
  addDraft(peer, "later", "horizon: stashed\ncold: true\ndue: 2999-03-04");
  await peer.start();
  await board.open();
  await expect(page.getByRole("link", { name: "1 resting" })).toBeVisible();
  await board.drag(board.card("drafts", "overdue"), "resting");
  await page.getByRole("link", { name: "2 resting" }).click();
  await expect(board.card("resting", "overdue")).toHaveAttribute("aria-busy", "false");
  expect(host.fiberText("overdue")).not.toContain("\ndue:");
  await expect(board.card("resting", "later")).toContainText("Until 2999-03-04");
  await expectAccessibleEverywhere(page, "resting");

  await board.drag(board.card("resting", "later"), "drafts");
  await expect(board.card("drafts", "later")).toHaveAttribute("aria-busy", "false");
  expect(peer.fiberText("later")).not.toMatch(/horizon|cold|due/);
  await board.card("resting", "overdue").getByRole("button", { name: "Start" }).click();
  await page.goBack();
  await expect(board.card("inFlight", "overdue")).toHaveAttribute("data-reason", "running");
  expect(host.fiberText("overdue")).not.toContain("horizon");

  await board.card("inFlight", "overdue").press("z");
  await expect.poll(() => host.workers()).toEqual([]);
  await expect(page.getByRole("link", { name: "1 resting" })).toBeVisible();
});

test("pinning stops a worker, and the strip runs it again", async ({ board, host, page }) => {
  host.addTask("notes", { name: "Write the release notes", kind: "pinned" });
  addDraft(host, "aside", "horizon: stashed");
  await board.open();
  host.addTask("triage", { name: "Triage new issues", status: "active" });
  const card = board.card("inFlight", "triage");
  await expect(card).toHaveAttribute("data-reason", "running");
  await board.drag(card, "pinned");
  const chip = page.locator("[data-strip]").getByRole("article", { name: "Triage new issues" });
  await expect(chip).toHaveAttribute("aria-busy", "false");
  expect(host.fiberText("triage")).toContain("kind: pinned");
  await expect.poll(() => host.workers()).toEqual([]);
  await expectAccessibleEverywhere(page, "strip");

  await chip.getByText("Triage").hover();
  await page.mouse.down();
  await board.column("inFlight").hover();
  await page.mouse.up();
  await expect(card).toHaveAttribute("data-reason", "running");
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await expect(board.card("inFlight", "notes")).toHaveAttribute("data-reason", "running");
});
