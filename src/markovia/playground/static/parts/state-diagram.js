// The chain as a picture: a node for each state, and an arrow for each possible move.

import { h } from "../dom.js";
import { argmax, clamp, clip, percent, range, short } from "../format.js";
import { state } from "../store.js";

const MOST_LABELS = 16; // beyond this, only the arrows of one state are labelled
const LABEL_SPOTS = [0.5, 0.38, 0.62, 0.27, 0.73, 0.17, 0.83]; // along an arrow

const along = ([x, y], angle, length) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];
const bearing = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);
export const thickness = (probability) => 1 + 7 * probability;

/** A dot that travels along a path once for each step, unless the steps come too fast to follow. */
export function packet(d, step, phase) {
  if (state.running && state.speed > 10) return null;
  const seconds = state.running ? Math.min(0.5, 0.45 / state.speed) : 0.5;
  const style = {
    "offset-path": `path("${d}")`,
    "animation-duration": `${seconds}s`,
    "animation-delay": `${phase * seconds}s`,
  };
  return h("circle.packet", { key: step, r: 8, style });
}

/** Nodes on an ellipse that fills the space left by their loops. */
function layout(n, width, height, radius) {
  const angles = range(0, n).map((k) => (2 * Math.PI * k) / n - Math.PI / 2 - (n % 2 ? 0 : Math.PI / n));
  if (n === 2) {
    const reach = Math.min(width / 2 - radius - 16, 150);
    return [-1, 1].map((side) => ({ at: [width / 2 + side * reach, height * 0.6], outward: -Math.PI / 2 }));
  }
  const margin = 1.9 * radius + (width < 400 ? 28 : 32);
  const spread = (values, size) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const inset = Math.max(margin, (size - 1.25 * height + 2 * margin) / 2);
    return values.map((value) => inset + ((value - low) / (high - low)) * (size - 2 * inset));
  };
  const [xs, ys] = [spread(angles.map(Math.cos), width), spread(angles.map(Math.sin), height)];
  const lowered = n === 3 ? radius / 4 : 0; // the lower loops point sideways, and need less room
  return angles.map((outward, k) => ({ at: [xs[k], ys[k] + lowered], outward }));
}

function arc(from, to, radius, head, bend) {
  const [direct, distance] = [bearing(from, to), Math.hypot(to[0] - from[0], to[1] - from[1])];
  const control = along(along(from, direct, distance / 2), direct - Math.PI / 2, distance * bend);
  const start = along(from, bearing(from, control), radius);
  const end = along(to, bearing(to, control), radius + 3 + head);
  const point = (t) =>
    [0, 1].map((k) => (1 - t) ** 2 * start[k] + 2 * t * (1 - t) * control[k] + t ** 2 * end[k]);
  return {
    d: `M${start}Q${control} ${end}`,
    end,
    heading: bearing(control, to),
    spots: LABEL_SPOTS.map(point),
  };
}

function loop({ at, outward }, radius, head) {
  const [start, end] = [along(at, outward - 0.5, radius), along(at, outward + 0.5, radius + 1 + head)];
  const reach = 2.35 * radius + 8;
  const [first, second] = [along(at, outward - 0.55, reach), along(at, outward + 0.5, reach)];
  return {
    d: `M${start}C${first} ${second} ${end}`,
    end,
    heading: bearing(second, at),
    spots: [along(at, outward, 1.85 * radius + 19)],
  };
}

/** Each label takes the first of its arrow's spots that is clear of the nodes and of earlier labels. */
function placeLabels(arrows, nodes, radius, width) {
  const placed = [];
  for (const { spots, p, classes, taken } of arrows.toSorted((a, b) => b.taken - a.taken)) {
    const text = short(p, 2);
    const half = 3.6 * text.length + 5;
    const isClear = ([x, y]) =>
      nodes.every(
        ({ at }) => Math.hypot(Math.max(0, Math.abs(at[0] - x) - half + 10), at[1] - y) > radius + 9,
      ) && placed.every((other) => Math.abs(other.x - x) > other.half + half || Math.abs(other.y - y) > 21);
    const spot = spots.find(isClear) ?? (taken && spots[0]);
    if (spot) placed.push({ x: clamp(spot[0], half + 1, width - half - 1), y: spot[1], half, text, classes });
  }
  return placed;
}

function node(name, index, [x, y], radius, isCurrent, belief) {
  const size = clamp((3.3 * radius) / name.length, radius > 30 ? 12 : 10, Math.max(14, radius * 0.42));
  return h(
    "g.node",
    { class: [`s${index}`, isCurrent && "current"], transform: `translate(${x} ${y})` },
    h("title", name),
    isCurrent && h("circle.glow", { r: radius + 9 }),
    belief != null && h("circle.belief", { r: radius + 5, pathLength: 1, "stroke-dasharray": `${belief} 1` }),
    h("circle.disc", { r: radius }),
    h(
      "text",
      { "font-size": size, y: belief == null ? 0 : -0.2 * radius },
      clip(name, (3.4 * radius) / size),
    ),
    belief != null &&
      h("text", { "font-size": Math.max(10, radius * 0.34), y: 0.35 * radius }, percent(belief, 0)),
  );
}

/** `current` and `previous` are true states, or null; `belief` is shown in their place. */
export function stateDiagram(width, { model, current, previous, belief, step }) {
  const n = model.states.length;
  const height = n === 2 ? Math.min(290, width * 0.7) : Math.min(n > 4 ? 440 : 370, width * 1.1);
  const radius = clamp(width * (n > 4 ? 0.064 : 0.1), 21, n === 2 ? 48 : n > 4 ? 30 : 38);
  const nodes = layout(n, width, height, radius);
  const moves = model.transitions
    .flatMap((row, i) => row.map((p, j) => ({ i, j, p })))
    .filter(({ p }) => p > 0);
  const crowded = moves.length > MOST_LABELS;
  const featured = previous ?? current ?? (belief ? argmax(belief) : 0);

  const arrows = moves.map(({ i, j, p }) => {
    const head = 7 + thickness(p);
    const shape =
      i === j
        ? loop(nodes[i], radius, head)
        : arc(nodes[i].at, nodes[j].at, radius, head, n < 4 ? 0.22 : crowded ? 0.07 : 0.13);
    const taken = i === previous && j === current;
    const faint = crowded && i !== featured && i !== j;
    return { ...shape, p, head, taken, faint, classes: [`s${i}`, taken && "taken", faint && "faint"] };
  });
  const line = ({ d, end, heading, head, p, classes }) => {
    const corners = [
      along(end, heading, head),
      along(end, heading + 1.65, head * 0.6),
      along(end, heading - 1.65, head * 0.6),
    ];
    return h(
      "g.arrow",
      { class: classes },
      h("path", { d, "stroke-width": thickness(p) }),
      h("polygon", { points: corners.join(" ") }),
    );
  };
  const labels = placeLabels(
    arrows.filter((arrow) => !arrow.faint),
    nodes,
    radius,
    width,
  );
  const label = ({ x, y, half, text, classes }) =>
    h(
      "g.tag",
      { class: classes },
      h("rect", { x: x - half, y: y - 10, width: 2 * half, height: 20, rx: 10 }),
      h("text", { x, y }, text),
    );
  const taken = arrows.find((arrow) => arrow.taken);
  const summary =
    current == null ? "The current state is not shown." : `The chain is in ${model.states[current]}.`;
  return h(
    "svg.diagram",
    { width, height, role: "img", "aria-label": `State diagram. ${summary}` },
    h("g", arrows.map(line)),
    h(
      "g",
      nodes.map(({ at }, k) => node(model.states[k], k, at, radius, k === current, belief?.[k])),
    ),
    h("g", labels.map(label)),
    h("g", { class: `s${previous}` }, taken && packet(taken.d, step, 0)),
  );
}
