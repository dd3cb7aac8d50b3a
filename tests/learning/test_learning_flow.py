"""`seqmine learn` through Prefect: its cache, its report, and a game of nim."""

import io
import json
import re
from pathlib import Path

import pytest

from seqmine import learn, load_policy, rerun
from seqmine.cli.nim import play_nim
from seqmine.settings.learning import load_learning

SHOP = Path(__file__).parents[2] / "data" / "synthetic_shop.csv"
SMALL = ("--steps", 2000, "--seeds", 2, "--rollouts", 20)


@pytest.fixture
def run(cli, prefect_server):
    def call(*arguments):
        outcome = cli("learn", *arguments, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return call


def computed(summary):
    return [stage["name"] for stage in summary["stages"] if not stage["cached"]]


def test_the_flow_equals_python_and_reuses_its_stages(run):
    first = run("FrozenLake-v1", *SMALL)
    in_python = learn("FrozenLake-v1", steps=2000, seeds=2, rollouts=20)
    assert computed(first) == ["simulate", "train", "evaluate", "report"]
    assert in_python.summary().items() <= first.items()
    assert (
        load_policy("reports/learn-FrozenLake-v1/latest/policy.parquet").to_arrow()
        == in_python.policy.to_arrow()
    )
    assert computed(run("FrozenLake-v1", *SMALL, "--threads", 1)) == []
    assert computed(run("FrozenLake-v1", *SMALL, "--discount", 0.9)) == ["train", "evaluate", "report"]
    judged_again = run("FrozenLake-v1", *SMALL[:4], "--rollouts", 30)
    assert computed(judged_again) == ["evaluate", "report"]
    assert learn("FrozenLake-v1", steps=2000, seeds=2, rollouts=30).summary().items() <= judged_again.items()
    resumed = run("FrozenLake-v1", "--resume", Path(first["report"], "training.parquet"), "--steps", 2000)
    assert min(resumed["steps"]) >= 4000


def test_an_edited_table_is_learned_again_and_its_text_stays_text(run, tmp_path):
    for reward in (1, 2):
        Path("t.csv").write_text(f"state,action,next_state,reward\n<img src=x>,=1+1,,{reward}\n")
        summary = run(tmp_path / "t.csv", *SMALL)
        assert summary["optimal_value"] == reward
    report = {
        path.name: path.read_text() for path in Path(summary["report"]).glob("*") if path.suffix != ".parquet"
    }
    assert "<img src=x>" not in report["index.html"]
    assert "'=1+1" in report["policy.csv"]
    assert not any(str(tmp_path) in text for text in report.values())


def test_an_environment_without_a_table_is_played_again_after_a_cached_stage(run):
    run("Blackjack-v1", *SMALL)
    again = run("Blackjack-v1", *SMALL, "--algorithm", "sarsa")
    assert (again["optimal_value"], computed(again)[0]) == (None, "train")


def test_retail_fits_the_latest_mining_run_and_names_no_customer(run, cli):
    header, *lines = SHOP.read_text().splitlines()
    Path("shop.csv").write_text("\n".join([header, *(f"private-{line}" for line in lines)]))
    mined = json.loads(cli("run", "shop.csv", "--price", "price", "--min-support", "8%", "--json").out)
    summary = run("retail", *SMALL, "--lift", "30%", "--audience", "due.csv")
    assert mined["run_id"] in summary["retail"]["source"]
    assert "tent > fuel, stove" in summary["retail"]["journeys"]
    assert summary["retail"]["assumptions"]["lift"] == {"value": 0.3, "stated": True}
    page = Path(summary["report"], "index.html").read_text()
    assert all(
        text in page for text in ("never offer", "always offer", "myopic", "break-even lift", "placeholder")
    )
    assert (
        Path("due.csv").read_text().count("private-")
        == sum(s["customers"] for s in summary["retail"]["steps"])
        > 0
    )
    assert cli("learn", "retail", "--audience", "reports/due.csv").status == 2
    assert not re.search(r"private-\d", page + json.dumps(summary))


def test_a_person_plays_after_training(cli, prefect_server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("3 1\n1 5\nwhat\n1 2\n2 1\n"))
    out = cli("learn", "nim", "--rows", "2,2", "--episodes", 200, "--play").out
    assert "Row 1 has 2" in out
    assert out.count("Type a row from 1 to 2") == 2
    assert out.endswith("You took the last one. The policy wins.\n")


@pytest.mark.parametrize(
    ("typed", "ending"), [("pass\n", "You win."), ("", "unfinished."), ("q\n", "unfinished.")]
)
def test_how_a_game_ends(typed, ending, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    play_nim(learn("nim", rows=1, episodes=1, seeds=1).policy, [1])
    assert capsys.readouterr().out.strip().endswith(ending)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["nim", "--seeds", 0],
        ["nim", "--resume", "gone.parquet"],
        ["stimulus", "--play"],
        ["stimulus", "--rows", 3],
    ],
)
def test_bad_options_are_refused_before_anything_is_written(cli, arguments):
    assert cli("learn", *arguments).status == 2
    assert not list(Path().iterdir())


def test_a_flag_wins_over_the_learn_table(tmp_path):
    config = tmp_path / "seqmine.toml"
    config.write_text(
        'threads = 1\nname = "shop"\n[learn]\nenvironment = "nim"\nrows = [3, 4]\nepsilon = 0.5\n'
    )
    settings = load_learning({"noise": 2}, config)
    assert (settings.environment, settings.rows, settings.threads) == ("nim", "3,4", 1)
    assert (settings.epsilon, settings.noise, "name" in settings.given()) == (None, 2, False)


@pytest.mark.parametrize("name", ["nim", "stimulus", "CliffWalking-v1", "Taxi-v4", "retail"])
def test_charts_are_valid_figures(name, shop):
    charts = learn(shop if name == "retail" else name, steps=5000, seeds=2, rollouts=2).charts()
    assert charts["policy"].data[0].type == "heatmap"
    assert charts["value"].data[-1].name == "optimum"


def test_a_learning_run_is_repeated_and_compared(run, cli):
    Path("t.csv").write_text("state,action,next_state,reward\ns,a,,1\ns,b,,2\nt,a,,1\n")
    first = run("t.csv", "--seeds", 1, "--steps", 100)
    resumed = run("t.csv", "--resume", "reports/learn-t/latest/training.parquet", "--steps", 100)
    for original in (first, resumed):
        repeat = rerun(original["run_id"])
        assert repeat.outputs == dict.fromkeys(
            ["policy.csv", "policy.parquet", "summary.json", "training.parquet"], True
        )
        assert computed(repeat.repeated.manifest) == ["simulate", "train", "evaluate", "report"]
    Path("t.csv").write_text("state,action,next_state,reward\ns,a,,3\ns,b,,2\nt,a,,1\n")
    assert not rerun(first["run_id"]).identical
    run("t.csv", "--seeds", 1, "--steps", 200)
    changed = json.loads(cli("diff", "--name", "learn-t", "--json").out)
    assert changed["before"] == resumed["run_id"]
    assert changed["changes"] == [{"state": "s", "action_before": "b", "action_after": "a"}]
    assert (
        "differs in 1 of 2 states. It was worth 1.5, and is worth 2." in cli("diff", "--name", "learn-t").out
    )


@pytest.mark.parametrize(
    ("environment", "first", "later"), [("retail", "--lift", "--rows"), ("nim", "--rows", "--lift")]
)
def test_the_help_leads_with_the_environments_options(cli, environment, first, later):
    shown = cli("learn", environment, "--help").out
    assert shown.index(first) < shown.index("--algorithm") < shown.index(later)
