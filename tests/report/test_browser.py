"""The page in headless Chromium."""

import pytest

from seqmine.report import plots
from seqmine.report.rows import named_rows
from tests.report.chromium import ALL_DRAWN
from tests.report.runs import FORMULA, MARKUP, SCRIPT, SHOP, publish, run_of

SHOWN_PATTERNS = """() => [...document.querySelectorAll('#pattern-table tbody tr')].map(row =>
    [...row.querySelectorAll('.step')].map(step => [...step.children].map(name => name.textContent)))"""
LAYOUT_FAULTS = """() => {
    const faults = [], width = document.documentElement.clientWidth;
    if (document.documentElement.scrollWidth > width) faults.push('the page scrolls sideways');
    for (const box of document.querySelectorAll('.chart')) {
        const frame = box.getBoundingClientRect();
        const texts = [...box.querySelectorAll('text')].map(text => [text.textContent, text.getBoundingClientRect()])
            .filter(([text, rect]) => text && rect.width);
        texts.forEach(([text, a], place) => {
            if (Math.max(frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom) > 2)
                faults.push(`${text} is cut off`);
            for (const [other, b] of texts.slice(0, place))
                if (a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
                    faults.push(`${text} overlaps ${other}`);
        });
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def rows(shop):
    """In the order in which the page first lists them."""
    return sorted(
        named_rows(shop.table, shop.sequences.items, len(shop.table)), key=lambda row: row["length"] == 1
    )


def assert_shows(page, expected):
    assert expected
    assert page.evaluate(SHOWN_PATTERNS) == [row["steps"] for row in expected[:12]]
    assert f" of {len(expected):,}" in page.inner_text("#shown")


def test_searching_and_filtering(visit, shop, shop_folder, rows):
    page = visit(shop_folder)
    assert_shows(page, rows)

    def holds(row, part):
        return any(part in item for basket in row["steps"] for item in basket)

    family = shop.measures.segments["segment"].to_pylist().index("family")
    size = shop.measures.segments["customers"][family].as_py()
    cases = [
        ({"Search": " STOV tent"}, lambda row: holds(row, "stov") and holds(row, "tent")),
        ({"Starts with": "tent"}, lambda row: "tent" in row["steps"][0]),
        ({"Contains": "grind"}, lambda row: holds(row, "grind")),
        ({"Ends with": "ink"}, lambda row: "ink" in row["steps"][-1]),
        (
            {"Steps": "2", "Ends with": "stove"},
            lambda row: row["length"] == 2 and "stove" in row["steps"][-1],
        ),
        ({"Steps": "2 or more"}, lambda row: row["length"] > 1),
        ({"Commoner in": "family"}, lambda row: row["segment_counts"][family] / size > row["support"]),
    ]
    for fields, keeps in cases:
        for label, value in fields.items():
            field = page.locator("#filters label", has_text=label).locator("input, select")
            field.select_option(label=value) if label in ("Steps", "Commoner in") else field.fill(value)
        assert_shows(page, [row for row in rows if keeps(row)])
        page.click("#clear")
        page.wait_for_selector("#clear", state="hidden")
    page.fill("[name=search]", "no such thing")
    assert page.evaluate(SHOWN_PATTERNS) == []
    assert page.inner_text("#shown") == "No pattern matches."


def test_sorting_paging_and_choosing_by_keyboard(visit, shop_folder, rows):
    page = visit(shop_folder)
    paths = [row for row in rows if row["lift"] is not None]
    singles = [row for row in rows if row["lift"] is None]
    page.get_by_role("button", name="Lift").press("Enter")
    assert_shows(page, sorted(paths, key=lambda row: -float(f"{row['lift']:.5g}")) + singles)
    page.keyboard.press("Enter")
    rising = sorted(paths, key=lambda row: float(f"{row['lift']:.5g}"))
    assert_shows(page, rising + singles)

    page.press("#next", "Enter")
    assert page.evaluate(SHOWN_PATTERNS) == [row["steps"] for row in rising[12:24]]
    page.locator("#pattern-table tbody button").nth(1).press("Space")
    assert page.evaluate("() => document.activeElement.id") == "detail"
    assert page.locator("#detail-steps bdi").all_inner_texts() == [
        item for step in rising[13]["steps"] for item in step
    ]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("() => document.activeElement.closest('tr').sectionRowIndex") == 1


def test_the_detail_draws_what_python_draws(visit, shop, shop_folder, rows):
    page = visit(shop_folder)
    page.fill("[name=search]", "espresso grinder descaler")
    page.click("#pattern-table tbody tr")
    (row,) = [row for row in rows if row["steps"] == [["espresso maker"], ["grinder"], ["descaler"]]]
    expected = {
        "funnel": plots.funnel_bars(row),
        "timing": plots.timing_bars(row, shop.sequences.clock),
        "by-segment": plots.segment_bars(row, shop.measures.segments),
        "trend": plots.trend_bars(["8 Jan 2026"], [row["support"]] * 2),
    }
    for name, bars in expected.items():
        assert page.locator(f"#{name} li").all_inner_texts() == [f"{bar.name} {bar.note}" for bar in bars]
    assert f"{row['value']:,.0f}" in page.inner_text("#detail-figures")


def test_users_text_shows_as_written_and_does_nothing(visit, awkward_folder):
    page = visit(awkward_folder)
    page.fill("[name=starts]", SCRIPT)
    page.fill("[name=ends]", MARKUP)
    page.select_option("[name=steps]", "3")
    assert page.evaluate(SHOWN_PATTERNS) == [[[SCRIPT], [FORMULA], [MARKUP]]]
    page.click("#pattern-table tbody tr")
    assert page.locator("#funnel li").all_text_contents() == [
        f"1. {SCRIPT} 100",
        f"2. {FORMULA} 100",
        f"3. {MARKUP} 100",
    ]
    drawn = "".join(page.locator("#journeys .wide text").all_text_contents())
    assert all(text in drawn for text in ("</script><img", FORMULA, "<b>$5$ %{x}"))
    for section in ("#headlines", "#findings", "#segments", "#data", "#command"):
        assert SCRIPT in page.inner_text(section)
    assert page.locator("img, a[href^=http], .chart a").count() == 0


def test_nothing_overlaps_or_is_cut_off_at_any_width(visit, shop_folder, awkward_folder):
    for folder in (shop_folder, awkward_folder):
        page = visit(folder)
        for width in (1280, 970, 770, 360):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function(ALL_DRAWN)
            assert page.evaluate(LAYOUT_FAULTS) == []


def test_printing_opens_every_part_and_fits_the_paper(visit, shop_folder):
    page = visit(shop_folder)
    page.evaluate("() => dispatchEvent(new Event('beforeprint'))")
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert page.locator("#journeys .narrow .sankey-link").first.is_visible()
    assert page.locator(".settings").is_visible()
    assert not page.locator("#filters").is_visible()


def test_the_first_screen_needs_no_scrolling_and_no_script(visit, shop_folder):
    page = visit(shop_folder, java_script_enabled=False)
    findings = page.locator(".headlines li")
    assert findings.count() == 5
    for part in (findings.last, page.locator("aside")):
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 800


def test_an_empty_result_says_why(visit, tmp_path):
    run = run_of(SHOP, min_support="100%")
    page = visit(publish(run, tmp_path))
    assert run.notes
    assert all(note in page.inner_text("#empty") for note in run.notes)
    assert page.locator("#patterns").count() == 0
