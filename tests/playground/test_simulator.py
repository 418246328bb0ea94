import numpy as np
import pytest

from markovia.playground.presets import PRESETS
from tests.playground.driver import number

MENU = {
    "Generic": "generic",
    "Casino": "casino",
    "Speech": "speech",
    "Splice site": "splice",
    "Market regimes": "market",
    "Weather": "weather",
}


def steps(app):
    return int(number(app.text("#steps")))


def test_each_preset_shows_the_librarys_sample(app):
    for label, name in MENU.items():
        app.choose("Preset", label)
        hmm, x, truth = app.scene()
        drawn = PRESETS[name].sample(1000, seed=np.random.default_rng([1, 0]))
        assert np.allclose(hmm.transitions, PRESETS[name].transitions)
        assert list(truth) == list(drawn.states[: len(x)])
        shown = app.texts(".strip .token")
        if name == "market":
            assert np.allclose(
                list(map(number, shown)), drawn.observations[: len(x)][-len(shown) :], atol=1e-3
            )
        else:
            assert shown == list(drawn.observations[: len(x)][-len(shown) :])
        assert app.text(".node.current title") == drawn.labels[len(x) - 1]


def test_a_step_is_narrated(app):
    for expected in range(21, 25):
        app.click("Step")
        hmm, x, truth = app.scene()
        move, emission = app.texts(".narration strong")
        assert steps(app) == expected
        assert number(move) == hmm.transitions[truth[-2], truth[-1]]
        assert number(emission) == hmm.emissions.probs[truth[-1], hmm.emissions.symbols.index(x[-1])]
        assert app.text(".tag.taken") == move
        assert hmm.state_names[truth[-1]] in app.text(".position")
    app.fill("Chosen step", 0)
    assert "It started in" in app.text(".narration")


def test_a_seed_gives_one_sequence_however_it_is_stepped(app):
    app.click("+1,000")
    first = app.state["observations"]
    app.click("Reset")
    assert (steps(app), app.field("Seed").input_value()) == (1, "2")
    app.click("+100")
    assert app.state["observations"] != first[:101]

    app.fill("Seed", 1)
    app.field("Seed").press("Enter")
    app.fill("Speed", 7)
    app.click("Step", "Run")
    app.page.locator("#steps", has_text=",").wait_for()
    app.click("Stop")
    stopped = steps(app)
    app.page.wait_for_timeout(100)
    assert steps(app) == stopped
    app.click("+100")
    assert app.state["observations"][: len(first)] == first


def test_counts_stand_beside_the_stationary_distribution(app):
    app.click("+1,000")
    hmm, x, truth = app.scene()
    states, symbols = app.table("State"), app.table("Observation")
    assert [number(row[0]) for row in states] == list(np.bincount(truth))
    assert [number(row[0]) for row in symbols] == [x.count(symbol) for symbol in hmm.emissions.symbols]
    stationary = 100 * hmm.chain.stationary()
    assert [number(row[3]) for row in states] == pytest.approx(stationary, abs=0.051)
    assert [number(row[3]) for row in symbols] == pytest.approx(stationary @ hmm.emissions.probs, abs=0.051)

    app.choose("Show", "all steps")
    assert "steps 1 to 1020" in app.page.locator("[data-figure=trajectory] svg").get_attribute("aria-label")
    app.page.locator("[data-figure=trajectory] svg").click()
    assert 400 < app.state["cursor"] < 520


def test_gaussian_ranges_fill_as_the_long_run_says(app):
    app.choose("Preset", "Market regimes")
    app.fill("Mean of crisis", -2)
    app.fill("Variance of calm", 1)
    app.click("Reset", *["+1,000"] * 5)
    assert app.scene()[0].emissions.means[2, 0] == -2
    shares, expected = np.array([[number(row[2]), number(row[3])] for row in app.table("Observation")]).T
    assert shares == pytest.approx(expected, abs=3)


def test_hiding_the_truth_leaves_the_filters_belief(app):
    app.tick("Hide the true states")
    hmm, x, _ = app.scene()
    assert not app.texts(".node.current, .tag.taken, .position .chip, .strip .s0, .strip .s1")
    assert [row[0] for row in app.table("State")] == ["?", "?"]
    beliefs = [number(text) for text in app.texts(".node text:last-child")]
    assert beliefs == pytest.approx(100 * hmm.filter(x)[-1], abs=0.51)
    app.click("Viterbi")
    assert "truth" not in app.text("main").lower()


def test_a_row_that_is_off_is_marked_and_mended(app):
    app.click("Forward")
    before = app.stat("log P(O)")
    app.fill("sunny to rainy", "17/20")
    assert app.texts(".off .total") == ["⚠ 1.7"]
    hmm, x, _ = app.scene()
    after = app.stat("log P(O)")
    assert after != before
    assert number(after) == pytest.approx(hmm.log_likelihood(x), abs=1e-3)
    app.click("Normalize")
    assert not app.texts(".off")
    assert (app.field("sunny to rainy").input_value(), app.stat("log P(O)")) == ("0.5", after)
    app.field("Start in sunny").press("ArrowUp")
    assert app.field("Start in sunny").input_value() == "0.65"


def test_new_steps_come_from_the_edited_model(app):
    before = app.state["truth"]
    app.fill("sunny to sunny", 0)
    app.fill("rainy to sunny", 0)
    app.click("+100")
    assert app.state["truth"] == before + [1] * 100


def test_bad_entries_are_explained(app):
    for label, text, good, cause in [
        ("sunny emits walk", "0,5", 0.65, "must be a number"),
        ("Start in rainy", -1, 0.4, "0 or more"),
        ("Name of state 2", "sunny", "rainy", "a name of its own"),
    ]:
        app.fill(label, text)
        assert cause in app.text("main")
        assert app.field(label).get_attribute("aria-invalid") not in (None, "false")
        app.click("Step")
        assert steps(app) == 20 or "Name" in label
        app.fill(label, good)
    assert app.texts(".node title") == ["sunny", "rainy"]


def test_sizes_run_from_two_to_eight_and_twelve(app):
    app.grow(6, 9)
    assert app.button("Add a state").is_disabled()
    assert app.button("Add a symbol").is_disabled()
    app.click("+100")
    assert len(app.texts(".node")) == 8
    app.click(*["Remove a state"] * 6, *["Remove a symbol"] * 10)
    assert app.button("Remove a state").is_disabled()
    assert app.button("Remove a symbol").is_disabled()
    hmm, x, truth = app.scene()
    assert len(x) == 120
    assert np.isfinite(hmm.log_joint(x, truth))


def test_work_survives_a_preset_and_a_reload(app):
    app.fill("Name of symbol 1", "hike")
    app.click("Step", "Backward", "Hide tables")
    assert not app.texts(".editor")
    mine = app.cells()
    app.choose("Preset", "Casino")
    app.click("Undo")
    assert app.cells() == mine
    app.page.reload()
    assert app.settle().cells() == mine
    app.click("Show tables")
    assert app.field("Name of symbol 1").input_value() == "hike"


def test_a_slow_reply_never_overwrites_a_newer_one(app):
    app.click("Forward")
    held = []
    app.page.route("**/api/forward", lambda route: held.append(route), times=1)
    app.field("sunny to rainy").fill("0.5")
    app.field("sunny to rainy").fill("3")
    app.page.wait_for_timeout(100)  # time for a second reply to overtake the first
    held[0].continue_()
    app.page.wait_for_timeout(100)
    hmm, x, _ = app.settle().scene()
    assert number(app.stat("log P(O)")) == pytest.approx(hmm.log_likelihood(x), abs=1e-3)

    app.page.route("**/api/sample", lambda route: held.append(route), times=1)
    app.field("Preset").select_option(label="Casino")
    app.field("Preset").select_option(label="Speech")
    app.page.wait_for_timeout(100)
    held[1].continue_()
    app.page.wait_for_timeout(100)
    assert app.settle().state["model"]["states"] == ["vowel", "consonant", "silence"]
