import js from "@eslint/js";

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
    files: ["tests/sdk/*.js"],
    languageOptions: { globals: { Request: "readonly" } },
  },
];
