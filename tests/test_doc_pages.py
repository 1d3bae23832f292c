"""The docs' links lead somewhere, and their pages describe the present."""

import re
from collections import Counter
from pathlib import Path

import pytest

FOLDERS = [
    "benchmarks",
    "conf",
    "docs",
    "examples",
    "jobs",
    "scripts",
    "spark_clustereval",
    "tests",
]
FILES = [
    *sorted(Path().glob("*.*")),
    Path("Makefile"),
    *sorted(file for folder in FOLDERS for file in Path(folder).rglob("*.*")),
]
PAGES = [file for file in FILES if file.suffix == ".md"]
SOURCE_SUFFIXES = {"", ".py", ".ipynb", ".yaml", ".yml", ".toml", ".properties", ".html", ".js"}
CHANGES = re.compile(
    r"\b(no longer|any ?more|previously|formerly|originally|recently|now|nowadays"
    r"|(?<!is )(?<!are )(?<!be )used to)\b",
    re.IGNORECASE,
)
TICKETS = re.compile(r"\b(?:issue|fault|ticket|pull request) #?\d+|(?<!\w)#\d+\b", re.IGNORECASE)


def without_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"`[^`\n]*`", "", without_blocks(page))


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    repeats = {f"{name}-{number}" for name, count in counts.items() for number in range(1, count)}
    return set(counts) | repeats


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [target for target in targets if "://" not in target]


def leads_somewhere(target, page):
    name, _, anchor = target.partition("#")
    file = page.parent / name if name else page
    if not file.exists():
        return False
    return not anchor or anchor in anchors(file)


def diary_words(page):
    # Words in quotes are those of a report or a message.
    text = re.sub(r'"[^"\n]*"', "", prose(page))
    if page.name == "CHANGELOG.md":
        return TICKETS.findall(text)
    return TICKETS.findall(text) + CHANGES.findall(text)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [target for target in links(page) if not leads_somewhere(target, page)] == []


def test_every_page_that_the_source_names_exists():
    named = [
        (file, target)
        for file in FILES
        if file.is_file() and file.suffix in SOURCE_SUFFIXES | {".md"}
        for target in re.findall(r"\bdocs/[\w/-]+\.\w+(?:#[\w-]+)?", file.read_text("utf-8"))
    ]
    assert any(file.suffix == ".py" for file, _ in named)
    assert [each for each in named if not leads_somewhere(each[1], Path("README.md"))] == []


@pytest.mark.parametrize(
    ("index", "folder"),
    [("README.md", "docs/guides"), ("docs/reference/README.md", "docs/reference")],
)
def test_every_page_is_in_its_index(index, folder):
    index = Path(index)
    listed = {index.parent / target.partition("#")[0] for target in links(index)}
    assert set(Path(folder).glob("*.md")) - listed - {index} == set()


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_no_page_keeps_a_diary(page):
    assert diary_words(page) == []


def test_the_checks_notice_a_bad_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Is it `good`?\n[a](#is-it-good) [b](#gone) [c](gone.md) [`d`](page.md#gone)\n"
        'It used to fail (issue 7), and now says "no longer fits". A seed is used to draw.\n'
        "```sh\n# gone\n```\n"
    )
    broken = [target for target in links(page) if not leads_somewhere(target, page)]
    assert broken == ["#gone", "gone.md", "page.md#gone"]
    assert diary_words(page) == ["issue 7", "used to", "now"]
