"""The page in headless Chromium and Firefox."""

import csv
import io

import pytest

import seqmine
from seqmine.report import plots
from seqmine.report.rows import named_rows
from tests.report.runs import FORMULA, MARKUP, SCRIPT, SHOP, headlines, log_of, publish, report_of

SHOWN_PATTERNS = """() => [...document.querySelectorAll('#pattern-table tbody tr')].map(row =>
    [...row.querySelectorAll('.step')].map(step => [...step.children].map(name => name.textContent)))"""
BOXES = (
    "selector => [...document.querySelectorAll(selector)].map(each => each.getBoundingClientRect().toJSON())"
)
OVERFLOWING = """() => [...document.querySelectorAll('html, .card, .node, .versus, .funnels li')]
    .filter(box => box.checkVisibility() && box.scrollWidth > box.clientWidth + 1)
    .map(box => box.outerHTML.slice(0, 80))"""
EMPTY_HEADINGS = """() => [...document.querySelectorAll('h2, h3, h4')].filter(heading => heading.checkVisibility()
    && ![...heading.closest('section, .group, .columns > div, .detail')
        .querySelectorAll('li, td, dd, pre, .node, .absent')]
        .some(each => each.checkVisibility())).map(heading => heading.outerHTML)"""
NAMES = [
    "LUNCH BAG  BLACK SKULL.",
    "pâté",
    "pâte",
    "pot, large",
    "salt + pepper",
    "a > b",
    "fish and chips",
    "=sum",
]


@pytest.fixture(scope="module")
def rows(shop):
    return named_rows(shop.views.patterns, shop.sequences.items)


@pytest.fixture(scope="module")
def names_folder(tmp_path_factory):
    histories = dict.fromkeys(zip(NAMES, [*NAMES[1:], NAMES[0]], strict=True), 5)
    return publish(
        report_of(log_of(histories, "customer", "item"), min_count=5), tmp_path_factory.mktemp("names")
    )


def assert_shows(tab, expected):
    assert expected
    assert tab.run(SHOWN_PATTERNS) == [row["steps"] for row in expected[:12]]
    assert f" of {len(expected):,}." in tab.text("#shown")


def downloaded(tab, selector):
    return list(csv.DictReader(io.StringIO(tab.download(selector).decode("utf-8-sig"))))


def test_searching_and_filtering(visit, shop, shop_folder, rows):
    tab = visit(shop_folder)
    assert_shows(tab, [row for row in rows if not row["folded"]])

    def holds(row, part):
        return any(part in item for basket in row["steps"] for item in basket)

    family = shop.views.segments["segment"].to_pylist().index("family")
    size = shop.views.segments["customers"][family].as_py()
    cases = [
        ({"search": " STOV tent"}, lambda row: holds(row, "stov") and holds(row, "tent")),
        ({"starts": "tent"}, lambda row: "tent" in row["steps"][0]),
        ({"contains": "grind"}, lambda row: holds(row, "grind")),
        ({"steps": "2", "ends": "stove"}, lambda row: row["length"] == 2 and "stove" in row["steps"][-1]),
        ({"steps": "2+"}, lambda row: row["length"] > 1),
        ({"show": "all"}, lambda row: True),
        ({"show": "maximal"}, lambda row: row["pattern"] in maximal),
        ({"segment": "family"}, lambda row: row["segment_counts"][family] / size > row["support"]),
    ]
    maximal = shop.patterns["pattern"].to_pylist()
    for fields, keeps in cases:
        for name, value in fields.items():
            tab.fill(f"[name={name}]", value)
        assert_shows(tab, [row for row in rows if keeps(row)])
        tab.click("#clear")
    tab.fill("[name=search]", "no such thing")
    assert tab.run(SHOWN_PATTERNS) == []
    assert tab.text("#shown").startswith("No pattern matches.")


def test_whatever_is_printed_can_be_pasted_back(visit, shop_folder, names_folder):
    tab = visit(shop_folder)
    for text in ("printer > ink", "printer→ink", "printer, then ink"):
        tab.fill("[name=search]", text)
        assert tab.run(SHOWN_PATTERNS)[0] == [["printer"], ["ink"]]
        assert "went on to ink" in tab.text("#also") or "took up ink" in tab.text("#also")
    tab.fill("[name=search]", "ink > printer > ink > printer")
    assert tab.run(SHOWN_PATTERNS) == []

    tab = visit(names_folder)
    patterns, shown = tab.run(SHOWN_PATTERNS)[: len(NAMES)], tab.texts("#pattern-table tbody button")
    with open(names_folder / "patterns.csv", encoding="utf-8", newline="") as file:
        written = [row["text"] for row in csv.DictReader(file)]
    for pattern, *forms in zip(patterns, shown, written, strict=False):
        for text in forms:
            tab.fill("[name=search]", text)
            assert tab.run(SHOWN_PATTERNS) == [pattern], text
    tab.click("#clear")
    for typed, meant in (
        ("LUNCH BAG BLACK SKULL.", NAMES[:1]),
        ("pâté", ["pâté"]),
        ("PATE", ["pâte", "pâté"]),
    ):
        tab.fill("[name=starts]", typed)
        assert sorted({pattern[0][0] for pattern in tab.run(SHOWN_PATTERNS)}) == meant


def test_the_view_is_in_the_address_and_its_rows_download(visit, shop_folder, rows):
    tab = visit(shop_folder)
    tab.fill("[name=starts]", "milk")
    tab.click("#pattern-table th:nth-child(4) button")
    tab.click("#next")
    tab.click("#pattern-table tbody tr:nth-child(3) button")
    tab.fill("#item-name", "tent")
    tab.click("nav a[href='#data']")

    def seen(tab):
        return [tab.text(part) for part in ("#pattern-table", "#shown", "#detail", "#item-title")]

    before = seen(tab)
    assert before[1].startswith("13 to 24")
    assert before[1].endswith("Starts with “milk”.")
    tab.reload()
    assert seen(tab) == before
    expected = sorted(
        (row for row in rows if "milk" in row["steps"][0]), key=lambda row: -(row["confidence"] or 0)
    )
    got = downloaded(tab, "#download-patterns")
    assert sorted(int(row["Customers"]) for row in got) == sorted(row["count"] for row in expected)
    assert [float(row["Confidence"] or 0) for row in got] == pytest.approx(
        [row["confidence"] or 0 for row in expected], rel=1e-4
    )
    assert downloaded(tab, "[data-download=journeys]")[0]["Journey"] == "espresso maker > grinder > descaler"
    assert seen(visit(shop_folder, "#" + tab.address.partition("#")[2])) == before


def test_an_address_that_means_nothing_gives_the_usual_view(visit, shop_folder):
    tab = visit(shop_folder, "#nowhere?page=-4&sort=x&item=gone&pattern=%5B&segment=gone")
    assert tab.text("#shown").startswith("1 to 12")
    assert tab.text("#item-title")


def test_sorting_and_choosing_by_keyboard(visit, shop, shop_folder, rows):
    tab = visit(shop_folder, "#patterns?show=all")
    tab.focus("#pattern-table th:nth-child(2) button")
    tab.press("Enter")
    assert_shows(tab, sorted(rows, key=lambda row: -row["count"]))
    tab.press("Enter")
    assert_shows(tab, sorted(rows, key=lambda row: row["count"]))

    tab.fill("[name=search]", "espresso maker > grinder > descaler")
    tab.focus("#pattern-table tbody button")
    tab.press("Space")
    assert tab.run("() => document.activeElement.id") == "detail"
    place = [row["steps"] for row in rows].index([["espresso maker"], ["grinder"], ["descaler"]])
    expected = {
        "funnel": plots.funnel_bars(rows[place]),
        "timing": plots.timing_bars(rows[place], shop.sequences.clock),
        "by-segment": plots.segment_bars(rows[place], shop.views.segments),
        "trend": plots.trend_bars(shop.trend, place),
    }
    for name, bars in expected.items():
        assert tab.texts(f"#{name} li") == [f"{bar.name} {bar.note}" for bar in bars]
    tab.press("Tab")
    tab.press("Enter")
    assert tab.run("() => document.activeElement.closest('tr').sectionRowIndex") == 0


def test_an_items_view_has_what_explain_counts(visit, shop_folder):
    tab, found = visit(shop_folder), seqmine.mine(SHOP, min_count=300)
    tab.click("#headlines a[data-item=tent]")
    assert tab.text("#item-title") == "tent"
    assert "stove" in tab.text("#item-findings")
    patterns = {"Before it": "{} > tent", "With it": "tent, {}", "After it": "tent > {}"}
    listed = downloaded(tab, "#download-item")
    assert {row["List"] for row in listed} == patterns.keys()
    for row in listed[::4]:
        assert int(row["Customers"]) == found.explain(patterns[row["List"]].format(row["Other"])).count
    assert tab.texts("[data-relation=after] bdi") == [
        row["Other"] for row in listed if row["List"] == "After it"
    ]


def test_the_sizes_of_the_journeys_bars_are_their_numbers(visit, shop, shop_folder):
    tab = visit(shop_folder)
    journeys = [row for row in shop.findings.journeys.to_pylist() if row["proven"]][:6]
    counts = [count for row in journeys for count in row["funnel"]]
    stopped = [
        row["funnel"][max(step - 1, 0)] - row["funnel"][step]
        for row in journeys
        for step in range(row["length"])
    ]
    widths = [box["width"] for box in tab.run(BOXES, ".flow i")]
    scale = widths[0] / counts[0]
    assert widths[::2] == pytest.approx([scale * count for count in counts], abs=0.5)
    assert widths[1::2] == pytest.approx([scale * count for count in stopped], abs=0.5)
    assert "fuel + stove 69 within 14 days; 29 did not" in tab.text(".funnels")


def test_the_map_of_a_log_joins_its_steps(visit, hospital_folder):
    tab = visit(hospital_folder)
    assert tab.texts(".node b") == ["triage", "test", "doctor", "discharge", "ward"]
    assert tab.texts(".node small")[:2] == [
        "100 patients · 100 start · 10 end here",
        "90 patients · 15 repeat it at once",
    ]
    nodes = dict(zip(tab.texts(".node b"), tab.run(BOXES, ".node"), strict=True))
    ((down,), (up,)) = (tab.run(BOXES, f".arrow.{way}") for way in ("down", "up"))
    for arrow, upper, lower in ((down, "doctor", "ward"), (up, "discharge", "ward")):
        assert nodes[upper]["top"] < arrow["top"] < nodes[upper]["bottom"]
        assert nodes[lower]["top"] < arrow["bottom"] < nodes[lower]["bottom"]
    assert tab.texts(".arrow.slow") == ["12 · 3 days"]
    assert tab.texts(".straight") == ["90 · 1 hour", "90 · 1 hour", "75 · 1 hour"]
    words = tab.text("body").lower().replace("--customer", "")
    assert [word for word in ("customer", "purchase", "basket", "goods", "morgue") if word in words] == []


def test_users_text_shows_as_written_and_does_nothing(visit, awkward_folder):
    tab = visit(awkward_folder)
    tab.fill("[name=starts]", SCRIPT)
    tab.fill("[name=search]", MARKUP)
    assert tab.run(SHOWN_PATTERNS)[0] == [[SCRIPT], [FORMULA], [MARKUP], ["bag"]]
    assert tab.texts("#funnel bdi")[:3] == [f"1. {SCRIPT}", f"2. {FORMULA}", f"3. {MARKUP}"]
    tab.fill("#item-name", FORMULA)
    for section in ("#headlines", "#items", "#segments", "#data", "#shown"):
        assert SCRIPT in tab.text(section)
    assert tab.run("() => document.querySelectorAll('img, a[href^=http]').length") == 0
    assert {row["Name"] for row in downloaded(tab, "#download-item")} == {f"'{FORMULA}"}


def test_nothing_is_cut_off_at_any_width(visit, shop_folder, awkward_folder, hospital_folder):
    for folder in (shop_folder, awkward_folder, hospital_folder):
        tab = visit(folder)
        for width in (1280, 970, 770, 360):
            tab.resize(width)
            assert tab.run(OVERFLOWING) == []


def test_paper_names_the_filter_and_shows_every_part(visit, shop_folder):
    tab = visit(shop_folder, "#patterns?starts=tent")
    tab.run("""() => {
        dispatchEvent(new Event("beforeprint"));
        for (const { media } of document.styleSheets[0].cssRules) {
            if (media) media.mediaText = media.mediaText.includes("print") ? "all" : "not all";
        }
    }""")
    tab.resize(700)
    assert "Starts with “tent”" in tab.text("#shown")
    assert tab.text(".settings")
    assert tab.texts("#filters, nav") == []
    assert tab.run(OVERFLOWING) == []


def test_without_scripts_the_answer_leads_and_no_heading_is_empty(visit, shop, shop_folder, hospital_folder):
    tab = visit(shop_folder, scripts=False)
    assert tab.texts(".headlines p") == [line for lines in headlines(shop).values() for line in lines]
    assert tab.run(BOXES, ".headlines li")[4]["bottom"] <= 800
    assert len(tab.texts("#patterns tbody tr")) == 12
    assert tab.texts("#items, #filters, #detail, button") == []
    assert tab.run(EMPTY_HEADINGS) == visit(hospital_folder, scripts=False).run(EMPTY_HEADINGS) == []


@pytest.mark.parametrize(
    ("options", "first", "said"),
    [
        ({"exclude": "carier bag"}, "Check this first. --exclude: the data has no item 'carier bag'", ""),
        (
            {"contains": "milk"},
            "Patterns and findings are filtered: --contains milk.",
            "which hide 6 proven journeys",
        ),
        ({"min_support": "100%", "findings_floor": 700}, "No finding in this data", "No pattern reaches 680"),
    ],
)
def test_warnings_filters_and_reasons_come_first(visit, tmp_path, options, first, said):
    tab = visit(publish(report_of(SHOP, **{"min_support": "10%"} | options), tmp_path))
    assert tab.text("main").startswith(first)
    assert said in tab.text("#absent")


def test_segments_stand_side_by_side_with_their_sizes(visit, shop, shop_folder):
    tab = visit(shop_folder)
    sizes = {row["segment"]: row["customers"] for row in shop.views.segments.to_pylist()}
    names, cells = tab.texts("#segments th")[1:], tab.texts("#segments tbody tr:first-child td")[1:]
    assert set(names) == sizes.keys()
    assert all(cell.endswith(f" of {sizes[name]})") for name, cell in zip(names, cells, strict=True))
    highest = max(cells, key=lambda cell: float(cell.partition("%")[0]))
    assert tab.texts("#segments tbody tr:first-child .highest") == [highest]


def test_the_commonest_comes_first_in_real_data(visit, groceries_folder):
    tab = visit(groceries_folder, "#patterns?starts=whole+milk")
    assert tab.texts("#pattern-table tbody td:nth-child(2)")[:3] == ["459", "378", "327"]
    assert [steps[1] for steps in tab.run(SHOWN_PATTERNS)[:3]] == [
        ["whole milk"],
        ["other vegetables"],
        ["rolls/buns"],
    ]


@pytest.fixture(scope="module")
def groceries_folder(public_data, tmp_path_factory):
    return publish(report_of(public_data / "groceries.csv"), tmp_path_factory.mktemp("groceries"))
