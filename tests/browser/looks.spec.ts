import { expect } from "@playwright/test";

import { expectAccessible } from "./accessible.ts";
import { test } from "./fixtures.ts";

for (const colorScheme of ["light", "dark"] as const) {
  for (const width of [1440, 390]) {
    test.describe(`${colorScheme} at ${width} pixels`, () => {
      test.use({ colorScheme, viewport: { width, height: 900 }, hasTouch: width < 500 });

      test("the board fits, and axe finds nothing", async ({ board, host, page }) => {
        host.addTask("held", { status: "active" });
        host.addTask("draft", { name: "W".repeat(300), agent: "nobody" });
        host.addTask("review", { status: "closed", outcome: "A long outcome, with `code`. ".repeat(30) });
        await board.open();
        host.addTask("running", { status: "active" });
        host.addTask("crashing", { status: "active", agent: "crasher" });
        host.write("home/.config/shuttle/host.json", "{");
        await board.card("drafts", "draft").getByRole("button", { name: "Start" }).click();
        await board.card("inFlight", "running").getByRole("button", { name: "More" }).click();
        for (const shown of ["[data-crash]", "[data-problem]", "[data-notice=refused]"]) await expect(page.locator(shown)).toBeAttached();
        await expectAccessible(page);

        await host.crash();
        await expect(board.banner("away")).toBeVisible();
        await expectAccessible(page);
        await page.keyboard.press("?");
        await expect(page.getByRole("dialog")).toContainText("Accept");
        await expectAccessible(page);
      });
    });
  }
}

test("an empty board says how to begin", async ({ board, host, page }) => {
  host.writeSettings("stores", []);
  await board.open();
  await expect(board.banner("welcome")).toContainText("shuttle up");
  await expect(board.column("drafts")).toContainText("shuttle install");
  await expectAccessible(page);
});
