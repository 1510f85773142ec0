import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const allowForKnownSafeCalls = [{ from: "package", package: "node:test", name: "test" }];

export default defineConfig(
  { ignores: ["build", "dist"] },
  {
    files: ["**/*.ts", "**/dashboard/*.js"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/no-floating-promises": ["error", { allowForKnownSafeCalls }] },
  },
);
