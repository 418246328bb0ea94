// Reading observations that the user typed or pasted.

import { clip, count } from "./format.js";
import { parseNumber } from "./model.js";
import { Refusal, setup } from "./store.js";

const GAP = "?";
const cut = (text, separator) =>
  text
    .split(separator)
    .map((word) => word.trim())
    .filter(Boolean);

/** Words as indices of symbols. Case is ignored where that leaves no doubt. */
function symbolReader(symbols) {
  return (word) => {
    if (symbols.includes(word)) return symbols.indexOf(word);
    const alike = symbols.filter((symbol) => symbol.trim().toLowerCase() === word.toLowerCase());
    return alike.length === 1 ? symbols.indexOf(alike[0]) : NaN;
  };
}

function symbolWords(text, symbols) {
  const isSymbol = (word) => !Number.isNaN(symbolReader(symbols)(word));
  const letters = symbols.every((symbol) => [...symbol].length === 1);
  // The widest piece that is a symbol wins, so that a name may hold a space or a comma.
  const split = (piece, [separator, ...finer]) => {
    if (isSymbol(piece)) return [piece];
    if (!separator) return letters ? [...piece] : [piece];
    return cut(piece, separator).flatMap((part) => split(part, finer));
  };
  return split(text.trim(), [/[\n\t]/, /[,;]/, /\s/]);
}

function numberWords(text) {
  if (/\d,\d/.test(text) && /[\s;]/.test(text.trim())) {
    throw new Refusal(
      `“${text.match(/[-\d.]+,\d+/)[0]}” could be one number or two. Write decimals with a point, and put a space after a comma.`,
    );
  }
  return cut(text, /[\s,;]/);
}

export function parseObservations(text, { symbols }) {
  const words = symbols ? symbolWords(text, symbols) : numberWords(text);
  const most = setup.limits.MAX_STEPS;
  if (words.length > most)
    throw new Refusal(
      `The playground takes ${count(most)} observations, and these are ${count(words.length)}.`,
    );
  const read = symbols ? symbolReader(symbols) : parseNumber;
  const values = words.map((word, at) => {
    const value = read(word);
    if (!Number.isNaN(value)) return value;
    if (word === GAP) return null;
    const expected = symbols ? `one of the symbols: ${symbols.join(", ")}` : "a number";
    throw new Refusal(`Observation ${count(at + 1)}, “${clip(word, 40)}”, is not ${expected}.`);
  });
  if (values.every((value) => value == null)) throw new Refusal("Type at least one observation.");
  return values;
}
