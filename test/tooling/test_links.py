"""Every link between the manual's pages, and every page that the source names, exists."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = (
    *("assets", "benchmarks", "config", "docs", "launch", "requirements", "test", "tools"),
    *("uavdet_msgs", "uavdet_ros", "uavdet_train"),
)
SOURCE = (".py", ".sh", ".j2", ".js", ".msg", ".xml", ".yaml", ".toml", ".in")
LINK = re.compile(r'\]\(([^)\s]+)\)|(?:src|href)="([^"]+)"')
MENTION = re.compile(r"(?:'([^'\n]+)' in )?\b(docs/[\w/-]+\.\w+(?:#[\w-]+)?)")


def files(*suffixes):
    within = (file for folder in FOLDERS for file in (ROOT / folder).rglob("*"))
    found = (*ROOT.iterdir(), *within)
    return [file for file in found if file.suffix in suffixes and file.is_file()]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def exists(folder, link):
    name, _, section = link.partition("#")
    file = folder / name
    if not (section and file.is_file()):
        return file.exists()
    return section in map(anchor, re.findall(r"(?m)^#+ (.*)", prose(file)))


def test_no_link_in_the_manual_is_broken():
    links = [
        (page, page.name + link if link.startswith("#") else link)
        for page in files(".md")
        for link in map("".join, LINK.findall(prose(page)))
        if "://" not in link
    ]
    assert links
    broken = [(page, link) for page, link in links if not exists(page.parent, link)]
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in broken] == []


def test_every_page_and_section_that_the_source_names_exists():
    mentions = [
        (file, f"{page}#{anchor(heading)}" if heading else page)
        for file in files(*SOURCE)
        for heading, page in MENTION.findall(file.read_text("utf-8"))
    ]
    assert mentions
    broken = [(file, link) for file, link in mentions if not exists(ROOT, link)]
    assert [f"{file.relative_to(ROOT)}: {link}" for file, link in broken] == []
