// Light or dark: the system's choice, until the user makes another.
import { iconButton } from "./parts.js";

const KEY = "headrace.theme";
const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem(KEY) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  restoreTheme();
}

export const themeButton = () => iconButton("theme", "Switch theme", switchTheme);
