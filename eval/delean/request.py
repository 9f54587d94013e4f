"""The `delean` key of an evaluation config: levels, profiles and figures in one go."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tracegym.core.errors import UserError, located
from tracegym.core.inputs import tidy_keys
from tracegym.core.options import build, knob
from tracegym.eval.benchmarks.benchmark import Benchmark, Item
from tracegym.eval.config import EvalConfig
from tracegym.eval.delean.annotate import AnnotateConfig, annotate
from tracegym.eval.delean.compare import Profiles, profile_files
from tracegym.eval.delean.estimates import Method
from tracegym.eval.delean.levels import read_annotations, unguessability
from tracegym.eval.delean.outputs import write_profiles
from tracegym.eval.delean.rubrics import read_rubrics
from tracegym.eval.delean.sources import HOW_TO_GET_LEVELS, Sources
from tracegym.eval.delean.steps import AbilityStepRow, abilities_by_step
from tracegym.eval.reports.instruments import write_abilities_by_step
from tracegym.eval.results.paths import results_file
from tracegym.eval.results.store import read_summary


@dataclass(frozen=True, kw_only=True)
class DeleanRequest(Method):
    levels: tuple[str, ...] = knob((), "tables of levels; our tasks and ADeLe's items need none")
    rubrics: str | None = knob(None, "the folder of rubrics, to annotate the items first")
    annotator: dict[str, Any] | None = knob(None, "the annotating model and its engine's options")

    @property
    def level_tables(self) -> list[Path]:
        return [Path(table) for table in self.levels]

    @property
    def asks_to_annotate(self) -> bool:
        return self.annotator is not None or self.rubrics is not None


def read_request(config: EvalConfig) -> DeleanRequest | None:
    """Check the key and its files, so that a mistake shows before the evaluation and not after."""
    if config.delean is None:
        return None
    with located("delean"):
        request = build(DeleanRequest, tidy_keys(config.delean))
        read_annotations(request.level_tables)
        if request.asks_to_annotate:
            read_rubrics(request.rubrics)
            _read_annotator(request)
    return request


def check_some_item_counts(config: EvalConfig, columns: Mapping[str, tuple[Benchmark, Sequence[Item]]]) -> None:
    """Refuse, before any reply is paid for, a request for profiles that would have no item."""
    request = read_request(config)
    if request is None or config.only or _has_other_results(config, columns):
        return
    sources = Sources(read_annotations(request.level_tables))
    unguessabilities = []
    with located("delean"):
        for name, (_, items) in columns.items():
            for item in items:
                row = tidy_keys({**item.fields, "question": item.question})
                *_, given = sources.annotation((name, item.id), row).demands
                if given is not None:
                    unguessabilities.append(given)
                elif request.asks_to_annotate:
                    unguessabilities.append(unguessability(item.options))
        if not unguessabilities:
            raise UserError(
                f"no item of {', '.join(columns)} has demand levels. {HOW_TO_GET_LEVELS} and list its table "
                "under levels, or set rubrics and annotator"
            )
        if max(unguessabilities) < request.least_ug:
            raise UserError(
                f"every item that has levels has UG below {request.least_ug:g}, as a YES/NO question has, so a "
                "profile would count none; add the ladder benchmark, or ask interval problems with question: which"
            )


def _has_other_results(config: EvalConfig, asked_now: Collection[str]) -> bool:
    """Benchmarks that an earlier evaluation left in the folder enter the profiles too."""
    summary = read_summary(results_file(config.folder(), config.name))
    return summary is not None and any(name not in asked_now for name in summary["benchmarks"])


@dataclass(frozen=True)
class Profiled:
    profiles: Profiles | None = None
    by_step: Sequence[AbilityStepRow] = ()
    written: Sequence[Path] = ()


def profile_as_configured(config: EvalConfig, files: Sequence[Path], out: Path) -> Profiled:
    """The base's results come first in `files`."""
    request = read_request(config)
    if request is None:
        return Profiled()
    tables = request.level_tables
    if request.asks_to_annotate:
        annotated = out / "levels.csv"
        _annotate_benchmarks(config, request, annotated)
        tables.append(annotated)

    base, *runs = files
    if not runs:
        profiles = profile_files(None, [base], tables, request)
        return Profiled(profiles, [], write_profiles(out, profiles))
    profiles = profile_files(base, runs, tables, request, hypotheses=config.hypotheses())
    by_step = abilities_by_step(base, runs, tables, request)
    return Profiled(profiles, by_step, [*write_profiles(out, profiles), *write_abilities_by_step(out, by_step)])


def _read_annotator(request: DeleanRequest) -> AnnotateConfig:
    with located("annotator"):
        annotator = build(AnnotateConfig, tidy_keys(request.annotator or {}))
        if not annotator.model:
            raise UserError("name its model")
    return annotator


def _annotate_benchmarks(config: EvalConfig, request: DeleanRequest, table: Path) -> None:
    """Annotate the very items that the evaluation asked."""
    annotator = _read_annotator(request)
    annotate(
        replace(
            annotator,
            rubrics=request.rubrics,
            benchmarks=config.benchmarks,
            limit=config.limit,
            wording=config.wording,
            least_ug=annotator.least_ug or request.least_ug,
            out=str(table),
            cache=annotator.cache or str(config.folder() / "responses" / "annotator" / "levels.jsonl"),
        )
    )
