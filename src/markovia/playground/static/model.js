// Editing a model's tables. Each function returns a new model.

import { sum } from "./format.js";
import { setup } from "./store.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** A decimal number or a fraction such as 1/6; NaN for anything else. */
export function parseNumber(text) {
  const parts = text
    .replace("−", "-")
    .split("/")
    .map((part) => part.trim());
  if (parts.length > 2 || !parts.every((part) => NUMBER.test(part))) return NaN;
  const value = parts[0] / (parts[1] ?? 1);
  return Math.abs(value) <= setup.limits.LARGEST ? value : NaN;
}

export const sumsToOne = (row) => Math.abs(sum(row) - 1) < 1e-9;

function scaled(row) {
  const weights = row.map((value) => (value > 0 ? value : 0));
  const total = sum(weights);
  return sumsToOne(weights) ? weights : weights.map((value) => (total ? value / total : 1 / row.length));
}

export const distributions = (model) => [model.start, ...model.transitions, ...(model.probs ?? [])];

export function normalized(model) {
  const probs = model.symbols ? { probs: model.probs.map(scaled) } : {};
  return { ...model, start: scaled(model.start), transitions: model.transitions.map(scaled), ...probs };
}

const usables = new WeakMap();

/** The model that results are for: the same object each time, so that it is not asked about twice. */
export function usable(model) {
  if (!usables.has(model)) usables.set(model, normalized(model));
  return usables.get(model);
}

export const badName = (names, at) => !names[at].trim() || names.indexOf(names[at]) !== at;

/** Why no result can be computed, or null. */
export function problem(model) {
  for (const kind of ["states", "symbols"]) {
    if (model[kind]?.some((_, at) => badName(model[kind], at)))
      return `Give each of the ${kind} a name of its own.`;
  }
  const rows = distributions(model);
  if (!rows.flat().every((value) => value >= 0))
    return "A probability must be a number, 0 or more, such as 0.25 or 1/6.";
  if (rows.some((row) => sum(row) === 0)) return "A row is all zeros. Give it a number, or press Normalize.";
  if (!model.symbols && model.means.some(Number.isNaN)) return "A mean must be a number.";
  if (!model.symbols && !model.variances.every((value) => value > 0)) return "A variance must be above 0.";
  return null;
}

/** The model with one entry changed, such as `["transitions", 0, 1]`. */
export function withEntry(within, [key, ...rest], value) {
  const entry = rest.length ? withEntry(within[key], rest, value) : value;
  return Array.isArray(within) ? within.with(key, entry) : { ...within, [key]: entry };
}

const NEW_SHARE = 0.04; // of each row, for a new state or symbol
const widened = (row) => [...scaled(row).map((value) => value * (1 - NEW_SHARE)), NEW_SHARE];
const narrowed = (row) => scaled(row.slice(0, -1));

function withName(names, nameFor) {
  let number = names.length;
  while (names.includes(nameFor(number))) number += 1;
  return [...names, nameFor(number)];
}

export function addState(model) {
  const n = model.states.length;
  const emissions = model.symbols
    ? {
        probs: [
          ...model.probs,
          scaled(model.symbols.map((_, k) => (k === n % model.symbols.length ? 12 : 1))),
        ],
      }
    : {
        means: [...model.means, Math.max(...model.means) + 2 * Math.sqrt(model.variances[0])],
        variances: [...model.variances, model.variances[0]],
      };
  return {
    ...model,
    ...emissions,
    states: withName(model.states, (k) => `S${k + 1}`),
    start: widened(model.start),
    transitions: [...model.transitions.map(widened), [...Array(n).fill(0.25 / n), 0.75]],
  };
}

export function removeState(model) {
  const fewer = (rows) => rows?.slice(0, -1);
  return {
    ...model,
    states: fewer(model.states),
    start: narrowed(model.start),
    transitions: fewer(model.transitions).map(narrowed),
    probs: fewer(model.probs),
    means: fewer(model.means),
    variances: fewer(model.variances),
  };
}

export function addSymbol(model) {
  const symbols = withName(model.symbols, (k) => String.fromCharCode(65 + k));
  return { ...model, symbols, probs: model.probs.map(widened) };
}

export const removeSymbol = (model) => ({
  ...model,
  symbols: model.symbols.slice(0, -1),
  probs: model.probs.map(narrowed),
});
