from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import CHROMIUM, chromium
from tests.dashboard.stores import NOW, Store, support_bot

expect.set_options(timeout=30_000)  # Five seconds is too little on a busy machine.


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture(scope="session")
def bot(tmp_path_factory):
    """A published store with a regression. Tests only read it."""
    store = support_bot(tmp_path_factory.mktemp("bot"))
    store.publish()
    return store


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


def is_own(asked, page):
    return asked == page or asked.startswith(f"{page}api/")


@pytest.fixture
def visit(browser):
    """Opens a store's page. Any error, policy violation or further request fails the test."""
    pages, troubles = [], []

    def visit(store, fragment="", now=NOW, url=None, **options):
        url = url or Path(store.output, "dashboard.html").as_uri()
        page = browser.new_page(**options)
        pages.append(page)
        page.clock.install(time=now)
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda sent: is_own(sent.url, url) or troubles.append(sent.url))
        page.goto(url + fragment)
        return page

    yield visit
    for page in pages:
        page.close()
    assert troubles == []
