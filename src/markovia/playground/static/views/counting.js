// Estimating the tables by counting, when the states are known.

import { h } from "../dom.js";
import { count, fixed, short, sum } from "../format.js";
import { equation } from "../parts/arithmetic.js";
import { adoptButton, learnedTables } from "../parts/learned-tables.js";
import { card, chip, notes, notice, slider } from "../parts/widgets.js";
import { state, update } from "../store.js";
import { scene } from "./questions.js";

const SMOOTHINGS = [0, 0.1, 0.5, 1, 2, 5, 10, 100];

function example({ model, counts, learned, smoothing }) {
  const from = counts.transitions.findIndex(sum);
  if (from < 0) return h("p", "There is no move to count yet. Press Step.");
  const [row, to] = [counts.transitions[from], from ? 0 : 1];
  const [part, whole] = [count(row[to]), count(sum(row))];
  return [
    h("p", `Of ${whole} moves from `, chip(model, from), `, ${part} went to `, chip(model, to), ":"),
    equation(
      smoothing
        ? `(${part} + ${smoothing}) ÷ (${whole} + ${row.length} × ${smoothing})`
        : `${part} ÷ ${whole}`,
      "=",
      h("strong", fixed(learned.transitions[from][to], 4)),
    ),
  ];
}

function render(data) {
  const at = SMOOTHINGS.findLastIndex((value) => value <= state.smoothing);
  const tools = [
    slider(
      "Smoothing",
      at,
      SMOOTHINGS.length - 1,
      (k) => update({ smoothing: SMOOTHINGS[k] }),
      short(state.smoothing),
    ),
    adoptButton(data.learned),
  ];
  const hint =
    "With the true states in hand, each probability is a count divided by its row's total. Smoothing adds a little to every count, so that nothing unseen becomes impossible.";
  return [
    card("Counting", { hint, tools }, example(data), notes(data.notes)),
    learnedTables(data, data.learned, data.counts),
  ];
}

export default {
  id: "counting",
  title: "Counting",
  route: "counting",
  question: () => ({ ...scene(), smoothing: state.smoothing }),
  obstacle: () =>
    !state.truth &&
    notice(
      "Counting needs the true states, and your own observations have none.",
      "Reset starts a simulated sequence. Baum-Welch learns without them.",
    ),
  render,
};
