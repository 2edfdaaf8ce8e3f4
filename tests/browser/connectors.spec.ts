import { createHmac } from "node:crypto";
import { once } from "node:events";
import { type RequestListener, createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";

import { expect } from "@playwright/test";

import { expectAccessibleEverywhere } from "./accessible.ts";
import { test } from "./fixtures.ts";
import type { Host } from "./host.ts";

const SECRET = "a secret of some length";

const ingressOf = (host: Host) => join(host.root, "ingress.sock");

/** Stands in for a service, and gives its address. */
async function serve(answer: RequestListener): Promise<string> {
  const server = createServer(answer).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function addWebhook(host: Host, name: string, ...flags: string[]) {
  host.shuttle(["connector", "add", "webhook", name, "--to", "operator", "--secret-file", "-", ...flags], SECRET);
}

function ingest(host: Host, user: string, content: string): Promise<{ status?: number; id?: string }> {
  const body = JSON.stringify({ schema: "transit.ingest/1", event_key: content, conversation_id: "main", user, content });
  const now = String(Math.floor(Date.now() / 1_000));
  const headers = { "Transit-Timestamp": now, "Transit-Signature": `v1=${createHmac("sha256", SECRET).update(`${now}.${body}`).digest("hex")}` };
  return new Promise((resolve, reject) => {
    const asking = request({ socketPath: ingressOf(host), method: "POST", path: "/ingest/ci", headers }, (response) => {
      json(response).then((answer) => resolve({ status: response.statusCode, id: (answer as { delivery_id?: string }).delivery_id }), reject);
    });
    asking.on("error", reject).end(body);
  });
}

function reply(host: Host, delivery_id: string | undefined, message: string) {
  const frames = [
    { id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } } },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/call", params: { name: "chat_reply", arguments: { delivery_id, conversation_id: "main", message } } },
  ];
  expect(host.shuttle(["mcp"], frames.map((frame) => `${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`).join(""))).toContain("duplicate");
}

test("a connector's ledger follows an event to its reply, and the connector can be paused", async ({ board, host, page }) => {
  let status = 403;
  const receiver = await serve((_, response) => response.writeHead(status).end());
  host.writeSettings("mesh", { ingress: `unix://${ingressOf(host)}` });
  await board.open();
  await page.getByRole("link", { name: "Connectors" }).click();
  await expect(page.locator("[data-lesson]")).toContainText("shuttle connector add");
  await expectAccessibleEverywhere(page, "connectors-empty");

  addWebhook(host, "ci", "--url", `${receiver}/replies`);
  addWebhook(host, "deploys");
  await expect(page.locator("[data-health]")).toHaveText("Running");
  await expect(page.getByText("No event yet")).toBeVisible();
  const { id } = await ingest(host, "builds", "The build of <b>main</b> broke");
  await ingest(host, "coverage", "Coverage fell to 81%");
  await expect(page.locator("[data-event]")).toContainText(["Coverage fell", "The build of <b>main</b> broke"]);

  reply(host, id, "A test read the clock. It is mended.");
  await expect(page.locator("[data-posting=failed]")).toContainText("403");
  await expectAccessibleEverywhere(page, "connectors");
  status = 200;
  await page.getByRole("button", { name: "Post again" }).click();
  await expect(page.locator("[data-posting=posted]")).toContainText("It is mended");

  await page.getByRole("button", { name: "Pause" }).click();
  await expect(page.locator("[data-health]")).toHaveText("Paused");
  expect((await ingest(host, "builds", "Again")).status).toBe(503);
  await page.getByRole("button", { name: "Resume" }).click();
  await expect(page.locator("[data-health]")).toHaveText("Running");
  expect((await ingest(host, "builds", "Again")).status).toBe(202);
});

test("an unwell connector on any host gives its cause and remedy", async ({ board, host, peer, page }) => {
  const telegram = await serve((_, response) => response.writeHead(401).end(JSON.stringify({ ok: false, error_code: 401, description: "Unauthorized" })));
  await peer.start();
  await board.open();
  addWebhook(peer, "alerts");
  host.write("home/.shuttle/connectors/phone.json", JSON.stringify({ version: 1, token: "1:revoked" }));
  host.writeSettings("connectors", { version: 1, connectors: { phone: { kind: "telegram", host: host.name, to: "operator", allow: ["1"], url: telegram } } });
  await page.goto(`${host.url}/#connectors`);
  await expect(page.locator("[data-remedy]")).toContainText("shuttle connector login phone on workstation");
  await expect(page.locator("[data-health]")).toHaveText("Stopped");
  await expect(page.locator("[data-connector]")).toHaveCount(2);
  await expectAccessibleEverywhere(page, "connectors-unwell");

  await page.locator("[data-connector=alerts]").click();
  await expect(page).toHaveURL(/#connectors:cluster:alerts$/);
  await expect(page.locator("[data-remedy]")).toContainText(/The ingress is off.*connector ingress.*on cluster/);
  await page.getByRole("button", { name: "Pause" }).click();
  await expect(page.locator("[data-health]")).toHaveText("Paused");
  expect(peer.shuttle(["connector", "list"])).toContain("paused");
  await peer.crash();
  await expect(page.locator("[data-silent]")).toContainText("cluster");
  await expect(page.getByRole("button", { name: "Resume" })).toBeDisabled();
});
