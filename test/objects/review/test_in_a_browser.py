import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from review_pages import eastward_flight, formats, found, write_page

pytestmark = pytest.mark.slow

LAPTOP = {"viewport": {"width": 1366, "height": 700}}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
OBJECTS = [
    found(1, 0.4, (90, -10)),
    found(2, 0.9, (10, 10), "person"),
    found(3, 0.7, (50, 10)),
    found(4, 0.6, None, "person", crop=None, crop_xyxy=None),
]
# As BGR.
SEEN, WASH, CONFIRMED, OPEN = (208, 230, 213), (247, 244, 242), (60, 117, 20), (0, 90, 200)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def show(browser):
    """Open pages in one profile. None may fetch anything, or raise a complaint from the browser."""
    contexts, trouble = [], []

    def show(path, screen=LAPTOP, before=""):
        if not contexts:
            contexts.append(browser.new_context(offline=True, **screen))
        page = contexts[0].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("request", lambda r: r.is_navigation_request() or trouble.append(r.url))
        page.add_init_script(before)
        page.goto(path.as_uri())
        return page

    yield show
    contexts[0].close()
    assert trouble == []


@pytest.fixture
def review(tmp_path):
    reasons = ["b.jpg has no GPS tags."]
    return write_page(tmp_path / "review.html", OBJECTS, [eastward_flight()], unplaced=reasons)


def cards(page):
    return page.get_by_role("option").evaluate_all("all => all.map(each => each.ariaLabel)")


def selects(page, title):
    expect(page.locator("#selected-title")).to_have_text(title)
    assert page.get_by_role("option", selected=True).get_attribute("aria-label").startswith(title)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def pixels(page, panel):
    """What a panel's canvas shows, and its corner in the window."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box = page.locator(f"{panel} canvas").bounding_box()
    image = cv2.imdecode(np.frombuffer(page.screenshot(clip=box), np.uint8), cv2.IMREAD_COLOR)
    return image.astype(int), np.array([box["x"], box["y"]])


def markers(page, colour):
    """The window's x and y of each marker of this colour, from west to east."""
    image, corner = pixels(page, "#map")
    solid = cv2.erode((image == colour).all(axis=2).astype(np.uint8), np.ones((3, 3)))
    centres = cv2.connectedComponentsWithStats(solid)[3][1:] + corner
    return centres[np.argsort(centres[:, 0])]


def pixels_a_metre(page):
    bar = page.locator("#scale")
    return bar.bounding_box()["width"] / float(bar.inner_text().removesuffix(" m"))


def red_share(page):
    """Of the frame's canvas, once its images have loaded and it has stopped changing."""
    shares = [0]
    while len(shares) < 100 and not (shares[-1] and shares[-1] == shares[-2]):
        page.wait_for_timeout(100)
        image, _ = pixels(page, "#frame")
        shares.append(((image[..., 2] > 200) & (image[..., :2] < 60).all(axis=2)).mean())
    return shares[-1]


def check_exports(page, folder, objects, confirmed):
    for kind in formats(objects):
        with page.expect_download() as download:
            page.get_by_role("button", name=kind.label).click()
        kind.write(folder / "expected", confirmed)
        assert download.value.suggested_filename == f"confirmed{kind.suffix}"
        assert download.value.path().read_bytes() == (folder / "expected").read_bytes()


def test_a_review_from_the_keyboard_on_a_laptop(review, show, tmp_path):
    page = show(review)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    expect(page.get_by_text("An empty map does not show that an area is clear")).to_be_visible()
    expect(page.locator("#unplaced")).to_contain_text("1 of 4 objects is not on the map. b.jpg has")
    expect(page.locator("#partial, #unsaved:visible")).to_have_count(0)
    expect(page.get_by_role("button", name="CSV")).to_be_disabled()
    selects(page, "person 2")
    close = red_share(page)
    press(page, "f")
    assert close > 3 * red_share(page) > 0
    press(page, "p")
    expect(page.get_by_role("status")).to_have_text("Copied 46.800090, -91.999869")
    assert page.evaluate("navigator.clipboard.readText()") == "46.800090, -91.999869"

    press(page, "c", "c", "u")
    selects(page, "car 3")
    page.keyboard.down("x")
    page.keyboard.down("x")  # held down
    page.keyboard.up("x")
    selects(page, "person 4")
    expect(page.locator("#not-on-map")).to_be_visible()
    press(page, "c", "x", "Backspace", "Control+c")
    page.reload()
    assert cards(page) == [
        "person 2, 90%, Confirmed",
        "car 3, 70%, Rejected",
        "person 4, 60%, Confirmed",
        "car 1, 40%, To review",
    ]
    selects(page, "car 1")

    page.get_by_role("checkbox", name="person").uncheck()
    assert [each[:5] for each in cards(page)] == ["car 3", "car 1"]
    page.get_by_role("slider").fill("70")
    selects(page, "car 3")
    page.get_by_role("radio", name="To review").check()
    expect(page.get_by_text("No object passes the filters")).to_be_visible()
    press(page, "c")
    check_exports(page, tmp_path, OBJECTS, OBJECTS[1::2])
    page.get_by_role("button", name="Show all").click()
    assert len(cards(page)) == 4


def test_the_map_is_to_scale_and_linked_with_the_list(review, show):
    page = show(review)
    west, middle, east = markers(page, OPEN)
    scale = pixels_a_metre(page)
    np.testing.assert_allclose(
        [middle - west, east - west], scale * np.array([(40, 0), (80, 20)]), atol=2
    )
    image, corner = pixels(page, "#map")
    x, y = (middle - corner).astype(int)
    assert [tuple(image[y - int(north * scale), x + 30]) for north in (8, 12)] == [SEEN, WASH]

    page.mouse.click(*east)
    selects(page, "car 1")
    page.mouse.wheel(0, -400)
    expect(page.locator("#scale")).to_have_text("10 m")
    np.testing.assert_allclose(markers(page, OPEN)[-1], east, atol=2)
    page.mouse.down()
    page.mouse.move(*(east - (20, 90)), steps=2)
    page.mouse.up()
    np.testing.assert_allclose(markers(page, OPEN)[-1], east - (20, 90), atol=2)

    page.get_by_role("option", name="person 2").click()  # which is now out of sight
    image, corner = pixels(page, "#map")
    np.testing.assert_allclose(
        markers(page, OPEN)[0], corner + np.array(image.shape[1::-1]) / 2, atol=2
    )
    page.get_by_role("button", name="Whole flight").click()
    press(page, "c")
    np.testing.assert_allclose(markers(page, CONFIRMED), [west], atol=2)


def test_a_review_by_touch_on_a_phone(review, show, tmp_path):
    page = show(review, PHONE)

    def tap(name):
        page.get_by_role("button", name=name, exact=True).tap()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("#confirm")).to_be_in_viewport(ratio=1)

    page.get_by_role("option", name="car 3").tap()
    assert red_share(page) > 0.01
    expect(page.get_by_role("button", name="Copy Lat, lon")).to_be_in_viewport(ratio=1)
    for name in ("Confirm", "Reject", "Undo", "Previous object", "Map"):
        tap(name)
    west, _ = markers(page, OPEN)
    page.touchscreen.tap(*west)
    expect(page.locator("#selected-title")).to_have_text("person 2")

    scale, ((x, y),) = pixels_a_metre(page), markers(page, CONFIRMED)
    touch = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y + apart - 30} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    np.testing.assert_allclose(markers(page, CONFIRMED), [(x, y + 30)], atol=3)
    assert pixels_a_metre(page) == pytest.approx(2 * scale, rel=0.05)

    for name in ("Reject", "List", "Filters"):
        tap(name)
    page.get_by_role("checkbox", name="car").tap()
    assert cards(page) == ["person 2, 90%, Rejected", "person 4, 60%, To review"]
    tap("Export")
    check_exports(page, tmp_path, OBJECTS, [OBJECTS[2]])


def test_verdicts_reach_another_tab_and_a_resumed_survey_but_no_other_survey(tmp_path, show):
    path = write_page(tmp_path / "review.html", OBJECTS[:2], partial=True)
    page, tab = show(path), show(path)
    expect(page.get_by_text("This run is incomplete")).to_be_visible()
    press(page, "c")
    expect(tab.get_by_role("option", name="person 2, 90%, Confirmed")).to_be_visible()
    press(tab, "ArrowRight", "x")
    expect(page.get_by_role("option", name="car 1, 40%, Rejected")).to_be_visible()
    for identity, verdicts in (
        ("two", ["To review"] * 4),
        ("one", ["Confirmed", "To review", "To review", "Rejected"]),
    ):
        write_page(path, OBJECTS, identity=identity)
        page.reload()
        assert [each.split(", ")[-1] for each in cards(page)] == verdicts


def test_a_verdict_follows_its_sighting_into_a_survey_with_other_options(tmp_path, show):
    before = [found(1, 0.9, frame_number=5), found(2, 0.8, frame_number=6)]
    page = show(write_page(tmp_path / "review.html", before))
    press(page, "c")
    after = [found(1, 0.9, frame_number=6), found(2, 0.8, (0, 0), frame_number=5)]
    write_page(tmp_path / "review.html", after, identity="two")
    page.reload()
    assert cards(page) == ["car 1, 90%, To review", "car 2, 80%, Confirmed"]


def test_blocked_storage_is_said_and_the_review_goes_on(review, show, tmp_path):
    blocked = "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException() }})"
    page = show(review, before=blocked)
    expect(page.get_by_role("alert")).to_contain_text("Verdicts are not being saved")
    page.locator("#confirm").click()
    check_exports(page, tmp_path, OBJECTS, [OBJECTS[1]])
    with page.expect_event("dialog") as leaving:
        page.close(run_before_unload=True)
    assert leaving.value.type == "beforeunload"
    leaving.value.dismiss()


def test_names_stay_text(tmp_path, show):
    name = "=1+1 <img src=x onerror='alert(1)'><!--<script></script> {{ 7*7 }} &amp; 车\u2028\""
    objects = [found(1, at=(0, 0), name=name, source=name.replace("/", ""))]
    notes = {"sources": [name], "model": name, "unplaced": [name], "remarks": [name]}
    page = show(write_page(tmp_path / "review.html", objects, **notes))
    assert cards(page) == [f"{name} 1, 50%, To review"]
    for selector in ("#classes", "#selected-title", "#unplaced", "#remarks", "#run"):
        assert name in page.locator(selector).text_content()
    assert objects[0].best.source in page.locator("#facts").text_content()
    assert page.locator("[onerror]").count() == 0
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    press(page, "c")
    check_exports(page, tmp_path, objects, objects)


def test_surveys_with_local_positions_with_no_positions_and_with_no_objects(tmp_path, show):
    path = tmp_path / "review.html"
    page = show(write_page(path, [found(1, at=(3, 4), local=True)]))
    expect(page.locator("#facts")).to_contain_text("Local x, y3.0, 4.0")
    expect(page.get_by_role("img", name="The local y axis is up")).to_be_visible()
    assert len(markers(page, OPEN)) == 1

    write_page(path, [found(1)], frame_of=lambda _: None, unplaced=["The video has no poses."])
    page.reload()
    expect(page.get_by_text("The video has no poses.")).to_be_visible()
    expect(page.get_by_text("Only the crop of this frame")).to_be_visible()
    assert page.locator("#map canvas").count() == 0 and red_share(page) > 0.05

    write_page(path, [], [eastward_flight()])
    page.reload()
    press(page, "c", "u", "ArrowDown", "End", "f", "p")
    expect(page.get_by_text("The detector found nothing.")).to_be_visible()
    assert (pixels(page, "#map")[0] == SEEN).all(axis=2).mean() > 0.1


def test_of_5000_objects_only_those_in_sight_are_in_the_document(tmp_path, show):
    objects = [found(k, 1 - k / 6000, (k % 70, k // 70), local=True) for k in range(1, 5001)]
    page = show(write_page(tmp_path / "review.html", objects))
    press(page, "End", "c", "ArrowUp")
    selects(page, "car 4997")
    expect(page.get_by_role("option", name="car 5000, 17%, Confirmed")).to_be_in_viewport()
    assert len(cards(page)) < 60
