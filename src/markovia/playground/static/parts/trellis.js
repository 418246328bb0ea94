// A table of states by steps, in which a cell can be chosen by pointer or by arrow keys.

import { h, sized } from "../dom.js";
import { clamp, clip, count, decimal, fixed, fromLog, observed, range } from "../format.js";
import { cursor, state, update } from "../store.js";
import { checkbox, goTo, shownTruth, stepSlider, windowAround } from "./widgets.js";

const HEAD = 52;
const CELL_HEIGHT = 34;
const MOST_COLUMNS = 24; // what the server sends on each side of the cursor

export const trellisTools = () => [checkbox("As logs", state.logs, (logs) => update({ logs })), stepSlider()];

/** The cells of a table of logs, shaded by their size within the column. */
export function logCells({ table, first }) {
  return (step, row) => {
    const column = table[step - first];
    const log = column[row];
    const shade = log == null ? 0 : Math.exp(log - Math.max(...column.map((value) => value ?? -Infinity)));
    const text = state.logs ? fixed(log) : fromLog(log);
    if (!text.includes("×")) return { shade, text };
    const { mantissa, power } = decimal(log);
    return {
      shade,
      text,
      nodes: [`${mantissa}×10`, h("tspan", { dy: -5, "font-size": "0.8em" }, fixed(power, 0))],
    };
  };
}

function move(event, rows) {
  const last = state.observations.length - 1;
  const steps = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -last, End: last }[
    event.key
  ];
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (steps == null && !down) return;
  event.preventDefault();
  if (down) update({ row: clamp(state.row + down, 0, rows - 1) });
  else goTo(cursor() + steps);
}

/**
 * `cell(step, row)` gives a cell's `text` and `shade`. `links(step)` gives the lines between that step and the
 * one before: `{from, to, kind, weight, back}`. `best` is a path to outline. `source` is 1 if cells are made from
 * the next step.
 */
export function trellis(
  name,
  data,
  { cell, links = () => [], best, source = -1, available = data.table.length },
) {
  return sized(name, (width) => {
    const { model, observations, first } = data;
    const [n, truth, narrow] = [model.states.length, shownTruth(data), width < 500];
    const left = narrow ? 52 : 88;
    const cellWidth = Math.max(
      76,
      7.2 * Math.max(...range(0, n).map((row) => cell(data.cursor, row).text.length)) + 20,
    );
    const fitting = clamp(
      Math.floor((width - left + 30) / (cellWidth + (narrow ? 24 : 34))),
      2,
      MOST_COLUMNS,
    );
    // First the step that the chosen cell is made from, so that its lines are in view too.
    windowAround(name, data.cursor + source, fitting, first, first + available);
    const steps = range(...windowAround(name, data.cursor, fitting, first, first + available));
    const pitch = Math.min(180, (width - left - cellWidth - 6) / Math.max(1, steps.length - 1));
    const rowPitch = n > 4 ? 44 : 60;
    const x = (step) => left + (step - steps[0]) * pitch;
    const y = (row) => HEAD + 8 + CELL_HEIGHT / 2 + row * rowPitch;
    const bottom = y(n - 1) + CELL_HEIGHT / 2;

    const line =
      (step) =>
      ({ from, to, kind, weight, back }) => {
        const [x1, x2] = [x(step - 1) + cellWidth, x(step)];
        const tip = back ? `M${x1 + 1},${y(from)}l8,-5v10z` : `M${x2 - 1},${y(to)}l-8,-5v10z`;
        const [a, b] = back ? [x1 + 7, x2] : [x1, x2 - 7];
        const d = `M${a},${y(from)}C${(a + b) / 2},${y(from)} ${(a + b) / 2},${y(to)} ${b},${y(to)}`;
        return h(
          "g.link",
          { class: kind },
          h("path", { d, "stroke-width": weight }),
          h("path.tip", { d: tip }),
        );
      };
    const column = (step) => {
      const middle = x(step) + cellWidth / 2;
      const wrong = best && truth && best[step] !== truth[step];
      return h(
        "g",
        h("text.under", { x: middle, y: 10 }, `step ${count(step + 1)}`),
        h(
          "g.box.symbol",
          h("rect", { x: x(step), y: 22, width: cellWidth, height: 24, rx: 6 }),
          h(
            "text",
            { x: middle, y: 34, "font-size": 13 },
            clip(observed(model, observations[step]), cellWidth / 8),
          ),
        ),
        truth &&
          h(
            "g.box",
            { class: `s${truth[step]}` },
            h("rect", { x: x(step), y: bottom + 14, width: cellWidth, height: 24, rx: 12 }),
            h(
              "text",
              { x: middle, y: bottom + 26, "font-size": 13 },
              clip(model.states[truth[step]], cellWidth / 8),
            ),
          ),
        truth &&
          best &&
          h("text.under", { class: wrong && "wrong", x: middle, y: bottom + 50 }, wrong ? "✗ missed" : "✓"),
      );
    };
    const gridCell = (row) => (step) => {
      const { text, shade, nodes } = cell(step, row);
      const [chosen, onPath] = [step === data.cursor && row === data.row, best?.[step] === row];
      const props = {
        role: "gridcell",
        id: `cell-${step}-${row}`,
        class: [onPath && "best", chosen && "chosen"],
        "aria-selected": chosen,
        "aria-label": `${model.states[row]}, step ${step + 1}: ${text}${onPath ? ", on the best path" : ""}`,
        transform: `translate(${x(step)} ${y(row) - CELL_HEIGHT / 2})`,
        onclick: () => (update({ row }), goTo(step)),
      };
      return h(
        "g.cell",
        props,
        h("rect.ring", { x: -4, y: -4, width: cellWidth + 8, height: CELL_HEIGHT + 8, rx: 11 }),
        h("rect.fill", {
          width: cellWidth,
          height: CELL_HEIGHT,
          rx: 8,
          style: { "--share": shade.toFixed(2) },
        }),
        h("text", { x: cellWidth / 2, y: CELL_HEIGHT / 2 + 1 }, nodes ?? text),
      );
    };
    const side = (text, at, kind) =>
      h("text.end", { class: kind, x: left - 10, y: at }, clip(text, (left - 8) / 7));
    const grid = {
      width,
      height: bottom + (truth ? (best ? 60 : 42) : 8),
      role: "grid",
      tabindex: 0,
      "aria-label": `The ${name} table. Arrow keys choose a cell.`,
      "aria-activedescendant": `cell-${data.cursor}-${data.row}`,
      onkeydown: (event) => move(event, n),
    };
    return h(
      "svg.trellis",
      grid,
      h(
        "g",
        { "aria-hidden": true },
        side("seen", 34),
        truth && side("truth", bottom + 26),
        h(
          "g",
          model.states.map((label, row) => side(label, y(row), "heading")),
        ),
        h("g", steps.map(column)),
        h(
          "g",
          steps.slice(1).map((step) => links(step).map(line(step))),
        ),
      ),
      range(0, n).map((row) => h("g", { role: "row", class: `s${row}` }, steps.map(gridCell(row)))),
    );
  });
}

/** Lines for the terms of a sum, as thick as their part in it. `place(k)` says where the k-th runs. */
export function termLinks(terms, place) {
  const largest = Math.max(...terms.map((term) => term ?? -Infinity));
  return terms.flatMap((term, k) =>
    term == null ? [] : { kind: `term s${k}`, weight: 1 + 4 * Math.exp(term - largest), ...place(k) },
  );
}
