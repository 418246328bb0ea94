"""dynamax in float64: its own emission scores, recursions and statistics, compiled as one function.

Its models take only sequences of one length, so ragged ones are padded, masked and mapped over. Its
M-steps always add a prior, so the last division is done here, inside the timing.
"""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dynamax import hidden_markov_model as dx

from benchmarks.adapters import Call
from benchmarks.workloads import Parameters, Workload

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")

BUCKETS = 3
# Slices whose tables stay in cache ran up to three times faster than one vmap over a whole bucket.
SLICE_ELEMENTS = 2**17

Tree = Any  # nested containers of arrays


def prepare(work: Workload, setting: str) -> Call:
    operation, ragged = work.cell.operation, work.cell.layout == "ragged"
    family, emissions = _emissions(work)
    x = work.x.reshape(len(work.x), -1).astype(int if work.cell.family == "categorical" else float)
    buckets = _buckets(work) if ragged else []

    def add_up(results: Tree) -> Tree:
        summed = operation in ("likelihood", "em")
        return jax.tree.map(lambda a: a.sum(axis=0), results) if summed else results

    def program(emissions: Tree, data: Tree) -> Tree:
        # The chain is compiled in. As an argument it is transposed at every step: 13x slower at 512 states.
        chain = jnp.asarray(work.start), jnp.asarray(work.transitions)
        one = partial(_one_sequence, operation, family, *chain, emissions)
        score = partial(family._compute_conditional_logliks, emissions)

        x, slices = data
        if not ragged:
            results = [one(x, score(x), None)]
        else:
            # Which of the two is faster varies with the family, by several times either way.
            scores = score(x) if setting == "scored first" else None

            def padded(sequence: Tree) -> Tree:
                values, rows = sequence
                return one(values, score(values) if scores is None else scores[rows], rows >= 0)

            results = [add_up(jax.lax.map(lambda s: add_up(jax.vmap(padded)(s)), part)) for part in slices]
        if operation in ("viterbi", "smooth"):
            return results
        total = jax.tree.map(lambda *parts: sum(parts), *results)
        return total if operation == "likelihood" else _m_step(work.cell.family, *total)

    def answer(result: Tree) -> Any:
        result = jax.tree.map(np.array, result)
        if operation in ("likelihood", "em"):
            return result
        if not ragged:
            return result[0]
        joined = np.concatenate([part[rows >= 0] for part, rows in zip(result, buckets, strict=True)])
        return joined[np.argsort(np.concatenate([rows[rows >= 0] for rows in buckets]))]

    arguments = jax.device_put((emissions, (x, [(x[rows], rows) for rows in buckets])))
    compiled = jax.jit(program).lower(*arguments).compile()
    plan = compiled.memory_analysis()
    planned = plan.temp_size_in_bytes + plan.output_size_in_bytes
    return Call(lambda: jax.block_until_ready(compiled(*arguments)), answer, planned_bytes=planned)


def _buckets(work: Workload) -> list[np.ndarray]:
    """For sequences of similar length, row numbers of shape (slices, sequences, steps); -1 is padding."""
    n, buckets = work.cell.states, []
    for group in np.array_split(np.argsort(work.lengths), BUCKETS):
        steps = np.arange(work.lengths[group].max())
        rows = np.where(steps < work.lengths[group, None], work.offsets[group, None] + steps, -1)
        per_sequence = len(steps) * n + n * n * (work.cell.operation in ("viterbi", "em"))
        slices = min(len(group), math.ceil(len(group) * per_sequence / max(SLICE_ELEMENTS, 4 * n * n)))
        rows = np.pad(rows, ((0, -len(group) % slices), (0, 0)), constant_values=-1)
        buckets.append(rows.reshape(slices, -1, len(steps)))
    return buckets


def _one_sequence(
    operation: str,
    family: Any,
    start: jax.Array,
    transitions: jax.Array,
    emissions: Tree,
    x: jax.Array,
    scores: jax.Array,
    mask: jax.Array | None,
) -> Tree:
    if operation == "viterbi":
        if mask is not None:
            # Blank scores would still add moves to a path's score; a free absorbing state adds nothing.
            start = jnp.append(start, 0)
            transitions = jnp.pad(transitions, (0, 1)).at[:, -1].set(1)
            scores = jnp.pad(scores, ((0, 0), (0, 1)))
            real = jnp.arange(len(start)) < len(start) - 1
            scores = jnp.where(mask[:, None] == real, scores, -jnp.inf)
        return dx.hmm_posterior_mode(start, transitions, scores)
    if mask is not None:
        scores = jnp.where(mask[:, None], scores, 0)
    if operation == "likelihood":
        return dx.hmm_filter(start, transitions, scores).marginal_loglik
    posterior = dx.hmm_smoother(start, transitions, scores)
    probs, moves = posterior.smoothed_probs, posterior.trans_probs
    if operation == "smooth":
        return probs  # the compiler drops the unused transition counts
    if mask is not None:
        moves -= (~mask[1:] @ probs[:-1])[:, None] * transitions  # the moves into and within the padding
        probs *= mask[:, None]
    return probs[0], moves, family.collect_suff_stats(emissions, SimpleNamespace(smoothed_probs=probs), x)


def _m_step(family: str, first: jax.Array, moves: jax.Array, stats: Tree) -> Parameters:
    def normalised(counts: jax.Array) -> jax.Array:
        return counts / counts.sum(axis=-1, keepdims=True)

    updated = {"start": normalised(first), "transitions": normalised(moves)}
    if family == "categorical":
        return updated | {"probs": normalised(stats["sum_x"])}
    if family == "poisson":
        return updated | {"rates": stats["sum_x"] / stats["sum_w"]}
    if family == "mixture":
        updated["weights"] = normalised(stats["N"])
        stats = {"sum_w": stats["N"], "sum_x": stats["Sx"], "sum_xsq": stats["Sxsq"]}
    mass = stats["sum_w"][..., None]
    means = updated["means"] = stats["sum_x"] / mass
    if family == "full":
        squares = stats["sum_xxT"] / mass[..., None]
        return updated | {"covariances": squares - means[:, :, None] * means[:, None]}
    return updated | {"variances": stats["sum_xsq"] / mass - means**2}


def _emissions(work: Workload) -> tuple[Any, Tree]:
    """The library's emission component, and its parameters."""
    n, d, p = work.cell.states, work.x[0].size, work.emissions
    match work.cell.family:
        case "categorical":
            model, given = dx.CategoricalHMM(n, 1, p["probs"].shape[1]), {"probs": p["probs"][:, None]}
        case "poisson":
            model, given = dx.PoissonHMM(n, d), p
        case "full":
            model, given = dx.GaussianHMM(n, d), p
        case "diagonal":
            model = dx.DiagonalGaussianHMM(n, d)
            given = {"means": p["means"], "scale_diags": np.sqrt(p["variances"])}
        case _:
            model = dx.DiagonalGaussianMixtureHMM(n, p["weights"].shape[1], d)
            given = {"weights": p["weights"], "means": p["means"], "scale_diags": np.sqrt(p["variances"])}
    family = model.emission_component
    return family, family.initialize(jax.random.key(0), **{f"emission_{k}": v for k, v in given.items()})[0]
