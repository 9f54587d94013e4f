"""Let the first process own the run folder, and have the others agree with it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar, Unpack, cast

from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from tracegym.core.errors import UserError
from tracegym.core.made_of import MadeOf
from tracegym.core.runs import RunFolder, RunNotes, Settings

T = TypeVar("T")


def on_first_process(action: Callable[[], T]) -> T:
    """Run an action once. Every process gets its result, or its error, so that none is left waiting."""
    result = None
    failure = None
    if PartialState().is_main_process:
        try:
            result = action()
        except (UserError, OSError) as error:
            failure = str(error)
    result, failure = broadcast_object_list([result, failure])
    if failure:
        raise UserError(failure)
    return cast(T, result)


@contextmanager
def claim(
    folder: RunFolder, settings: Settings, made_of: MadeOf, *, wait: bool = False, **first_notes: Unpack[RunNotes]
) -> Iterator[None]:
    with ExitStack() as stack:
        on_first_process(lambda: stack.enter_context(folder.claim(settings, made_of, wait=wait, **first_notes)))
        yield
