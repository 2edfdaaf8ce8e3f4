import fs from "node:fs";
import { join } from "node:path";

import { type Page, expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";
import { type Host, type Task, dayFromNow } from "./host.ts";

const FAR = "01K5ZQ3D9W8M2V7T4R6N0B1XYC";

const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const after = (name: string, ...ids: string[]): Task => ({ name, status: "active", keys: `depends_on: [${ids.join(", ")}]`, rules: { wait_for: "accepted" } });

/** Half-hour runs that ended at noon, each with a tenth of its tokens as output. */
function recordRuns(host: Host, runs: [daysAgo: number, fiber: string, agent: string, tokens: number][]) {
  const lines = runs.map(([daysAgo, fiber, agent, tokens], index) => {
    const ended_at = new Date(`${dayFromNow(-daysAgo)}T12:00`).getTime();
    const times = { started_at: ended_at - 1_800_000, ended_at, ending: "closed", resumed: false };
    const counts = { input: tokens * 0.9, output: tokens * 0.1, cache_read: 0, cache_write: 0 };
    return `${JSON.stringify({ run: `run${index}`, fiber, uid: fiber, host: host.name, agent, harness: "claude", surface: "cli", ...times, tokens: counts })}\n`;
  });
  host.write("home/.shuttle/runs.jsonl", lines.join(""));
}

test("Plan draws the chains, and lists what would start in order and what holds the rest", async ({ board, host, peer, page }) => {
  host.writeSettings("host", { max_workers: 1 });
  await peer.start();
  await board.open();
  await page.getByRole("link", { name: "Plan" }).click();
  await expect(page.locator("[data-lesson]")).toContainText("Nothing is armed");
  await expectAccessibleEverywhere(page, "plan-empty");
  await page.setViewportSize({ width: 870, height: 900 });
  for (const each of [page.getByRole("link", { name: "Settings" }), page.getByRole("button", { name: "New task" })]) await expect(each).toBeInViewport({ ratio: 0.99 });

  host.addTask("design", { name: "Design the <b>tables</b>", status: "closed", keys: "tempered: true" });
  host.addTask("schema", after("Migrate the schema", "design"));
  await expect(region(page, "Running")).toContainText("Migrate the schema");
  host.addTask("api", after("Serve the new fields", "schema"));
  host.addTask("page", after("Show them on the account page", "schema"));
  host.addTask("release", after("Release 3.0", "api", "page", "design"));
  host.addTask("urgent", { name: "Mend the login", status: "active", rules: { priority: 5 } });
  host.addTask("orphan", after("Announce it", "nowhere"));
  host.addTask("hen", after("Update the client", "egg"));
  host.addTask("egg", after("Update the server", "hen"));
  peer.addTask("far", { name: "Rebuild the index", status: "active", keys: `id: ${FAR}` });
  host.addTask("search", { ...after("Switch search to it", FAR), rules: { wait_for: "closed", priority: -1 } });

  const line = region(page, "In line").locator("[data-step]");
  await expect(line).toHaveText([/^1Mend the login.*Priority 5.*Queued/, /^2/, /^3/, /^4Switch/, /^5Release 3.0/]);
  await expect(region(page, "Running").locator("[data-step=far]")).toContainText("cluster");
  await expect(region(page, "Held").locator("[data-step=orphan]")).toHaveAttribute("data-reason", "prerequisite_missing");
  const edges = { "design schema": "met", "schema api": "unmet", "design release": "met", "far search": "unmet", "nowhere orphan": "broken", "hen egg": "broken", "egg hen": "broken" };
  for (const [edge, state] of Object.entries(edges)) await expect(page.locator(`[data-edge="${edge}"]`)).toHaveAttribute("data-state", state);
  await expect(page.locator("[data-node=far]")).toContainText("Running · cluster");
  await expect(page.locator("[data-node=design]")).toContainText("Design the <b>tables</b>");

  const boxes = await page.locator("[data-node]").evaluateAll((nodes) => nodes.map((node) => ({ id: node.dataset.node, ...(node.getBoundingClientRect().toJSON() as Record<"left" | "right" | "top" | "bottom", number>) })));
  const lefts = ["design", "schema", "api", "release"].map((id) => boxes.find((box) => box.id === id)?.left ?? NaN);
  expect(lefts).toEqual([...new Set(lefts)].sort((a, b) => a - b));
  expect(boxes.filter((a) => boxes.some((b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))).toEqual([]);
  await expectAccessibleEverywhere(page, "plan");

  await page.locator("[data-node=api]").click();
  await expect(page.locator("[data-panel] h2")).toHaveText("Serve the new fields");
  await page.keyboard.press("Escape");
  await peer.crash();
  await expect(page.locator("[data-silent]")).toContainText("cluster");
});

test("Plan draws the head of a long chain, and lists all of it", async ({ board, host, page }) => {
  host.addTask("t0");
  for (let index = 1; index <= 200; index++) host.addTask(`t${index}`, after(`Step ${index}`, `t${index - 1}`));
  await board.open();
  await page.goto(`${host.url}/#plan`);
  await expect(page.locator("[data-node]")).toHaveCount(150);
  await expect(page.locator("[data-node=t0]")).toContainText("A draft");
  await page.getByRole("button", { name: "Show more of 200 tasks" }).click();
  await expect(page.locator("[data-step]")).toHaveCount(120);
});

test("Usage sums the fleet's runs, and shows money only once prices are set", async ({ board, host, peer, page }) => {
  host.addTask("export", { name: "Speed up the export" });
  recordRuns(host, [[20, "gone", "idler", 9e6], [5, "export", "idler", 1e6], [4, "docs", "finisher", 5e5], [2, "export", "idler", 2e6], [2, "docs", "finisher", 1e6], [1, "export", "idler", 1e6]]);
  recordRuns(peer, [[3, "index", "asker", 1e6], [2, "index", "idler", 5e5]]);
  host.writeSettings("host", { daily_budget: "20M tokens, 8h" });
  await peer.start();
  await board.open();
  await page.getByRole("link", { name: "Usage" }).click();
  await expect(page.locator("[data-measure]")).toHaveText(["Tokens 7M", "Time 3h 30m", "Runs 7"]);
  await expect(page.locator(`[data-bar="${dayFromNow(-2)}"]`)).toHaveAccessibleName(/3\.5M\sidler 2\.5M\sfinisher 1M/);
  await expect(region(page, "By agent").locator("[data-line=idler]")).toContainText("4.5M");
  await expect(region(page, "By host").locator("[data-line=cluster]")).toContainText("1.5M");
  await expect(region(page, "By task").getByRole("rowheader").first()).toContainText("Speed up the export");
  await expect(page.locator("[data-budget=workstation]")).toContainText("0 of 20M");

  await page.getByRole("link", { name: "set your prices" }).click();
  const prices = region(page, "Prices");
  await expect(prices).toBeInViewport();
  for (const [name, value] of Object.entries({ Agent: "idler", Input: "5", Output: "25" })) await prices.getByRole("textbox", { name }).fill(value);
  await prices.getByRole("button", { name: "Add" }).click();
  await expect(prices.locator("[data-price=idler]")).toContainText("Input 5 · Output 25");
  await expectAccessibleEverywhere(page, "prices");
  await page.goBack();
  // 4M tokens here, at 0.9 × 5 + 0.1 × 25 a million. The other host has no prices.
  await expect(page.locator("[data-measure=cost]")).toHaveText("Cost 28.00+");
  await expectAccessibleEverywhere(page, "usage");

  await page.locator("[data-measure=cost]").click();
  await page.getByRole("link", { name: "30 days" }).click();
  await expect(page).toHaveURL(/#usage:30d:cost$/);
  await expect(page.locator("[data-bar]")).toHaveCount(30);
  await expect(page.locator("[data-line=gone]")).toContainText("63.00");
  await expectAccessibleEverywhere(page, "usage-month");
});

test("Usage and the digest say what they are for while nothing has run", async ({ board, host, page }) => {
  await board.open();
  await page.getByRole("link", { name: "Digest" }).click();
  await expect(page.locator("[data-lesson]")).toContainText("Nothing finished or failed");
  await expectAccessibleEverywhere(page, "digest-empty");
  await page.goto(`${host.url}/#usage:nonsense:cost`);
  await expect(page.locator("[data-lesson]")).toContainText("Nothing ran in this period");
  await expectAccessibleEverywhere(page, "usage-empty");
});

test("after an absence the desk says what happened in the fleet, once", async ({ board, host, peer, page }) => {
  await peer.start();
  await board.open();
  host.write("project/go", "");
  host.addTask("export", { name: "Speed up the export", status: "active", agent: "finisher" });
  host.addTask("keys", { name: "Rotate the keys", status: "closed", outcome: "Blocked: which <b>vault</b> holds them?" });
  peer.addTask("cache", { name: "Warm the cache", status: "active", agent: "crasher" });
  await expect(board.card("awaitingReview", "export")).toHaveAttribute("data-reason", "closed");
  await expect(board.card("inFlight", "cache")).toContainText("no space left");
  await expect(board.banner("return")).toBeHidden();

  await page.evaluate(() => localStorage.setItem("seen-at", String(Date.now() - 8 * 3_600_000)));
  await page.reload();
  await expect(board.banner("return")).toContainText(/1 needs a decision.*1 failed.*1 finished.*\d runs/);
  await expectAccessibleEverywhere(page, "return");
  await page.reload();
  await board.banner("return").getByRole("link", { name: "Read" }).click();
  await expect(page).toHaveURL(/#digest:\d{4}-/);
  await expect(region(page, "Needs a decision")).toContainText("Blocked: which <b>vault</b> holds them?");
  await expect(region(page, "Failed")).toContainText(/Warm the cache.*cluster/);
  await expect(region(page, "Finished")).toContainText(/Awaits review.*4 minutes instead of 51/);
  await expectAccessibleEverywhere(page, "digest");

  await page.locator("[data-notice=export]").click();
  await page.locator("[data-panel]").getByRole("button", { name: "Accept" }).first().click();
  await expect(page.locator("[data-notice=export]")).toContainText("Accepted");
  await page.goto(host.url);
  await expect(board.card("awaitingReview", "keys")).toBeVisible();
  await expect(board.banner("return")).toBeHidden();
});

test("a limit is checked, saved and in force, and what cannot be read lifts none", async ({ board, host, peer, page }) => {
  const onDisk = (of = host) => JSON.parse(fs.readFileSync(join(of.root, "home/.config/shuttle/host.json"), "utf8")) as unknown;
  const set = async (name: string, value: string) => {
    await page.getByRole("textbox", { name, exact: true }).fill(value);
    await page.keyboard.press("Enter");
  };
  host.writeSettings("host", { max_in_review: 1 });
  peer.writeSettings("host", {});
  host.addTask("done", { status: "closed" });
  await peer.start();
  await board.open();
  host.addTask("next", { status: "active" });
  await expect(board.card("inFlight", "next")).toHaveAttribute("data-reason", "review_backlog");
  await page.goto(`${host.url}/#settings:limits`);
  const limits = region(page, "Limits");

  await set("Review pause", "two");
  await expect(limits.getByRole("alert")).toHaveText('"two" is not a whole number, 0 or more.');
  await set("Daily budget", "plenty");
  await expect(limits.getByRole("alert")).toHaveCount(2);
  expect(onDisk()).toEqual({ max_in_review: 1 });
  await set("Review pause", "");
  await expect.poll(() => host.workers().length).toBe(1);

  await set("Daily budget", "20M tokens, 8h");
  await set("Workers for each agent", "3");
  await expect(limits.getByRole("button", { name: "Save" })).toHaveCount(0);
  await expect(page.getByRole("textbox", { name: "Daily budget" })).toHaveValue("20M tokens, 8h");
  // The page has not seen this cap, and must not drop it.
  host.shuttle(["limits", "max_workers_per_agent", "2", "--for", "asker"]);
  await page.getByLabel("The agent to cap").fill("idler");
  await set("Workers for that agent", "1");
  await expect(page.getByRole("textbox", { name: "idler" })).toHaveValue("1");
  await set("Hours", "22:00-07:00");
  await set("Command", "tee -a events");
  const expected = { daily_budget: "20M tokens, 8h", hours: "22:00-07:00", max_workers_per_agent: { "*": 3, asker: 2, idler: 1 }, notify_command: "tee -a events" };
  await expect.poll(onDisk).toEqual(expected);
  await set("Workers at once", "-1");
  await expect(limits.getByRole("alert")).toBeVisible();
  await expectAccessibleEverywhere(page, "limits");

  await page.getByLabel("Settings of").selectOption(peer.name);
  await set("Workers at once", "4");
  await expect.poll(() => onDisk(peer)).toEqual({ max_workers: 4 });
  expect(onDisk()).toEqual(expected);
});
