/** Prints what each view and each tab of a card costs to open, on the survey's four hosts. It judges nothing. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { type Browser, test } from "@playwright/test";

import { BIN_DIR } from "./host.ts";

const FIBERS = Number(process.env.FIBERS ?? 10_000);
const HOSTS = [[100, 7], [FIBERS, 7], [FIBERS * 10, 7], [100, 365]] as const;

const source = (path: string) => fs.readFileSync(join(import.meta.dirname, "../../board/web/src", path), "utf8");
const views = source("views.ts").match(/(?<=hash: ")#\w+/g) ?? [];
const tabs = /const TABS = .*/.exec(source("panel/Panel.tsx"))?.[0].match(/\w*(?="?: ")/g) ?? [];
const ADDRESSES = [...views, ...new Set(tabs.map((tab) => `#/desk/testhost/${tab === "terminal" ? "worker" : "subject"}?${tab}`))];

/** In a new browser context: the main thread's CPU time, the time of the page's last change, and its longest task. */
async function open(browser: Browser, address: string) {
  const page = await browser.newPage();
  await page.addInitScript(() => {
    new MutationObserver(() => performance.mark("changed")).observe(document, { childList: true, subtree: true });
    const note = ({ duration }: PerformanceEntry) => performance.measure("long", { start: 0, duration });
    new PerformanceObserver((list) => list.getEntries().forEach(note)).observe({ type: "longtask" });
  });
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  await page.goto(address);
  await page.locator("[data-connection=live]").waitFor();
  // A view asks for its data once it has its code, which it asks for once it is shown.
  const entries = () => page.evaluate(() => performance.getEntries().length);
  for (let [before, now] = [0, await entries()]; before !== now; [before, now] = [now, await entries()]) await page.waitForTimeout(300);
  const { metrics } = await tools.send("Performance.getMetrics");
  const times = await page.evaluate(() => ({
    clock: performance.getEntriesByName("changed").at(-1)?.startTime ?? NaN,
    longest: Math.max(0, ...performance.getEntriesByName("long").map(({ duration }) => duration)),
  }));
  await page.close();
  return { cpu: 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN), ...times };
}

test("every view", async ({ browser }) => {
  test.setTimeout(0);
  const rows = ADDRESSES.map((address) => ({ address, costs: [] as Awaited<ReturnType<typeof open>>[] }));
  for (const [fibers, days] of HOSTS) {
    const host = spawn(join(BIN_DIR, "../debug/bench"), ["survey", `--fibers=${fibers}`, `--serve=${days}`], { stdio: ["pipe", "pipe", "inherit"] });
    for await (const line of createInterface(host.stdout)) {
      for (const { address, costs } of rows) costs.push(await open(browser, `${line.split(" ")[0] ?? ""}/${address}`));
      host.stdin.end();
    }
    if (host.exitCode === null) await once(host, "exit");
  }
  const growths = ({ costs }: (typeof rows)[number]) => [[0, 1], [1, 2], [0, 3]].map(([from = 0, to = 0]) => (costs[to]?.cpu ?? NaN) / (costs[from]?.cpu ?? NaN));
  console.log("\nOpening each view, worst first (ms of the main thread's CPU, then to the last change, then of any task over 50; growth of the first)\n");
  console.log(`| View | 100 fibers | ${FIBERS} | ${FIBERS * 10} | 100, a year | To ${FIBERS} | To ${FIBERS * 10} | To a year |\n${"|---".repeat(8)}|`);
  for (const row of rows.sort((a, b) => Math.max(...growths(b)) - Math.max(...growths(a)))) {
    const costs = row.costs.map(({ cpu, clock, longest }) => `${cpu.toFixed(0)} (${clock.toFixed(0)}${longest > 0 ? `, ${longest.toFixed(0)}` : ""})`);
    console.log(`| \`${row.address}\` | ${[...costs, ...growths(row).map((growth) => growth.toFixed(1))].join(" | ")} |`);
  }
});
