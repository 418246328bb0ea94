// The title bar: presets, undo, and how the page looks.

import { h } from "../dom.js";
import { choosePreset } from "../simulation.js";
import { redraw, state, undo, update } from "../store.js";
import { button, menu } from "./widgets.js";

const PRESETS = [
  ["weather", "Weather"],
  ["generic", "Generic"],
  ["casino", "Casino"],
  ["speech", "Speech"],
  ["splice", "Splice site"],
  ["market", "Market regimes"],
];
const THEMES = [
  ["", "System"],
  ["light", "Light"],
  ["dark", "Dark"],
];

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("markovia theme") ?? "";

function chooseTheme(theme) {
  root.dataset.theme = theme;
  localStorage.setItem("markovia theme", theme);
  redraw();
}

export const header = () =>
  h(
    "header.top",
    h(
      "h1",
      h("img", { src: "icon.svg", alt: "", width: 30, height: 30 }),
      "Markovia ",
      h("span", "playground"),
    ),
    h(
      "div.tools",
      menu(
        "Preset",
        state.preset ? PRESETS : [...PRESETS, ["", "Your own"]],
        state.preset,
        (name) => name && choosePreset(name),
      ),
      menu("Theme", THEMES, root.dataset.theme, chooseTheme),
      button("Undo", undo, {
        disabled: !state.past.length,
        title: "Go back to before the last preset, lesson, file or reset",
      }),
      button(state.editor ? "Hide tables" : "Show tables", () => update({ editor: !state.editor })),
    ),
  );
