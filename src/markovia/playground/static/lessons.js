// The lessons' words. Each stage's `scene` is a preset, changes to its `tables`, and settings of the page.

const PLAIN_SIGHT = {
  symbols: ["sun", "rain"],
  probs: [
    [1, 0],
    [0, 1],
  ],
};
const signal = (right) => ({
  probs: [0, 1, 2].map((i) => [0, 1, 2].map((k) => (i === k ? right : (1 - right) / 2))),
});
const LIFT = {
  states: ["ground", "middle", "top"],
  symbols: ["loud", "quiet"],
  start: [1, 0, 0],
  transitions: [
    [0.8, 0.2, 0],
    [0.4, 0.2, 0.4],
    [0, 0.2, 0.8],
  ],
  probs: [
    [0.8, 0.2],
    [0.5, 0.5],
    [0.2, 0.8],
  ],
};
const RIDE = [0, 0, 0, 1, 0, 1, 1, 1, 1, 1];

const stage = (label, scene, text) => ({ label, scene, text });

export const LESSONS = [
  {
    id: "hidden",
    title: "A chain, and a hidden chain",
    summary: "What changes when you can no longer see the state?",
    stages: [
      stage(
        "In plain sight",
        { preset: "weather", tables: PLAIN_SIGHT, steps: 12 },
        "Tomorrow's weather depends on today's alone: that is a Markov chain. Here each state has a symbol of its own, so the observations are the states. Press Step and follow the packet.",
      ),
      stage(
        "Behind a clue",
        { preset: "weather", steps: 12 },
        "The chain is the same, but now you only hear what a friend did that day. She walks mostly in the sun, but not only. Find a step where the clue misleads.",
      ),
      stage(
        "Hidden",
        { preset: "weather", steps: 12, hidden: true },
        "This is all that an observer has. The rings show how sure one can be of each state. Step on, make your own guess, and then untick “Hide the true states”.",
      ),
    ],
  },
  {
    id: "problems",
    title: "The three problems",
    summary: "How likely is it, what happened, and what is the model?",
    stages: [
      stage(
        "Evaluate",
        { preset: "weather", steps: 6, view: "forward" },
        "How likely are these observations? Every path of states could have made them, and each step doubles the paths. The forward table adds them all up one column at a time. Choose a cell to see how.",
      ),
      stage(
        "Decode",
        { preset: "weather", steps: 6, view: "viterbi" },
        "Which path is the likeliest? Take the largest way into each cell in place of the sum, and remember which it was. Then follow the arrows back from the best final cell.",
      ),
      stage(
        "Learn",
        { preset: "weather", steps: 2000, view: "baum-welch" },
        "What are the tables, if we have only observations? Baum-Welch guesses them, works out which states that implies, and counts again. Press Play.",
      ),
    ],
  },
  {
    id: "matrices",
    title: "Three ways to get the matrices",
    summary: "Write them down, count them, or learn them without labels.",
    stages: [
      stage(
        "Write them",
        { preset: "casino", steps: 20 },
        "Sometimes you know the mechanism. A fair die gives each face 1/6, and a cheat who keeps the loaded die for ten throws on average puts it down with probability 1/10. Type your own cheat into the tables.",
      ),
      stage(
        "Count them",
        { preset: "casino", steps: 30, view: "counting" },
        "If someone recorded the states, count and divide. A short record leaves zeros, which call things impossible only because they have not happened yet. Try some smoothing, then add 1,000 steps.",
      ),
      stage(
        "Learn them",
        { preset: "casino", steps: 5000, view: "baum-welch" },
        "With no record of the states, Baum-Welch counts what it expects them to have been. Press Play. It needs far more data than counting to come as close.",
      ),
    ],
  },
  {
    id: "accuracy",
    title: "How often is Viterbi right?",
    summary: "The best path is seldom the true one.",
    stages: [
      stage(
        "A short run",
        { preset: "generic", steps: 12, view: "viterbi" },
        "Viterbi has the true model here, and finds the likeliest path without fail. That does not make it the path that happened. Compare the two, and try other seeds.",
      ),
      stage(
        "A long run",
        { preset: "generic", steps: 2000, view: "viterbi", span: 300 },
        "The score settles at a level that the model sets, and more data will not raise it. Compare it with judging each observation alone, and look where the errors fall: at changes of state, and in short stays.",
      ),
    ],
  },
  {
    id: "emissions",
    title: "Strong and weak emissions",
    summary: "How much does a symbol give away?",
    stages: [
      stage(
        "Strong",
        { preset: "generic", tables: signal(0.96), steps: 1000, view: "posterior" },
        "Each state nearly always shows its own symbol. The probabilities jump between 0 and 1, and the transitions hardly matter.",
      ),
      stage(
        "Weak",
        { preset: "generic", tables: signal(0.55), steps: 1000, view: "posterior" },
        "The true states are the same, but one symbol now says little. Evidence has to build up over several steps, and short stays go unnoticed.",
      ),
      stage(
        "Useless",
        { preset: "generic", tables: signal(1 / 3), steps: 1000, view: "posterior" },
        "All states emit alike, so the observations say nothing. The probabilities lie flat, at the stationary distribution.",
      ),
    ],
  },
  {
    id: "logs",
    title: "Why we use logs",
    summary: "Probabilities shrink until a computer calls them zero.",
    stages: [
      stage(
        "10 steps",
        { preset: "casino", steps: 10, view: "forward" },
        "Each observation multiplies P(O) by a number below 1. That is no sign of a poor model: there are 6¹⁰ sequences of ten throws, and they share a total of 1.",
      ),
      stage(
        "400 steps",
        { preset: "casino", steps: 400, view: "forward" },
        "The line is nearing the smallest number that a 64-bit float can hold. Press +100, and watch the plain float.",
      ),
      stage(
        "10,000 steps",
        { preset: "casino", steps: 10000, view: "forward", logs: true },
        "Multiplying floats gave zero long ago. The log just falls by about the same amount at each step, and stays an ordinary number. Products become sums, and nothing is lost.",
      ),
    ],
  },
  {
    id: "casino",
    title: "Catch the loaded die",
    summary: "The casino swaps dice. Can you tell when?",
    stages: [
      stage(
        "Look",
        { preset: "casino", steps: 120, seed: 4, hidden: true, span: 300 },
        "The loaded die shows a six half of the time. Look along the row of sixes in the timeline, and decide where you would accuse the casino.",
      ),
      stage(
        "Compute",
        { preset: "casino", steps: 120, seed: 4, hidden: true, view: "posterior" },
        "The dashed line is what a player could know at the table. The filled curve is what an inspector knows after seeing every throw. Which of them reacts late?",
      ),
      stage(
        "Reveal",
        { preset: "casino", steps: 120, seed: 4, view: "posterior" },
        "The bars show the die that was really in use. Look for a false alarm, where a fair die was lucky, and for a spell of cheating that was too short to catch.",
      ),
    ],
  },
  {
    id: "optima",
    title: "Local optima",
    summary: "Baum-Welch climbs the nearest hill, which may not be the highest.",
    stages: [
      stage(
        "Six guesses",
        { preset: "speech", steps: 1000, view: "restarts" },
        "The runs have the same data and differ only in their first guess. No step goes down, yet they end at different heights. Watch a poor one, and see what its states have learned in place of the truth.",
      ),
      stage(
        "An easy model",
        { preset: "market", steps: 1000, view: "restarts" },
        "With states as distinct as these, most guesses end at the same height. Agreement between restarts is the usual sign, though no proof, that the top has been found.",
      ),
    ],
  },
  {
    id: "impossible",
    title: "A path that cannot happen",
    summary: "The best state at each step need not make a path.",
    stages: [
      stage(
        "State by state",
        { preset: "generic", tables: LIFT, observations: RIDE, view: "posterior" },
        "A lift cannot get from the ground to the top without passing the middle. The noise says that it rode up, but not just when, so the middle wins at no single step. The step-by-step winners jump a floor.",
      ),
      stage(
        "As a whole",
        { preset: "generic", tables: LIFT, observations: RIDE, view: "viterbi" },
        "Viterbi scores whole paths, and a path with a forbidden move scores zero. It has to commit to a moment for the middle floor.",
      ),
    ],
  },
  {
    id: "stationary",
    title: "The stationary distribution",
    summary: "In the long run the chain forgets where it began.",
    stages: [
      stage(
        "20 steps",
        { preset: "generic", tables: { start: [0, 0, 1] }, steps: 20 },
        "This chain always starts in S3. Under “How often”, the bars are the shares so far, and the marks are the stationary distribution, which comes from the transitions alone.",
      ),
      stage(
        "10,000 steps",
        { preset: "generic", tables: { start: [0, 0, 1] }, steps: 10000, span: 300 },
        "The bars have closed in on the marks. Change the start, and the marks stay. Change a transition, and they move.",
      ),
      stage(
        "No way across",
        {
          preset: "weather",
          tables: {
            transitions: [
              [1, 0],
              [0, 1],
            ],
          },
          steps: 200,
        },
        "If neither state can reach the other, the first step decides everything, and there is no single long run. Press Reset a few times.",
      ),
    ],
  },
  {
    id: "size",
    title: "Too many states",
    summary: "A larger model fits the past better, and the future worse.",
    stages: [
      stage(
        "Little data",
        { preset: "weather", steps: 300, seed: 4, view: "sizes" },
        "Two states made these data. Further states improve the fit to the half that they were trained on, by learning its accidents. The held-out half exposes them.",
      ),
      stage(
        "More data",
        { preset: "weather", steps: 4000, view: "sizes" },
        "With more data there are fewer accidents to learn. Spare states now do little harm and no good, and BIC, which charges for each parameter, turns them down.",
      ),
    ],
  },
];
