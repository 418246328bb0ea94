// The hidden layer, joined to what can be seen of it.

import { h } from "../dom.js";
import { clamp, clip, observed, short } from "../format.js";
import { scale, ticks } from "./chart.js";
import { packet, thickness } from "./state-diagram.js";

const [TOP, BOTTOM, HEIGHT] = [36, 226, 290];

const slot = (k, total, width) => ((k + 0.5) * width) / total;
const link = (x1, x2, y2) => `M${x1},${TOP + 16}C${x1},${(TOP + y2) / 2} ${x2},${(TOP + y2) / 2} ${x2},${y2}`;

function box(name, x, y, room, classes) {
  const width = Math.min(room - 4, 96);
  const size = width < 50 ? 11 : 14;
  return h(
    "g.box",
    { class: classes },
    h("title", name),
    h("rect", { x: x - width / 2, y: y - 16, width, height: 32, rx: classes[0] === "symbol" ? 6 : 16 }),
    h("text", { x, y, "font-size": size }, clip(name, width / (0.58 * size))),
  );
}

function symbols(width, { model, cursor, observations }, current) {
  const [n, k, seen] = [model.states.length, model.symbols.length, observations[cursor]];
  const path = (i, s) => link(slot(i, n, width), slot(s, k, width), BOTTOM - 16);
  const line = (i) => (p, s) => {
    const lit = current == null ? s === seen : i === current;
    const classes = [`s${i}`, lit ? s === seen && "taken" : "faint"];
    return (
      p > 0 &&
      h("g.arrow", { class: classes }, h("path", { d: path(i, s), "stroke-width": 1.4 * thickness(p) }))
    );
  };
  const chance = (p) => (width / k < 40 ? p.toFixed(2).replace(/^0/, "") : short(p, 2));
  return [
    h(
      "g",
      model.probs.map((row, i) => row.map(line(i))),
    ),
    h(
      "g",
      model.symbols.map((name, s) =>
        box(name, slot(s, k, width), BOTTOM, width / k, ["symbol", s === seen && "current"]),
      ),
    ),
    h(
      "g",
      current != null &&
        model.probs[current].map((p, s) =>
          h("text.under", { x: slot(s, k, width), y: BOTTOM + 30 }, chance(p)),
        ),
    ),
    h(
      "g",
      { class: `s${current}` },
      current != null && seen != null && packet(path(current, seen), cursor, 1),
    ),
  ];
}

function curves(width, { model, cursor, observations, grid, densities }, current) {
  const seen = observations[cursor];
  const base = BOTTOM - 4;
  const x = scale(grid[0], grid.at(-1), 16, width - 16);
  const y = scale(0, Math.max(...densities.flat()), base, TOP + 50);
  const at = clamp(x(seen), 16, width - 16);
  const curve = (values, i) =>
    h("path.bell", {
      class: [`s${i}`, i === current && "current"],
      d: `M16,${base}L${values.map((v, g) => [x(grid[g]), y(v)]).join("L")}V${base}`,
    });
  const from = (i) => slot(i, model.states.length, width);
  const peak = (i) => y(Math.max(...densities[i]));
  const drop = current != null && seen != null && link(from(current), at, base);
  return [
    h("g", densities.map(curve)),
    h(
      "g",
      model.means.map((mean, i) => h("path.leader", { class: `s${i}`, d: link(from(i), x(mean), peak(i)) })),
    ),
    h(
      "g",
      ticks(grid[0], grid.at(-1), width / 80).map((v) =>
        h("text.under", { x: x(v), y: base + 15 }, short(v)),
      ),
    ),
    h("g.arrow.taken", { class: `s${current}` }, drop && h("path", { d: drop, "stroke-width": 3 })),
    seen != null &&
      h(
        "g",
        h("circle.seen", { cx: at, cy: base, r: 6 }),
        box(observed(model, seen), clamp(at, 120, width - 42), base + 44, 84, ["symbol", "current"]),
      ),
    h("g", { class: `s${current}` }, drop && packet(drop, cursor, 1)),
  ];
}

export function emissionDiagram(width, data, current) {
  const { model, observations, cursor } = data;
  const n = model.states.length;
  return h(
    "svg.diagram",
    {
      width,
      height: HEIGHT,
      role: "img",
      "aria-label": `Emission diagram. The observation is ${observed(model, observations[cursor])}.`,
    },
    h("text.layer", { y: 8 }, "HIDDEN"),
    h("text.layer", { y: HEIGHT - 8 }, "OBSERVED"),
    h("g", (model.symbols ? symbols : curves)(width, data, current)),
    model.states.map((name, i) =>
      box(name, slot(i, n, width), TOP, width / n, [`s${i}`, i === current && "current"]),
    ),
  );
}
