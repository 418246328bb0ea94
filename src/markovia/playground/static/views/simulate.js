// The simulator: the two diagrams, the story of one step, and the sequence so far.

import { h, sized } from "../dom.js";
import { argmax, clamp, count, fromLog, observed, percent, range, short, sum } from "../format.js";
import { emissionDiagram } from "../parts/emission-diagram.js";
import { gauge } from "../parts/learned-tables.js";
import { stateDiagram } from "../parts/state-diagram.js";
import { observedBand, pathBand, spanMenu, timeline } from "../parts/timeline.js";
import {
  card,
  chip,
  goTo,
  shownTruth,
  stepSlider,
  table,
  tableRow,
  token,
  windowAround,
} from "../parts/widgets.js";
import { state } from "../store.js";
import { look } from "./questions.js";

function narration(data, previous, current) {
  const { model, cursor, observations, belief, logEmissions } = data;
  const seen = token(model, observations[cursor]);
  const chance = (text) => h("strong", text);
  let move, emission;
  if (current == null) {
    move = [cursor ? "The chain moved, or stayed, out of sight." : "The chain started, out of sight."];
    const guess = belief
      ? [
          "So far, ",
          chip(model, argmax(belief)),
          " is likeliest, at ",
          chance(percent(Math.max(...belief))),
          ".",
        ]
      : "This model cannot produce the sequence so far.";
    emission = [observations[cursor] == null ? "Nothing was recorded. " : ["It emitted ", seen, ". "], guess];
  } else {
    const verb =
      previous === current
        ? ["It stayed in "]
        : ["It moved from ", previous != null && chip(model, previous), " to "];
    const p = previous == null ? model.start[current] : model.transitions[previous][current];
    move = [
      previous == null ? "It started in " : verb,
      chip(model, current),
      ", with probability ",
      chance(short(p)),
      ".",
    ];
    const measure = model.symbols ? ", with probability " : ", where its density is ";
    emission = [
      chip(model, current),
      " emitted ",
      seen,
      measure,
      chance(fromLog(logEmissions[current])),
      ".",
    ];
  }
  return h(
    "ol.narration",
    { "aria-live": state.running ? "off" : "polite" },
    h("li", h("span.layer", cursor ? "Transition" : "Start"), h("p", move)),
    h("li", h("span.layer", "Emission"), h("p", emission)),
  );
}

function strip(data, truth) {
  const { model, observations, cursor } = data;
  return sized("strip", (width) => {
    const longest = Math.max(
      model.symbols ? 0 : 6,
      ...[...model.states, ...(model.symbols ?? [])].map((name) => name.length),
    );
    const size = Math.floor((width - 48) / clamp(8 * longest + 16, 46, 92));
    const steps = range(...windowAround("strip", cursor, size, 0, observations.length));
    const column = (step) =>
      h(
        "div.moment",
        { class: step === cursor && "chosen", onclick: () => goTo(step) },
        h("span.hint", count(step + 1)),
        truth ? chip(model, truth[step]) : h("span.chip.unknown", "?"),
        h("span.chip.token", observed(model, observations[step])),
      );
    return h(
      "div.strip",
      { style: { "--columns": size } },
      h("div.moment.hint", h("span", "step"), h("span", "state"), h("span", "seen")),
      steps.map(column),
    );
  });
}

function frequencies(label, heads, counts, expected, colour) {
  const total = counts && (sum(counts) || 1);
  const row = (head, k) =>
    tableRow(
      head,
      [
        counts ? count(counts[k]) : "?",
        gauge(counts ? counts[k] / total : 0, expected?.[k]),
        counts ? percent(counts[k] / total) : "?",
        expected ? percent(expected[k]) : "–",
      ],
      colour ?? `s${k}`,
    );
  return table(
    label,
    [label.toLowerCase(), "count", h("span.unseen", "bar"), "share", "long run"],
    heads.map(row),
    "frequencies",
  );
}

const ranges = (cuts) => [
  `below ${short(cuts[0])}`,
  ...cuts.slice(1).map((cut, k) => `${short(cuts[k])} to ${short(cut)}`),
  `above ${short(cuts.at(-1))}`,
];

function render(data) {
  const { model, cursor, stationary } = data;
  const truth = shownTruth(data);
  const [previous, current] = [truth?.[cursor - 1], truth?.[cursor]];
  const diagram = { model, previous, current, belief: truth ? null : data.belief, step: cursor };
  const symbols = model.symbols?.map((_, k) => token(model, k)) ?? ranges(data.cuts);
  return [
    card(
      "The hidden chain",
      {
        half: true,
        hint: truth
          ? "A thicker arrow is a likelier move."
          : "Rings show each state's probability, given what was seen.",
      },
      sized("states", (width) => stateDiagram(width, diagram)),
    ),
    card(
      "What it emits",
      {
        half: true,
        hint: model.symbols
          ? "A thicker line is a likelier symbol."
          : "Each state draws a number from its own curve.",
      },
      sized("emissions", (width) => emissionDiagram(width, data, current)),
    ),
    card(
      `Step ${count(cursor + 1)}`,
      { tools: stepSlider(), key: "step" },
      narration(data, previous, current),
      strip(data, truth),
    ),
    card(
      "Over time",
      { tools: spanMenu() },
      timeline("trajectory", data, [pathBand("True states", model, truth), observedBand(data, truth)]),
    ),
    card(
      "How often: states",
      {
        half: true,
        hint: stationary
          ? "The marks are the stationary distribution."
          : "There is no single stationary distribution: the chain has parts that it never leaves.",
      },
      frequencies(
        "State",
        model.states.map((_, k) => chip(model, k)),
        truth && data.stateCounts,
        stationary,
      ),
    ),
    card(
      "How often: observations",
      { half: true, hint: stationary && "The marks are what the stationary chain emits." },
      frequencies("Observation", symbols, data.symbolCounts, data.symbolShares, "neutral"),
    ),
  ];
}

export default { id: "simulate", title: "Simulate", route: "overview", question: look, render };
