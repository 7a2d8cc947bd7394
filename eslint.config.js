import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Names must stay text: build elements with `element` from dom.js.",
}));

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-restricted-properties": ["error", ...markupSinks] },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
