// The views, in the order of their tabs.
//
// A view with a `route` has a `question()` for the server, and `render` gets the answer. `obstacle()` may give
// something to show in its place. `showsImpossible` views also draw sequences of probability zero.

import { state } from "../store.js";
import backward from "./backward.js";
import baumWelch from "./baum-welch.js";
import counting from "./counting.js";
import data from "./data.js";
import forward from "./forward.js";
import lessons from "./lessons.js";
import posterior from "./posterior.js";
import restarts from "./restarts.js";
import simulate from "./simulate.js";
import sizes from "./sizes.js";
import takeAway from "./take-away.js";
import viterbi from "./viterbi.js";

export const GROUPS = [
  { name: "Explore", views: [simulate, lessons] },
  { name: "Algorithms", views: [viterbi, forward, backward, posterior] },
  { name: "Learning", views: [baumWelch, restarts, counting, sizes] },
  { name: "Files", views: [data, takeAway] },
];

export const currentView = () =>
  GROUPS.flatMap((group) => group.views).find((view) => view.id === state.view) ?? simulate;
