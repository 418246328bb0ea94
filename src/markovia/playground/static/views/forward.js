// The forward table, and the probability of the observations.

import { h } from "../dom.js";
import { decimal, fixed, raised } from "../format.js";
import { arrival } from "../parts/arithmetic.js";
import { chart } from "../parts/chart.js";
import { logCells, termLinks, trellis, trellisTools } from "../parts/trellis.js";
import { card, impossible, stat, stats } from "../parts/widgets.js";
import { look } from "./questions.js";

const SMALLEST_POWER = Math.log10(Number.MIN_VALUE);

/** P(O) in scientific notation, however near 1 it is. */
function scientific(log) {
  if (log == null) return "0";
  const { mantissa, power } = decimal(log, 4);
  return h("span.number", `${mantissa} × 10`, h("sup", fixed(power, 0)));
}

function decayChart({ decay }) {
  const points = decay.steps.map((step, k) => [
    step + 1,
    decay.logs[k] == null ? null : decay.logs[k] / Math.LN10,
  ]);
  const nearLimit = points.some(([, power]) => power < SMALLEST_POWER / 3);
  return chart("decay", {
    label: "The probability of the observations so far, by step, on a log scale",
    lines: [{ points, class: "accent" }],
    rule: nearLimit && { value: SMALLEST_POWER, label: "the smallest 64-bit float" },
    xLabel: "step",
    yText: (power) => `10${raised(Number(power.toPrecision(4))).replace(".", "·")}`,
  });
}

function render(data) {
  const { logLikelihood: log, cell, model } = data;
  const float = log == null ? 0 : Math.exp(log);
  const links = (step) =>
    step === data.cursor && cell.terms ? termLinks(cell.terms, (from) => ({ from, to: data.row })) : [];
  const hint =
    "α is the probability of the observations so far, and of being in this state now. Choose a cell to see its arithmetic.";
  return [
    data.impossibleAt != null && impossible(data),
    stats(
      stat(
        "P(O)",
        scientific(log),
        model.symbols ? "the sum of the last column" : "a density: the sum of the last column",
      ),
      stat(
        "log P(O)",
        fixed(log, 3),
        log != null && `${fixed(log / data.observations.length, 3)} for each step`,
      ),
      stat(
        "As a plain float",
        float ? float.toExponential(3) : "0",
        log != null && !float ? "too small: it has underflowed" : "what multiplying would give",
      ),
    ),
    card(
      "The forward table",
      { hint, tools: trellisTools() },
      trellis("forward", data, { cell: logCells(data), links }),
    ),
    arrival(data, "α"),
    card(
      "How the probability decays",
      { half: true, hint: "P(the observations so far), on a log scale." },
      decayChart(data),
    ),
  ];
}

export default {
  id: "forward",
  title: "Forward",
  route: "forward",
  question: look,
  render,
  showsImpossible: true,
};
