import fs from "node:fs";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";

test("stores, projects and remotes are checked, and then in force", async ({ board, host, peer, page }) => {
  host.writeSettings("stores", []);
  host.writeSettings("remotes", { defaults: { discover: false }, remotes: [] });
  host.addTask("near");
  peer.addTask("far");
  await peer.start();
  await board.open();
  await page.getByRole("link", { name: "Settings" }).click();
  const group = (name: string) => page.getByRole("region", { name });
  const add = async (name: string, ...values: string[]) => {
    for (const [index, value] of values.entries()) await group(name).getByRole("textbox").nth(index).fill(value);
    await group(name).getByRole("button", { name: "Add" }).click();
  };

  await add("Stores", join(host.root, "nowhere"));
  await expect(group("Stores").getByRole("alert")).toContainText("not the absolute path of a directory");
  await add("Stores", join(host.root, "project"));
  await add("Projects", "~");
  await expect(group("Projects").getByRole("button", { name: "Remove" })).toBeVisible();
  await add("Remotes", peer.name, peer.url);
  await expect(group("Remotes")).toContainText(peer.url);
  await expectAccessibleEverywhere(page, "settings");
  await page.goBack();
  await expect(board.column("drafts").locator("[data-card]")).toHaveCount(2);

  await page.goForward();
  await page.getByLabel("Settings of").selectOption(peer.name);
  await add("Projects", "~");
  await expect(group("Projects").getByRole("button", { name: `Remove ${join(peer.root, "home")}` })).toBeVisible();
  await page.getByLabel("Settings of").selectOption(host.name);
  for (const name of ["Remotes", "Stores"]) {
    await group(name).getByRole("button", { name: "Remove" }).click();
    await group(name).getByRole("button", { name: "Really remove" }).click();
    await expect(group(name).getByRole("button", { name: "remove" })).toBeHidden();
  }
  await page.goBack();
  await expect(board.column("drafts").locator("[data-count]")).toHaveText("0");
});

test("a file is saved only if it loads, and nobody else has changed it", async ({ board, host, page }) => {
  const registry = (id: string) => ({ version: 1, builtins: "restrict", agents: [{ id, cli: "codex", wrapper: "false", effort_levels: ["low", "high"] }] });
  const onDisk = () => fs.readFileSync(join(host.root, "home/.config/shuttle/agents.json"), "utf8");
  await board.open();
  await page.goto(`${host.url}/#settings`);
  const agents = page.getByRole("region", { name: "Agents" });
  const press = (name: string) => agents.getByRole("button", { name }).click();
  const before = onDisk();

  await press("Edit file");
  await agents.getByRole("textbox").fill("{");
  await press("Save");
  await expect(agents.getByRole("alert")).toBeVisible();
  expect(onDisk()).toBe(before);
  await agents.getByRole("textbox").fill(JSON.stringify(registry("mine")));
  await press("Save");
  await agents.locator("[data-agent=mine]").getByLabel("Effort").selectOption("high");
  await expect.poll(onDisk).toContain("overrides");

  await press("Edit file");
  host.writeSettings("agents", registry("theirs"));
  await press("Save");
  await expect(agents.getByRole("alert")).toContainText("changed");
  expect(onDisk()).toContain("theirs");
});
