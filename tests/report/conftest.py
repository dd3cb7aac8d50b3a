from dataclasses import replace

import pandas as pd
import pytest

import seqmine
from tests.report import chromium
from tests.report.runs import SCRIPT, SHOP, after, awkward_rows, publish, run_of


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """The sample shop, with every section: an earlier run that lacked tents, and a backtest."""
    options = {"inputs": [SHOP], "segment": "segment", "price": "price", "patterns": "all", "min_count": 25}
    rows = pd.read_csv(SHOP)
    before = run_of(rows[rows["product"] != "tent"], day=8, **options)
    run = after(before, run_of(None, **options), tmp_path_factory.mktemp("before"))
    return replace(run, backtest=seqmine.backtest(SHOP))


@pytest.fixture(scope="package")
def shop_folder(shop, tmp_path_factory):
    return publish(shop, tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="package")
def awkward():
    return run_of(awkward_rows(), segment=SCRIPT, patterns="all", min_count=20)


@pytest.fixture(scope="package")
def awkward_folder(awkward, tmp_path_factory):
    return publish(awkward, tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="package")
def browser():
    if chromium.PATH is None:
        pytest.skip("Chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield chromium.launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a folder's page from disk. Any console message, dialog or request fails the test."""
    pages, faults = [], []

    def open_page(folder, width=1280, **options):
        address = (folder / "index.html").as_uri()
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.set_default_timeout(20_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.goto(address)
        if options.get("java_script_enabled", True):
            page.wait_for_function(chromium.ALL_DRAWN)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
