// For the plain scripts that coding agents load. `make lint` runs it from the repository's root.

import js from "@eslint/js";
import { defineConfig } from "eslint/config";

export default defineConfig(
  js.configs.recommended,
  { languageOptions: { globals: { process: "readonly" } } },
  // report.js is joined to each of the others as it is installed.
  { files: ["actors/harness/hooks/*.js"], ignores: ["**/report.js"], languageOptions: { globals: { report: "readonly" } } },
  { files: ["actors/harness/hooks/report.js"], rules: { "no-unused-vars": ["error", { varsIgnorePattern: "^report$" }] } },
);
