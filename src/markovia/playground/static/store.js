// The page's state. Values are replaced and never changed in place, so identity shows what is new.

/** The server's presets and limits, filled in once. */
export const setup = {};

/** What a preset, a lesson or a link replaces. */
export const SCENE = {
  model: null,
  preset: "",
  observations: [],
  truth: null, // null for the user's own observations
  faithful: false, // whether the whole sequence was drawn from the model as it is now
  times: null, // an uploaded table's dates
  seed: 1,
  origin: 0, // the step from which the current block of random steps was drawn
  cursor: null, // the chosen step; null follows the last
  row: 0, // the chosen state
  hidden: false,
  span: 60, // steps in a timeline
  logs: false,
  guess: 1,
  frame: 0,
  smoothing: 0,
  typed: {}, // the text in edited cells, such as "1/6"
};

export let state = {
  ...SCENE,
  view: "simulate",
  cameFrom: "simulate", // the view that a link opens, since links are made in another
  lesson: null,
  stage: 0,
  speed: 2,
  editor: true,
  running: false,
  playing: false,
  pending: 0,
  message: null,
  past: [],
};

let render = () => {};
let scheduled = false;

export function onChange(callback) {
  render = callback;
}

export function redraw() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    render();
  });
}

export function update(changes) {
  state = { ...state, ...changes };
  redraw();
}

export const pick = (from, names) => Object.fromEntries(names.map((name) => [name, from[name]]));

export const cursor = () => Math.min(state.cursor ?? Infinity, state.observations.length - 1);

/** An update that discards work, and so can be undone. */
export function replace(changes) {
  const before = state.model ? [pick(state, [...Object.keys(SCENE), "lesson", "stage"])] : [];
  update({
    running: false,
    playing: false,
    message: null,
    past: [...state.past.slice(-19), ...before],
    ...changes,
  });
}

export function undo() {
  update({ ...state.past.at(-1), past: state.past.slice(0, -1), running: false, message: null });
}

export const say = (text) => update({ message: { text } });

/** A mistake or a refusal to show to the user. Any other error is a bug, and reaches the console. */
export class Refusal extends Error {}

let queue = Promise.resolve();

/** Runs actions that wait for the server in the order they were asked for, so an old one never lands last. */
export function inTurn(action) {
  update({ pending: state.pending + 1 });
  queue = queue
    .then(action)
    .catch(complain)
    .finally(() => update({ pending: state.pending - 1 }));
  return queue;
}

function complain(error) {
  if (error instanceof Refusal) update({ running: false, message: { text: error.message, error: true } });
  else reportError(error);
}
