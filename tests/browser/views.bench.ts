/** Prints what each view and each tab of a card costs to open, on hosts like the survey's. It judges nothing. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { type Browser, type Request, test } from "@playwright/test";

import { BIN_DIR } from "./host.ts";

/** Each is a number of fibers and of days of history. Growth is from the first. */
const HOSTS = (process.env.HOSTS ?? "100:7 10000:7 100:365").split(" ").map((host) => host.split(":"));
/** A page is taken to be complete once nothing has happened for this long, or after so many such waits. */
const QUIET_MS = 200;
const MOST_WAITS = 25;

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
  const requests = new Set<Request>();
  page.on("request", (request) => requests.add(request));
  page.on("requestfinished", (request) => requests.delete(request));
  page.on("requestfailed", (request) => requests.delete(request));
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  await page.goto(address);
  await page.locator("[data-connection=live]").waitFor();
  // A view asks for its data once it has its code, which it asks for once it is shown.
  const entries = () => page.evaluate(() => performance.getEntries().length);
  let isSettled = false;
  for (let waits = 0; !isSettled && waits < MOST_WAITS; waits++) {
    const before = await entries();
    await page.waitForTimeout(QUIET_MS);
    isSettled = requests.size === 0 && before === (await entries());
  }
  const { metrics } = await tools.send("Performance.getMetrics");
  const times = await page.evaluate(() => ({
    clock: performance.getEntriesByName("changed").at(-1)?.startTime ?? NaN,
    longest: Math.max(0, ...performance.getEntriesByName("long").map(({ duration }) => duration)),
  }));
  await page.close();
  return { cpu: 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN), isSettled, ...times };
}

test("every view", async ({ browser }) => {
  test.setTimeout(0);
  const firsts = new Map<string, number>();
  for (const [fibers = "", days = ""] of HOSTS) {
    console.log(`\nOpening each view with ${fibers} fibers and ${days} days of history (ms)\n`);
    const host = spawn(join(BIN_DIR, "../debug/bench"), ["survey", `--fibers=${fibers}`, `--serve=${days}`], { stdio: ["pipe", "pipe", "inherit"] });
    const exit = once(host, "exit");
    const failure = exit.then(() => Promise.reject(new Error("the host ended before it gave its address")));
    const [line] = (await Promise.race([once(createInterface(host.stdout), "line"), failure])) as [string];
    console.log(`| View | The main thread's CPU | Its growth | To the last change | The longest task, if over 50 |\n${"|---".repeat(5)}|`);
    try {
      for (const address of ADDRESSES) {
        const { cpu, clock, longest, isSettled } = await open(browser, `${line.split(" ")[0] ?? ""}/${address}`);
        const first = firsts.get(address) ?? cpu;
        firsts.set(address, first);
        const cells = [cpu.toFixed(0), (cpu / first).toFixed(1), isSettled ? clock.toFixed(0) : "It kept changing", longest > 0 ? longest.toFixed(0) : ""];
        console.log(`| \`${address}\` | ${cells.join(" | ")} |`);
      }
    } finally {
      host.stdin.end();
      await exit;
    }
  }
});
