// Step, Run, Reset and their settings.

import { h } from "../dom.js";
import { count } from "../format.js";
import { advance, reset, toggleRun } from "../simulation.js";
import { setup, state, update } from "../store.js";
import { button, checkbox, chip, shownTruth, slider } from "./widgets.js";

export const SPEEDS = [0.5, 1, 2, 5, 10, 30, 100, 1000]; // steps a second

function seedBox() {
  const onchange = ({ target }) => target.reportValidity() && reset(target.valueAsNumber);
  const bounds = { min: 0, max: setup.limits.MAX_SEED, step: 1, required: true };
  return h(
    "label.field",
    h("span", "Seed"),
    h("input.seed", { type: "number", ...bounds, value: String(state.seed), onchange }),
  );
}

function position() {
  const current = shownTruth(state)?.at(-1);
  const steps = state.observations.length;
  return h(
    "p.position",
    h("strong", { id: "steps" }, count(steps)),
    steps === 1 ? " step" : " steps",
    current == null ? (state.truth ? "" : " of your own") : [", now in ", chip(state.model, current)],
  );
}

export const controls = () =>
  h(
    "section.controls",
    { "aria-label": "Simulator" },
    h(
      "div.tools.transport",
      button("Step", () => advance(1), { class: "primary" }),
      button(state.running ? "Stop" : "Run", toggleRun, { class: ["run", state.running && "running"] }),
      button("Reset", () => reset(), { title: "Draw a new first state, with the next seed" }),
      [100, 1000].map((steps) =>
        button(`+${count(steps)}`, () => advance(steps), { title: `Take ${count(steps)} steps` }),
      ),
    ),
    slider(
      "Speed",
      SPEEDS.indexOf(state.speed),
      SPEEDS.length - 1,
      (at) => update({ speed: SPEEDS[at] }),
      `${count(state.speed)}/s`,
    ),
    seedBox(),
    checkbox("Hide the true states", state.hidden, (hidden) => update({ hidden }), {
      disabled: !state.truth,
    }),
    position(),
  );
