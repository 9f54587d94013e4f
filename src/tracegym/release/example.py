"""A problem of the kind that a run was trained on, for its model card."""

from contextlib import suppress

from tracegym.core.errors import UserError
from tracegym.generators.entries import listed_levels, read_part
from tracegym.generators.stream import Example, Stream, example_at
from tracegym.release.source import Source


def example_problem(source: Source) -> Example | None:
    """From the easiest level of its first generated task. A user's table, or a benchmark, is not ours to publish."""
    for entry in source.info["settings"]["tasks"]:
        shared = {name: value for name, value in entry.items() if name != "levels"}
        with suppress(UserError):
            return example_at(Stream(read_part(shared | listed_levels(entry)[0]).task), 0)
    return None
