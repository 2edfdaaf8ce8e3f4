import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";

test.use({ timezoneId: "Europe/Paris", locale: "en-GB" });

test("one line makes a draft, or starts a worker, and a name can be used twice", async ({ board, host, page }) => {
  await board.open();
  const line = page.getByRole("textbox", { name: "Task" });
  await page.keyboard.press("c");
  await line.fill("Mend the <b>café</b>: now");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "New task" }).click();
  await page.getByLabel("Agent").selectOption("idler");
  await line.press("Enter");
  await expect(board.column("drafts").getByRole("heading", { level: 3 })).toHaveText("Mend the <b>café</b>: now");
  expect(host.workers()).toEqual([]);

  for (const id of ["task", "task-2"]) {
    await expect(line).toBeHidden();
    await page.keyboard.press("c");
    await line.fill("整理");
    await expect(page.getByLabel("Agent")).toHaveValue("idler");
    await expect(page.getByRole("dialog").getByRole("button", { name: "Start" })).toBeEnabled();
    await line.press("Control+Enter");
    await expect(board.card("inFlight", id)).toHaveAttribute("data-reason", "running");
  }
  expect(host.workers()).toHaveLength(2);
});

test("a schedule is shown in words with its next runs, and a bad one is refused", async ({ board, host, page }) => {
  await board.open();
  await page.keyboard.press("c");
  await page.getByRole("textbox", { name: "Task" }).fill("Triage");
  await page.getByLabel("Agent").selectOption("idler");
  await page.getByLabel("Repeat").selectOption("Weekdays");
  const preview = page.locator("[data-schedule]");
  await expect(preview).toContainText(/At 09:00, on weekdays\.Next: (.*9:00){3} \(Europe\/Paris\)/);
  await expectAccessibleEverywhere(page, "capture");

  await page.getByLabel("Cron expression").fill("0 25 * * *");
  await expect(preview).toContainText("from 0 to 23");
  await page.getByRole("button", { name: "Schedule" }).click();
  await expect(page.getByRole("alert")).toContainText("from 0 to 23");
  await page.getByLabel("Cron expression").fill("0 9 1 1 *");
  await page.getByRole("button", { name: "Schedule" }).click();
  await page.getByRole("link", { name: "Roles" }).click();
  await expect(board.card("scheduled", "triage")).toContainText("Next run");
  expect(host.fiberText("triage")).toContain("Europe/Paris");
  expect(host.workers()).toEqual([]);
});

test("another host's agents are offered, and Codex defaults to the app", async ({ board, peer, page }) => {
  const coder = { id: "coder", cli: "codex", wrapper: "false", effort_levels: ["low", "high"] };
  peer.writeSettings("agents", { version: 1, builtins: "restrict", agents: [coder] });
  await peer.start();
  await board.open();
  await page.keyboard.press("c");
  await page.getByRole("textbox", { name: "Task" }).fill("Profile it");
  await expect(page.getByLabel("Agent")).toBeVisible();
  await expect(page.getByLabel("Surface")).toBeHidden();
  await page.getByRole("combobox", { name: "Host" }).selectOption(peer.name);
  await page.getByLabel("Effort").selectOption("high");
  await expect(page.getByLabel("Surface")).toHaveValue("app");
  await page.getByRole("button", { name: "Save as draft" }).click();
  await expect(board.card("drafts", "profile-it").locator("[data-host]")).toHaveText(peer.name);
  for (const line of ["agent: coder", "effort: high", "surface: app", "host: cluster"]) expect(peer.fiberText("profile-it")).toContain(line);
});
