"""The manual's examples. One that begins with a comment that names a file is that file."""

import re

from support.commands import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """By file name. `page` is a path, or a name in docs/."""
    text = (ROOT / "docs" / page).read_text()
    return {name: source for source, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", text, re.DOTALL)}


def save_examples(page, folder):
    for name, source in examples(page).items():
        (folder / name).write_text(source)


def commands(page):
    """Each line of the page's shell blocks, without its comment."""
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))
    lines = re.sub(r"\s*\\\n\s*", " ", script).splitlines()
    return [command for line in lines if (command := re.sub(r"(^|\s+)# .*", "", line))]
