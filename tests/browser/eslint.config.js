import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig({ ignores: ["*eslint.config.js"] }, js.configs.recommended, ts.configs.recommendedTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  // Playwright reads a fixture's needs from its first parameter, even when it has none.
  rules: { "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }] },
});
