// Numbers and names as text. A log of null is the log of zero.

const minus = (text) => text.replace(/^-/, "−");
const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";
const GROUPED = new Intl.NumberFormat("en");

export const count = (n) => GROUPED.format(n);
export const fixed = (value, digits = 2) => (value == null ? "−∞" : minus(value.toFixed(digits)));
export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** Significant digits, without trailing zeros, in a form that can be typed back. */
export function plain(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  return rounded !== 0 && Math.abs(rounded) < 1e-3
    ? Number(value.toPrecision(2)).toExponential()
    : String(rounded);
}

export const short = (value, digits = 3) => minus(plain(value, digits));

/** The digits and the power of ten of exp(log), found without exp, which would underflow. */
export function decimal(log, digits = 3) {
  let power = Math.floor(log / Math.LN10);
  let mantissa = (10 ** (log / Math.LN10 - power)).toFixed(digits - 1);
  if (Number(mantissa) >= 10) [mantissa, power] = [(1).toFixed(digits - 1), power + 1];
  return { mantissa, power };
}

export const raised = (power) =>
  String(power)
    .replace("-", "⁻")
    .replace(/\d/g, (digit) => SUPERSCRIPTS[digit]);

/** exp(log) as plain text, in scientific notation if it is small or large. */
export function fromLog(log, digits = 3) {
  if (log == null) return "0";
  const { mantissa, power } = decimal(log, digits);
  return Math.abs(power) < 4 ? plain(Math.exp(log), digits) : `${mantissa}×10${raised(power)}`;
}

export function clip(name, length) {
  const letters = [...name];
  const most = Math.max(2, Math.floor(length));
  return letters.length <= most ? name : `${letters.slice(0, most - 1).join("")}…`;
}

export const observed = (model, value) => (value == null ? "?" : (model.symbols?.[value] ?? short(value, 5)));

export const range = (from, to) => Array.from({ length: Math.max(0, to - from) }, (_, k) => from + k);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const argmax = (values) => values.indexOf(Math.max(...values));
