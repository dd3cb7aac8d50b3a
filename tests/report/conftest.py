from dataclasses import replace

import pandas as pd
import pytest

import seqmine
from tests.report import browsers
from tests.report.runs import SCRIPT, SHOP, after, awkward_rows, log_of, publish, report_of

HOSPITAL = {
    "triage test test doctor discharge": 15,
    "triage test doctor discharge": 60,
    "triage test doctor ward discharge": 12,
    "triage": 10,
    "triage test doctor morgue": 3,
}


@pytest.fixture(scope="package")
def shop():
    """The sample shop, with every section: an earlier run that lacked tents, and a backtest."""
    options = {"inputs": [SHOP], "segment": "segment", "price": "price", "min_count": 25}
    rows = pd.read_csv(SHOP)
    report = after(report_of(rows[rows["product"] != "tent"], day=8, **options), report_of(None, **options))
    return replace(report, backtest=seqmine.backtest(SHOP))


@pytest.fixture(scope="package")
def shop_folder(shop, tmp_path_factory):
    return publish(shop, tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="package")
def hospital():
    return report_of(log_of(HOSPITAL, customer="patient_id", hours={"ward": 72}), min_count=5)


@pytest.fixture(scope="package")
def hospital_folder(hospital, tmp_path_factory):
    return publish(hospital, tmp_path_factory.mktemp("hospital"))


@pytest.fixture(scope="package")
def awkward():
    return report_of(awkward_rows(), segment=SCRIPT, patterns="all", min_count=20)


@pytest.fixture(scope="package")
def awkward_folder(awkward, tmp_path_factory):
    return publish(awkward, tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def new_tab(request, tmp_path_factory):
    if getattr(browsers, request.param.upper()) is None:
        pytest.skip(f"{request.param} is not on PATH")
    with getattr(browsers, f"open_{request.param}")(tmp_path_factory.mktemp(request.param)) as opener:
        yield opener


@pytest.fixture
def visit(new_tab):
    """Opens a folder's page from disk. Any console message, dialog or request fails the test."""
    tabs = []

    def open_page(folder, fragment="", width=1280, scripts=True):
        tabs.append(tab := new_tab(scripts))
        tab.resize(width)
        tab.go((folder / "index.html").as_uri() + fragment)
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert [fault for tab in tabs for fault in tab.faults] == []
