// Small pieces that many views share.

import { h } from "../dom.js";
import { count, decimal, fromLog, observed } from "../format.js";
import { cursor, state, update } from "../store.js";

export const card = (title, { hint, tools, half, key = title }, ...body) =>
  h(
    "section.card",
    { class: half && "half", key },
    h("div.card-head", h("div", h("h2", title), hint && h("p.hint", hint)), tools && h("div.tools", tools)),
    body,
  );

export const notice = (text, ...more) =>
  h(
    "div.card.notice",
    h("p", h("strong", text)),
    more.map((line) => h("p", line)),
  );

export const notes = (lines) =>
  lines.length > 0 &&
  h(
    "ul.notes",
    lines.map((line) => h("li", line)),
  );

export function impossible({ impossibleAt: step, model, observations }) {
  const cause = `No state that can be reached at step ${count(step + 1)} emits “${observed(model, observations[step])}”.`;
  return notice(
    "This model cannot produce these observations.",
    `${cause} Raise a zero in the tables, or press Reset.`,
  );
}

/** A headline figure. */
export const stat = (label, value, note) =>
  h("div.stat", h("dt", label), h("dd.value", value), note && h("dd.hint", note));

export const stats = (...items) => h("dl.stats", items);

export const chip = (model, index) =>
  h("span.chip", { class: `s${index}`, title: model.states[index] }, model.states[index]);

export const token = (model, value) => h("span.chip.token", observed(model, value));

/** exp(log), with a raised exponent if it needs one. */
export function probability(log, digits = 4) {
  if (log == null || Math.abs(decimal(log, digits).power) < 4) return fromLog(log, digits);
  const { mantissa, power } = decimal(log, digits);
  return h("span.number", `${mantissa} × 10`, h("sup", String(power).replace("-", "−")));
}

export const button = (label, onclick, props = {}) => h("button", { onclick, ...props }, label);

export const checkbox = (label, checked, change, props = {}) =>
  h(
    "label.check",
    h("input", { type: "checkbox", checked, onchange: (e) => change(e.target.checked), ...props }),
    label,
  );

/** A menu of [value, text] pairs. */
export function menu(label, options, chosen, change) {
  const at = options.findIndex(([value]) => value === chosen);
  const props = {
    "aria-label": label,
    value: String(at),
    onchange: (e) => change(options[e.target.value][0]),
  };
  return h(
    "label.field",
    h("span", label),
    h(
      "select",
      props,
      options.map(([, text], k) => h("option", { value: String(k) }, text)),
    ),
  );
}

export function slider(label, value, max, change, text) {
  const props = {
    type: "range",
    "aria-label": label,
    "aria-valuetext": text,
    min: 0,
    max,
    value: String(value),
  };
  return h(
    "label.field.slider",
    h("span", label),
    h("input", { ...props, oninput: (e) => change(Number(e.target.value)) }),
    h("span.reading", text),
  );
}

export function filePicker(label, accept, open) {
  const onchange = ({ target }) => {
    if (target.files.length) open(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  };
  return h("label.button", label, h("input.unseen", { type: "file", accept, onchange }));
}

export const goTo = (step) =>
  update({ cursor: step >= state.observations.length - 1 ? null : Math.max(0, step) });

export const stepSlider = () =>
  slider("Chosen step", cursor(), state.observations.length - 1, goTo, count(cursor() + 1));

/** A region that scrolls if its content is too wide, also by keyboard. */
export const scroller = (label, ...body) =>
  h("div.scroller", { tabindex: 0, role: "group", "aria-label": label }, body);

export const table = (label, heads, rows, kind) =>
  scroller(
    label,
    h(
      "table",
      { class: ["plain", kind], "aria-label": label },
      h(
        "thead",
        h(
          "tr",
          heads.map((head) => h("th", { scope: "col" }, head)),
        ),
      ),
      h("tbody", rows),
    ),
  );

export const tableRow = (head, cells, kind) =>
  h(
    "tr",
    { class: kind },
    h("th", { scope: "row" }, head),
    cells.map((cell) => h("td", cell)),
  );

/** The true states, unless they are hidden or unknown. */
export const shownTruth = (data) => (state.hidden ? null : data.truth);

const firsts = new Map();

/** A window of steps that moves only as far as it must to hold the cursor, so a click does not shift it. */
export function windowAround(name, at, size, low, high) {
  const first = Math.max(low, Math.min(Math.max(firsts.get(name) ?? 0, at - size + 1), at, high - size));
  firsts.set(name, first);
  return [first, Math.min(high, first + size)];
}
