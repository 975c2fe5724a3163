import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    // Runs inside QuickJS, which has the language's own globals and little else.
    files: ["crates/sandbox/js/*.js"],
    languageOptions: { globals: { DOMException: "readonly" } },
  },
  {
    files: ["crates/web/assets/**/*.js"],
    languageOptions: { globals: globals.browser },
  },
  {
    files: ["tests/**/*.js", "scripts/screenshots.js", "benches/peers/apps/*.js"],
    languageOptions: { globals: globals.node },
  },
];
