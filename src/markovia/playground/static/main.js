// The frame around every view, and starting up.

import { ask, post } from "./api.js";
import { h, patch, remembered } from "./dom.js";
import { followLink, keepForReload, restoreAfterReload } from "./links.js";
import { problem } from "./model.js";
import { controls } from "./parts/controls.js";
import { editor } from "./parts/editor.js";
import { header } from "./parts/header.js";
import { impossible, notice } from "./parts/widgets.js";
import { choosePreset } from "./simulation.js";
import { inTurn, onChange, redraw, setup, state, update } from "./store.js";
import { currentView, GROUPS } from "./views/index.js";
import { lessonGuide } from "./views/lessons.js";

function navigation(current) {
  const open = (view) => view !== current && update({ view: view.id, cameFrom: current.id, playing: false });
  const tab = (view) =>
    h("button.tab", { "aria-current": view === current && "page", onclick: () => open(view) }, view.title);
  return h(
    "nav.tabs",
    { "aria-label": "Views" },
    GROUPS.map(({ name, views }) =>
      h("div.tab-group", { role: "group", "aria-label": name }, views.map(tab)),
    ),
  );
}

const viewOf = remembered((view, data) =>
  data.impossibleAt != null && !view.showsImpossible ? impossible(data) : view.render(data),
);
const editorOf = remembered(editor);

function content(view) {
  if (!view.route) return { nodes: view.render() };
  if (problem(state.model))
    return { nodes: notice(problem(state.model), "The results return as soon as the tables are valid.") };
  const obstacle = view.obstacle?.();
  if (obstacle) return { nodes: obstacle };
  const { data, error, waiting } = ask(view.route, view.question());
  if (error) return { nodes: notice(error), waiting };
  // While a new answer is on its way, drawing the old one again would only delay it.
  const settled = !waiting && !state.pending;
  return { nodes: data && viewOf([view, data], settled), waiting };
}

function message() {
  const dismiss = h(
    "button.quiet",
    { "aria-label": "Dismiss", onclick: () => update({ message: null }) },
    "✕",
  );
  const { text, error } = state.message ?? {};
  return h(
    "div.messages",
    { role: "status" },
    text && h("p.message", { class: error && "error" }, h("span", text), dismiss),
  );
}

const WORKING = "Working… (The first use after installing also compiles, which can take a minute.)";

let [timer, slow] = [null, false];

/** Only a wait that lasts is shown, so that quick answers do not flicker. */
function waitNotice(busy) {
  if (!busy) [timer, slow] = [clearTimeout(timer), false];
  else timer ??= setTimeout(() => ((slow = true), redraw()), 700);
  return slow && h("p.working", WORKING);
}

function page() {
  if (!state.model) return [h("main.starting", { "aria-busy": true }, waitNotice(state.pending), message())];
  const view = currentView();
  const { nodes, waiting } = content(view);
  const busy = !state.running && Boolean(waiting || state.pending);
  return [
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the view"),
    header(),
    navigation(view),
    controls(),
    h(
      "div.workspace",
      { class: state.editor && "with-editor" },
      h(
        "main",
        { "aria-busy": busy, tabindex: -1 },
        lessonGuide(),
        h("div.view", { key: view.id, "data-view": view.id }, nodes),
        waitNotice(busy),
      ),
      state.editor && editorOf([state.model, state.typed]),
    ),
    message(),
  ];
}

onChange(() => patch(document.getElementById("page"), page()));
addEventListener("hashchange", () => inTurn(followLink));
addEventListener("pagehide", keepForReload);

await inTurn(async () => Object.assign(setup, await post("setup")));
if (setup.presets) {
  await inTurn(restoreAfterReload);
  await inTurn(followLink);
  const { message: complaint } = state;
  if (!state.model) await choosePreset("weather");
  if (complaint) update({ message: complaint });
}
