import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "**/vendor/"] },
  js.configs.recommended,
  { files: ["crates/**/*.js"], languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } } },
  // Browser tests hand some of their functions to the page.
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
