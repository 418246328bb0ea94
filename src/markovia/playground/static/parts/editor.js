// The model's editable tables.

import { h } from "../dom.js";
import { plain, sum } from "../format.js";
import * as models from "../model.js";
import { simulated } from "../simulation.js";
import { inTurn, Refusal, replace, setup, state, update } from "../store.js";
import { button, chip, scroller } from "./widgets.js";

/** The sequence so far stays, and the steps to come are drawn from the edited model. */
export const edited = (model, typed = {}) => ({
  model,
  typed,
  preset: "",
  faithful: false,
  origin: state.observations.length,
});

function resize(change) {
  inTurn(async () => {
    if (models.problem(state.model)) throw new Refusal(models.problem(state.model));
    const model = change(state.model);
    const { MIN_STATES, MAX_STATES, MIN_SYMBOLS, MAX_SYMBOLS } = setup.limits;
    const [n, k] = [model.states.length, model.symbols?.length];
    if (n < MIN_STATES || n > MAX_STATES || k < MIN_SYMBOLS || k > MAX_SYMBOLS) return; // clicked twice in a hurry
    const orphaned = state.truth?.includes(n) || state.observations.includes(k);
    if (orphaned && !state.truth)
      throw new Refusal(`Your observations use “${state.model.symbols[k]}”, so it must stay.`);
    const sequence = orphaned ? await simulated(model, state.seed, state.observations.length) : {};
    replace({ ...edited(model), ...sequence, row: Math.min(state.row, n - 1) });
  });
}

function numberCell(path, label, isValid = (value) => value >= 0) {
  const value = path.reduce((within, key) => within[key], state.model);
  const isShare = !["means", "variances"].includes(path[0]);
  const enter = (text) =>
    update(
      edited(models.withEntry(state.model, path, models.parseNumber(text)), { ...state.typed, [path]: text }),
    );
  const onkeydown = (event) => {
    const change = { ArrowUp: 0.05, ArrowDown: -0.05 }[event.key];
    if (!change || !isShare || !isValid(value)) return;
    event.preventDefault();
    enter(plain(Math.max(0, Math.round((value + change) * 1000) / 1000)));
  };
  const input = h("input", {
    value: state.typed[path] ?? plain(value, isShare && value < 0.1 ? 2 : 3),
    "aria-label": label,
    "aria-invalid": !isValid(value),
    autocomplete: "off",
    style: { "--share": isShare && value > 0 ? Math.min(1, value) : 0 },
    oninput: (event) => enter(event.target.value),
    onkeydown,
  });
  return h("td", input);
}

function distribution(head, colour, path, values, labelFor) {
  const good = models.sumsToOne(values);
  const total = sum(values);
  const shown = plain(total) === "1" ? "≈1" : plain(total);
  return h(
    "tr",
    { class: [colour, !good && "off"] },
    h("th", { scope: "row" }, head),
    values.map((_, k) => numberCell([...path, k], labelFor(k))),
    h("td.total", good ? "1" : `⚠ ${Number.isNaN(total) ? "" : shown}`),
  );
}

function grid(title, hint, heads, rows) {
  const head = h(
    "tr",
    h("td"),
    heads.map((name) => h("th", { scope: "col", title: name }, h("span", name))),
  );
  return h(
    "div",
    h("h3", title, h("span.hint", hint)),
    scroller(title, h("table.edit", h("thead", head), h("tbody", rows))),
  );
}

function names(kind, noun, least, most, remove, add) {
  const list = state.model[kind];
  const field = (name, at) =>
    h("input.name", {
      class: kind === "states" && `s${at}`,
      value: name,
      maxlength: setup.limits.MAX_NAME,
      "aria-label": `Name of ${noun} ${at + 1}`,
      "aria-invalid": models.badName(list, at),
      oninput: (event) =>
        update({ model: models.withEntry(state.model, [kind, at], event.target.value), preset: "" }),
    });
  return h(
    "div",
    h(
      "div.names-head",
      h("h3", `${list.length} ${kind}`),
      button("−", () => resize(remove), { "aria-label": `Remove a ${noun}`, disabled: list.length <= least }),
      button("+", () => resize(add), { "aria-label": `Add a ${noun}`, disabled: list.length >= most }),
    ),
    h("div.names", { class: kind }, list.map(field)),
  );
}

function emissions(model) {
  const { states, symbols } = model;
  if (symbols) {
    const row = (values, i) =>
      distribution(chip(model, i), `s${i}`, ["probs", i], values, (k) => `${states[i]} emits ${symbols[k]}`);
    return grid("Emissions", "B: what each state shows", [...symbols, "sum"], model.probs.map(row));
  }
  const row = (name, i) =>
    h(
      "tr",
      h("th", { scope: "row" }, chip(model, i)),
      numberCell(["means", i], `Mean of ${name}`, Number.isFinite),
      numberCell(["variances", i], `Variance of ${name}`, (value) => value > 0),
    );
  return grid("Emissions", "a bell curve for each state", ["mean", "variance"], states.map(row));
}

export function editor() {
  const { model } = state;
  const { states } = model;
  const { MIN_STATES, MAX_STATES, MIN_SYMBOLS, MAX_SYMBOLS } = setup.limits;
  const off = models
    .distributions(model)
    .some((row) => !models.sumsToOne(row) || row.some((value) => value < 0));
  const moves = (values, i) =>
    distribution(chip(model, i), `s${i}`, ["transitions", i], values, (j) => `${states[i]} to ${states[j]}`);
  const warning =
    models.problem(model) ??
    (off && "A row marked ⚠ does not sum to 1. The results use it as Normalize would scale it.");
  return h(
    "aside.card.editor",
    { "aria-label": "The model", class: Math.max(states.length, model.symbols?.length ?? 0) > 6 && "dense" },
    h(
      "div.card-head",
      h("h2", "The model"),
      button("Normalize", () => update(edited(models.normalized(model))), {
        disabled: !off,
        class: off && "primary",
      }),
    ),
    names("states", "state", MIN_STATES, MAX_STATES, models.removeState, models.addState),
    model.symbols &&
      names("symbols", "symbol", MIN_SYMBOLS, MAX_SYMBOLS, models.removeSymbol, models.addSymbol),
    grid(
      "Start",
      "π: the first state",
      [...states, "sum"],
      distribution("start", null, ["start"], model.start, (j) => `Start in ${states[j]}`),
    ),
    grid("Transitions", "A: from a row to a column", [...states, "sum"], model.transitions.map(moves)),
    emissions(model),
    h(
      "p",
      { class: warning ? "warning" : "hint", role: "status" },
      warning || "Type 0.25 or 1/6, or press ↑ and ↓.",
    ),
  );
}
