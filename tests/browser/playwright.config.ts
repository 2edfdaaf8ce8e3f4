import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { delimiter, join } from "node:path";

import { defineConfig } from "@playwright/test";

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const onMacOs = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
  const found = process.env.CHROMIUM ?? [...onPath, ...onMacOs].find((path) => existsSync(path));
  if (!found) throw new Error("Chromium is not on PATH; install it, or name it in CHROMIUM");
  return found;
}

export default defineConfig({
  fullyParallel: true,
  // A test spends much of its time waiting.
  workers: Math.ceil(availableParallelism() / 2) + 2,
  forbidOnly: true,
  reporter: "list",
  retries: Number(process.env.TEST_RETRIES ?? 0),
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { viewport: { width: 1440, height: 900 }, launchOptions: { executablePath: findChromium() } },
});
