"""Time the playground in headless Chromium: a step, an edit, a run, and the slowest requests it allows."""

import argparse
import time

import httpx
import numpy as np

import markovia as mk
from markovia.playground import limits
from markovia.playground.scenes import tables_of
from tests.playground.driver import Playground, browsing, serving

VIEWS = ("Simulate", "Viterbi", "Forward", "Backward", "Filter & smooth")
REPEATS = 11
RUN_MILLISECONDS = 1000

# From the event until the server's answer is on the page and the frame that shows it has been drawn.
RESPONSE = """async ([action, repeats]) => {
    const cell = document.querySelector(".edit input");
    const acts = {
        step: () => document.querySelector(".transport button").click(),
        edit: (k) => { cell.value = 0.3 + k / 100; cell.dispatchEvent(new Event("input")); },
    };
    const main = document.querySelector("main");
    const times = [];
    for (let k = 0; k < repeats; k++) {
        await new Promise((resolve) => setTimeout(resolve, 20 + 17 * Math.random()));
        const start = performance.now();
        await new Promise((resolve) => {
            const watcher = new MutationObserver(() => {
                if (main.ariaBusy === "false") resolve(watcher.disconnect());
            });
            watcher.observe(main, { attributeFilter: ["aria-busy"] });
            acts[action](k);
        });
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        times.push(performance.now() - start);
    }
    return times;
}"""

# The gaps between frames, and how many frames showed a new answer.
RUN = """async (duration) => {
    const run = document.querySelector(".run");
    let changed = false;
    const watcher = new MutationObserver(() => (changed = true));
    watcher.observe(document.querySelector(".view"), { subtree: true, characterData: true });
    run.click();
    const frames = [await new Promise(requestAnimationFrame)];
    let fresh = 0;
    while (frames.at(-1) - frames[0] < duration) {
        frames.push(await new Promise(requestAnimationFrame));
        [fresh, changed] = [fresh + changed, false];
    }
    run.click();
    watcher.disconnect();
    return [frames, fresh];
}"""


def responses(app: Playground, size: str) -> None:
    app.click("+1,000")
    for view in VIEWS:
        app.click(view, "Step")
        step, edit = (app.page.evaluate(RESPONSE, [action, REPEATS]) for action in ("step", "edit"))
        print(
            f"{size}, 1,000 steps, {view}: a step takes {np.median(step):.0f} ms (at worst {max(step):.0f}), "
            f"an edit {np.median(edit):.0f} ms (at worst {max(edit):.0f})"
        )


def runs(app: Playground, size: str) -> None:
    app.click(*["+1,000"] * 9)
    app.fill("Speed", 5)  # 30 steps a second
    for view in VIEWS:
        app.click(view)
        frames, fresh = app.page.evaluate(RUN, RUN_MILLISECONDS)
        seconds = (frames[-1] - frames[0]) / 1000
        print(
            f"{size}, Run at 10,000 steps, {view}: {(len(frames) - 1) / seconds:.0f} frames and "
            f"{fresh / seconds:.0f} updates a second; the longest frame takes {np.diff(frames).max():.0f} ms"
        )


def slowest_requests(address: str) -> None:
    """Pure noise keeps Baum-Welch climbing for all of its steps."""
    noise = np.random.default_rng(0).integers(limits.MAX_SYMBOLS, size=limits.MAX_STEPS).tolist()
    n, k = limits.MAX_STATES, limits.MAX_SYMBOLS
    largest = mk.HMM(transitions=np.full((n, n), 1 / n), emissions=mk.Categorical(np.full((n, k), 1 / k)))
    scene = {"model": tables_of(largest), "observations": noise}
    table = "\n".join(map(str, ["v", *np.random.default_rng(0).normal(size=limits.MAX_STEPS)]))
    for route, request in {
        "baum-welch": {"json": scene | {"guess": 0}},
        "restarts": {"json": scene | {"guess": 0}},
        "sizes": {"json": scene},
        "fit?name=noise.csv&column=0&reading=numbers&states=8": {"content": table},
    }.items():
        start = time.perf_counter()
        httpx.post(f"{address}/api/{route}", timeout=None, trust_env=False, **request).raise_for_status()
        print(f"At every limit, {route.partition('?')[0]}: {time.perf_counter() - start:.1f} s")


def page(address: str) -> None:
    with browsing() as browser:
        for size, growth in {"2 states": (0, 0), "8 states": (6, 9)}.items():
            app = Playground(browser.new_page(viewport={"width": 1440, "height": 900}), address).open()
            app.grow(*growth)
            responses(app, size)
            runs(app, size)
            app.page.close()


def main() -> None:
    parts = {"page": page, "limits": slowest_requests}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="page")
    part = parts[parser.parse_args().part]
    with serving() as address:
        part(address)


if __name__ == "__main__":
    main()
