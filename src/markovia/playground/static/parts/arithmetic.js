// The arithmetic behind the chosen cell, from the terms that the server sends.

import { h } from "../dom.js";
import { count, fixed, short } from "../format.js";
import { state } from "../store.js";
import { card, chip, probability, table, tableRow, token } from "./widgets.js";

// With "As logs", the same lines are sums of logs.
export const amount = (log) => (state.logs ? fixed(log, 3) : probability(log));
const factor = (p) => (state.logs ? fixed(p ? Math.log(p) : null, 3) : short(p, 4));
export const times = () => (state.logs ? "+" : "×");
export const named = (letter, step, name) =>
  h("span.number", state.logs && "log ", h("var", letter), h("sub", count(step + 1)), name && `(${name})`);

export const equation = (...parts) =>
  h(
    "p.equation",
    parts.map((part) => [h("span", part), " "]),
  );

export const workings = (data, half, ...body) =>
  card(
    "How this cell was made",
    { half },
    h(
      "div.workings",
      { "aria-live": state.running ? "off" : "polite" },
      h(
        "p",
        chip(data.model, data.row),
        ` at step ${count(data.cursor + 1)}, where `,
        token(data.model, data.observations[data.cursor]),
        " was seen.",
      ),
      body,
    ),
  );

/** A cell of the forward table, or of Viterbi's if `winner` is the state that it points back to. */
export function arrival(data, letter, winner) {
  const { model, cell, cursor, row } = data;
  const emitting = model.symbols ? "the chance of emitting what was seen" : "the density of what was seen";
  const result = (first) =>
    equation(
      named(letter, cursor, model.states[row]),
      "=",
      first,
      times(),
      amount(cell.emission),
      "=",
      h("strong", amount(cell.value)),
    );
  if (!cell.terms) {
    return workings(
      data,
      true,
      h("p", `Take the chance of starting here, and ${emitting}:`),
      result(factor(model.start[row])),
    );
  }
  const summing = winner === undefined;
  const way = (term, i) =>
    tableRow(
      chip(model, i),
      [
        amount(cell.neighbours[i]),
        `${times()} ${factor(model.transitions[i][row])}`,
        ["= ", amount(term), i === winner && " ★"],
      ],
      i === winner && "winner",
    );
  const heads = ["from", named(letter, cursor - 1), "move", "way in"];
  return workings(
    data,
    true,
    table("Ways into the cell", heads, cell.terms.map(way)),
    h(
      "p",
      summing
        ? `Add up the ways in${state.logs ? " (as probabilities)" : ""}, then bring in ${emitting}:`
        : `Keep the largest way in (★) and point back to it, then bring in ${emitting}:`,
    ),
    result(amount(summing ? cell.sum : cell.terms[winner])),
  );
}

/** A cell of the backward table. */
export function departure(data) {
  const { model, cell, cursor, row } = data;
  const result = equation(named("β", cursor, model.states[row]), "=", h("strong", amount(cell.value)));
  if (!cell.terms)
    return workings(
      data,
      true,
      h(
        "p",
        "Nothing is left to explain after the last step, so the table starts here. Choose an earlier cell.",
      ),
      result,
    );
  const way = (term, j) =>
    tableRow(chip(model, j), [
      factor(model.transitions[row][j]),
      [`${times()} `, amount(cell.emissions[j])],
      [`${times()} `, amount(cell.neighbours[j])],
      ["= ", amount(term)],
    ]);
  const heads = [
    "to",
    "move",
    ["emit ", token(model, data.observations[cursor + 1])],
    named("β", cursor + 1),
    "way on",
  ];
  return workings(
    data,
    true,
    table("Ways on from the cell", heads, cell.terms.map(way)),
    h("p", `Add up the ways on${state.logs ? " (as probabilities)" : ""}:`),
    result,
  );
}

/** The forward and backward values at the cursor, state by state. */
export function meetingTable({ model, meeting, cursor }) {
  const row = (product, i) =>
    tableRow(chip(model, i), [
      amount(meeting.forward[i]),
      [`${times()} `, amount(meeting.backward[i])],
      ["= ", amount(product)],
    ]);
  const total = tableRow("all", [amount(meeting.forwardSum), "", h("strong", amount(meeting.sum))], "sum");
  return table(
    "Forward and backward values",
    ["state", named("α", cursor), named("β", cursor), "both"],
    [meeting.products.map(row), total],
  );
}
