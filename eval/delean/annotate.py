"""Have a model give each item its demand levels, one call for each item and rubric."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from tracegym.core.errors import UserError, located, say, warn
from tracegym.core.files import write_records
from tracegym.core.options import knob
from tracegym.core.tables import write_csv
from tracegym.core.wordings import FIRST_WORDING, LATEST_WORDING
from tracegym.eval.benchmarks.benchmark import Benchmark, Item
from tracegym.eval.benchmarks.registry import load_columns, read_benchmarks
from tracegym.eval.delean.levels import (
    DIMENSIONS,
    LEVELS_FORMAT,
    OUR_MAP,
    USUAL_LEAST_UG,
    Levels,
    LevelsRow,
    question_hash,
    unguessability,
)
from tracegym.eval.delean.rubrics import Rubric, read_level, read_rubrics, rubrics_sha256
from tracegym.eval.engines.engine import NOT_SCORED, Completion, EngineOptions, Request, open_engine
from tracegym.eval.results.responses import Responses

_WHY_NO_LEVEL = NOT_SCORED | {"stop": "had no level", "length": "were cut off", "too_long": "did not fit the model"}
"""By the reply's finish reason."""


@dataclass(frozen=True, kw_only=True)
class AnnotateConfig(EngineOptions):
    rubrics: str | None = knob(None, "a folder with AS.txt, CEc.txt and the other 16")
    benchmarks: Any = knob(None, "as for eval")
    limit: int | None = knob(None, "the most items in a column, as for eval", low=1)
    wording: int | None = knob(None, "of our full prompts, as for eval", low=FIRST_WORDING, high=LATEST_WORDING)
    max_tokens: int = knob(1000, "the longest reply", low=1)
    reasoning: bool = knob(True, "have it reason first, as in the paper; false asks for the level alone")
    temperature: float | None = knob(0.0, "0 is the paper's; null leaves it to an endpoint that refuses any", low=0)
    least_ug: float = knob(0.0, "skip items that are easier to guess than this; profiles need 75", low=0, high=100)
    out: str = knob("runs/levels.csv", "the table of levels, as .csv or .jsonl")
    cache: str | None = knob(None, "the file of stored replies; unset, one beside the table")
    dry_run: bool = knob(False, "only say how many calls it would take")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature is None and not self.base_url:
            raise UserError("temperature: only an endpoint has a default of its own")

    def replies_file(self) -> Path:
        return Path(self.cache) if self.cache else Path(self.out).with_suffix(".responses.jsonl")


def annotate(config: AnnotateConfig) -> None:
    rubrics = read_rubrics(config.rubrics)
    with located("benchmarks"):
        benchmarks = read_benchmarks(config.benchmarks, config.limit)

    with closing(open_engine(config)) as engine:
        items = _hard_to_guess(_items_to_annotate(benchmarks, config.wording), config.least_ug)
        requests = [_request(rubric, item, config) for rubric in rubrics for _, item in items]
        responses = Responses(config.replies_file(), engine)
        calls = responses.count_missing(requests)
        say(
            f"{len(items)} items by {len(rubrics)} rubrics: {calls} calls to {config.model} are needed, "
            f"and the other {len(requests) - calls} replies are stored or repeated."
        )
        _warn_of_guessable_items(items, config.least_ug)
        if config.dry_run:
            return
        replies = responses.get(requests, "annotating")

    levels = [read_level(reply) for reply in replies]
    out = Path(config.out)
    _write_table(out, _rows(items, levels, str(config.model), rubrics_sha256(rubrics)))
    _warn_of_missing_levels(replies, levels)
    say(f"The levels are in {out}. They are model-labelled, by {config.model}.")


def _items_to_annotate(benchmarks: Sequence[Benchmark], wording: int | None) -> list[tuple[str, Item]]:
    """Each with the name of its column. The ADeLe battery's items have an annotator's levels already."""
    found = []
    for name, (_, items) in load_columns(benchmarks, wording).items():
        found += [(name, item) for item in items if item.fields.get("annotator") in (None, OUR_MAP)]
    return found


def _hard_to_guess(items: Sequence[tuple[str, Item]], least_ug: float) -> list[tuple[str, Item]]:
    kept = [(name, item) for name, item in items if unguessability(item.options) >= least_ug]
    if len(kept) < len(items):
        say(f"{len(items) - len(kept)} items are skipped, since their UG is below {least_ug:g}.")
    return kept


def _warn_of_guessable_items(items: Sequence[tuple[str, Item]], least_ug: float) -> None:
    """`assess` has a use for them, so they are annotated unless the user says otherwise."""
    guessable = Counter(name for name, item in items if unguessability(item.options) < USUAL_LEAST_UG)
    if guessable and not least_ug:
        warn(
            f"no profile will count {guessable.total()} of these {len(items)} items, in {', '.join(guessable)}: "
            f"their UG is below {USUAL_LEAST_UG:g}, as that of a YES/NO question is. Only `assess` uses their levels. "
            f"Skip them with --least_ug {USUAL_LEAST_UG:g}, or ask interval problems with question: which"
        )


def _request(rubric: Rubric, item: Item, config: AnnotateConfig) -> Request:
    prompt = rubric.prompt(item.question, reasoning=config.reasoning)
    return Request(prompt, config.max_tokens, config.temperature, family=rubric.name)


def _rows(
    items: Sequence[tuple[str, Item]], levels: Sequence[int | None], annotator: str, rubrics_hash: str
) -> list[LevelsRow]:
    """`levels` are in the order of the requests: those of all items on one dimension, then on the next."""
    rows: list[LevelsRow] = []
    for place, (benchmark, item) in enumerate(items):
        levels_of_item = cast(Levels, dict(zip(DIMENSIONS, levels[place :: len(items)], strict=True)))
        rows.append(
            {
                "benchmark": benchmark,
                "id": item.id,
                **levels_of_item,
                "UG": unguessability(item.options),
                "question_hash": question_hash(item.question),
                "labels": "model-labelled",
                "annotator": annotator,
                "rubrics_sha256": rubrics_hash,
                "format_version": LEVELS_FORMAT,
            }
        )
    return rows


def _write_table(out: Path, rows: Sequence[LevelsRow]) -> None:
    if out.suffix.lower() == ".csv" and rows:
        write_csv(out, list(rows[0]), rows)
    else:
        write_records(out, rows)


def _warn_of_missing_levels(replies: Sequence[Completion], levels: Sequence[int | None]) -> None:
    missing = Counter(reply.finish_reason for reply, level in zip(replies, levels, strict=True) if level is None)
    if missing:
        causes = ", ".join(f"{count} replies {_WHY_NO_LEVEL[reason]}" for reason, count in missing.items())
        warn(f"{missing.total()} of {len(levels)} levels are missing: {causes}")
