// What views ask the server about.

import { usable } from "../model.js";
import { button, notice } from "../parts/widgets.js";
import { advance } from "../simulation.js";
import { cursor, state } from "../store.js";

export const scene = () => ({
  model: usable(state.model),
  observations: state.observations,
  truth: state.truth,
});

export const look = () => ({ ...scene(), cursor: cursor(), row: state.row });

export const guessed = () => ({ ...scene(), guess: state.guess });

const moreSteps = () => button("Take 1,000 steps", () => advance(1000), { class: "primary" });

/** Learning from a few steps is allowed, but finds mostly accidents. */
export const scarcity = ({ observations, truth }) =>
  truth &&
  observations.length < 200 &&
  notice(`With only ${observations.length} steps, expect tables far from the truth.`, moreSteps());

/** An obstacle for views that learn. */
export const needsSteps = (least) => () =>
  state.observations.length < least &&
  notice(
    `Learning needs more data: at least ${least} steps here, and hundreds to do well.`,
    state.truth && moreSteps(),
  );
