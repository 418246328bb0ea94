"""Every stage of every lesson opens, and shows what its words say that it will."""

import numpy as np

from tests.playground.driver import number


def stages(app, title):
    """Opens each stage in turn."""
    app.click("Lessons")
    app.page.locator("button.lesson", has_text=title).click()
    for stage, label in enumerate(app.settle().texts(".stages button")):
        if stage:
            app.click(label)
        assert app.text(".stages [aria-current=step]") == label
        yield stage


def test_chain_and_hidden_chain(app):
    seen = [app.state for _ in stages(app, "a hidden chain")]
    assert [state["observations"] == state["truth"] for state in seen] == [True, False, False]
    assert len(app.texts(".belief")) == 2
    app.click("Next lesson →")
    assert "The three problems" in app.text(".guide h2")
    app.click("Close the lesson")
    assert not app.texts(".guide")


def test_problems_and_ways_open_their_views(app):
    views = [app.text(".tab[aria-current=page]") for _ in stages(app, "three problems")]
    assert views == ["Forward", "Viterbi", "Baum-Welch"]
    shown = [app.texts(".entry strong") for _ in stages(app, "Three ways")]
    assert "0.00" in shown[1][6:]  # among the emissions


def test_viterbi_errs_but_beats_simpler_guesses(app):
    for _ in stages(app, "How often is Viterbi"):
        assert number(app.stat("Steps right")) < 100
    viterbi, alone, commonest = (number(row[0]) for row in app.table("Ways to guess"))
    assert viterbi > alone > commonest


def test_weaker_emissions_give_less_away(app):
    runs = [(number(app.stat("Right by smoothing")), app.state["truth"]) for _ in stages(app, "Strong and")]
    assert runs[0][0] > 90 > runs[1][0] > runs[2][0] + 5
    assert runs[0][1] == runs[1][1]


def test_the_float_underflows(app):
    floats = []
    for stage in stages(app, "Why we use logs"):
        floats.append(number(app.stat("As a plain float")))
        if stage == 1:
            app.click("+100")
            floats.append(number(app.stat("As a plain float")))
    assert floats[0] > floats[1] > floats[2] == floats[3] == 0


def test_the_casino_has_a_catch_a_false_alarm_and_a_miss(app):
    assert len({str(app.state["truth"]) for _ in stages(app, "loaded die")}) == 1
    hmm, x, truth = app.scene()
    accused = hmm.smooth(x)[:, 1] > 0.5
    spells = np.split(np.arange(len(x)), np.flatnonzero(np.diff(truth)) + 1)
    assert {accused[spell].any() for spell in spells if truth[spell[0]]} == {True, False}
    alarms = np.split(np.arange(len(x)), np.flatnonzero(np.diff(accused)) + 1)
    assert any(accused[alarm[0]] and not truth[alarm].any() for alarm in alarms)


def test_restarts_disagree_on_a_hard_model(app):
    ends = [np.array([number(t) for t in app.texts(".run-card .value")]) for _ in stages(app, "Local optima")]
    assert np.ptp(ends[0]) > 10
    assert np.sum(ends[1] > ends[1].max() - 0.2) >= 4


def test_the_stepwise_path_is_impossible(app):
    warnings = [app.texts("main .warning") for _ in stages(app, "cannot happen")]
    hmm, x, _ = app.scene()
    assert not hmm.posterior_decode(x).possible
    assert 1 not in hmm.posterior_decode(x).states
    assert "from ground to top" in warnings[0][0]


def test_shares_reach_the_stationary_distribution(app):
    tables = [app.table("State") for _ in stages(app, "stationary")]
    short, long = (max(abs(number(row[2]) - number(row[3])) for row in table) for table in tables[:2])
    assert long < short / 5
    assert "no single stationary" in app.text(".view")


def test_held_out_data_expose_spare_states(app):
    for stage in stages(app, "Too many states"):
        assert number(app.stat("Best on training data")) > 2
        assert number(app.stat("Best by BIC" if stage else "Best on held-out data")) == 2
