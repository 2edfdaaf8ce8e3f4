/** The browser's half of `tests/it/main_job.rs`, which runs the daemon and the agent. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "@playwright/test";

const { BOARD_URL = "", CUES = "" } = process.env;

test("the card crosses the board with no reload", async ({ page }) => {
  const card = (column: string) => page.locator(`[data-column=${column}] [data-card=greeting]`);
  const cue = (name: string) => writeFileSync(join(CUES, name), "");

  await page.goto(BOARD_URL);
  await expect(card("drafts")).toBeVisible();
  cue("seen-draft");
  await expect(card("inFlight")).toHaveAttribute("data-reason", "running");
  cue("seen-running");
  await expect(card("inFlight").getByRole("heading")).toHaveText("Written, but not checked.");
  cue("seen-handoff");
  await expect(card("awaitingReview").getByRole("heading")).toHaveText("The file says hello.");
});
