"""The size of the page, and the time to write and to open it."""

import itertools
import shutil
import tempfile
import time
from pathlib import Path
from random import Random

from measure import main, seconds

from tracegym.core.files import write_records
from tracegym.eval.reports.page.write import MatrixPage
from tracegym.eval.reports.transfer import write_transfer
from tracegym.eval.statistics.transfer import transfer
from tracegym.view.page import write_view


def view():
    """30 runs by 30 benchmarks by 1,000 items. Every reply differs, so that their text fills the page."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        base, *runs = _large_study(folder)
        start = time.process_time()
        write_transfer(folder / "out", transfer([base], runs))
        without_page = time.process_time() - start
        observer = MatrixPage("score")
        write_transfer(folder / "out", matrix := transfer([base], runs, observer=observer))
        observer.write(folder / "out" / "transfer.html", matrix)
        with_page = time.process_time() - start - without_page
        write_view(folder, page := folder / "view.html")
        viewed = time.process_time() - start - without_page - with_page
        print(f"  CPU seconds: transfer {with_page:.0f}, or {without_page:.0f} without its page; view {viewed:.0f}")
        print(f"  view takes {viewed / with_page:.1f} and {viewed / without_page:.1f} times as long as those")
        print(f"  the page has {page.stat().st_size / 1e6:.1f} MB")
        _time_opening(page)


def _time_opening(file):
    from playwright.sync_api import sync_playwright

    def open_matrix():
        page.goto("about:blank")
        page.goto(file.as_uri())
        page.wait_for_selector(".grid a")

    def open_cell():
        page.click(".grid a:not(.level)")
        page.wait_for_selector(".reply")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print(f"  it opens in {seconds(open_matrix, repeats=5):.1f} s, and a cell in {seconds(open_cell):.1f} s")


def _large_study(folder):
    """The base's results come first."""
    rng = Random(0)
    base = [
        {"benchmark": f"b{benchmark}", "id": id, "correct": rng.random() < 0.5, "question": rng.randbytes(100).hex()}
        for benchmark, id in itertools.product(range(30), range(1000))
    ]
    files = [folder / f"{name}.jsonl" for name in ["base", *(f"run{number}" for number in range(30))]]
    for file in files:
        flipped = (row | {"correct": row["correct"] ^ (rng.random() < 0.05)} for row in base)
        write_records(file, (row | {"response": rng.randbytes(150).hex()} for row in flipped))
    return files


if __name__ == "__main__":
    main(view)
