// Model files, a link, and Python.

import { post, upload } from "../api.js";
import { h } from "../dom.js";
import { link } from "../links.js";
import { usable } from "../model.js";
import { button, card, filePicker, scroller } from "../parts/widgets.js";
import { show } from "../simulation.js";
import { inTurn, Refusal, say, state } from "../store.js";
import { guessed } from "./questions.js";

let shared = null; // the last link, and the scene that it was made for

const question = () => ({ ...guessed(), smoothing: state.smoothing });

async function copy(text, what) {
  await navigator.clipboard.writeText(text).catch(() => {
    throw new Refusal(`The browser did not allow copying. Select the ${what}, and copy it yourself.`);
  });
  say(`Copied the ${what}.`);
}

async function save() {
  const { text } = await post("save", { model: usable(state.model) });
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "model.json" }).click();
}

async function open(file) {
  const { model, notes } = await upload("open", file);
  const sameSymbols = JSON.stringify(model.symbols) === JSON.stringify(state.model.symbols);
  const own = !state.truth && sameSymbols ? { observations: state.observations, times: state.times } : {};
  await show({ model, lesson: null, ...own });
  say([`Opened ${file.name}.`, ...notes].join(" "));
}

async function share() {
  shared = { model: state.model, observations: state.observations, text: await link() };
  await copy(shared.text, "link");
}

const copyPython = async () => copy((await post("script", question())).code, "Python");

function render({ code }) {
  const current = shared?.model === state.model && shared.observations === state.observations;
  return [
    card(
      "Model files",
      { half: true, hint: "The same files that mk.load and the command line read." },
      h(
        "div.tools",
        button("Save the model", () => inTurn(save), { class: "primary" }),
        filePicker("Open a model", ".json", (file) => inTurn(() => open(file))),
      ),
    ),
    card(
      "A link",
      {
        half: true,
        hint: "It holds the model, the observations and the view that you came from. It opens wherever the playground runs on this port.",
      },
      h(
        "div.tools",
        button("Copy a link", () => inTurn(share), { class: "primary" }),
        current &&
          h("input.link-text", {
            readonly: true,
            "aria-label": "The link",
            value: shared.text,
            onfocus: (e) => e.target.select(),
          }),
      ),
    ),
    card(
      "Python",
      {
        hint: "Reproduces the tables, the paths and the learning on this page.",
        tools: button("Copy the Python", () => inTurn(copyPython), { class: "primary" }),
      },
      scroller("Python code", h("pre", code)),
    ),
  ];
}

export default { id: "take-away", title: "Take it away", route: "script", question, render };
