// Models of several sizes, on the data that they were fitted to and on data held out.

import { argmax, count, fixed, plural } from "../format.js";
import { chart } from "../parts/chart.js";
import { card, stat, stats, table, tableRow } from "../parts/widgets.js";
import { state } from "../store.js";
import { needsSteps, scene } from "./questions.js";

function render({ sizes, half, bestByBic, model, truth, observations }) {
  const best = (name) => sizes[argmax(sizes.map((size) => size[name] ?? -Infinity))].states;
  const line = (key, name, kind) => ({
    name,
    class: kind,
    dots: true,
    points: sizes.map((size) => [size.states, size[key]]),
  });
  const star = (size, winner) => (size.states === winner ? "★ " : "");
  const row = (size) =>
    tableRow(size.states, [
      size.parameters,
      star(size, best("training")) + fixed(size.training, 4),
      star(size, best("heldOut")) + fixed(size.heldOut, 4),
      star(size, bestByBic) + fixed(size.bic, 1),
    ]);
  const hint = `Log-likelihood for each step; higher is better. Each model is fitted to the first ${count(half)} steps, and then predicts the other ${count(observations.length - half)}.`;
  return [
    stats(
      stat("Best on training data", plural(best("training"), "state")),
      stat("Best on held-out data", plural(best("heldOut"), "state")),
      stat("Best by BIC", plural(bestByBic, "state")),
      truth && state.faithful && stat("The true model", plural(model.states.length, "state")),
    ),
    card(
      "How many states?",
      { hint },
      chart("sizes", {
        label: "Training and held-out log-likelihood, by the number of states",
        lines: [line("training", "training", "ink"), line("heldOut", "held out", "accent")],
        xLabel: "states",
        height: 260,
      }),
    ),
    card(
      "The scores",
      { hint: "★ marks the best of each column. For BIC, lower is better." },
      table("Scores by size", ["states", "parameters", "training", "held out", "BIC"], sizes.map(row)),
    ),
  ];
}

export default {
  id: "sizes",
  title: "Model size",
  route: "sizes",
  question: scene,
  obstacle: needsSteps(40),
  render,
};
