// Baum-Welch, one step at a time.

import { h } from "../dom.js";
import { count, fixed, percent, plural } from "../format.js";
import { chart } from "../parts/chart.js";
import { adoptButton, learnedTables, referenceName } from "../parts/learned-tables.js";
import { button, card, notes, slider, stat, stats } from "../parts/widgets.js";
import { setup, state, update } from "../store.js";
import { guessed, needsSteps, scarcity } from "./questions.js";

export const referenceRule = (data) =>
  data.logLikelihood != null && { value: data.logLikelihood, label: referenceName(data) };

export const nextGuess = (skip) =>
  update({ guess: (state.guess + skip) % (setup.limits.MAX_SEED + 1), frame: 0, playing: false });

export const ending = ({ converged, history }) =>
  `${converged ? "settled after" : "still climbing after"} ${plural(history.length - 1, "step")}`;

/** The lowest value to chart. A random guess can be so bad that it would flatten all that follows. */
export function chartFloor(histories, reference) {
  const top = Math.max(...histories.map((history) => history.at(-1)));
  const low = Math.min(...histories.map((history) => history[1] ?? history[0]), reference ?? top);
  return low - 0.25 * (top - low);
}

let timer;

function play(last) {
  clearTimeout(timer);
  update({ playing: !state.playing, frame: !state.playing && state.frame >= last ? 0 : state.frame });
  const tick = () => {
    if (!state.playing) return;
    update({ frame: state.frame + 1, playing: state.frame + 1 < last });
    timer = setTimeout(tick, Math.max(40, 400 / Math.sqrt(state.frame))); // late steps change little
  };
  tick();
}

function render(data) {
  const { history, frames } = data;
  const last = frames.length - 1;
  const frame = Math.min(state.frame, last);
  const seek = (to) => update({ frame: Math.min(to, last), playing: false });
  const points = history.map((value, step) => [step, value]);
  const hint =
    "Each step finds the states that the current tables imply, then counts them into new tables. It never goes down.";
  return [
    scarcity(data),
    stats(
      stat(
        "log P(O) now",
        fixed(history[frame]),
        frame
          ? `up ${fixed(history[frame] - history[frame - 1], 4)} in this step`
          : `random guess ${count(data.guess)}`,
      ),
      stat(`Under ${referenceName(data)}`, fixed(data.logLikelihood), "a fit can beat it, by fitting chance"),
      stat("At the end", fixed(history[last]), [
        ending(data),
        data.accuracy != null && `; ${percent(data.accuracy, 0)} of states right`,
      ]),
    ),
    card(
      "Baum-Welch",
      { hint },
      h(
        "div.tools",
        button("EM step", () => seek(frame + 1), { class: "primary" }),
        button(state.playing ? "Pause" : "Play", () => play(last)),
        button("New guess", () => nextGuess(1)),
        adoptButton(frames[frame]),
        slider("Iteration", frame, last, seek, `${frame} of ${last}`),
      ),
      chart("likelihood", {
        label: "The log-likelihood after each step",
        lines: [
          { points, class: "ahead", dash: 2 },
          { points: points.slice(0, frame + 1), class: "accent", dash: 0 },
        ],
        marker: points[frame],
        rule: referenceRule(data),
        floor: chartFloor([history], data.logLikelihood),
        xLabel: "iteration",
        height: 200,
      }),
      notes(data.notes),
    ),
    learnedTables(data, frames[frame]),
  ];
}

export default {
  id: "baum-welch",
  title: "Baum-Welch",
  route: "baum-welch",
  question: guessed,
  obstacle: needsSteps(10),
  render,
};
