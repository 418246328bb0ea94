"""Markovia's public API with its defaults, on plain arrays."""

import markovia as mk
from benchmarks.adapters import Call
from benchmarks.workloads import Parameters, Workload


def build_model(work: Workload) -> "mk.HMM":
    family = {
        "categorical": mk.Categorical,
        "diagonal": mk.Gaussian,
        "full": mk.Gaussian,
        "mixture": mk.GaussianMixture,
        "poisson": mk.Poisson,
    }[work.cell.family]
    return mk.HMM(start=work.start, transitions=work.transitions, emissions=family(**work.emissions))


def prepare(work: Workload, setting: str) -> Call:
    hmm, x = build_model(work), work.x
    options = {"lengths": work.lengths} if work.cell.layout == "ragged" else {}

    def parameters(model: "mk.HMM") -> Parameters:
        emissions = {name: getattr(model.emissions, name) for name in work.emissions}
        return {"start": model.start, "transitions": model.transitions, **emissions}

    return {
        "likelihood": Call(lambda: hmm.log_likelihood(x, **options)),
        "viterbi": Call(lambda: hmm.viterbi(x, **options).states),
        "smooth": Call(lambda: hmm.smooth(x, **options)),
        # This also scores the updated model, which the peers do not.
        "em": Call(lambda: mk.fit(x, init=hmm, max_iter=1, tol=None, **options).model, parameters),
    }[work.cell.operation]
