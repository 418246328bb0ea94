// The user's own data: typed observations, or a column of a file to fit.

import { upload } from "../api.js";
import { h } from "../dom.js";
import { fixed, plural, range } from "../format.js";
import { parseObservations } from "../observations.js";
import { observedBand, pathBand, spanMenu, timeline } from "../parts/timeline.js";
import { button, card, checkbox, filePicker, impossible, menu, notes, stepSlider } from "../parts/widgets.js";
import { show } from "../simulation.js";
import { inTurn, redraw, replace, say, setup, state } from "../store.js";
import { look } from "./questions.js";

const READINGS = [
  ["numbers", "numbers"],
  ["returns", "prices, as % log returns"],
  ["symbols", "symbols"],
];

// The forms outlive the view, so that nothing typed is lost on the way to another tab.
let draft = "";
let file = null;
let contents = null;
let fitted = null;
const choices = { column: 0, reading: "numbers", states: 2, sequence: 0 };
const format = { encoding: "", date_order: "", decimal: "", header: "", missing: "", keep_order: false };

function useTyped() {
  inTurn(() => {
    const observations = parseObservations(draft, state.model);
    replace({ observations, truth: null, times: null, cursor: null, origin: 0 });
    say(`Every view now uses your ${plural(observations.length, "observation")}.`);
  });
}

function typing({ symbols }) {
  const example = symbols ? [0, 0, 1, symbols.length - 1].map((k) => symbols[k]).join(" ") : "0.4 -1.2 3.5";
  const hint = `${symbols ? "Symbols" : "Numbers"} with spaces, commas or new lines between them. ? is a gap.`;
  return card(
    "Type or paste observations",
    { half: true, hint },
    h("textarea", {
      "aria-label": "Your observations",
      rows: 5,
      placeholder: example,
      spellcheck: "false",
      value: draft,
      oninput: (e) => (draft = e.target.value),
    }),
    h("div.tools", button("Use these observations", useTyped, { class: "primary" })),
  );
}

function chooseColumn(index) {
  const { numeric } = contents.columns.find((column) => column.index === index);
  Object.assign(choices, { column: index, reading: numeric ? "numbers" : "symbols" });
  redraw();
}

function read(chosen) {
  inTurn(async () => {
    [file, contents] = [chosen, null];
    contents = await upload("columns", file, format);
    choices.sequence = 0;
    chooseColumn(contents.columns[0].index);
    say(`Read ${plural(contents.rows, "row")}. Choose a column, and press Fit.`);
  });
}

function fit() {
  inTurn(async () => {
    const { model, observations, times, ...outcome } = await upload("fit", file, { ...format, ...choices });
    fitted = { observations, ...outcome };
    await show({ model, observations, times, span: 0, lesson: null });
  });
}

function formatOptions() {
  const set = (name) => (value) => {
    format[name] = value;
    read(file);
  };
  return h(
    "details",
    h("summary", "How to read the file"),
    h(
      "div.form",
      menu(
        "--header",
        [
          ["", "detect"],
          ["true", "has a header"],
          ["false", "no header"],
        ],
        format.header,
        set("header"),
      ),
      menu(
        "--decimal",
        [
          ["", "detect"],
          [".", "point"],
          [",", "comma"],
        ],
        format.decimal,
        set("decimal"),
      ),
      menu(
        "--encoding",
        ["", "utf-8", "cp1252", "utf-16"].map((name) => [name, name || "detect"]),
        format.encoding,
        set("encoding"),
      ),
      menu(
        "--date-order",
        ["", "dmy", "mdy"].map((name) => [name, name || "detect"]),
        format.date_order,
        set("date_order"),
      ),
      h(
        "label.field",
        h("span", "--missing"),
        h("input", {
          value: format.missing,
          maxlength: setup.limits.MAX_NAME,
          onchange: (e) => set("missing")(e.target.value),
        }),
      ),
      checkbox("--keep-order", format.keep_order, set("keep_order")),
    ),
  );
}

function fitting() {
  const set = (name) => (value) => {
    choices[name] = value;
    redraw();
  };
  const { MIN_STATES, MAX_STATES, MAX_STEPS } = setup.limits;
  return card(
    "Fit a CSV file",
    {
      half: true,
      hint: `One column, of up to ${plural(MAX_STEPS, "row")}. The file stays on this computer.`,
    },
    h(
      "div.tools",
      filePicker("Choose a CSV file", ".csv,.tsv,.txt", read),
      file && h("span.file-name", file.name),
    ),
    contents &&
      h(
        "div.form",
        menu(
          "Column",
          contents.columns.map(({ index, name }) => [index, name]),
          choices.column,
          chooseColumn,
        ),
        menu("Read as", READINGS, choices.reading, set("reading")),
        contents.sequences.length > 0 &&
          menu(
            "Sequence",
            contents.sequences.map((name, k) => [k, name]),
            choices.sequence,
            set("sequence"),
          ),
        menu(
          "States",
          range(MIN_STATES, MAX_STATES + 1).map((n) => [n, n]),
          choices.states,
          set("states"),
        ),
        button("Fit", fit, { class: "primary" }),
      ),
    file && formatOptions(),
  );
}

function states(data) {
  if (data.impossibleAt != null) return impossible(data);
  const isFitted = fitted?.observations === data.observations;
  const hint = isFitted
    ? `The fit reached a log-likelihood of ${fixed(fitted.logLikelihood)}. Every view now uses these data.`
    : "The Viterbi path through the current sequence.";
  return card(
    "The states found",
    { hint, tools: [spanMenu(), stepSlider()] },
    timeline("found", data, [observedBand(data, data.path), pathBand("Viterbi", data.model, data.path)]),
    isFitted && notes(fitted.notes),
  );
}

const render = (data) => [typing(data.model), fitting(), states(data)];

export default {
  id: "data",
  title: "Your data",
  route: "viterbi",
  question: look,
  render,
  showsImpossible: true,
};
