// Filtered against smoothed probabilities, and the path of step-by-step winners.

import { h, sized } from "../dom.js";
import { count, fixed, percent, range } from "../format.js";
import { amount, equation, meetingTable, workings } from "../parts/arithmetic.js";
import { swatch } from "../parts/chart.js";
import { flagBand, observedBand, pathBand, timeAxis, timeline } from "../parts/timeline.js";
import { trellis } from "../parts/trellis.js";
import { card, chip, shownTruth, stat, stats, stepSlider, windowAround } from "../parts/widgets.js";
import { state } from "../store.js";
import { look } from "./questions.js";

const SPAN = 120; // what the server sends on each side of the cursor

function curves(width, data, between) {
  const { model, first, filtered, smoothed } = data;
  const [truth, axis, steps] = [
    shownTruth(data),
    timeAxis(width, ...between, data.cursor),
    range(...between),
  ];
  const pitch = model.states.length > 4 ? 58 : model.states.length > 2 ? 80 : 110;
  const panel = (name, k) => {
    const [base, height] = [(k + 1) * pitch, pitch - 22];
    const points = (rows) =>
      steps
        .map((t) => `${axis.x(t + 0.5).toFixed(1)},${(base - height * rows[t - first][k]).toFixed(1)}`)
        .join("L");
    const stays =
      truth &&
      steps
        .filter((t) => truth[t] === k)
        .map((t) => `M${axis.x(t)},${base + 6}H${axis.x(t + 1)}`)
        .join("");
    return h(
      "g",
      { class: `s${k}` },
      axis.name(name, base - height / 2),
      h("text.end.small", { x: axis.left - 8, y: base - height + 3 }, "1"),
      h("text.end.small", { x: axis.left - 8, y: base - 2 }, "0"),
      h("rect.track", { x: axis.left, y: base - height, width: width - 2 - axis.left, height }),
      h("path.bell.current", { d: `M${axis.x(steps[0] + 0.5)},${base}L${points(smoothed)}V${base}` }),
      h("path.filtered", { d: `M${points(filtered)}` }),
      stays && h("path.stays", { d: stays }),
    );
  };
  const bottom = model.states.length * pitch + 10;
  const props = {
    width,
    height: bottom + 22,
    role: "img",
    "aria-label": "Filtered and smoothed probabilities of each state",
    onclick: axis.onclick,
  };
  return h("svg.chart.clickable", props, model.states.map(panel), axis.marks(bottom));
}

function forbiddenMove({ model, stepwise, forbidden: [step, ...more] }) {
  return h(
    "p.warning",
    h("strong", "The state-by-state path is impossible. "),
    `At step ${count(step + 1)} it moves from `,
    chip(model, stepwise[step - 1]),
    " to ",
    chip(model, stepwise[step]),
    ", which has probability 0.",
    more.length > 0 && ` It makes ${count(more.length)} more such moves.`,
  );
}

function arithmetic(data) {
  const { meeting, row, cursor, first } = data;
  const over = state.logs ? "less" : "÷";
  const line = (name, part, whole, rows) =>
    equation(
      name,
      "=",
      state.logs && "exp(",
      amount(part),
      over,
      amount(whole),
      state.logs && ")",
      "=",
      h("strong", fixed(rows[cursor - first][row], 4)),
    );
  return workings(
    data,
    false,
    meetingTable(data),
    line("filtered", meeting.forward[row], meeting.forwardSum, data.filtered),
    line("smoothed", meeting.products[row], meeting.sum, data.smoothed),
  );
}

function render(data) {
  const { model, first, filtered, smoothed, accuracy } = data;
  const truth = shownTruth(data);
  const between = windowAround("posterior", data.cursor, SPAN, first, first + smoothed.length);
  const forbidden = new Set(data.forbidden);
  const cell = (step, row) => {
    const [before, after] = [filtered[step - first][row], smoothed[step - first][row]];
    return { text: `${fixed(before)} → ${fixed(after)}`, shade: after };
  };
  const paths = card(
    "Two ways to choose a path",
    { hint: "The likeliest state at each step, against the likeliest path as a whole." },
    forbidden.size > 0 && forbiddenMove(data),
    timeline(
      "paths",
      data,
      [
        pathBand("State by state", model, data.stepwise),
        forbidden.size > 0 && flagBand("Forbidden moves", "P = 0", (step) => forbidden.has(step)),
        pathBand("Viterbi", model, data.path),
        observedBand(data, data.path),
      ],
      between,
    ),
  );
  const probabilities = card(
    "Filtered against smoothed",
    { hint: "Filtering knows the past. Smoothing also knows what came next.", tools: stepSlider() },
    sized("curves", (width) => curves(width, data, between)),
    h(
      "ul.legend",
      h("li", swatch(4, "ink"), "filtered"),
      h("li", h("span.patch"), "smoothed"),
      truth && h("li", h("span.patch.thin"), "the true state"),
    ),
  );
  return [
    truth &&
      stats(
        stat("Right by filtering", percent(accuracy.filtered), "from the past only"),
        stat("Right by smoothing", percent(accuracy.smoothed), "from the whole sequence"),
        stat("Right by Viterbi", percent(accuracy.viterbi), "from the best path"),
      ),
    probabilities,
    paths,
    card(
      "Filtered → smoothed",
      { hint: "How hindsight changes each probability." },
      trellis("probability", data, { cell, available: smoothed.length }),
    ),
    arithmetic(data),
  ];
}

export default { id: "posterior", title: "Filter & smooth", route: "posterior", question: look, render };
