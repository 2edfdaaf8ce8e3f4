import { expect } from "@playwright/test";

import { test as base } from "./fixtures.ts";
import { Host } from "./host.ts";

const test = base.extend<{ peer: Host }>({
  peer: async ({ host }, use) => {
    const peer = await Host.create("cluster");
    host.writeSettings("remotes", { defaults: { discover: false }, remotes: [{ name: peer.name, url: peer.url }] });
    await use(peer);
    await peer.dispose();
  },
});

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
