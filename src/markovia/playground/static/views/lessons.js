// The list of lessons, and the guide that stays above the view during one.

import { h } from "../dom.js";
import { LESSONS } from "../lessons.js";
import { button } from "../parts/widgets.js";
import { show } from "../simulation.js";
import { inTurn, setup, state, update } from "../store.js";

async function begin(lesson, stage) {
  const { preset, tables, ...settings } = lesson.stages[stage].scene;
  const model = { ...setup.presets[preset], ...tables };
  const isNew = state.lesson !== lesson.id || state.view === "lessons";
  await inTurn(() =>
    show({ model, preset: tables ? "" : preset, view: "simulate", lesson: lesson.id, stage, ...settings }),
  );
  if (isNew) {
    document.querySelector(".guide")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

export function lessonGuide() {
  const at = LESSONS.findIndex((lesson) => lesson.id === state.lesson);
  if (at < 0 || state.view === "lessons") return null;
  const [lesson, next] = [LESSONS[at], LESSONS[at + 1]];
  const current = lesson.stages[state.stage] ?? lesson.stages[0];
  const stageButton = (stage, k) =>
    button(`${k + 1}. ${stage.label}`, () => begin(lesson, k), {
      "aria-current": stage === current && "step",
    });
  return h(
    "section.card.guide",
    { tabindex: -1, "aria-label": "Lesson" },
    h(
      "div.card-head",
      h("h2", h("span.layer", `Lesson ${at + 1}`), " ", lesson.title),
      button("✕", () => update({ lesson: null }), { class: "quiet", "aria-label": "Close the lesson" }),
    ),
    h("p", { "aria-live": "polite" }, current.text),
    h(
      "div.tools",
      h("div.tools.stages", lesson.stages.map(stageButton)),
      next && button("Next lesson →", () => begin(next, 0), { class: "quiet" }),
    ),
  );
}

function render() {
  const tile = (lesson, k) =>
    h(
      "li",
      h(
        "button.lesson",
        { class: `s${k % 8}`, onclick: () => begin(lesson, 0) },
        h("span.chip", k + 1),
        h("strong", lesson.title),
        h("span.hint", lesson.summary),
      ),
    );
  return h(
    "section",
    h("h2", "Lessons"),
    h("p.hint", "Short experiments. Each sets the page up in one click, and Undo brings your own work back."),
    h("ol.lessons", LESSONS.map(tile)),
  );
}

export default { id: "lessons", title: "Lessons", render };
