// The backward table, and how it meets the forward one.

import { count } from "../format.js";
import { departure, meetingTable } from "../parts/arithmetic.js";
import { logCells, termLinks, trellis, trellisTools } from "../parts/trellis.js";
import { card, impossible, probability, stat, stats } from "../parts/widgets.js";
import { look } from "./questions.js";

function render(data) {
  const { cell, cursor } = data;
  const links = (step) =>
    step === cursor + 1 ? termLinks(cell.terms, (to) => ({ from: data.row, to, back: true })) : [];
  const hint =
    "β is the probability of the observations still to come, given this state now. It is filled in from right to left.";
  return [
    data.impossibleAt != null && impossible(data),
    stats(
      stat("P(O), going forward", probability(data.logLikelihood), "from α alone"),
      stat(
        "P(O), from both sides",
        probability(data.meeting.sum),
        `the sum of α × β at step ${count(cursor + 1)}`,
      ),
    ),
    card(
      "The backward table",
      { hint, tools: trellisTools() },
      trellis("backward", data, { cell: logCells(data), links, source: 1 }),
    ),
    departure(data),
    card(
      "Past meets future",
      { half: true, hint: "At whichever step they meet, the products add up to P(O)." },
      meetingTable(data),
    ),
  ];
}

export default {
  id: "backward",
  title: "Backward",
  route: "backward",
  question: look,
  render,
  showsImpossible: true,
};
