"""The report in a real browser."""

import os
import shutil
from functools import partial

import pytest

from easyinput.cli import main
from tests.installed import require
from tests.stats import days
from tests.stats.pages import write_report

pytestmark = pytest.mark.one_release

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)
NAME = "<b>café</b> l'été &amp; </script><img src=x onerror=alert(1)>"
VALUE = "<i class='a'>\"naïve\"</i> <!--"
WIDTH = 1000


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    require(chromium and driver, "chromium and chromedriver are not on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in (*_FLAGS.split(), *as_root, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # With the driver's path given, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        session.set_page_load_timeout(120)
        yield session


@pytest.fixture(scope="module")
def wide_report(tmp_path_factory):
    """A feature with a hostile name and value, and a thousand of which only n500 is ever missing."""
    cells = [VALUE.replace('"', '""').join('""'), "x" * 300, "  two  spaces"]
    rows = "".join(
        f"{at % 2},{cell}" + f",{at}" * 499 + f",{at or ''}" + f",{at}" * 500 + "\n"
        for at, cell in enumerate(cells)
    )
    features = [f'Id(text) feature_name: "{NAME}" vocab_list: "other"', 'Raw(n1) shared_names: "n[2-1000]"']
    fields, folder = "y:INT32 text:STRING n[1-1000]:FLOAT", tmp_path_factory.mktemp("<u>wide")
    options = "auto_expand_input_fields: true trim_spaces: false"
    return write_report(folder, fields, features, f"{rows}<s>bad</s>\n", options=options, status=1).path


def has_loaded(address, browser):
    return browser.execute_script("return [location.href, document.readyState]") == [address, "complete"]


def load(browser, path):
    """On a busy machine, `get` can return while the page is still being parsed."""
    from selenium.webdriver.support.wait import WebDriverWait

    browser.set_window_size(1280, 900)
    # A blank page comes first, so that the last test's copy of the report cannot end the wait.
    for address in ("about:blank", path.as_uri()):
        browser.get(address)
        WebDriverWait(browser, timeout=120, poll_frequency=0.05).until(partial(has_loaded, address))


@pytest.fixture
def page(browser, wide_report):
    load(browser, wide_report)
    yield browser
    assert browser.get_log("browser") == []


def find(page, selector):
    return page.find_element("css selector", selector)


def shown_names(page):
    return page.execute_script(
        "return [...document.querySelectorAll('#features > :not([hidden]) .name b')].map(b => b.textContent)"
    )


def test_names_and_values_are_text_and_nothing_is_fetched(page):
    link = find(page, ".finding a")
    assert link.text == NAME
    link.click()
    values = [
        cell.get_attribute("textContent") for cell in page.find_elements("css selector", "[open] .rows th")
    ]
    assert values[:2] == ['"  two  spaces"', VALUE]
    assert "<u>wide" in find(page, ".places").text
    assert not page.find_elements("css selector", "img, u, s, b b, i.a")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_thousand_features_can_be_filtered_and_sorted(page):
    assert len(shown_names(page)) == WIDTH + 1
    find(page, ".head button[title^=Rows]").click()
    assert shown_names(page)[:2] == ["n500", NAME]
    find(page, "#filter").send_keys("N999")
    assert (shown_names(page), find(page, "#count").text) == (["n999"], "1 of 1001")
    find(page, "#features > :not([hidden]) summary").click()
    bars = page.find_elements("css selector", "#features > [open] .columns i")
    assert [bar.size["height"] > 100 for bar in bars] == [True] * 3
    find(page, ".finding a").click()
    find(page, "#flagged").click()
    assert shown_names(page) == [NAME]


def test_a_phone_needs_no_scrolling_sideways(page):
    page.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride",
        {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False},
    )
    page.execute_script("for (const id of ['f1', 'f2']) document.getElementById(id).open = true")
    assert page.execute_script("return document.documentElement.scrollWidth") <= 360
    page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_each_feature_is_drawn_by_day_and_the_broken_one_stands_out(browser, tmp_path):
    config = days.write_days(tmp_path, range(1, 8), {6: "cents"})
    assert main(["check", str(config), f"--report={tmp_path}/days.html"]) == 0
    load(browser, tmp_path / "days.html")
    sparks = browser.find_elements("css selector", "#features .trend svg")
    assert [spark.size["width"] > 80 for spark in sparks] == [True] * len(days.FEATURES)
    [bar] = browser.find_elements("css selector", ".periods i.error")
    assert bar.find_element("xpath", "ancestor::details//b").text == "price"
    assert bar.find_element("xpath", "..").get_attribute("title").startswith("2024-06-08: 2,")
    heights = [each.size["height"] for each in bar.find_elements("xpath", "../..//i")]
    assert [height > 80 for height in heights] == [False] * 5 + [True, False]
    assert browser.get_log("browser") == []
