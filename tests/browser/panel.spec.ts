import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import fs from "node:fs";
import { join } from "node:path";

import { type Route, expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";

const BODY = String.raw`
The nightly export scans every row. It follows [[kiln]], costs $5 or $6 a night, and knows nothing of [[nowhere]].

## Plan

- [x] Measure the scan, which is $O(n^2)$ &amp; slow
- [ ] Add an index

$$\hat\beta = \frac{\sum_i x_i y_i}{\sum_i x_i^2}$$

${"```"}python
def export(rows):  # one pass
    return [row for row in rows if row.age > 30]
${"```"}

| Run | Minutes |
|---|--:|
| Before | 51 |
| After | 4 |

![Minutes per run](plot.svg)
`;
const PLOT = '<svg xmlns="http://www.w3.org/2000/svg" width="240" height="40"><path d="M0 4 240 36" stroke="gray"/></svg>';

test("a card opens at its own address, with its markdown and its relatives", async ({ board, host, page }) => {
  host.write("project/.felt/data/data.md", "---\nname: Data platform\n---\n");
  host.write("project/.felt/kiln/kiln.md", "---\nname: Storage notes\n---\nSee [the export](data/export).\n");
  host.write("project/.felt/data/export/index/index.md", "---\nname: Choose an index\nstatus: open\n---\n");
  host.write("project/.felt/data/export/plot.svg", PLOT);
  const task = { name: "Speed up the export", status: "closed", outcome: "The export takes 4 minutes instead of 51.", body: BODY };
  host.addTask("data/export", task);
  await board.open();
  const [card, panel] = [board.card("awaitingReview", "data/export"), page.locator("[data-panel]")];
  await card.getByRole("heading").click();
  await expect(page).toHaveURL(/#\/desk\/workstation\/data\/export$/);
  await expect(panel.locator("math")).toHaveCount(2);
  await expect(panel).toContainText("costs $5 or $6 a night");
  await expect(panel).toContainText("& slow");
  await expect(panel.locator("pre .hljs-keyword").first()).toHaveText("def");
  await expect(panel.getByAltText("Minutes per run")).toHaveJSProperty("naturalWidth", 240);
  await expect(panel.getByRole("region", { name: "Inside" })).toContainText("Choose an index");
  await expect(panel.getByRole("region", { name: "Linked from" })).toContainText("Storage notes");
  await expect(panel.getByRole("navigation", { name: "Place in the tree" })).toContainText("Data platform");
  await expectAccessibleEverywhere(page, "overview");

  host.addTask("data/export", { ...task, body: `${BODY}\nWritten while it was open.` });
  await expect(panel).toContainText("Written while it was open.");
  await panel.locator(".prose").getByRole("link", { name: "Storage notes" }).click();
  await expect(panel.getByRole("link", { name: "the export", exact: true })).toHaveAttribute("href", "#/desk/workstation/data/export");
  await page.goBack();
  await panel.getByRole("link", { name: "Runs" }).click();
  await page.goBack();
  await expect(panel).toBeHidden();
  await expect(card).toBeFocused();
  await page.keyboard.press("Enter");
  await page.reload();
  await expect(panel.getByRole("heading", { name: "Speed up the export" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(panel).toBeHidden();

  await page.goto(`${host.url}/#/desk/workstation/no%ZZsuch`);
  await expect(panel.getByRole("alert")).toContainText("No fiber");
  await page.goto(`${host.url}/#/desk/retired/data/export`);
  await expect(panel.getByRole("alert")).toContainText("knows no host called retired");
});

test("a card that changes faster than its daemon answers still shows its text", async ({ board, host, page }) => {
  host.addTask("task", { body: "The brief." });
  const held: Route[] = [];
  await page.context().route("**/fiber/text?*", (route) => void held.push(route));
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  await expect.poll(() => held.length).toBeGreaterThan(0);
  host.addTask("task", { name: "Renamed", body: "The brief." });
  await expect.poll(() => held.length).toBeGreaterThan(1);
  await held[0]?.continue();
  await expect(page.locator("[data-panel] .prose")).toHaveText("The brief.");
});

test("a browser that allows no site data can edit a card, and is told of an upgrade", async ({ board, host, page, context }) => {
  host.addTask("task", { body: "The brief." });
  await page.addInitScript(() => {
    const get = () => {
      throw new DOMException("Access is denied for this document.", "SecurityError");
    };
    Object.defineProperties(window, { localStorage: { get }, sessionStorage: { get } });
  });
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  await page.getByRole("button", { name: "Edit" }).click();
  await page.locator("[name=body]").fill("A better brief.");
  await expect(page.getByRole("alert")).toContainText("cannot keep this");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.locator("[data-panel] .prose")).toHaveText("A better brief.");

  await page.goto(host.url);
  await expect(board.card("drafts", "task")).toBeVisible();
  await host.crash();
  await expect(board.banner("away")).toBeVisible();
  await context.route("**/index.html", (route) => route.fulfill({ body: `<script src="/assets/index-next.js"></script>` }));
  await host.start();
  await expect(board.banner("upgraded")).toBeVisible();
});

test("a drag that ends where it began opens nothing", async ({ board, host, page }) => {
  host.addTask("task");
  await board.open();
  const card = board.card("drafts", "task");
  await board.carry(card, "inFlight");
  await card.getByRole("heading").hover();
  await page.mouse.up();
  expect(await page.evaluate(() => location.hash)).toBe("");
  await card.getByRole("heading").click();
  await expect(page.locator("[data-panel]")).toBeVisible();
});

test("a fiber's text stays text, and its report has no way to the API", async ({ board, host, page }) => {
  const body = [
    "<script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    "[a](javascript:void(0)) [b](JaVa&#83;cript:void(0)) [c](data:text/html,x) [d](//example.com) [e](file:///x) [[constructor]]",
    String.raw`$\href{javascript:void(0)}{f}$ $x^2$`,
    "[web](https://example.com/) [mail](mailto:a@example.com) ![far](https://example.com/a.png)",
    `${">".repeat(20)} deep`,
  ];
  host.addTask("task", { body: body.join("\n\n") });
  const probe = "fetch('/api/v1/state').then(() => 'let in', () => 'kept out').then((word) => (document.body.textContent = `${origin} ${word}`))";
  host.write("project/.felt/task/report.html", `<body><script>${probe}</script>`);
  host.writeSettings("host", { online_reports: true });
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  const prose = page.locator(".prose");
  await expect(prose).toContainText("<script>document.title = 'ran'</script>");
  await expect(prose.locator("msup")).toBeVisible();
  const targets = await prose.locator("[href], [src], script").evaluateAll((all) => all.map((each) => each.getAttribute("href")));
  expect(targets).toEqual(["https://example.com/", "mailto:a@example.com", "https://example.com/a.png"]);

  await page.getByRole("link", { name: "Files" }).click();
  await expect(page.frameLocator("iframe").locator("body")).toHaveText("null kept out");
  await expectAccessibleEverywhere(page, "files");
});

test("a report loads nothing from the network, unless the host allows it", async ({ host, page }) => {
  let requests = 0;
  const server = createServer((_, response) => {
    requests += 1;
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const far = `http://127.0.0.1:${String((server.address() as AddressInfo).port)}/`;
  const probe = `fetch('${far}', { mode: 'no-cors' }).then(() => 'loaded', () => 'blocked')`;
  const parts = `<link rel="stylesheet" href="${far}"><script src="${far}"></script><img src="${far}"><iframe src="${far}"></iframe>`;
  host.write("project/.felt/report.html", `<body>${parts}<p></p><script>onload = async () => document.querySelector('p').append(await ${probe})</script>`);
  const outcome = page.locator("p");
  try {
    await host.start();
    await page.goto(`${host.url}/api/v1/file?path=${host.root}/project/.felt/report.html`);
    await expect(outcome).toHaveText("blocked");
    expect(requests).toBe(0);

    host.writeSettings("host", { online_reports: true });
    await expect(async () => {
      await page.reload();
      await expect(outcome).toHaveText("loaded", { timeout: 2000 });
    }).toPass();
  } finally {
    server.close().closeAllConnections();
  }
});

test("an edit that meets a worker's edit loses neither", async ({ board, host, page }) => {
  const rewrite = (from: string, to: string) => host.write("project/.felt/task/task.md", host.fiberText("task").replace(from, to));
  host.addTask("task", { outcome: "Begun.", body: "Goal\n\nSteps\n\nStatus\n" });
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  const [edit, save] = [page.getByRole("button", { name: "Edit" }), page.getByRole("button", { name: "Save" })];
  const [body, outcome] = [page.locator("[name=body]"), page.locator("[name=outcome]")];
  await edit.click();
  await body.fill("Goal, by me\n\nSteps\n\nStatus");
  await page.getByLabel("Tags").fill("db, urgent");
  await page.getByLabel("Due").fill("2031-05-06");
  rewrite("Status", "Status\nHalf done");
  rewrite("Begun.", "Halfway.");
  await page.keyboard.press("Escape");
  await expect(page).toHaveURL(/#desk$/);
  await expect(body).toBeHidden();
  const uid = "01ARZ3NDEKTSV4RRFFQ69G5FAV";
  rewrite("name:", `id: ${uid}\nname:`);
  await page.goto(`${host.url}/#/desk/workstation/${uid}`);
  await save.click();
  await expect(page.locator(".properties")).toContainText("Due2031-05-06Tagsdb, urgent");
  expect(host.fiberText("task")).toMatch(/Halfway\.[^]*Goal, by me\n\nSteps\n\nStatus\nHalf done\n$/);

  await edit.click();
  await body.fill((await body.inputValue()).replace("Steps", "My steps"));
  await outcome.fill("Mine.");
  rewrite("Steps", "Its steps");
  rewrite("Halfway.", "Its own.");
  const before = host.fiberText("task");
  await save.click();
  await expect(body).toHaveValue(/<<<<<<< your edit\nMy steps\n=======\nIts steps\n>>>>>>> changed meanwhile/);
  await expect(page.locator("[data-clash=outcome]")).toContainText("Its own.");
  await expectAccessibleEverywhere(page, "editor");
  await save.click();
  await expect(page.getByRole("alert")).toContainText("marker lines");
  expect(host.fiberText("task")).toBe(before);
  await body.fill("Both our steps");
  await save.click();
  await expect(edit).toBeVisible();
  expect(host.fiberText("task")).toMatch(/Mine\.[^]*Both our steps\n$/);

  await edit.click();
  await body.fill("Words worth keeping");
  fs.rmSync(join(host.root, "project/.felt/task"), { recursive: true });
  await save.click();
  await expect(page.locator(".editor [role=alert]")).toBeVisible();
  await expect(body).toHaveValue("Words worth keeping");
});

test("earlier runs show their endings, commits, diffs and sent files", async ({ board, host, page }) => {
  host.addTask("task", { agent: "committer" });
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  const panel = page.locator("[data-panel]");
  await panel.getByRole("button", { name: "Start" }).click();
  await panel.getByRole("link", { name: "Runs" }).click();
  const crashed = panel.locator("[data-run=crashed]");
  await expect(crashed).toContainText("exit status 3");
  await expect(panel.locator("[data-run=running]")).toBeVisible();
  await crashed.getByText("Start the notes").click();
  await expect(crashed.locator("[data-sign='+']")).toHaveText(["one", "two"]);
  await expectAccessibleEverywhere(page, "runs");
  for (const sha of ["HEAD", "", "--output=x"]) expect((await fetch(`${host.url}/api/v1/commits/diff?sha=${sha}`)).status).toBe(404);

  await panel.getByRole("link", { name: "Files" }).click();
  await expect(panel.getByRole("region", { name: "The file" })).toContainText("two");
});

test("the agent and its effort are chosen in the panel", async ({ board, host, page }) => {
  const agent = (id: string, levels: string[]) => ({ id, cli: "script", wrapper: "false", effort_levels: levels });
  host.writeSettings("agents", { version: 1, builtins: "restrict", agents: [agent("idler", []), agent("deep", ["low", "high"])] });
  host.addTask("task");
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  await page.getByLabel("Agent").selectOption("deep");
  await expect.poll(() => host.fiberText("task")).toContain("agent: deep");
  await page.getByLabel("Effort").selectOption("high");
  await expect.poll(() => host.fiberText("task")).toContain("effort: high");
  await page.getByLabel("Agent").selectOption("idler");
  await expect.poll(() => host.fiberText("task")).not.toContain("effort");
  await expect(page.getByLabel("Agent")).toHaveValue("idler");
});

test("a link's fragment leads to its heading", async ({ board, host, page }) => {
  const filler = "A paragraph.\n\n".repeat(80);
  host.addTask("guide", { body: `## First steps\n\n${filler}## What's left\n\n[Back up](#first-steps)\n\n${filler}` });
  host.addTask("task", { body: "See [[guide#What's left|the rest]]." });
  await board.open();
  await board.card("drafts", "task").getByRole("heading").click();
  await page.getByRole("link", { name: "the rest" }).click();
  await expect(page.getByRole("heading", { name: "What's left" })).toBeInViewport();
  await page.getByRole("link", { name: "Back up" }).click();
  await expect(page.getByRole("heading", { name: "First steps" })).toBeInViewport();
});
