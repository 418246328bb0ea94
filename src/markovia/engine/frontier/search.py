"""What the frontier's passes share: the graph by source, the tokens, and eight rows' scores."""

import math
from typing import NamedTuple

from markovia.engine.compiler import call, inline, subroutine
from markovia.engine.job import INEXACT, INTERRUPTED, INVALID, SCORE
from markovia.engine.lanes import LANES
from markovia.engine.memory import Bytes, Floats, Ints, Rows, as_floats, fetch_add
from markovia.engine.pooling import reported_as
from markovia.engine.transfer import load_rows

# A token. VALUE is its log-probability less its step's best. BACK is, for Viterbi, the token that it came
# from, and for sums its log-probability before its own score, on the scale of the step before.
NODE, VALUE, BACK = range(3)
TOKEN = 3

# An edge. Its fields lie together, since edges are read in no order.
TARGET, CLASS, LOG_WEIGHT = range(3)
EDGE = 3


class Sizes(NamedTuple):
    read: int  # the address of the kernel
    n_nodes: int
    n_all: int  # also the node from which the start's edges lead
    n_layers: int  # the emitting one, and then the silent ones
    n_edges: int  # with the start's
    n_columns: int
    n_scored: int
    n_classes: int
    n_maps: int
    any_in_order: int
    by_node: int
    width: int  # of the output's probabilities, or 0
    filters: int
    decodes: int
    backward: int
    n_known: int
    n_sums: int  # floats of statistics for each task, or 0: [edges][starts][ends][emissions][edge scorer]
    capacity: int  # tokens
    allowance: int  # edges that an average step may follow, or 0 for any number


class Buffers(NamedTuple):
    """Where each begins in a thread's workspace, in vectors."""

    staging: int
    x: int
    scores: int
    weights: int
    classes: int
    possible: int
    scratch: int
    best: int
    mass: int
    origins: int
    queue: int
    queued: int
    marks: int
    tokens: int


N_SIZES = len(Sizes._fields)


class Edges(NamedTuple):
    firsts: Ints  # by source
    fields: Floats  # [edge][field]
    targets: Ints  # again, for the backward pass to scan
    scored_at: Ints  # by edge: the place of the target's score; for a silent node, of a zero
    in_order: Ints  # by node: 1 if its k-th edge leads to scored state k, for every k
    layers: Ints  # by node
    layer_firsts: Ints
    node_scores: Ints  # the place of each emitting node's score
    ends: Floats  # by node


class Search(NamedTuple):
    """Everything that one thread needs, as pointers."""

    sizes: Sizes
    edges: Edges
    data: Bytes
    known: Ints
    support: Floats
    table: Floats
    roles: Floats
    output: Floats
    control: Ints
    staging: Floats
    x: Rows
    scores: Rows  # of eight rows, one in each lane: [scored states][classes][0]
    weights: Rows  # their posteriors, laid out alike
    classes: Floats  # one row's scores, after a zero for the edges without a class
    possible: Ints  # the scored states that can emit one row
    scratch: Rows
    best: Floats  # by node: the largest log that has arrived, and -inf between steps
    mass: Floats  # by node: all that has arrived, over that
    origins: Ints  # by node: the token that the largest came from
    queue: Ints  # the nodes that have been reached, each layer's from its first node's number on
    queued: Ints  # by layer; then the edges that this task may still follow
    marks: Ints  # [step + 1][its first token, its first silent token]; token 0 is the start
    tokens: Floats


@subroutine
def score_rows(search: Search, row: int, count: int) -> int:
    """Score up to eight rows. Returns 1 if a value is missing, -1 if the run must stop, and else 0."""
    sizes, control = search.sizes, search.control
    if control[INVALID] + control[INEXACT] + fetch_add(control + INTERRUPTED, 0) > 0:
        return -1
    call(sizes.read, (search.data, row, count, sizes.n_columns, 0, search.staging))
    missing = load_rows(search.staging, count, sizes.n_columns, search.support, search.x)
    if missing < 0:
        fetch_add(control + INVALID, 1)
    else:
        call(int(search.table[SCORE]), (search.table, search.x, 1, missing, search.scores, search.scratch))
    return missing


@inline
def keep_classes(search: Search, lane: int) -> None:
    scores = as_floats(search.scores + search.sizes.n_scored) + lane
    for k in range(search.sizes.n_classes):
        search.classes[k] = scores[k * LANES]


@inline
def mass_of(search: Search, first: int, stop: int) -> float:
    mass = 0.0
    for token in range(first, stop):
        mass += math.exp(search.tokens[token * TOKEN + VALUE])
    return mass


@inline
def clear_output(search: Search, row: int) -> None:
    for cell in range(row * search.sizes.width, (row + 1) * search.sizes.width):
        search.output[cell] = 0.0


@inline
def add_output(search: Search, row: int, node: int, probability: float) -> None:
    sizes = search.sizes
    for which in range(1 if sizes.by_node else sizes.n_maps):
        column = node if sizes.by_node else int(reported_as(search.roles, sizes.n_nodes, which)[node])
        cell = search.output + (row * sizes.width + column)
        cell[0] = min(cell[0] + probability, 1.0)  # rounding can leave it just above
