"""The page, in Chromium. All its tests are here, so that they share one browser."""

import csv
import gzip
import itertools
import json
import re
import shutil
from random import Random

import pytest

from support.browser import LAPTOP, PHONE, chromium
from support.commands import ARCHIVE, TRACEGYM, read_lines, run, write_lines
from support.scripted import INTERVALS, LARGE_MACHINE, SLIP, THOUGHT, problems, scripted_results
from support.training import EASY, recipe, write_yaml
from tracegym.cli.main import main
from tracegym.eval.reports.page import write
from tracegym.eval.reports.transfer import write_cells
from tracegym.eval.statistics.transfer import transfers

pytestmark = pytest.mark.slow
HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><b>bold</b>"
SIGNS = ("gained", "lost")


@pytest.fixture(scope="module")
def reader():
    with chromium() as opened:
        yield opened


def view(folder, *options):
    assert main(["view", str(folder), *map(str, options)]) == 0
    return folder / "view.html"


def table(path):
    return {(row["run"], row["benchmark"]): row for row in csv.DictReader(path.read_text().splitlines()) if row["n"]}


def cell(page, row, benchmark):
    return page.locator(f'.grid a[aria-label^="{row} on {benchmark}:"]')


def counts(page):
    """What the filters say that they would show."""
    return {name: int(count) for name, count in map(str.split, page.locator("[aria-label=Show] a").all_inner_texts())}


def cautions(page):
    return page.inner_text(".summary section:last-child")


def assert_as_in_the_table(reader, cells, **address):
    """Each cell's number and marks, and the counts of the items behind it."""
    page = reader.go(**address)
    shown = page.locator(".grid a:not(.level)").evaluate_all("(all) => all.map((a) => [a.hash, a.innerText])")
    assert len(shown) == len(cells)
    for hash, text in shown:
        page.evaluate("(hash) => { location.hash = hash; }", hash)
        row = cells[tuple(reader.settle().inner_text("h2").split(" on "))]
        number, marks = re.fullmatch(r"([-+][\d.]+)(.*)", text).groups()
        factor, rounding = (100, 0.0501) if row["unit"] == "share" else (1, 0.0051)
        assert (float(number), marks) == (pytest.approx(factor * float(row["delta"]), abs=rounding), row["marks"])
        found = counts(page)
        assert [found[sign] for sign in SIGNS] == [int(row[sign]) for sign in SIGNS]
        assert found["all"] - found.get("uncounted", 0) == int(row["n"]) * int(row["seeds"])


def plain(folder, name, right, count=40, **fields):
    rows = [{"benchmark": "b", "id": id, "correct": id < right, **fields} for id in range(count)]
    return write_lines(folder / f"{name}.jsonl", rows)


# An archive of real models


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """All 25 models and 15 benchmarks. To be quick, it has all items only of dfa 6, and a few of each other."""
    folder = tmp_path_factory.mktemp("kept")
    for file in ARCHIVE.glob("*.jsonl.gz"):
        by_benchmark = itertools.groupby(
            gzip.decompress(file.read_bytes()).splitlines(), lambda line: line.split(b",")[0]
        )
        sizes = {b'{"benchmark": "dfa 4"': 30, b'{"benchmark": "dfa 6"': None}
        lines = [line for name, same in by_benchmark for line in itertools.islice(same, sizes.get(name, 2))]
        (folder / file.stem).write_bytes(b"\n".join(lines))
    return view(folder, "--delean", "{resamples: 20}")


def test_the_study_has_a_matrix_for_each_baseline_and_names_the_seed_that_collapsed(reader, kept):
    page = reader.open(kept)
    assert page.locator("select[aria-label=Study] option").all_inner_texts() == [
        "against warm_start-dfa (18 models)",
        "against warm_start-interval-seed0 (4 models)",
        "against warm_start (3 models)",
    ]
    assert "dfa-step-seed2 collapsed" in cautions(page) and "not compared" not in cautions(page)
    assert "The largest gain is dfa-sft on dfa 6: +70.5 points" in page.inner_text(".findings")
    assert cell(page, "dfa-sft", "dfa 6").inner_text() == "+70.5*"
    assert cell(page, "dfa-adaptive-seed0", "dfa 4").inner_text().endswith("\N{LOZENGE}")
    seeds = cell(page, "dfa-step", "dfa 6").locator("circle")
    assert seeds.evaluate_all("(all) => all.map((dot) => dot.classList.length)") == [0, 0, 1]
    assert cell(reader.choose("Study", "against warm_start (3 models)"), "360m-step-seed0", "dfa 6").count() == 1


def test_the_studys_counts_are_those_of_its_table(reader, kept, tmp_path):
    folder = kept.parent
    reader.open(kept)
    for matrix in transfers([folder / "warm_start-dfa.jsonl"], sorted(folder.glob("dfa-*")), ["score", "proved"]):
        for (row, benchmark), written in table(write_cells(tmp_path / "transfer.csv", matrix)).items():
            if benchmark == "dfa 6":
                page = reader.go(view="replies", row=row, benchmark=benchmark, metric=matrix.metric)
                assert [counts(page)[sign] for sign in SIGNS] == [int(written[sign]) for sign in SIGNS]
                assert page.inner_text(".figure-of-cell sup") == written["marks"]


def test_a_merged_cell_opens_the_losses_of_every_seed_and_an_archive_says_that_it_has_no_text(reader, kept):
    reader.click(cell(reader.open(kept), "dfa-step", "dfa 4"))
    page = reader.click("[aria-label=Show] a:has-text('lost')")
    assert page.inner_text("[role=status]") == "1 of 30"
    assert set(page.locator(".entries small").all_inner_texts()) == {"dfa-step-seed2"}
    assert all("An archive leaves it out" in text for text in page.locator(".pane").all_inner_texts())
    assert page.locator(".state").count() == 4 and "Start" in page.inner_text(".facts")


def test_the_matrix_fits_a_laptop_and_nothing_is_tiny_on_a_phone(reader, kept):
    page = reader.open(kept)
    box = page.locator(".grid").bounding_box()
    assert page.locator("th[scope=col]").count() == 15
    assert box["x"] + box["width"] <= LAPTOP["width"] and box["y"] + box["height"] <= LAPTOP["height"]
    page.set_viewport_size(PHONE)
    for name in ("changes", "replies", "why", "abilities"):
        reader.go(view=name)
        if name == "why":
            reader.plotted()
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        smallest = """Math.min(...[...document.querySelectorAll("main *")].filter((each) => each.textContent)
            .map((each) => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.()?.a ?? 1)))"""
        assert page.evaluate(smallest) >= 11


def test_dark_mode_is_dark_in_the_plots_too(reader, kept):
    def lightness(selector, property):
        colour = page.locator(selector).first.evaluate(f"(each) => getComputedStyle(each).{property}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    page = reader.open(kept, scheme="dark", view="why")
    reader.plotted()
    assert lightness("body", "backgroundColor") < 40 and lightness("body", "color") > 200
    assert lightness(".xtick text", "fill") > 150


def test_abilities_are_named_explained_and_given_as_numbers(reader, kept, cli):
    folder = kept.parent
    words = ["--base", folder / "warm_start-dfa.jsonl", *folder.glob("dfa-reply-*"), "--resamples", 20, "--json"]
    page = reader.open(kept, view="abilities")
    about = page.inner_text(".about")
    assert about.count(". ") == 1 and "succeeds half the time" in about and "by tracegym's level map" in about
    for number, metric in enumerate(("accuracy", "proved")):
        rows = cli("delean", "profile", *words, "--metric", metric).records
        [row] = [row for row in rows if (row["run"], row["dimension"]) == ("dfa-reply", "KNf")]
        grid = page.locator(".grid").nth(number)
        assert "Knowledge of formal sciences" in grid.inner_text()
        shown = grid.locator("a[aria-label^='dfa-reply, knowledge of formal']")
        assert shown.locator(".number").inner_text() == f"{row['ability']:.2f}"
        assert shown.locator("small").inner_text().startswith(f"{row['delta']:+.2f}")
    reader.click(shown)
    assert {trace["meta"]["recipe"] for trace in reader.plotted()} == {"warm_start-dfa", "dfa-reply"}
    assert reader.click(".behind a:text-is('dfa 6')").inner_text("h2") == "dfa-reply on dfa 6"


def test_the_kl_needs_no_baseline(reader, tmp_path):
    for name in ("reply", "wrong"):
        shutil.copy(ARCHIVE / "kl" / f"dfa-{name}-seed0.jsonl.gz", tmp_path)
    reader.open(view(tmp_path, "--delean", "{resamples: 20}"), view="why", figure="KL")
    rows = map(json.loads, gzip.decompress((tmp_path / "dfa-reply-seed0.jsonl.gz").read_bytes()).splitlines())
    [dots] = [trace for trace in reader.plotted() if trace["meta"]["name"] == "dfa-reply-seed0"]
    measured = [row["kl"] for row in rows if row["benchmark"] == dots["y"][0] and "kl" in row]
    assert dots["x"][0] == pytest.approx(sum(measured) / len(measured), rel=1e-3)


# A real evaluation, with samples and checkpoints


def test_an_evaluation_writes_the_page_that_view_does_with_the_same_settings(reader, study, tmp_path):
    def data(file):
        [first, *_] = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', file.read_text())[1])["studies"]
        return {key: first[key] for key in ("findings", "cautions", "metrics", "rows")} | {
            "figures": [figure["name"] for figure in first["figures"]],
            "abilities": first["abilities"]["grids"],
        }

    reports = study / "results" / "reports"
    assert main(["view", str(study), "--out", str(tmp_path / "view.html")]) == 0
    assert data(tmp_path / "view.html") == data(reports / "transfer.html")

    page = reader.open(reports / "transfer.html", view="training")
    assert page.locator(".runs tbody th").all_inner_texts() == ["steps-seed0", "steps-seed1"]
    page = reader.go(view="abilities")
    assert page.locator(".grid").count() == 2  # With the usual least_ug, too few items would count.
    assert_as_in_the_table(reader, table(reports / "transfer.csv"))
    figures = reader.go(view="why").locator("[aria-label=Figure] a").all_inner_texts()
    assert {"Over training", "More tries", "KL", "Along a proof", "First bad step"} <= set(figures)
    for figure in figures:
        reader.go(view="why", figure=figure)
        assert reader.plotted()


def test_a_point_of_a_curve_leads_to_its_checkpoint_and_every_sample_can_be_read(reader, study):
    page = reader.open(study / "results" / "reports" / "transfer.html", view="why", figure="Over training")
    figure = page.locator("figure", has_text="dfa: accuracy")
    figure.locator("summary").click()
    reader.click(figure.locator("tr").filter(has=page.locator("td:text-is('2')")).first.locator("a"))
    assert page.input_value("select[aria-label=Step]") == "2"
    rows = read_lines(study / "results" / "checkpoints" / "steps-seed0" / "step-2.jsonl")
    id = page.locator(".entries [aria-current]").get_attribute("title")
    for sample, row in enumerate(row for row in rows if row["id"] == id):
        reader.click(page.locator(".pane.after nav a").nth(sample))
        assert "".join(page.locator(".pane.after pre").all_text_contents()).split() == row["response"].split()
    assert sample == 3


def test_a_run_that_is_not_finished_shows_its_curves_and_held_out_replies(reader, study, tmp_path):
    folder = shutil.copytree(
        study / "steps-seed0", tmp_path / "run", ignore=shutil.ignore_patterns("adapter", "*-[0-9]*")
    )
    info = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(info | {"settings": info["settings"] | {"max_steps": 9}}))
    page = reader.open(view(folder))
    assert "Not finished: run (step 6 of 9)" in cautions(page)
    reader.go(view="replies")
    assert page.locator("select[aria-label=Step] option").all_inner_texts() == ["6", "3", "0"]
    assert [text.split("\n")[0] for text in page.locator(".pane h4").all_inner_texts()] == [
        "run, step 0",
        "run, step 6",
    ]
    assert reader.go(view="training").locator("figcaption").first.inner_text() == "reward"


# A real sweep, in which one seed dies

FICKLE = '''
def reward(id, trainer_state, **columns):
    """After its first step, the problems of seed 1 earn nothing, so it has no signal."""
    is_dead = "-train-1-" in id[0] and trainer_state.global_step > 0
    return [0.0 if is_dead else 0.8 + 0.2 * (place % 2) for place in range(len(id))]
'''


@pytest.fixture(scope="module")
def swept(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    (folder / "fickle.py").write_text(FICKLE)
    options = {"rewards": f"{folder / 'fickle.py'}:reward", "max_steps": 24, "failure_patience": 20}
    options |= {"per_device_train_batch_size": 4, "max_completion_length": 1, "save_steps": 100}
    values = {"train": recipe(tiny_model, "unused", **options), "grid": {"seed": [0, 1, 2]}}
    config = write_yaml(folder / "sweep.yaml", values | {"eval": {"benchmarks": [EASY], "limit": 4, "max_tokens": 2}})
    run([*TRACEGYM, "sweep", config, "--local", "--out", folder / "out"], {"PYTHONPROFILEIMPORTTIME": "1"}).ok()
    return folder / "out"


def test_a_sweeps_jobs_import_the_libraries_once_between_them(swept):
    """Python reports each import to the error stream, which in a job is its log."""
    logs = [path.read_text() for path in (swept / "logs").rglob("*") if path.is_file()]
    assert any("import time:" in log for log in logs)
    assert not any(re.search(r"\| +(torch|transformers|trl)$", log, re.MULTILINE) for log in logs)


def test_a_sweep_names_the_seed_that_died_and_its_mean_does_not_jump(reader, swept):
    [reports] = swept.glob("reports/*/")
    page = reader.open(reports / "transfer.html")
    assert "seed1 failed, and is counted as it was: it stopped at step 21" in cautions(page)
    assert "The trainer warned about seed1. At step 21, the run is learning nothing" in cautions(page)
    assert_as_in_the_table(reader, table(reports / "transfer.csv"))

    reader.go(view="training")
    lines = {trace["meta"]["name"]: trace for trace in reader.plotted() if "meta" in trace}
    mean = lines.pop(next(name for name in lines if "mean of 3 seeds" in name))
    assert {name: line["x"][-1] for name, line in lines.items()} == {"seed0": 24, "seed1": 21, "seed2": 24}
    assert (
        mean["y"] == pytest.approx([0.9] + [0.6] * 20)
        and lines["seed1"]["meta"]["ending"] == "seed1 stopped at step 21"
    )

    state = json.loads((swept / "sweep.json").read_text())  # As when a fourth seed waits in the queue.
    state["units"] += [unit | {"name": "seed3", "number": 3} for unit in state["units"] if unit["name"] == "seed2"]
    (swept / "sweep.json").write_text(json.dumps(state))
    assert "Left out: seed3 (training not started)" in cautions(reader.open(view(swept)))
    assert "seed1 failed" in cautions(page)


# Replies and diagrams


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """Two arms of two seeds, with a contrast, on 20 machines of 12 states and on intervals."""
    folder = tmp_path_factory.mktemp("scripted")
    columns = {"dfa": (LARGE_MACHINE, problems(LARGE_MACHINE, 20)), "interval": (INTERVALS, problems(INTERVALS, 4))}
    files = [scripted_results(folder / "base.jsonl", 0.5, columns, samples=2)]
    for (arm, skill), seed in itertools.product({"up": 0.9, "down": 0}.items(), (0, 1)):
        files.append(scripted_results(folder / f"{arm}-seed{seed}.jsonl", skill, columns, 2, condition=arm, seed=seed))
    words = ["--base", *files, "--metric", "proved", "--contrast", "up", "down", "--out", folder / "out"]
    assert main(["transfer", *map(str, words)]) == 0
    return folder / "out" / "transfer.html"


def test_transfer_writes_the_page_and_its_counts_are_of_its_metric_over_seeds_and_samples(reader, scripted):
    page = reader.open(scripted)
    assert "Between arms" in page.inner_text(".findings") and "the proved rate" in page.inner_text(".matrix h2")
    assert_as_in_the_table(reader, table(scripted.with_suffix(".csv")))


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_reply_opens_at_its_bad_step_with_its_thinking_folded(reader, scripted, screen):
    page = reader.open(scripted, screen=screen, view="replies", row="down", benchmark="dfa", show="lost")
    pane = page.locator(".pane.after")
    assert pane.locator(".step .number").all_inner_texts() == [str(number) for number in range(1, 21)]
    assert pane.locator(".bad .number").inner_text() == str(SLIP) and "the run's step here is" in pane.inner_text()
    frame, bad = pane.locator(".reply").bounding_box(), pane.locator(".bad").bounding_box()
    assert frame["y"] < bad["y"] and bad["y"] + bad["height"] < frame["y"] + frame["height"]
    assert screen == PHONE or bad["y"] + bad["height"] < screen["height"]
    assert pane.locator("details:not([open]) pre").text_content() == THOUGHT.strip()
    assert page.locator(".facts dt").all_inner_texts() == ["Start", "Accepting", "Input", "Question", "Answer"]
    assert not page.locator(".prompt").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]


# Labels are measured as drawn, and an arrow is widened to see whether it reaches a state's centre.
HIDDEN_PARTS = """(svg) => {
  const rings = [...svg.querySelectorAll(".state circle:first-child")]
    .map(({ cx, cy, r }) => [cx, cy, r].map((length) => length.baseVal.value));
  const inARing = (x, y) => rings.some(([cx, cy, r]) => Math.hypot(x - cx, y - cy) < r - 2);
  const crosses = (path) => rings.some(([cx, cy, r]) => {
    path.style.strokeWidth = 2 * (r - 2);
    const isNear = path.isPointInStroke(new DOMPoint(cx, cy));
    path.style.strokeWidth = "";
    return isNear;
  });
  const boxes = [...svg.querySelectorAll(".move:not(.claimed) text")].map((text) => text.getBBox());
  const meet = (a, b) => a !== b && a.x < b.x + b.width - 1 && b.x < a.x + a.width - 1
    && Math.abs(a.y - b.y) < a.height - 3;
  const covered = (box) => [0, 0.5, 1].some((part) => inARing(box.x + part * box.width, box.y + box.height / 2));
  return [...svg.querySelectorAll(".move:not(.claimed) path")].filter(crosses).length
    + boxes.filter((box) => covered(box) || boxes.some((other) => meet(box, other))).length;
}"""


def test_nothing_is_hidden_in_diagrams_of_12_states_and_the_bad_step_is_drawn(reader, scripted):
    rows = [row for row in read_lines(scripted.parent.parent / "down-seed0.jsonl") if row["task"] == "dfa"]
    page = reader.open(scripted, view="replies")
    for row in rows[::2]:
        reader.go(view="replies", row="down", benchmark="dfa", item=row["id"], of="down-seed0", after=1)
        machine = row["problem"]
        source, symbol, said = row["response"].removeprefix(THOUGHT).splitlines()[SLIP - 1].split()
        diagram = page.locator(".diagram")
        drawn = diagram.evaluate(
            """(svg) => [".state", ".accepting", ".start", ".state.wrong", ".move:not(.claimed)", ".due", ".claimed"]
                 .map((kind) => [...svg.querySelectorAll(kind)].map((each) => each.textContent))"""
        )
        states, accepting, start, wrong, moves, [due], claimed = drawn
        assert (states, sorted(accepting)) == (list(machine["transitions"]), sorted(machine["accepting"]))
        assert (start, wrong, claimed) == ([machine["start"]], [said], [symbol]) and symbol in due.split(",")
        assert len(",".join(moves).split(",")) == 48 and diagram.evaluate(HIDDEN_PARTS) == 0
        assert page.inner_text("mark") == machine["transitions"][source][symbol]
    reader.go(view="replies", row="down", benchmark="interval")
    assert page.locator(".event.asked").count() == page.locator(".event.wrong").count() == 2


def test_a_view_survives_reload_and_back_and_needs_only_the_keyboard(reader, scripted):
    def focused():
        return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")

    def tab_to(words):
        for presses in range(1, 15):
            reader.press("Tab")
            if focused().startswith(words):
                return presses
        raise AssertionError(f"Tab does not reach {words}")

    page = reader.open(scripted)
    page.reload()
    reader.settle()
    tab_to("up on dfa")
    reader.press("ArrowDown", "Enter")
    assert focused() == "down on dfa" and tab_to("lost") <= 10
    reader.press("Enter", "j", "j")
    shown = page.inner_text("main")
    assert focused().startswith("lost") and page.inner_text("[role=status]").startswith("3 of ")
    page.reload()
    assert reader.settle().inner_text("main") == shown
    page.go_back()
    assert reader.settle().inner_text("[role=status]").startswith("2 of ")
    for _ in range(3):
        page.go_back()
    reader.settle()
    assert focused().startswith("down on dfa:")
    assert reader.go(view="nothing", study="such", row="here").locator(".grid").count() == 1


# Whatever a folder holds


def test_a_flag_names_the_baseline_where_nothing_else_does(reader, cli, tmp_path):
    plain(tmp_path, "before", 10), plain(tmp_path, "after", 30)
    assert "--base" in cli("view", tmp_path).ok().err
    page = reader.open(tmp_path / "view.html")
    assert "--base" in cautions(page) and page.locator(".grid a").all_inner_texts() == ["75.0%", "25.0%"]
    reader.open(view(tmp_path, "--base", "before"))
    assert cell(page, "after", "b").inner_text() == "+50.0\N{LOZENGE}" and "about an adapter" in page.inner_text(
        ".findings"
    )
    cli("view", tmp_path, "--base", "befor").refused("did you mean 'before'")
    (tmp_path / "empty").mkdir()
    cli("view", tmp_path / "empty").refused("holds no results")


def test_an_odd_file_costs_only_its_own_row(reader, tmp_path):
    for name, right, tokens in [("base", 10, 8), ("good", 20, 8), ("longer", 30, 16)]:
        plain(tmp_path, name, right, settings={"max_tokens": tokens})
    plain(tmp_path, "fewer", 5, count=39)
    plain(tmp_path, "orphan", 5, adapter_sha256="a", started_from="gone")
    broken = plain(tmp_path, "broken", 5)
    broken.write_text(broken.read_text() + '{"benchmark": "b", "id": 40, "correct": "perhaps"}\n')
    (tmp_path / "empty.jsonl").touch()
    page = reader.open(view(tmp_path))
    assert page.locator(".grid a:not(.level)").count() == 1 and cell(page, "good", "b").inner_text().startswith("+25.0")
    for words in ("max_tokens 16 against 8", "fewer is not", "broken is left out", "empty.jsonl is", "orphan is not"):
        assert words in cautions(page)
    assert cell(page, "longer", "b").inner_text() == "75.0%" and str(tmp_path) not in page.content()


def test_a_checkpoint_that_only_the_survivors_reached_is_not_joined_to_the_curve(reader, tmp_path):
    plain(tmp_path, "base", 20)
    for seed, (last, right) in enumerate([(30, 40), (20, 0)]):
        origin = {"run": f"a-seed{seed}", "run_id": str(seed), "condition": "a", "seed": seed}
        plain(tmp_path, origin["run"], right, step=last, **origin)
        for step in range(10, last, 10):
            plain(tmp_path / "checkpoints" / origin["run"], f"step-{step}", right, step=step, **origin)
    reader.open(view(tmp_path), view="why")
    lines = [(trace["mode"], trace["x"], trace["y"]) for trace in reader.plotted() if "meta" in trace]
    assert lines == [
        ("lines+markers", [0, 10, 20], [0, 0, 0]),
        ("lines", [0, 10, 20, 30], [0, 50, 50, 50]),
        ("lines", [0, 10, 20], [0, -50, -50]),
        ("markers", [30], [50]),
    ]
    assert counts(reader.go(view="replies", row="a", step=20)) == {"all": 80, "gained": 20, "lost": 20, "unchanged": 40}


def test_a_warm_start_that_is_a_baseline_too_opens_its_own_cell(reader, tmp_path):
    files = [
        plain(tmp_path, "base", 10),
        plain(tmp_path, "a", 30, adapter_sha256="a", started_from="w"),
        plain(tmp_path, "warm", 20, adapter_sha256="w"),
    ]
    assert main(["transfer", "--base", *map(str, files), "--out", str(tmp_path / "out")]) == 0
    page = reader.open(tmp_path / "out" / "transfer.html", view="replies", row="warm")
    assert page.inner_text(".figure-of-cell strong").startswith("+25.0")


def test_each_base_model_has_its_own_matrix(reader, tmp_path):
    for model, right in [("small", 10), ("large", 20)]:
        plain(tmp_path, model, right, model=model)
        plain(tmp_path, f"{model}-tuned", 30, model=model, adapter_sha256=model)
    page = reader.open(view(tmp_path))
    assert cell(page, "large-tuned", "b").inner_text().startswith("+25.0")
    assert cell(reader.click(".findings a:text('against small')"), "small-tuned", "b").inner_text().startswith("+50.0")


def test_units_have_their_own_scales_and_what_lowers_trust_comes_first(reader, cli, tmp_path):
    def results(name, shift, cut_off):
        rng = Random(name)
        loss = {"benchmark": "text", "unit": "bits per byte", "higher_is_better": False}
        rows = [loss | {"id": id, "score": 2 + shift + rng.random() if id else None} for id in range(40)]
        for id in range(40):
            ending = "length" if id < cut_off else "stop"
            rows.append({"benchmark": "b", "id": id, "correct": cut_off <= id < 30, "finish_reason": ending})
        return write_lines(tmp_path / f"{name}.jsonl", [*rows[:-1], rows[-1] | {"trained_on": name == "run"}])

    cli("transfer", "--base", results("base", 0, 12), results("run", -0.6, 0), "--out", tmp_path / "out").ok()
    page = reader.open(view(tmp_path))
    assert page.locator(".matrix h2").all_inner_texts() == [
        "Change in score, in bits per byte; lower is better",
        "Change in accuracy, in points",
    ]
    assert "better" in cell(page, "run", "text").get_attribute("class")
    for words in ("unreadable replies may explain 1 cell", "were cut off in 1 cell", "met in training in 1 cell"):
        assert words in cautions(page)
    assert_as_in_the_table(reader, table(tmp_path / "out" / "transfer.csv"))
    assert "could be read: +0.0" in reader.go(view="replies", benchmark="b").inner_text(".cell")


def test_text_stays_text_and_the_items_that_changed_get_the_room(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(write, "MOST_BYTES", 2_200_000)  # Plotly takes 1.9 MB.
    rng = Random(0)
    for name, right in [("base", 384), (HOSTILE, 259)]:
        asked = {"benchmark": HOSTILE, "run": name, "question": HOSTILE, "steps": 1 + (name == HOSTILE)}
        rows = [
            asked | {"id": f"{HOSTILE}{id}", "correct": id < right, "response": HOSTILE + rng.randbytes(500).hex()}
            for id in range(400)
        ]
        write_lines(tmp_path / f"{right}.jsonl", rows)
    page = reader.open(file := view(tmp_path))
    assert 2_100_000 < file.stat().st_size < 2_200_000
    assert page.locator(".grid a:not(.level)").inner_text().startswith("-31.2")  # As the figure rounds -31.25.
    reader.go(view="replies")
    assert counts(page) == {"all": 400, "gained": 0, "lost": 125, "unchanged": 275}
    held = {}
    for show in ("lost", "unchanged"):
        held[show] = int(re.search(r"the text of (\d+) of", reader.go(view="replies", show=show).inner_text("main"))[1])
    assert held["lost"] > 3 * held["unchanged"] > 0
    assert all(text.startswith(HOSTILE) for text in page.locator(".item pre").all_text_contents())
    assert "no room for this text. It is in 259.jsonl" in reader.click("text=Previous").inner_text(".pane.after")
    assert page.locator("main img, pre b, h2 b").count() == 0
    reader.go(view="why", only=HOSTILE)
    reader.plotted()
    page.locator(".plot .point").last.hover(force=True)
    assert HOSTILE in page.locator(".hovertext").text_content()
    assert page.locator("main img").count() == 0 and page.title() == f"{tmp_path.name}: why"
