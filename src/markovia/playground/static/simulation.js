// Step, Run and Reset. The server draws steps in blocks, and the page reveals them.

import { post } from "./api.js";
import { count } from "./format.js";
import { problem, usable } from "./model.js";
import { cursor, inTurn, Refusal, replace, say, SCENE, setup, state, update } from "./store.js";

let block = {};

async function blockFor({ model, seed, truth }, origin) {
  const after = truth[origin - 1] ?? null;
  if (block.model !== model || block.seed !== seed || block.origin !== origin || block.after !== after) {
    if (problem(model)) throw new Refusal(problem(model));
    block = {
      ...(await post("sample", { model: usable(model), seed, origin, after })),
      model,
      seed,
      origin,
      after,
    };
  }
  return block;
}

/** The scene's sequence, continued to a length. */
async function extended(scene, length) {
  let { observations, truth, origin } = scene;
  while (observations.length < length) {
    const drawn = await blockFor({ ...scene, truth }, origin);
    const [from, to] = [observations.length - origin, length - origin];
    observations = observations.concat(drawn.observations.slice(from, to));
    truth = truth.concat(drawn.states.slice(from, to));
    if (to >= drawn.states.length) origin = observations.length;
  }
  return { observations, truth, origin };
}

/** The changes that give a model a new sequence of some steps. */
export async function simulated(model, seed, steps) {
  const sequence = await extended({ model, seed, observations: [], truth: [], origin: 0 }, steps);
  return { ...sequence, seed, faithful: true, times: null, cursor: null };
}

/** Replaces the scene with a model, and its own observations or `steps` simulated ones. */
export async function show({ steps = 20, ...given }) {
  const scene = { ...SCENE, ...given };
  replace(given.observations ? scene : { ...scene, ...(await simulated(scene.model, scene.seed, steps)) });
}

export const choosePreset = (preset) =>
  inTurn(() =>
    show({ model: setup.presets[preset], preset, lesson: null, steps: preset === "market" ? 60 : 20 }),
  );

/** Starts again from a newly drawn first state. By default the seed moves on, or the state would be the same. */
export function reset(seed) {
  update({ running: false });
  inTurn(async () =>
    replace(await simulated(state.model, seed ?? (state.seed + 1) % (setup.limits.MAX_SEED + 1), 1)),
  );
}

export const advance = (steps) => inTurn(() => (state.truth ? draw(steps) : walk(steps)));

async function draw(steps) {
  const before = state;
  const most = setup.limits.MAX_STEPS;
  if (before.observations.length >= most) {
    update({ running: false });
    return say(`The playground stops at ${count(most)} steps. Reset starts a new sequence.`);
  }
  const sequence = await extended(before, Math.min(most, before.observations.length + steps));
  if (state.observations !== before.observations) return; // undone meanwhile
  if (state.model !== before.model) return draw(steps); // edited meanwhile, so these steps are the old model's
  update({ ...sequence, cursor: null });
}

/** The user's own observations cannot grow, so stepping moves along them. */
function walk(steps) {
  const last = state.observations.length - 1;
  const next = cursor() === last ? 0 : Math.min(last, cursor() + steps);
  update({ cursor: next, running: state.running && next < last });
}

let currentRun = 0;

export function toggleRun() {
  update({ running: !state.running });
  const run = ++currentRun;
  let [owed, then] = [1, performance.now()];
  const tick = () => {
    if (!state.running || run !== currentRun) return;
    const now = performance.now();
    // Capped, so that a hidden tab or a slow reply does not end in a leap.
    owed = Math.min(owed + (state.speed * (now - then)) / 1000, 1 + state.speed / 4);
    then = now;
    if (owed >= 1 && !state.pending) {
      advance(Math.floor(owed));
      owed %= 1;
    }
    requestAnimationFrame(tick);
  };
  tick();
}
