import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from blockggm import DifferentialNetwork, GraphicalLasso, save


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("BLOCKGGM_REQUIRE_DATA") else pytest.skip
        stop("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, folder):
    """Open a report. It must raise no error and ask for no other file."""
    with browser.new_context(
        offline=True, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        page = context.new_page()
        errors, requests, address = [], [], (folder / "report.html").as_uri()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
        assert errors == []
        assert {url.partition("#")[0] for url in requests if url[:5] != "data:"} == {address}


@pytest.fixture
def page(browser, saved):
    with opened(browser, saved) as page:
        yield page


@pytest.fixture(scope="module")
def joint_folder(joint, tmp_path_factory):
    save(joint, folder := tmp_path_factory.mktemp("joint"))
    return folder


@pytest.fixture
def joint_page(browser, joint_folder):
    with opened(browser, joint_folder) as page:
        yield page


def column(page, number):
    return page.locator(f"#edges tbody td:nth-child({number})").all_text_contents()


def pairs(page):
    return list(zip(column(page, 1), column(page, 2), strict=True))


def test_the_page_shows_the_finding_the_figures_and_names_as_text(page, awkward):
    edges = awkward.graph_.edges
    assert page.inner_text("h1").startswith(f"Found {len(edges)} connections among 10 variables")
    assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True}
    page.click("#more")
    assert (column(page, 1), column(page, 2)) == (list(edges["source"]), list(edges["target"]))
    assert "<b>x</b>" in page.inner_text("#blocks")
    assert "Hosseini and Lee (2016)" in page.inner_text("#methods")


def test_the_edges_can_be_searched_and_sorted(page, awkward):
    edges = awkward.graph_.edges.query("source == 'β-catenin' or target == 'β-catenin'")
    page.get_by_label("Variable").fill("CATENIN")
    for order in ("descending", "ascending"):
        page.get_by_role("button", name="weight").click()
        expected = edges["weight"].sort_values(ascending=order == "ascending").tolist()
        assert list(map(float, column(page, 3))) == pytest.approx(expected, rel=5e-2)
        assert page.inner_text(f"th[aria-sort={order}]") == "weight"


def test_a_node_leads_to_its_blocks_whose_members_can_be_copied(page, awkward):
    page.click(f"svg a[*|href='#variable-{awkward.graph_.names.index('</script>')}']")
    assert page.inner_text("#variable").startswith("</script> has 9 neighbours")
    rows = awkward.block_strengths_
    own = rows.query("variable == '</script>'")["block"].tolist()
    assert page.locator("#variable a").all_text_contents() == [f"block {k}" for k in own]
    page.click(f"#block-{own[0]} button")
    page.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.splitlines() == rows.query(f"block == {own[0]}")["variable"].tolist()


def test_an_exact_name_gives_its_own_edges_and_an_unknown_one_says_so(joint_page):
    joint_page.get_by_label("Variable").fill("ccl2")
    assert set(pairs(joint_page)) == {("CCL1", "CCL2"), ("CCL2", "CCL3")}
    joint_page.get_by_label("Variable").fill("CCL99")
    assert joint_page.inner_text("#variable") == "No variable is named “CCL99”."


def test_a_joint_page_opens_with_its_groups_and_filters_by_them(joint_page, joint):
    rows = [row.split("\t") for row in joint_page.locator("header tbody tr").all_inner_texts()]
    assert rows == [["healthy controls", "400", "58", "0"], ["sick", "500", "59", "1"]]
    group = joint_page.locator("[name=group]")
    group.select_option(label="Reversed")
    assert pairs(joint_page) == [("CCL1", "CCL2")]
    group.select_option(label="Only in sick")
    assert pairs(joint_page) == [("CCL59", "CCL60")]
    joint_page.locator("[name=sign]").select_option(label="Negative")
    for label, expected in (("In sick", [("CCL1", "CCL2")]), ("In healthy controls", [])):
        group.select_option(label=label)
        assert pairs(joint_page) == expected
    joint_page.click("#clear")
    edges = joint.findings_.edges
    limit = np.sqrt(edges["q_value"].nsmallest(11)[-2:]).prod()
    joint_page.get_by_label("q at most").fill(str(limit))
    assert column(joint_page, 1) == edges[edges["q_value"] <= limit]["source"].tolist()


def test_the_filter_is_kept_after_back(joint_page):
    joint_page.get_by_label("Variable").fill("CCL7")
    before = pairs(joint_page)
    joint_page.locator("#variable button", has_text="CCL8").click()
    assert ("CCL8", "CCL9") in pairs(joint_page)
    for leave in (None, "data:text/html,elsewhere"):
        if leave:
            joint_page.goto(leave)
        joint_page.go_back()
        joint_page.wait_for_selector("#variable strong:text-is('CCL7')")
        assert joint_page.get_by_label("Variable").input_value() == "CCL7"
        assert pairs(joint_page) == before


def test_printing_keeps_every_edge_and_column_and_names_the_filter(joint_page):
    joint_page.locator("[name=group]").select_option(label="Shared by all")
    joint_page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    joint_page.emulate_media(media="print")
    joint_page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(pairs(joint_page)) == 57
    assert "Shared by all" in joint_page.inner_text("#count")
    assert joint_page.evaluate("document.documentElement.scrollWidth") <= 680


def test_on_a_phone_the_page_fits_and_figures_open_full_size(joint_page):
    joint_page.set_viewport_size({"width": 390, "height": 800})
    for figure in joint_page.locator("figure").all():
        picture = figure.locator(".picture > *")
        assert picture.bounding_box()["width"] <= 390
        figure.get_by_label("Full size").check()
        assert picture.bounding_box()["width"] > 500
    assert joint_page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_variable_leads_to_its_subnetwork_and_amplitudes_stand_apart(browser, tmp_path):
    values = np.random.default_rng(0).normal(size=(400, 6))
    values[200:, 1:3] += values[200:, :1]
    values[200:, 5] *= 3
    save(DifferentialNetwork(n_resamples=0).fit(values, np.arange(400) >= 200), tmp_path)
    with opened(browser, tmp_path) as page:
        page.locator("#figure-subnetworks a[*|href='#variable-1']").click()
        assert "It is in subnetwork 1." in page.inner_text("#variable")
        page.click("#subnetwork-1 button")
        page.get_by_text("Copied").wait_for()
        assert set(page.evaluate("navigator.clipboard.readText()").split()) == {"x0", "x1", "x2"}
        assert page.inner_text("#amplitudes td") == "x5"
        page.get_by_label("Variable").fill("x5")
        assert page.inner_text("#variable").startswith("x5 has no edges.")


def test_a_result_with_no_edges_has_no_figure_and_no_table(browser, tmp_path):
    save(GraphicalLasso(2.0).fit(np.random.default_rng(0).normal(size=(30, 4))), tmp_path)
    with opened(browser, tmp_path) as page:
        assert page.inner_text("h1") == "Found 0 connections among 4 variables."
        assert page.locator("figure, table").count() == 0
    assert not list(tmp_path.glob("*.svg"))
