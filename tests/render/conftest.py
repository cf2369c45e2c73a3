import os
import shutil
from importlib import resources

import pytest

from tests.conftest import Cli
from tests.render.scenes import write_pages
from tests.support import lacking

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    """Every kind of page, by name. In those named `markup-*`, every text that a user supplies is markup."""
    folder = tmp_path_factory.mktemp("pages")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("TRACEPIPE_STORE", raising=False)
        write_pages(Cli(), patch)
    return {path.stem: path for path in folder.glob("*.html")}


@pytest.fixture(scope="module")
def browser():
    """Of a module, because Playwright's event loop must be gone before other tests run."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("Playwright: pip install '.[browser]'")
    installed = map(shutil.which, ("chromium-headless-shell", "chromium", "google-chrome"))
    chromium = os.environ.get("TRACEPIPE_CHROMIUM") or next(filter(None, installed), None)
    if not chromium:
        lacking("Chromium: put it on PATH, or name it in TRACEPIPE_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="session")
def axe():
    try:
        return resources.files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
    except ImportError:
        lacking("axe-core: pip install '.[browser]'")


@pytest.fixture
def visit(browser, pages):
    """Opens one of the pages, or a path. The test fails on any other request, console message, error or dialog."""
    opened, trouble = [], []

    def visit(name, **options):
        url = pages.get(name, name).as_uri()
        page = browser.new_page(offline=True, **options)
        opened.append(page)
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(str(what)))
        page.goto(url)
        return page

    yield visit
    for page in opened:
        page.close()
    assert trouble == []
