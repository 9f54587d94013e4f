"""All the reports on one base model and its runs, as `eval` and a sweep end with them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tracegym.core.errors import warn
from tracegym.eval.config import EvalConfig
from tracegym.eval.delean.request import Profiled, profile_as_configured, read_request
from tracegym.eval.reports.analyses import write_report
from tracegym.eval.reports.figures import one_palette
from tracegym.eval.reports.instruments import measure, write_instruments
from tracegym.eval.reports.mirror import log_to_wandb
from tracegym.eval.reports.page.study import NO_RUNS, Progress, Study, further_metrics
from tracegym.eval.reports.page.write import write_page
from tracegym.eval.reports.settings import ReportSettings
from tracegym.eval.reports.stale import PROVED, REPORTS, remove_reports
from tracegym.eval.reports.text import describe_transfer
from tracegym.eval.reports.transfer import PAGE, write_transfer
from tracegym.eval.results.metrics import OWN_MEASURE
from tracegym.eval.results.store import read_columns, read_summary
from tracegym.eval.statistics.analyses import Analyses, analyse
from tracegym.eval.statistics.transfer import transfers


@one_palette()
def conclude(
    config: EvalConfig,
    files: Sequence[Path],
    out: Path,
    progress: Progress = NO_RUNS,
    figures: Sequence[Path] = (),
) -> str:
    """The base's results come first in `files`. Return the transfer table as text, if there is a run to compare."""
    base, runs = files[:1], files[1:]
    hypotheses = config.hypotheses()
    warnings = list(overlaps(files))
    for warning in warnings:
        warn(warning)
    remove_reports(out)
    ReportSettings.of(read_request(config), hypotheses).save(out)
    analyses, instruments = analyse(files), measure(files)
    written = [*figures, *write_report(out, analyses), *write_instruments(out, instruments)]
    table = ""
    profiled = Profiled()
    try:
        profiled = profile_as_configured(config, files, out)
        written += profiled.written
    finally:  # What went wrong with the profiles is no reason to lose the transfer matrix.
        if runs:
            has_proofs = _has_proofs_to_compare(analyses, len(files), compared_before=(out / PROVED).is_dir())
            metrics = [OWN_MEASURE, *["proved"] * has_proofs, *further_metrics(read_columns(base[0]))]
            matrices = transfers(base, runs, metrics, hypotheses=hypotheses)
            for matrix in matrices:
                if folder := {OWN_MEASURE: out, "proved": out / PROVED}.get(matrix.metric):
                    written += write_transfer(folder, matrix)
            table = describe_transfer(matrices[0])
            title = _title(out)
            study = Study(title, files, matrices, instruments, analyses, profiled.profiles, profiled.by_step, warnings)
            written.append(write_page(out / PAGE, title, [study], progress))
    if config.wandb:
        log_to_wandb(out, written, "eval")
    return table


def _title(out: Path) -> str:
    """The name of the run, the folder or the base model that the reports are on."""
    return next((part for part in reversed(out.resolve().parts) if part not in (REPORTS, "results")), "")


def overlaps(files: Sequence[Path]) -> Iterator[str]:
    """A sentence for each benchmark that has questions on which a model was trained."""
    for summary in filter(None, map(read_summary, files)):
        for benchmark, scores in summary["benchmarks"].items():
            if "trained_on" in scores:
                count = f"{scores['trained_on']} of the {scores['n'] + scores['unscored']} items of {benchmark}"
                yield f"{summary['run']} was trained on {count}, so a gain there may be memory."


def _has_proofs_to_compare(analyses: Analyses, models: int, *, compared_before: bool) -> bool:
    """Whether every model has verdicts, and some reply is proved or once was."""
    judged = {row["run"] for row in analyses.summary}
    return len(judged) == models and (compared_before or any(row["proved"] for row in analyses.summary))
