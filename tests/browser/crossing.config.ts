import { defineConfig } from "@playwright/test";

import tests from "./playwright.config.ts";

export default defineConfig(tests, { testMatch: "crossing.watch.ts", expect: { timeout: 90_000 }, timeout: 300_000 });
