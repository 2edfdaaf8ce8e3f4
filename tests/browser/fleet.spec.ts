import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";

test("another host's card starts there, and goes stale while that host is away", async ({ board, host, peer }) => {
  host.addTask("near");
  peer.addTask("far");
  await peer.start();
  await board.open();
  await expect(board.card("drafts", "near").locator("[data-host]")).toHaveText("workstation");
  await expect(board.card("drafts", "far").locator("[data-host]")).toHaveText("cluster");

  await board.drag(board.card("drafts", "far"), "inFlight");
  const card = board.card("inFlight", "far");
  await expect(card).toHaveAttribute("data-reason", "running");
  expect([host.workers().length, peer.workers().length]).toEqual([0, 1]);

  await peer.crash();
  await expect(card).toHaveAttribute("data-stale", "true");
  await expect(card.getByRole("button", { name: "Pause" })).toBeDisabled();
  await expect(board.banner("stale")).toContainText("cluster");

  await peer.start();
  await card.getByRole("button", { name: "Pause" }).click();
  await expect(board.card("drafts", "far")).toHaveAttribute("aria-busy", "false");
  await expect(board.banner("stale")).toBeHidden();
  expect(peer.workers()).toEqual([]);
});

test("the fleet's page shows each host's health, held work and live tree", async ({ board, host, peer, page }) => {
  peer.addTask("far", { name: "Rebuild the index", status: "active" });
  await peer.start();
  await board.open();
  await page.getByRole("link", { name: "Fleet" }).click();
  const [near, far] = [page.getByRole("region", { name: host.name }), page.getByRole("region", { name: peer.name })];
  await expect(near.locator("[data-health]")).toHaveText("Up");
  await expect(far.locator("[data-health]")).toHaveText("Linked");
  await expect(far).toContainText(/Version \d/);
  await expect(far.locator("[data-held]")).toContainText("Rebuild the index");

  const path = "dispatch/dispatcher";
  await page.request.post(`${peer.url}/api/v1/tree/kill`, { data: { path } });
  await expect(far.locator(`[data-actor="${path}"]`)).toContainText(/1 restart.*killed/);
  await expect(near.locator(`[data-actor="${path}"]`)).toHaveText("dispatcher");
  await expectAccessibleEverywhere(page, "fleet");

  await far.getByRole("button", { name: "Release 1" }).click();
  await expect(far).toContainText("Nothing is held");
  await expect.poll(() => peer.workers().length).toBe(1);
  await peer.crash();
  await expect(far.locator("[data-health]")).toHaveText("Out of reach");

  await page.goBack();
  await expect(board.card("inFlight", "far")).toBeVisible();
});
