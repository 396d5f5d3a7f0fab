import js from "@eslint/js";
import globals from "globals";

const asHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { "no-restricted-properties": ["error", ...asHtml.map((property) => ({ property }))] },
  },
];
