import json
import shutil

import pytest
from labelled_sets import uavdet, write_bag, write_files
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.slow

CLASS = '<img src=x onerror="document.title=1">$\\x$ [b]车'
FILE = "<b onload='x'>&amp;"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Open a report. It may fetch nothing, and raise no complaint from the browser."""
    page, trouble = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))
    yield lambda path: page.goto(path.as_uri()) and page
    assert trouble == []


def rows(page, table):
    found = page.locator(f"{table} tbody tr").all()
    return [row.locator("th, td").all_text_contents() for row in found]


def test_two_runs_are_shown_side_by_side_and_names_stay_text(tmp_path, show):
    files = {
        "set/classes.txt": f"{CLASS}\nvan",
        f"set/{FILE}.jpg": None,
        f"set/{FILE}.txt": "0 0.1 0.2 0.1 0.2\n1 0.5 0.2 0.1 0.2",
        f"good/{FILE}.txt": "10,10,20,20,0.9,1\n90,10,20,20,0.9,2",
        f"worse/{FILE}.txt": "10,10,20,20,0.9,1\n90,10,20,20,0.8,1\n150,50,9,9,0.7,2",
    }
    common = ("eval", write_files(tmp_path, files) / "set", "--score", 0.5, "--predictions")
    earlier, report = tmp_path / "good.json", tmp_path / "report.html"
    assert CLASS[:9] in uavdet(*common, tmp_path / "good", "--json", earlier).stdout
    uavdet(*common, tmp_path / "worse", "--compare", earlier, "--report", report)

    page = show(report)
    assert rows(page, "#headline")[0] == ["AP50", "50.0", "100.0", "-50.0"]
    assert [row[:3] for row in rows(page, "#per_class")] == [
        [CLASS, "1", "100.0"],
        ["van", "1", "0.0"],
    ]
    assert rows(page, ".confusion")[:3] == [
        [CLASS, "1", "", ""],
        ["van", "1", "", ""],
        ["(nothing)", "", "1", ""],
    ]
    assert page.locator(".curve polyline").count() == 2 * 3
    assert (
        page.locator(".frame figcaption").inner_text().startswith(f"{FILE}.jpg 1 missed, 2 false")
    )
    assert page.locator("img, script, [onload]").count() == 0
    assert page.locator("rect.missed").is_visible() and page.locator("rect.false").count() == 2
    page.get_by_label("missed", exact=True).uncheck()
    assert not page.locator("rect.missed").is_visible()


def test_real_frames_are_drawn_and_the_page_fits_a_phone(
    flight_set, flight_predictions, tmp_path, show
):
    report, saved = tmp_path / "report.html", tmp_path / "figures.json"
    uavdet(
        "eval", flight_set, "--predictions", flight_predictions, "--report", report, "--json", saved
    )
    page = show(report)
    assert rows(page, "#headline")[0] == ["AP50", f"{json.loads(saved.read_text())['ap50']:.1f}"]
    assert len(rows(page, "#per_class")) == 4 and len(rows(page, "#per_size")) == 3
    widths = page.locator(".frame image").evaluate_all(
        """images => Promise.all(images.map(async each => {
            const picture = Object.assign(new Image(), {src: each.href.baseVal});
            await picture.decode();
            return picture.naturalWidth;
        }))"""
    )
    assert len(widths) == 6 and min(widths) > 900
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_with_no_truth_the_report_has_counts_and_latency(tmp_path, show):
    uavdet("eval", write_bag(tmp_path / "bag"), "--report", tmp_path / "report.html")
    page = show(tmp_path / "report.html")
    assert page.locator("h2").all_inner_texts() == ["Summary", "Detections", "Latency"]
    assert page.locator("#latency rect").count() > 0
