"""Reports as the flow publishes them: across runs, and what may be shared."""

import html
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import seqmine
from tests.report.runs import CASES, SHOP, carried, contents, log_of

pytestmark = pytest.mark.usefixtures("prefect_server", "cli")


def page_of(run):
    return (run.folder / "index.html").read_text(encoding="utf-8")


def test_nothing_that_few_did_is_published_unless_asked_for():
    assert "/private-page" not in "".join(contents(seqmine.run(CASES / "two_devices.csv").folder))

    log_of({"home cart pay": 30, "home /private-page cart": 4}, "session", "page").to_csv(
        "site.csv", index=False
    )
    asked = seqmine.run("site.csv", min_count=4, name="site")
    assert "/private-page" in page_of(asked)
    assert "what only 4 sessions did" in asked.manifest["alerts"][0]
    for histories in ({"home cart pay": 30}, {"home cart pay": 30, "home /private-page cart": 4}):
        log_of(histories, "session", "page").to_csv("site.csv", index=False)
        assert "/private-page" not in "".join(contents(seqmine.run("site.csv", name="site").folder))


def test_the_trend_is_counted_in_each_runs_data():
    """Early on the pattern is under the threshold, and later it lies inside a longer one."""
    options = {"min_count": 40, "findings_floor": 600}
    days, found = ["2025-03-31", "2025-07-31", "2025-12-31"], []
    for until in days:
        run = seqmine.run(SHOP, until=until, **options)
        found.append((seqmine.explain("tent > stove", run=run.run_id).count, run.manifest["customers"]))
    assert found[0][0] < 40
    (row,) = [row for row in carried(page_of(run))["patterns"] if row["text"] == "tent > stove"]
    assert [re.findall(r"\((\d+) of (\d+)\)", note)[0] for *_, note in row["charts"]["trend"]] == [
        (str(count), str(customers)) for count, customers in found
    ]
    assert row["charts"]["trend"][0][0].endswith("data to 31 Mar 2025")


@pytest.mark.parametrize("is_inside", [True, False])
def test_the_commands_reproduce_the_run_and_do_nothing_else(cli, monkeypatch, tmp_path, is_inside):
    Path("shop").mkdir()
    source = Path("shop" if is_inside else ".", "sales.csv")
    pd.read_csv(SHOP).head(1500).to_csv(source, index=False)
    copies = tmp_path / "copies"
    options = ["--workspace", "shop", "--name", "nightly", "--min-count", "8", "--publish", copies.as_uri()]
    first = json.loads(cli("run", source, *options, "--json").out)
    page = Path(first["report"], "index.html").read_text(encoding="utf-8")
    commands = [
        html.unescape(re.sub("<[^>]*>", "", text)) for text in re.findall("<pre[^>]*>(.*?)</pre>", page)
    ]
    assert len(commands) == 1 + is_inside

    shutil.rmtree(copies)
    monkeypatch.chdir("shop")
    Path("seqmine.toml").write_text(
        f'max_gap = "3d"\nworkspace = "elsewhere"\npublish = "{copies.as_uri()}"\n'
    )
    for command in commands:
        status, out, err = cli(*shlex.split(command)[1:], "--json")
        assert status == 0, err
        assert seqmine.open_run(json.loads(out)["report"]).manifest["results"] == first["results"]
    assert not copies.exists()
    assert seqmine.open_run(name="nightly").run_id == first["run_id"]
