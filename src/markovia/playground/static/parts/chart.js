// Line charts, and the scales that other figures share.

import { h, sized } from "../dom.js";
import { count, range, short } from "../format.js";

export const scale = (low, high, from, to) => (value) =>
  from + (high === low ? 0.5 : (value - low) / (high - low)) * (to - from);

/** About `wanted` round values between two others. */
export function ticks(low, high, wanted, least = 0) {
  if (!(high - low > 1e-9 * Math.abs(high))) return [low];
  const rough = (high - low) / Math.max(2, wanted);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const gap = Math.max(least, unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough * 0.8));
  return range(Math.ceil(low / gap), Math.floor(high / gap) + 1).map((k) => k * gap);
}

const DASHES = ["", "8 4", "2 4", "12 4 2 4", "4 4", "16 5"];

function draw(
  width,
  { label, lines, rule, marker, xLabel, yText = (v) => short(v, 6), height = 240, floor = -Infinity },
) {
  const points = lines.flatMap((line) => line.points).filter(([, value]) => value != null);
  if (!points.length) return null;
  const xs = points.map(([value]) => value);
  const ys = [...points.map(([, value]) => value), ...(rule ? [rule.value] : [])];
  const [left, right, bottom] = [64, width - 14, height - 40];
  const [xLow, xHigh, yLow, yHigh] = [
    Math.min(...xs),
    Math.max(...xs),
    Math.max(floor, Math.min(...ys)),
    Math.max(...ys),
  ];
  const [x, y] = [scale(xLow, xHigh, left, right), scale(yLow, yHigh, bottom - 6, 10)];
  const place = ([a, b]) => [x(a).toFixed(1), y(b).toFixed(1)];
  const trace = (line, k) => {
    const shown = line.points.filter(([, value]) => value != null).map(place);
    return h(
      "g.trace",
      { class: line.class },
      h("path", {
        d: shown.length ? `M${shown.join("L")}` : null,
        "stroke-dasharray": DASHES[line.dash ?? k],
      }),
      line.dots && shown.map(([cx, cy]) => h("circle", { cx, cy, r: 4 })),
    );
  };
  return h(
    "svg.chart",
    { width, height, role: "img", "aria-label": label },
    h(
      "g",
      ticks(yLow, yHigh, 4).map((v) => [
        h("path.grid", { d: `M${left},${y(v)}H${right}` }),
        h("text.end", { x: left - 8, y: y(v) }, yText(v)),
      ]),
    ),
    h(
      "g",
      ticks(xLow, xHigh, width / 110, 1).map((v) =>
        h("text.under", { x: Math.min(x(v), width - 4 * count(v).length), y: bottom + 12 }, count(v)),
      ),
    ),
    h("text.under", { x: (left + right) / 2, y: height - 8 }, xLabel),
    h("svg", { width, height: bottom }, lines.map(trace)), // clips what lies below the floor
    rule && h("g.trace.rule", h("path", { d: `M${left},${y(rule.value)}H${right}` })),
    marker && h("circle.seen", { cx: x(marker[0]), cy: y(Math.max(yLow, marker[1])), r: 6 }),
  );
}

/** A stroke like that of a chart's k-th line. */
export const swatch = (k, kind) =>
  h(
    "svg.swatch",
    { width: 34, height: 10, "aria-hidden": true },
    h("g.trace", { class: kind }, h("path", { d: "M1,5H33", "stroke-dasharray": DASHES[k] })),
  );

/** `lines` have `points`, a `class`, and perhaps a `name` for the legend. Each has a dash of its own. */
export function chart(name, options) {
  const named = options.lines.map(
    (line, k) => line.name && h("li", swatch(line.dash ?? k, line.class), line.name),
  );
  if (options.rule) named.push(h("li", swatch(0, "rule"), options.rule.label));
  return [sized(name, (width) => draw(width, options)), named.some(Boolean) && h("ul.legend", named)];
}
