"""One cell in words."""

from collections.abc import Iterator

from tracegym.eval.reports.cells import marks_in
from tracegym.eval.reports.page.words import Address, Link, Remark, counted, listed
from tracegym.eval.reports.scales import Scale, unit_shown
from tracegym.eval.results.units import SHARE
from tracegym.eval.statistics.tables import Cell

_MOST_SEEDS_NAMED = 12


def level_text(value: float, unit: str) -> str:
    return f"{value:.1%}" if unit == SHARE else f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"


def change_text(cell: Cell, scale: Scale) -> str:
    """As in `+8.0 points (+2.0 to +14.0)`."""
    return f"{scale.text(cell['delta'])} {unit_shown(scale.unit)}" + (
        f" ({scale.interval(cell)})" if "low" in cell else ""
    )


def how_sure(cell: Cell) -> str:
    if not cell.get("significant"):
        return "Not significant"
    return "Significant for the recipe" if cell["about"] == "recipe" else "Significant for that one adapter"


def says(cell: Cell, scale: Scale) -> str:
    """In one line."""
    seeds = f" Seeds: {', '.join(map(scale.text, cell['seed_deltas']))}." if cell["seeds"] > 1 else ""
    counts = f" {cell['gained']} gained and {cell['lost']} lost." if "gained" in cell else ""
    return (
        f"{cell['run']} on {cell['benchmark']}: {_before_and_after(cell)}, {change_text(cell, scale)}. "
        f"{how_sure(cell)}.{seeds}{counts}"
    )


def details(cell: Cell, scale: Scale, here: Address) -> list[Remark]:
    over = f", over {cell['seeds']} seeds" if cell["seeds"] > 1 else ""
    basis = f"on {counted(cell['n'], 'item')}, against {cell['baseline']}{over}"
    found: list[Remark] = [[f"{_before_and_after(cell)} {basis}. {how_sure(cell)}."]]
    if cell["seeds"] > 1:
        found.append(_seeds(cell, scale, here))
    warnings = [
        f"{mark.sign} {mark.meaning}" for mark in marks_in([cell]) if not mark.meaning.startswith("Significant")
    ]
    for words in filter(None, (" ".join(_circumstances(cell, scale)), " ".join(warnings))):
        found.append([words])
    return found


def _before_and_after(cell: Cell) -> str:
    return f"{level_text(cell['base'], cell['unit'])} to {level_text(cell['trained'], cell['unit'])}"


def _seeds(cell: Cell, scale: Scale, here: Address) -> Remark:
    collapsed = cell.get("collapsed", ())
    links = [
        Link(text=f"{name} {scale.text(change)}{' (collapsed)' if name in collapsed else ''}", to=here | {"seed": name})
        for name, change in zip(cell["seed_names"], cell["seed_deltas"], strict=True)
    ]
    others = cell.get("delta_without_collapsed")
    return [
        *listed(links, _MOST_SEEDS_NAMED),
        "." if others is None else f". Without what collapsed: {scale.text(others)}.",
    ]


def _circumstances(cell: Cell, scale: Scale) -> Iterator[str]:
    if cell.get("readable", 1) < 1:
        if "delta_readable" in cell:
            change = scale.text(cell["delta_readable"])
            yield f"On the {cell['readable']:.0%} that both sides finished and that could be read: {change}."
        else:
            yield "Too few replies were finished and readable on both sides to compare those alone."
    before, after = cell.get("base_truncation_rate"), cell.get("truncation_rate")
    if before is not None and after is not None and (before or after):
        yield f"Cut off: {before:.0%} to {after:.0%}."
    if "tokens" in cell and "base_tokens" in cell:
        yield f"Length: {cell['base_tokens']:,.0f} to {cell['tokens']:,.0f} tokens."
    if cell.get("trained_on"):
        yield f"{cell['trained_on']} of the items were met in training."
    if cell.get("distinct", cell["n"]) < cell["n"]:
        yield f"The items have {cell['distinct']} distinct prompts."
    if cell.get("unscored"):
        yield f"{cell['unscored']} more were not scored."
    if cell.get("table_free_policy"):
        yield f"The best table-free policy ({cell['table_free_policy']}) proves {cell['table_free_proved']:.1%}."
