"""Redraw every figure of docs/study.md from the verdicts that are kept beside this file.

A figure stands between `<!-- KIND: ARGUMENTS -->` and `<!-- end -->`, as in `<!-- rate: step, dfa 64 -->`. Each kind is
a function of figures.py. In prose a figure must not begin a line, since Markdown would take that line for HTML.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from figures import change, draw_pictures, rate, table
from verdicts import KEPT

KINDS: dict[str, Callable[..., str]] = {"rate": rate, "change": change, "table": table}


def with_figures(page: str) -> str:
    def filled(place: re.Match[str]) -> str:
        kind, arguments = place.groups()
        return f"<!-- {kind}: {arguments} -->{KINDS[kind](*arguments.split(', '))}<!-- end -->"

    return re.sub(r"<!-- (\w+): (.*?) -->.*?<!-- end -->", filled, page, flags=re.DOTALL)


def redraw(docs: Path) -> None:
    page = (KEPT.parent / "study.md").read_text(encoding="utf-8")
    (docs / "pictures").mkdir(parents=True, exist_ok=True)
    (docs / "study.md").write_text(with_figures(page), encoding="utf-8")
    draw_pictures(docs / "pictures")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=KEPT.parent, help="where study.md and pictures/ go")
    redraw(parser.parse_args().out)
