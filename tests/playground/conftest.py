import httpx
import pytest

from tests.playground.driver import CHROMIUM, Playground, browsing, serving


@pytest.fixture(scope="package")
def address():
    with serving() as address:
        yield address


@pytest.fixture(scope="package")
def client(address):
    with httpx.Client(base_url=address, timeout=None, trust_env=False) as client:
        yield client


@pytest.fixture(scope="package")
def shared_page(address):
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH, such as Debian's package chromium")
    with browsing() as browser:
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        yield Playground(context.new_page(), address)


@pytest.fixture
def app(shared_page):
    """A fresh page, which fails its test if anything reaches the console."""
    page = shared_page.page
    page.unroute_all(behavior="ignoreErrors")
    page.set_viewport_size({"width": 1440, "height": 900})
    page.emulate_media(color_scheme="light", reduced_motion="reduce")
    if page.url != "about:blank":
        page.evaluate("addEventListener('pagehide', () => (sessionStorage.clear(), localStorage.clear()))")
    shared_page.errors.clear()
    yield shared_page.open()
    assert shared_page.errors == []


@pytest.fixture
def refused(app):
    """The message for a request that the server refused, which Chromium also logs."""

    def message():
        assert {"400" in error for error in app.errors} == {True}
        app.errors.clear()
        return app.text(".message.error")

    return message
