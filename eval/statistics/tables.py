"""The rows of the tables that reports are made from. A table's columns are its row's keys, in this order."""

from typing import Literal, Required, TypedDict


class Cell(TypedDict, total=False):
    """A row of `transfer.csv`: one run, or the seeds of one condition, on one benchmark.

    A cell that was not evaluated has only its two names. One in which no item was scored has no `delta`.
    """

    run: Required[str]
    benchmark: Required[str]
    n: int
    base: float
    trained: float
    delta: float
    low: float
    """With `high`, the cell's own 95% interval. A single draw of a score with no bounds gives none."""
    high: float
    significant: bool
    """After correction for the number of cells."""
    p_value: float
    """It draws on the whole matrix for the spread between seeds, and is not corrected."""
    baseline: str
    seeds: int
    gained: int
    lost: int
    unscored: int
    base_parse_rate: float
    parse_rate: float
    base_truncation_rate: float
    truncation_rate: float
    metric: str
    table_free_proved: float | None
    """With `table_free_policy`, as in `TableFree`. Only the metric `proved` has them."""
    table_free_policy: str | None
    distinct: int
    """How many different prompts the `n` items have."""
    unscored_unevenly: int
    """How many of the `unscored` items were scored in some of the files."""
    distance: int
    """Of the benchmark from the run's training, as a place in `DISTANCES`. Only our own runs' results say."""
    failed_seeds: int
    """How many of the `seeds` stopped themselves, having failed. They are counted in the change."""
    trained_on: int
    """How many of the `n` items a model met in training, if any. A star must then be earned without them too."""
    about: Literal["recipe", "adapter"]
    """What the change is a claim about. With a single seed on either side, that is only the adapters at hand."""
    seed_names: list[str]
    seed_deltas: list[float]
    """The change of each of those runs."""
    collapsed: list[str]
    """The names of the seeds that collapsed, on either side, if any. They are counted in the change."""
    delta_without_collapsed: float
    """Given if some seeds collapsed and some did not. Those must then show the change too."""
    delta_readable: float
    """The change on the items that both sides finished and that could be read, if there are any."""
    readable: float
    """The share of such items."""
    format_explains: bool
    """Whether the other items moved `delta` by half its size or more."""
    base_tokens: float
    tokens: float
    """The mean length of a reply."""
    unit: str
    """Of `base`, `trained` and the changes: `share`, or the unit of the benchmark's score."""
    higher_is_better: bool
    contrast: bool
    """Whether the row is one arm against another."""
    primary: bool
    thin: list[str]
    """For a DeLeAn dimension, the ways in which its data is thin, if any."""


class Series(TypedDict):
    """What a row of the analyses is about: one run on a benchmark, or on several that differ only in their level."""

    run: str
    series: str


class Rates(TypedDict):
    """Shares of the replies to `n` items. `_low` and `_high` are the ends of a 95% interval."""

    n: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    proved: float
    proved_low: float
    proved_high: float
    right_but_unproved: float
    true_reasoning: float
    true_reasoning_low: float
    true_reasoning_high: float
    spurious_guessing: float
    answer_misalignment: float
    complete_failure: float
    parse_fail: float
    answer_only: float
    right_only_in_thought: float
    truncation_rate: float | None


class TableFree(TypedDict):
    """The best of the family's table-free proof policies on the same items, if it is known."""

    table_free_proved: float | None
    table_free_policy: str | None


class _AtLevel(Series):
    level: float


class LevelRow(_AtLevel, Rates, TableFree):
    """A row of `by_level.csv`."""


class _AtHops(Series):
    hops: float


class HopsRow(_AtHops, Rates, TableFree):
    """A row of `by_hops.csv`."""


class FailureRow(Series):
    """A row of `failure_modes.csv`: the number of failures of each kind, then each mode's share of them."""

    logical_failures: int
    direct_inference_error: float | None
    stagnation: float | None
    hallucination: float | None
    structural_failures: int
    format_non_compliance: float | None
    reasoning_explosion: float | None
    degenerative_loop: float | None


class _Curves(TypedDict):
    pearson_r: float | None
    """Of true reasoning with the level."""
    accuracy_auc: float | None
    true_reasoning_auc: float | None
    proved_auc: float | None


class SummaryRow(Series, Rates, _Curves, TableFree):
    """A row of `summary.csv`: the rates over all levels, and the shape of their curves."""

    unscored: int


def columns(row_type: type) -> list[str]:
    return list(row_type.__annotations__)


class PairedChange(TypedDict):
    """The figures of a cell that make one point of a curve."""

    n: int
    base: float
    trained: float
    delta: float
    low: float
    """With `high`, the 95% interval of the paired change."""
    high: float
    baseline: str
    seeds: int
    about: str
    unit: str


def figures_of(cell: Cell) -> PairedChange:
    return PairedChange(
        n=cell["n"],
        base=cell["base"],
        trained=cell["trained"],
        delta=cell["delta"],
        low=cell["low"],
        high=cell["high"],
        baseline=cell["baseline"],
        seeds=cell["seeds"],
        about=cell["about"],
        unit=cell["unit"],
    )
