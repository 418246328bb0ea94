// The Viterbi trellis, its best path, and how that compares with the truth.

import { h } from "../dom.js";
import { count, fixed, percent, plural } from "../format.js";
import { arrival } from "../parts/arithmetic.js";
import { flagBand, observedBand, pathBand, spanMenu, timeline } from "../parts/timeline.js";
import { logCells, trellis, trellisTools } from "../parts/trellis.js";
import { card, chip, probability, shownTruth, stat, stats, table, tableRow } from "../parts/widgets.js";
import { look } from "./questions.js";

function scoreCard({ model, score }) {
  const row = (counts, i) =>
    tableRow(
      chip(model, i),
      counts.map((n, j) => (i === j ? h("strong", count(n)) : count(n))),
    );
  const rival = (name, share) => tableRow(name, [percent(share)]);
  return card(
    "Against the truth",
    { half: true, hint: "Rows are true states, and columns are Viterbi's." },
    table("Confusion", ["true", ...model.states], score.confusion.map(row)),
    table(
      "Ways to guess",
      ["way to guess", "right"],
      [
        rival("Viterbi", score.accuracy),
        rival("Each observation alone", score.alone),
        rival("Always the commonest state", score.commonest),
      ],
    ),
  );
}

function render(data) {
  const { model, path, pointers, first, score } = data;
  const truth = shownTruth(data);
  const links = (step) =>
    pointers[step - first].flatMap((from, to) =>
      from < 0
        ? []
        : { from, to, back: true, kind: path[step] === to && "best", weight: path[step] === to ? 3.5 : 1.2 },
    );
  const hint =
    "δ is the probability of the best path that ends in a cell. Arrows point back along it; the bold ones are the best path of all.";
  return [
    stats(
      stat("P(best path, O)", probability(data.logProb), `log: ${fixed(data.logProb, 3)}`),
      stat("P(best path | O)", probability(data.logShare), "its share among all paths"),
      truth &&
        stat(
          "Steps right",
          percent(score.accuracy),
          `${count(Math.round(score.accuracy * path.length))} of ${plural(path.length, "step")}`,
        ),
    ),
    card(
      "The Viterbi trellis",
      { hint, tools: trellisTools() },
      trellis("Viterbi", data, { cell: logCells(data), links, best: path }),
    ),
    arrival(data, "δ", pointers[data.cursor - first][data.row]),
    truth && scoreCard(data),
    card(
      "The best path over time",
      { tools: spanMenu() },
      timeline("decoded", data, [
        pathBand("Viterbi", model, path),
        pathBand("True states", model, truth),
        truth && flagBand("Where they differ", "missed", (step) => path[step] !== truth[step]),
        observedBand(data, path),
      ]),
    ),
  ];
}

export default { id: "viterbi", title: "Viterbi", route: "viterbi", question: look, render };
