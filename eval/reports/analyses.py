"""Write the analyses as tables and figures, and describe them for a terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tracegym.core.errors import UserError
from tracegym.core.tables import aligned, write_csv
from tracegym.eval.reports.figures import one_palette
from tracegym.eval.reports.mirror import log_to_wandb
from tracegym.eval.reports.series import draw_series
from tracegym.eval.reports.stale import remove_analyses
from tracegym.eval.statistics.analyses import Analyses, analyse
from tracegym.eval.statistics.tables import FailureRow, HopsRow, LevelRow, SummaryRow, columns
from tracegym.rewards.verdict import LOGICAL, STRUCTURAL

_OVERALL = (
    "n", "accuracy", "true_reasoning", "proved", "table_free_proved", "right_but_unproved", "pearson_r", "accuracy_auc",
)  # fmt: skip


def report_analyses(files: Sequence[Path], out: Path, *, wandb: bool = False) -> str:
    """Analyse results files and write the report. Return its main tables as text."""
    analyses = analyse(files)
    if not analyses.summary:
        raise UserError("no result has a `category`; evaluate on tracebench or on one of our tasks")
    written = write_report(out, analyses)
    if wandb:
        log_to_wandb(out, written, "report")
    return describe_report(analyses)


@one_palette()
def write_report(out: Path, analyses: Analyses) -> list[Path]:
    tables: list[tuple[str, type, Sequence[Mapping[str, object]]]] = [
        ("by_level.csv", LevelRow, analyses.by_level),
        ("by_hops.csv", HopsRow, analyses.by_hops),
        ("failure_modes.csv", FailureRow, analyses.failure_modes),
        ("summary.csv", SummaryRow, analyses.summary),
    ]
    remove_analyses(out)
    written = []
    for name, row_type, rows in tables:
        if rows:
            write_csv(out / name, columns(row_type), rows)
            written.append(out / name)
    for series in dict.fromkeys(row["series"] for row in analyses.summary):
        written += draw_series(out, analyses, series)
    return written


def describe_report(analyses: Analyses) -> str:
    in_thought = ["right_only_in_thought"] * any(row["right_only_in_thought"] for row in analyses.summary)
    tables = [
        _table("Overall", analyses.summary, [*_OVERALL, *in_thought]),
        _guessing_table(analyses.by_level),
        _table("Logical failures", analyses.failure_modes, ["logical_failures", *LOGICAL]),
        _table("Structural failures", analyses.failure_modes, ["structural_failures", *STRUCTURAL]),
    ]
    return "\n\n".join(tables)


def _guessing_table(by_level: Sequence[LevelRow]) -> str:
    """The paper's Table 4, which has a column for each level."""
    lines: dict[tuple[str, str], dict[str, object]] = {}
    for row in by_level:
        line = lines.setdefault((row["run"], row["series"]), {"run": row["run"], "series": row["series"]})
        line[f"{row['level']:g}"] = row["spurious_guessing"]
    levels = sorted({row["level"] for row in by_level})
    return _table("Spurious guessing by level", list(lines.values()), [f"{level:g}" for level in levels])


def _table(title: str, rows: Sequence[Mapping[str, object]], names: Sequence[str]) -> str:
    header = ["run", "series", *names]
    body = [[_shown(row.get(name)) for name in header] for row in rows]
    return f"{title}\n{aligned([header, *body], left=2)}"


def _shown(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)
