import pytest
from made_up_runs import AWKWARD_NAMES, TV, made_up_run, made_up_study
from playwright.sync_api import sync_playwright

from benchmark.report.boards import build_report
from benchmark.report.page import to_html
from benchmark.report.sources import Study

NAMES = [*AWKWARD_NAMES[:4], '"><img src=x onerror=alert(1)>']
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    study = Study()
    study.add_runs([*made_up_study(NAMES), made_up_run("broken", [1] * 5, options=TV)])
    study.add_runs([made_up_run("alone", 1, task="hopper-hop-v0", steps=10)])
    path = tmp_path_factory.mktemp("page") / "leaderboard.html"
    path.write_text(to_html(build_report([study])), encoding="utf-8")
    return path.as_uri()


@pytest.fixture
def page(browser, address):
    """Whatever a test does, the page must log nothing and ask for nothing but itself."""
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert events == [address]


def agents(table):
    return table.locator("td.name").all_inner_texts()


def test_names_are_text_and_every_figure_shows(page):
    assert agents(page.locator("table").first) == NAMES[::-1]
    assert page.locator("script").count() == 1
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) > 20 and all(widths)


def test_tables_sort_by_number_and_by_name_with_gaps_last(page):
    page.select_option("#condition", "5 dims, TV")
    ranking, returns = page.locator("table:visible").all()[:2]
    ranking.get_by_role("button", name="IQM").click()
    assert agents(ranking) == [*NAMES[::-1], "broken"]
    ranking.get_by_role("button", name="IQM").click()
    assert agents(ranking) == [*NAMES, "broken"]
    ranking.get_by_role("button", name="Rank", exact=False).first.press("Enter")
    assert agents(ranking) == [*NAMES[::-1], "broken"]
    ranking.get_by_role("button", name="Agent").click()
    assert agents(ranking)[-3:] == ["50%_x", "a|b", "broken"]
    returns.get_by_role("button", name="walker").click(click_count=2)
    assert agents(returns) == ["broken", *NAMES]


def test_filters_by_task_and_noise(page):
    def shown(selector):
        return page.locator(f"{selector}:visible").all_inner_texts()

    everything = shown("h2")
    page.select_option("#condition", "clean")
    assert shown("h2") == ["clean (2 tasks)", "clean (hopper-hop-v0)"]
    page.select_option("#task", "walker-walk-v0")
    assert shown("h2") == ["clean (2 tasks)"]
    assert shown("th[data-task$=v0]") == ["walker-walk-v0"]
    assert page.locator("img[alt*=walker]:visible").count() == 1
    assert page.locator("img[alt*=reacher]:visible").count() == 0
    page.select_option("#task", "hopper-hop-v0")
    page.select_option("#condition", "5 dims, TV")
    assert shown("h2") == [] and page.is_visible("#nothing")
    for name in ("#task", "#condition"):
        page.select_option(name, "")
    assert shown("h2") == everything and not page.is_visible("#nothing")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
