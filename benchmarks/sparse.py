"""Time the engine on graphs: a wide band, beams, expansions against their dense matrices, and decoders."""

import time
import timeit
from collections.abc import Callable, Iterator

import numpy as np

import markovia as mk
from benchmarks import report
from benchmarks.targets import Check, run_parts
from markovia.engine import inference, walk
from markovia.engine.graph import Graph
from markovia.engine.job import Request
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem
from markovia.engine.topology import Topology

REQUESTS = {"likelihood": inference.LIKELIHOOD, "E-step": inference.EXPECT, "Viterbi": inference.VITERBI}
BAND_TARGET, TAGGER_TARGET, CODE_TARGET = 1.0, 500_000, 10e6  # seconds, words a second, bits a second

rng = np.random.default_rng(0)
clock = time.perf_counter


def seconds(problem: Problem, request: Request, batch: Batch) -> float:
    timer = timeit.Timer(lambda: inference.run(problem, request, batch), timer=clock)
    timer.timeit(1)
    once = timer.timeit(1)
    number = max(1, int(0.005 / once))
    return min([once, *(total / number for total in timer.repeat(0 if once > 0.1 else 3, number))])


def normalised(topology: Topology, weights: np.ndarray, start: np.ndarray | None = None) -> Graph:
    start = np.ones(topology.n_nodes) if start is None else start
    return Graph(
        topology, start / start.sum(), weights / np.bincount(topology.sources, weights)[topology.sources]
    )


def band(n: int) -> Graph:
    sources = np.repeat(np.arange(n), 3)
    targets = sources + np.tile([-1, 0, 1], n)
    inside = (targets >= 0) & (targets < n)
    return normalised(
        Topology(n, sources[inside], targets[inside]), np.ones(inside.sum()), (np.arange(n) == n // 2) * 1.0
    )


def higher_order(n: int, order: int) -> Graph:
    sources, states = np.repeat(np.arange(n**order), n), np.arange(n**order) % n
    targets = (sources * n + np.tile(np.arange(n), n**order)) % n**order
    topology = Topology(n**order, sources, targets, scored_as=states, reported_as=states)
    return normalised(topology, rng.random(len(sources)) + 0.1)


def semi_markov(n: int, ages: int) -> Graph:
    nodes, exits, entries = np.arange(n * ages), n * ages + np.arange(n), n * ages + n + np.arange(n)
    sources = np.concatenate([nodes[:-n], nodes, np.repeat(exits, n), entries])
    targets = np.concatenate([nodes[n:], exits[nodes % n], np.tile(entries, n), nodes[:n]])
    topology = Topology(n * ages, sources, targets, silent=(n, n), scored_as=nodes % n, reported_as=nodes % n)
    return normalised(topology, np.where(targets < n * ages, ages / 4, 1) * (rng.random(len(sources)) + 0.5))


def factorial(n: int, chains: int) -> Graph:
    size, nodes = n**chains, np.repeat(np.arange(n**chains), n)
    moved = [nodes + (np.tile(np.arange(n), size) - nodes // n**m % n) * n**m for m in range(chains)]
    sources = np.concatenate([nodes + m * size for m in range(chains)])
    targets = np.concatenate([moved[m] + (m + 1) % chains * size for m in range(chains)])
    columns = np.arange(size)[:, None] // n ** np.arange(chains) % n + n * np.arange(chains)
    topology = Topology(size, sources, targets, silent=[size] * (chains - 1), reported_as=columns)
    return normalised(topology, np.where(sources % size == targets % size, 5 * n, 1.0))


def word_loop(words: int, states: int) -> Graph:
    nodes, hub = np.arange(words * states), words * states
    onward = np.where((nodes + 1) % states, nodes + 1, hub)
    sources = np.concatenate([nodes, nodes, np.full(words, hub)])
    topology = Topology(hub, sources, np.concatenate([nodes, onward, nodes[::states]]), silent=[1])
    return normalised(topology, np.ones(len(sources)), (nodes % states == 0) * 1.0)


def gaussian_case(graph: Graph, n_sequences: int, length: int, columns: int = 1) -> tuple[mk.Gaussian, Batch]:
    means = rng.normal(size=(graph.roles.n_scored, columns)) * 2 / columns**0.5
    emissions = mk.Gaussian(means, variances=np.ones_like(means))
    nodes, lengths = walk.random_walks(graph, length, n_sequences, rng)
    values = emissions.sample(graph.roles.scored_as[nodes], rng)
    return emissions, Batch(values, lengths if n_sequences > 1 else None)


def wide_band() -> Iterator[Check]:
    for n in (5_000, 50_000):
        graph = band(n)
        emissions, batch = gaussian_case(graph, 1, 2000)
        times = {name: seconds(Problem(graph, emissions.scorer), r, batch) for name, r in REQUESTS.items()}
        shown = ", ".join(f"{name} {value:.3f} s" for name, value in times.items())
        yield f"band of {n:,} states, 2,000 steps: {shown}", times["likelihood"] < BAND_TARGET


def beams() -> Iterator[Check]:
    cases = {"band of 50,000": (band(50_000), 1, 30), "loop of 1,000 words": (word_loop(1000, 20), 4, 10)}
    for name, (graph, columns, beam) in cases.items():
        emissions, batch = gaussian_case(graph, 1, 1000, columns)
        exact, pruned = (Problem(graph, emissions.scorer, beam=width) for width in (None, beam))
        for what in ("likelihood", "Viterbi"):
            gain = seconds(exact, REQUESTS[what], batch) / seconds(pruned, REQUESTS[what], batch)
            full, kept = (inference.run(p, REQUESTS[what], batch).log_totals[0] for p in (exact, pruned))
            yield (
                f"{name}, beam {beam}, {what}: {gain:.1f}x, loses {full - kept:.2g} of {-full:.0f} nats",
                gain > 1,
            )


def expansions() -> Iterator[Check]:
    """Time an edge and step, and the gain on the matrix, whose zeros are filled to keep it dense."""
    cases = [(higher_order, 4, 3), (higher_order, 8, 2), (higher_order, 18, 2), (semi_markov, 3, 20)]
    for make, *sizes in [
        *cases,
        (semi_markov, 3, 200),
        (factorial, 2, 6),
        (factorial, 4, 3),
        (factorial, 2, 9),
    ]:
        graph = make(*sizes)
        dense = Graph.dense(graph.start, graph.matrix() + 1e-12, scored_as=graph.roles.scored_as)
        for n_sequences, length in ((1, 200), (64, 100), (1, 8_000)):
            emissions, batch = gaussian_case(graph, n_sequences, length)
            times = {
                name: [seconds(Problem(g, emissions.scorer), request, batch) for g in (graph, dense)]
                for name, request in REQUESTS.items()
            }
            per_edge = 1e9 / (len(batch.values) * graph.n_edges)
            shown = ", ".join(
                f"{name} {a * per_edge:.2f} ns ({b / a:.1f}x)" for name, (a, b) in times.items()
            )
            name = f"{make.__name__}{tuple(sizes)}, {graph.n_edges:,} edges, {n_sequences} x {length}"
            yield f"{name}: {shown}", all(a < b for a, b in times.values())


def taggers() -> Iterator[Check]:
    """Nine words in ten allow one to three tags, and the rest a third of them."""
    for n in (20, 60):
        allowed = np.where(np.arange(2000) < 1800, rng.integers(1, 4, 2000), n // 3)
        probs = (rng.random((n, 2000)).argsort(axis=0) < allowed) * rng.random((n, 2000))
        problem = Problem(higher_order(n, 2), mk.Categorical(probs / probs.sum(axis=1, keepdims=True)).scorer)
        lengths = rng.integers(3, 35, 2000)
        batch = Batch(rng.integers(2000, size=(lengths.sum(), 1)), lengths)
        decoded, smoothed = (
            lengths.sum() / seconds(problem, r, batch) for r in (inference.VITERBI, inference.SMOOTH)
        )
        yield (
            f"second order, {n} tags: Viterbi {decoded:,.0f} words/s, smoothing {smoothed:,.0f}",
            decoded > TAGGER_TARGET,
        )


def codes() -> Iterator[Check]:
    """The (171, 133) code at 4 dB. A register's two output bits are its edge's class."""
    registers = np.arange(128)
    classes = 2 * (np.bitwise_count(registers & 0o171) % 2) + np.bitwise_count(registers & 0o133) % 2
    topology = Topology(64, registers % 64, registers // 2, scored_as=np.zeros(64, int), edge_classes=classes)
    graph, variances = normalised(topology, np.ones(128)), np.full((4, 2), 10**-0.4)
    signals = mk.Gaussian([[1, 1], [1, -1], [-1, 1], [-1, -1]], variances=variances)
    problem = Problem(graph, mk.Gaussian([0], variances=[1e12]).scorer, signals.scorer)
    nodes = walk.driven_walks(graph, np.zeros((400_001, 4)), np.array([400_001]), rng)
    received = signals.sample(classes[2 * nodes[1:] + nodes[:-1] % 2].astype(np.int64), rng)
    for name, lengths in (("one block", None), ("blocks of 1,000", np.full(400, 1000))):
        rate = len(received) / seconds(problem, inference.VITERBI, Batch(received, lengths))
        yield f"K=7 code, {name}: {rate / 1e6:.1f} Mbit/s", rate > CODE_TARGET


def word_loops() -> Iterator[Check]:
    for words, n_sequences in ((11, 1), (11, 64), (1000, 1)):
        graph = word_loop(words, 10)
        emissions, batch = gaussian_case(graph, n_sequences, 300, columns=13)
        rate = len(batch.values) / seconds(Problem(graph, emissions.scorer), inference.VITERBI, batch)
        yield f"loop of {words} words, 13 features, {n_sequences} x 300: Viterbi {rate:,.0f} frames/s", True


def main() -> None:
    every: list[Callable[[], Iterator[Check]]] = [wide_band, beams, expansions, taggers, codes, word_loops]
    parts = {part.__name__: part for part in every}
    run_parts("sparse", __doc__, report.environment(), parts)


if __name__ == "__main__":
    main()
