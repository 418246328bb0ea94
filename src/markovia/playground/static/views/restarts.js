// Several runs of Baum-Welch, side by side.

import { h } from "../dom.js";
import { count, fixed, percent, short } from "../format.js";
import { chart, swatch } from "../parts/chart.js";
import { button, card } from "../parts/widgets.js";
import { update } from "../store.js";
import { chartFloor, ending, nextGuess, referenceRule } from "./baum-welch.js";
import { guessed, needsSteps, scarcity } from "./questions.js";

const AS_GOOD = 0.2; // in log-likelihood

/** A table in small, with squares whose areas are its probabilities. */
function thumbnail(label, rows) {
  const size = Math.min(22, 130 / rows[0].length, 100 / rows.length);
  const square = (i) => (p, k) => {
    const side = (size - 2) * Math.sqrt(p);
    return h("rect.bar", {
      x: (k + 0.5) * size - side / 2,
      y: (i + 0.5) * size - side / 2,
      width: side,
      height: side,
    });
  };
  const box = { width: size * rows[0].length, height: size * rows.length };
  return h(
    "figure",
    h(
      "svg.chart",
      { ...box, role: "img", "aria-label": `Learned ${label}` },
      h("rect.track", box),
      rows.map((row, i) => h("g", { class: `s${i}` }, row.map(square(i)))),
    ),
    h("figcaption.hint", label),
  );
}

function runCard(run, k, best) {
  const { learned, guess } = run;
  const behind = best - run.history.at(-1);
  const verdict = run.collapsed
    ? "collapsed onto one value"
    : behind < AS_GOOD
      ? "★ the best found"
      : `${fixed(behind, 1)} below the best`;
  return h(
    "li.run-card",
    { class: !run.collapsed && behind < AS_GOOD && "winner" },
    h(
      "div.card-head",
      h("h3", swatch(k, `s${k}`), ` Guess ${count(guess)}`),
      button("Watch", () => update({ view: "baum-welch", guess, frame: 0 }), {
        "aria-label": `Watch guess ${guess}`,
      }),
    ),
    h("p", h("strong.value", fixed(run.history.at(-1))), ` ${verdict}`),
    h("p.hint", ending(run), run.accuracy != null && `; ${percent(run.accuracy, 0)} of states right`),
    h(
      "div.thumbnails",
      thumbnail("transitions", learned.transitions),
      learned.symbols
        ? thumbnail("emissions", learned.probs)
        : h("p.hint", `means: ${learned.means.map((mean) => short(mean, 2)).join(", ")}`),
    ),
  );
}

function render(data) {
  const { runs } = data;
  // A collapsed state makes the likelihood as large as one likes, so such a run cannot be the best.
  const best = Math.max(...runs.filter((run) => !run.collapsed).map((run) => run.history.at(-1)));
  const lines = runs.map((run, k) => ({
    points: run.history.map((value, step) => [step, value]),
    class: `s${k}`,
  }));
  const floor = chartFloor(
    runs.map((run) => run.history),
    data.logLikelihood,
  );
  const tools = button("New guesses", () => nextGuess(runs.length));
  return [
    scarcity(data),
    card(
      "Restarts",
      { hint: "The log-likelihood of runs that differ only in their random first guess.", tools },
      chart("restarts", {
        label: "The log-likelihood of each run",
        lines,
        rule: referenceRule(data),
        floor,
        xLabel: "iteration",
        height: 260,
      }),
      h(
        "ul.runs",
        runs.map((run, k) => runCard(run, k, best)),
      ),
    ),
  ];
}

export default {
  id: "restarts",
  title: "Restarts",
  route: "restarts",
  question: guessed,
  obstacle: needsSteps(10),
  render,
};
