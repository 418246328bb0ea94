// Learned tables beside those in the editor.

import { h } from "../dom.js";
import { count, fixed, short } from "../format.js";
import { replace, say, state } from "../store.js";
import { edited } from "./editor.js";
import { button, card, chip, table, tableRow } from "./widgets.js";

export const referenceName = ({ truth }) => (truth && state.faithful ? "the true model" : "your model");

export function adoptButton(model) {
  const adopt = () => {
    replace(edited(model));
    say("The learned tables are now the model. Undo brings back the old ones.");
  };
  return button("Use these tables", adopt);
}

/** A bar for a share, with a mark where it is expected to be. */
export const gauge = (share, mark) =>
  h(
    "span.gauge",
    { style: { "--share": share, "--mark": mark ?? 0 } },
    h("span.level"),
    mark != null && h("span.mark"),
  );

function entry(value, reference, tally) {
  return h(
    "div.entry",
    h("span", h("strong", fixed(value, 2)), " ", h("span.hint", fixed(reference, 2))),
    gauge(value, reference),
    tally != null && h("span.hint.number", `seen ${count(tally)}`),
  );
}

/** `counts`, if given, are shown under the estimates. */
export function learnedTables(data, learned, counts) {
  const { model } = data;
  const hint = `Bold numbers and bars are learned. Grey numbers and marks are ${referenceName(data)}'s.`;
  const rows = (name) =>
    learned[name].map((row, i) =>
      tableRow(
        chip(model, i),
        row.map((value, k) => entry(value, model[name][i][k], counts?.[name][i][k])),
        `s${i}`,
      ),
    );
  const start = tableRow(
    "start",
    learned.start.map((value, k) => entry(value, model.start[k], counts?.start[k])),
    "sum neutral",
  );
  const pair = (name, i) =>
    h("span", h("strong", short(learned[name][i])), h("span.hint", ` ${short(model[name][i])}`));
  const emissions = model.symbols
    ? table("Learned emissions", ["state", ...model.symbols], rows("probs"), "learned")
    : table(
        "Learned emissions",
        ["state", "mean", "variance"],
        model.states.map((_, i) => tableRow(chip(model, i), [pair("means", i), pair("variances", i)])),
        "learned",
      );
  const half = model.states.length <= 4 && (model.symbols?.length ?? 0) <= 4;
  return [
    card(
      "Transitions",
      { half, hint },
      table("Learned transitions", ["from", ...model.states], [rows("transitions"), start], "learned"),
    ),
    card("Emissions", { half, hint }, emissions),
  ];
}
