"""Keyboards, screen readers, small screens and reduced motion."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests.playground.driver import VIEWS


@pytest.mark.parametrize(("width", "theme"), [(1440, "Light"), (390, "Dark")])
def test_every_view_passes_axe_and_fits(app, width, theme):
    app.page.set_viewport_size({"width": width, "height": 900})
    app.choose("Theme", theme)
    assert app.page.evaluate("getComputedStyle(document.body).colorScheme") == theme.lower()
    app.click("Lessons")
    app.page.locator("button.lesson", has_text="loaded die").click()
    app.settle().tick("Hide the true states")
    app.fill("fair to loaded", 0.1)
    app.page.evaluate(AXE_SCRIPT)
    for view in VIEWS:
        app.click(view)
        scope = "html" if view == VIEWS[0] else ".view"  # the rest is the same in each
        found = app.page.evaluate("(scope) => axe.run(scope, {resultTypes: ['violations']})", scope)
        faults = [(rule["id"], node["html"][:200]) for rule in found["violations"] for node in rule["nodes"]]
        assert faults == [], view
        assert app.page.evaluate("document.documentElement.scrollWidth") == width, view


def test_the_keyboard_alone_will_do(app):
    def tab_to(selector):
        for _ in range(40):
            app.page.keyboard.press("Tab")
            if app.page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reached {selector}")

    def press(*keys):
        for key in keys:
            app.page.keyboard.press(key)
            app.settle()

    press("Tab", "Enter")
    assert app.page.evaluate("document.activeElement.tagName") == "MAIN"
    app.open()
    tab_to("[aria-label=Algorithms] .tab")
    press("Enter")
    tab_to(".transport button")
    press("Space", "Enter")
    assert app.text("#steps") == "22"
    tab_to(".trellis")
    press("ArrowLeft", "ArrowDown")
    assert list(app.cells(".cell.chosen")) == [(20, 1)]
    press("Home")
    assert "chance of starting here" in app.text(".workings")
    tab_to(".edit input")
    app.page.keyboard.type("0.25")
    assert app.state["model"]["start"] == [0.25, 0.4]


def test_the_packets_travel_unless_motion_is_reduced(app):
    # Counted as they start: by the time that a slow machine looks, they may have ended.
    app.page.evaluate("window.started = 0")
    app.page.evaluate("addEventListener('animationstart', (e) => started += e.animationName === 'travel')")
    app.click("Step")
    assert app.page.locator(".packet").evaluate_all("(all) => all.flatMap((p) => p.getAnimations())") == []
    assert app.page.evaluate("started") == 0
    app.page.emulate_media(reduced_motion="no-preference")
    app.click("Step")
    app.page.evaluate("Promise.all(document.getAnimations().map((animation) => animation.finished))")
    assert app.page.evaluate("started") >= 2
