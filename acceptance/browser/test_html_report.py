"""Uses the HTML plan report with the mouse and the keyboard. Needs `chromium` or `google-chrome`."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from acceptance.browser.chromium import Tab
from acceptance.support.project import APPLY, Sandbox

pytestmark = [pytest.mark.terrane_only, pytest.mark.xdist_group("browser")]

PROJECTS = Path(__file__).with_name("projects")
SECRET = "hunter2"


@pytest.fixture(scope="module")
def page(request: pytest.FixtureRequest, binary: str) -> Iterator[Path]:
    """The report of the directory in `projects` that the parameter names, by default `small`."""
    with Sandbox(binary) as sandbox:
        project = sandbox.create_project()
        project.copy_directory(PROJECTS / getattr(request, "param", "small"))
        project.run(*APPLY, "-var=edition=1")
        project.run("plan", "-out=plan", "-var=edition=2")
        project.write_file("report.html", project.run("show", "-format=html", "plan").stdout)
        yield project.path / "report.html"


@pytest.fixture(scope="module")
def shared_tab() -> Iterator[Tab]:
    with Tab() as tab:
        yield tab


@pytest.fixture
def tab(request: pytest.FixtureRequest, shared_tab: Tab, page: Path) -> Iterator[Tab]:
    """A tab that shows `page`. After the test, asserts that the page made no request and logged nothing."""
    shared_tab.open_page(page, **getattr(request, "param", {}))
    yield shared_tab
    if output_directory := request.config.option.screenshots:
        output_directory.mkdir(parents=True, exist_ok=True)
        shared_tab.save_screenshot(output_directory / f"{request.node.originalname}.png")
    assert [event["request"]["url"] for event in shared_tab.get_events("Network.requestWillBeSent")] == [page.as_uri()]
    assert shared_tab.get_events("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled") == []


def assert_visible_count(tab: Tab, visible_count: int, total_count: int) -> None:
    assert (
        tab.evaluate("[...document.querySelectorAll('.change')].filter((row) => row.checkVisibility()).length")
        == visible_count
    )
    assert tab.evaluate("found.textContent").partition(" in ")[0] == f"{visible_count} of {total_count}"


def search_changes(tab: Tab, query: str) -> None:
    tab.click("#search")
    tab.type_text(query)


def test_values_are_escaped(tab: Tab) -> None:
    assert tab.evaluate("[document.images.length, document.scripts.length]") == [0, 1]
    for selector in ".change summary", ".change pre", "details:not(.change) pre":
        texts = tab.evaluate(f"[...document.querySelectorAll('{selector}')].map((e) => e.textContent).join()")
        assert "</pre></script><img src=x" in texts


def test_secrets_are_absent(tab: Tab, page: Path) -> None:
    assert SECRET not in page.read_text(), "the page contains the password"
    search_changes(tab, "password (sensitive")
    assert_visible_count(tab, 1, 7)


def test_search_matches_every_word(tab: Tab) -> None:
    assert_visible_count(tab, 7, 7)
    search_changes(tab, "MODULE.APP")
    assert_visible_count(tab, 3, 7)
    tab.type_text(" 8081\r")
    assert_visible_count(tab, 1, 7)
    tab.click(".change summary", "web[1]")
    assert tab.evaluate("document.querySelectorAll('.change[open]').length") == 6
    tab.click("button", "Show all")
    assert_visible_count(tab, 7, 7)


def test_diagram_filters_changes(tab: Tab) -> None:
    assert tab.evaluate("[...document.querySelectorAll('g.affected')].length") == 1
    tab.click("g", "terraform_data.web")
    assert_visible_count(tab, 2, 7)
    assert tab.evaluate("document.querySelectorAll('path.picked').length") == 2
    tab.type_text("\r")
    assert_visible_count(tab, 7, 7)
    tab.click("g", "terraform_data.monitor")
    assert_visible_count(tab, 0, 7)


@pytest.mark.parametrize("tab", [{"width": 400, "scheme": "dark"}], indirect=True, ids=["400px"])
def test_narrow_dark_viewport_does_not_overflow(tab: Tab) -> None:
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls horizontally"


@pytest.mark.parametrize("page", ["large"], indirect=True)
def test_page_with_5000_changes(tab: Tab) -> None:
    assert_visible_count(tab, 5000, 5000)
    tab.click("g", "terraform_data.db")
    assert_visible_count(tab, 50, 5000)
    tab.click("button", "Show all")
    search_changes(tab, "web")
    tab.evaluate("scrollTo(0, 60000)")
    tab.type_text("-9")
    assert_visible_count(tab, 450, 5000)
    top = tab.evaluate("document.querySelector('.change:not([hidden])').getBoundingClientRect().top")
    assert top > 0, "the first match is above the viewport"
    tab.type_text("7 service[49]")
    assert_visible_count(tab, 1, 5000)
    assert '"web-97"' in tab.evaluate("document.body.innerText")
