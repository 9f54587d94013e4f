"""Tasks and their endless streams of problems."""

from tracegym.core.options import knob
from tracegym.generators.registry import load_problem, make_task
from tracegym.generators.rows import to_dataset
from tracegym.generators.stream import Stream
from tracegym.generators.task import BadStep, Check, Problem, Task

__all__ = ["BadStep", "Check", "Problem", "Stream", "Task", "knob", "load_problem", "make_task", "to_dataset"]
