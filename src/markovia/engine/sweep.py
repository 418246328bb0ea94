"""The compiled driver: takes groups of pieces through a recursion, a cache-sized block at a time.

A run longer than the tape leaves a checkpoint at each window, from which the backward pass recomputes.
"""

from markovia.engine.compiler import ask, call, entry_point, inline, subroutine
from markovia.engine.elementary import INF
from markovia.engine.job import (
    ANCHORS,
    CLOSING,
    COLLECT,
    END,
    ENTRY,
    EXIT,
    FIRST,
    FLAT,
    FROM,
    HEAD,
    INEXACT,
    INTERRUPTED,
    INVALID,
    MIRRORED,
    N_SETTINGS,
    NEXT_TASK,
    PRIOR,
    SCORE,
    SIDES,
    START,
    STOP,
    TAIL,
    TO,
    Group,
    Job,
    Regions,
    Settings,
)
from markovia.engine.lanes import LANES, any_lane, splat
from markovia.engine.layout import (
    KEEP_FROM,
    KEEP_TO,
    LAST,
    LOG_BASE,
    LOG_PROBABILITIES,
    LOG_TOTAL,
    WEIGHT,
    Block,
    Chain,
    Links,
    copy,
    fill,
    kept,
    scale,
)
from markovia.engine.memory import (
    ByteArray,
    FloatArray,
    Floats,
    IntArray,
    Ints,
    Rows,
    as_floats,
    as_rows,
    fetch_add,
    pointer,
    read_record,
)
from markovia.engine.transfer import (
    lane_steps,
    load_observations,
    piece_in,
    posteriors_by_lane,
    row_at,
    scores_across,
    store_output,
)


@inline
def _block(job: Job, group: Group, time: int, steps: int) -> Block:
    tape = job.tape + (1 + time % job.settings.window) * job.chain.stride
    counting = job.settings.n_sums
    return Block(
        time, steps, job.scores, tape, job.limits, job.carry, job.scratch, job.out, group.sums, counting
    )


@inline
def _apply_prior(job: Job, row: int, step: Rows, lane: int) -> None:
    pitch, cells = 1 if job.chain.across else LANES, as_floats(step) + lane
    logs = job.priors + row * job.chain.n_states
    for state in range(job.chain.n_states):
        cells[state * pitch] = logs[state] + (cells[state * pitch] if row < ANCHORS else 0.0)


@inline
def _add_from_lane(job: Job, step: Rows, lane: int, values: Floats, count: int, weight: float) -> None:
    pitch, cells = 1 if job.chain.across else LANES, as_floats(step) + lane
    for state in range(count):
        values[state] += weight * cells[state * pitch]


@inline
def _seam(job: Job, group: Group, lane: int, side: int) -> Floats:
    return job.seams + ((group.first + lane) * SIDES + side) * job.chain.n_states


@subroutine
def _stopped(job: Job) -> bool:
    return job.control[INVALID] + job.control[INEXACT] + fetch_add(job.control + INTERRUPTED, 0) > 0


@inline
def _pin_known_states(job: Job, piece: Ints, time: int, steps: int, lane: int) -> None:
    pitch = 1 if job.chain.across else LANES
    for t in range(steps):
        known = job.known[row_at(piece, time + t)]
        if known >= 0:
            cells = as_floats(job.scores + t * job.chain.rows) + lane
            score = cells[known * pitch]
            for state in range(job.chain.n_states):
                cells[state * pitch] = -INF
            cells[known * pitch] = score


@subroutine
def _advance(job: Job, group: Group, time: int, steps: int) -> bool:
    """Score a block and run it forward. Start and end probabilities enter as part of the scores."""
    missing = load_observations(job, group, time, steps)
    if missing < 0 or _stopped(job):
        return False
    call(
        int(job.emissions[SCORE]),
        (job.emissions, job.x, lane_steps(job, steps), missing, job.by_lane, job.scratch),
    )
    if job.chain.across:
        scores_across(job, steps)
    for lane in range(group.size if job.chain.across else LANES):
        piece = piece_in(group, lane)
        last = piece[STOP] - 1 - piece[FIRST] - time
        if job.settings.has_known:
            _pin_known_states(job, piece, time, min(last + 1, steps), lane)
        if time == 0:
            _apply_prior(job, piece[PRIOR], job.scores, lane)
        if piece[CLOSING] != FLAT and 0 <= last < steps:
            _apply_prior(job, piece[CLOSING], job.scores + last * job.chain.rows, lane)
    chain = job.chain
    if piece_in(group, 0)[MIRRORED]:
        chain = Chain(chain.n_states, chain.rows, chain.across, chain.stride, chain.outgoing, chain.incoming)
    if ask(job.settings.forward, (chain, _block(job, group, time, steps))) == 0:
        fetch_add(job.control + INEXACT, 1)
        return False
    return True


@subroutine
def _note_forward(job: Job, group: Group, time: int, steps: int) -> None:
    """Note each piece's share of the likelihood, and its forward vectors at the seams."""
    for lane in range(group.size):
        piece, log_total = piece_in(group, lane), job.log_totals + (group.first + lane)
        for side in range(ENTRY, EXIT + 1):
            when = piece[FROM if side == ENTRY else TO] - 1 - piece[FIRST]
            if not time <= when < time + steps:
                continue
            step = _block(job, group, when, 1)
            call(job.settings.report, (job.chain, step, LOG_TOTAL))
            value = as_floats(job.out)[lane]
            log_total[0] = value if side == ENTRY or value == -INF else value - log_total[0]
            if job.settings.has_seams:
                call(job.settings.report, (job.chain, step, LOG_PROBABILITIES))
                _add_from_lane(job, job.out, lane, _seam(job, group, lane, side), job.chain.n_states, 1.0)


@subroutine
def _note_backward(job: Job, group: Group, time: int, steps: int) -> None:
    """Note the posteriors at the seams, and at the ends of sequences."""
    n_states, decodes = job.chain.n_states, job.settings.decodes
    rows, count = (1, 1) if decodes else (job.chain.rows, n_states)
    starts = group.sums + job.settings.n_counts
    for lane in range(group.size):
        piece = piece_in(group, lane)
        weight = as_floats(job.limits + WEIGHT)[lane]
        head, tail = piece[FROM] - piece[FIRST] - time, piece[TO] - piece[FIRST] - time
        if job.settings.has_seams and 0 <= head < steps:
            _add_from_lane(job, job.out + head * rows, lane, _seam(job, group, lane, HEAD), count, 1.0)
        if job.settings.has_seams and 0 <= tail < steps and piece[TO] < piece[STOP]:
            _add_from_lane(job, job.out + tail * rows, lane, _seam(job, group, lane, TAIL), count, 1.0)
        if job.settings.n_sums and head == time == 0 and piece[PRIOR] == START:
            _add_from_lane(job, job.out, lane, starts, n_states, weight)
        if job.settings.n_sums and 0 < tail <= steps and piece[CLOSING] == END and piece[TO] == piece[STOP]:
            _add_from_lane(job, job.out + (tail - 1) * rows, lane, starts + n_states, n_states, weight)


@subroutine
def _collect(job: Job, group: Group, time: int, steps: int) -> None:
    """Add a block to the emissions' statistics."""
    block, rows, weights = _block(job, group, time, steps), job.chain.rows, job.out
    for t in range(steps):
        keep = kept(block, t)
        if any_lane((keep < 1.0) | (keep > 1.0)):
            scale(job.out + t * rows, rows, keep)
    if job.chain.across:
        posteriors_by_lane(job, steps)
        weights = job.by_lane
    missing = load_observations(job, group, time, steps)
    sums = group.sums + (job.settings.n_counts + 2 * job.chain.n_states)
    call(
        int(job.emissions[COLLECT]),
        (job.emissions, job.x, lane_steps(job, steps), missing, weights, sums, job.scratch),
    )


@subroutine
def _set_limits(job: Job, group: Group, weights: Floats, weighted: bool) -> None:
    limits = as_floats(job.limits)
    for lane in range(LANES):
        piece = piece_in(group, lane)
        limits[KEEP_FROM * LANES + lane] = piece[FROM] - piece[FIRST]
        limits[KEEP_TO * LANES + lane] = piece[TO] - piece[FIRST]
        limits[LAST * LANES + lane] = piece[STOP] - 1 - piece[FIRST]
        weight = weights[group.first + min(lane, group.size - 1)] if weighted else 1.0
        limits[WEIGHT * LANES + lane] = weight if job.chain.across or lane < group.size else 0.0
    job.limits[LOG_BASE] = splat(0.0)


@subroutine
def _run_forward(job: Job, group: Group, length: int) -> bool:
    block, window, stride = job.settings.block, job.settings.window, job.chain.stride
    for time in range(0, length, block):
        steps = min(block, length - time)
        if time and time % window == 0:
            copy(job.tape + window * stride, job.tape, stride)
            if job.settings.backward:
                copy(job.tape, job.checkpoints + time // window * stride, stride)
        if not _advance(job, group, time, steps):
            return False
        _note_forward(job, group, time, steps)
        if job.settings.form:
            call(job.settings.report, (job.chain, _block(job, group, time, steps), job.settings.form))
            store_output(job, group, time, steps)
        job.limits[LOG_BASE] += job.tape[(time % window + steps) * stride]
    return True


@subroutine
def _run_backward(job: Job, group: Group, length: int) -> bool:
    block, window, stride = job.settings.block, job.settings.window, job.chain.stride
    fill(job.carry, stride, 0.0)
    for time in range((length - 1) // block * block, -1, -block):
        steps, opening = min(block, length - time), time - time % window
        if time + block == opening + window < length:
            copy(job.checkpoints + opening // window * stride, job.tape, stride)
            for again in range(opening, opening + window, block):
                if not _advance(job, group, again, block):
                    return False
        call(job.settings.backward, (job.chain, _block(job, group, time, steps)))
        _note_backward(job, group, time, steps)
        if job.settings.width:
            store_output(job, group, time, steps)
        if job.settings.n_sums:
            _collect(job, group, time, steps)
    return True


@entry_point
def sweep(
    workspace: FloatArray,
    geometry: IntArray,
    incoming_places: IntArray,
    incoming_weights: FloatArray,
    outgoing_places: IntArray,
    outgoing_weights: FloatArray,
    emissions: FloatArray,
    support: FloatArray,
    priors: FloatArray,
    data: ByteArray,
    known: IntArray,
    pieces: IntArray,
    weights: FloatArray,
    tasks: IntArray,
    log_totals: FloatArray,
    seams: FloatArray,
    sums: FloatArray,
    output: FloatArray,
    control: IntArray,
) -> None:
    """Take tasks, each a range of pieces, until none is left. Each thread runs this in its own workspace."""
    settings = read_record(pointer(geometry), Settings)
    at = read_record(pointer(geometry) + N_SETTINGS, Regions)
    incoming = Links(pointer(incoming_places), pointer(incoming_weights))
    outgoing = Links(pointer(outgoing_places), pointer(outgoing_weights))
    base = as_rows(pointer(workspace))
    job = Job(
        settings,
        Chain(settings.n_states, settings.rows, settings.across, settings.stride, incoming, outgoing),
        pointer(data),
        pointer(known),
        pointer(support),
        pointer(emissions),
        pointer(priors),
        pointer(log_totals),
        pointer(seams),
        pointer(output),
        pointer(control),
        base + at.limits,
        base + at.carry,
        as_floats(base + at.staging),
        base + at.x,
        base + (at.by_lane if settings.across else at.scores),
        base + at.scores,
        base + at.out,
        base + at.scratch,
        base + at.checkpoints,
        base + at.tape,
    )
    size, bounds = 1 if settings.across else LANES, pointer(tasks)
    while True:
        task = fetch_add(job.control + NEXT_TASK, 1)
        if task >= len(tasks) - 1:
            return
        for first in range(bounds[task], bounds[task + 1], size):
            count = min(size, bounds[task + 1] - first)
            group = Group(pointer(pieces), first, count, pointer(sums) + task * settings.n_sums)
            length = piece_in(group, 0)[STOP] - piece_in(group, 0)[FIRST]
            _set_limits(job, group, pointer(weights), len(weights) > 0)
            if not _run_forward(job, group, length):
                return
            if settings.backward and not _run_backward(job, group, length):
                return
