"""The interface behind every family: a `Task` draws `Problem`s, and a problem checks a trace."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from tracegym.core.errors import UserError
from tracegym.core.options import check_fields, knob
from tracegym.replies.registry import DEFAULT_FORMAT, FORMATS, reply_format
from tracegym.replies.reply import Step as Step

YES = "YES"
NO = "NO"
UNSURE = "Unsure"

if TYPE_CHECKING:
    ReplyName = str
else:  # A knob's choices are read from its Literal, which a type checker cannot take from a registry.
    ReplyName = Literal[tuple(FORMATS)]


@dataclass(frozen=True)
class BadStep:
    """The first step that fails. Steps are numbered from 1."""

    number: int
    kind: Literal["false", "unjustified", "invented", "unreadable"]
    reason: str
    """What was true there, in words for a person."""


@dataclass(frozen=True)
class Check:
    """What a problem finds in a reply's steps, without seeing the final answer."""

    valid: bool
    """There are steps, and each is true."""
    complete: bool
    """Each step is justified, and together they settle the question."""
    progress: float = 0.0
    """The share of a derivation done before the first bad step. The final answer counts as one step."""
    conclusion: str | None = None
    """The answer that the steps lead to if they are believed. None if they are no derivation, true or false."""
    bad_step: BadStep | None = None
    invented: bool = False
    """Some step names an event, relation, state or symbol that does not exist."""
    stagnant: bool = False
    """The steps only repeat what was given, or each other."""
    idle_steps: int = 0
    """Steps that claim nothing, or less than was known."""
    weak_steps: tuple[int, ...] = ()
    """The numbers of those that add something, and less than one inference gives."""


class GradedAnswer(NamedTuple):
    answer: str | None
    correct: bool


ProofPolicy = Callable[[Any], tuple[Sequence[Step], str] | None]
"""Writes a problem's steps and answer without doing its reasoning, or gives None where it does not apply."""


class Problem(ABC):
    """One problem: its text, its answer, a reference proof, and a checker for any other proof."""

    answer: str
    difficulty: float
    choices: Sequence[str] = ()
    """All admissible answers. Where they are too many to list, override `read_answer`."""
    step_fields: tuple[str, ...]
    """The keys of a step, in order."""
    step_help: str = "Give the steps that lead to the answer."

    @abstractmethod
    def data(self) -> Mapping[str, Any]:
        """The problem as JSON, from which `Task.load` makes it again."""

    @abstractmethod
    def statement(self, style: str) -> str:
        """The givens and the question. The `short` wording decides which split the problem is in."""

    @abstractmethod
    def trace(self) -> list[Step]:
        """A reference proof, or no steps if the question is open."""

    @abstractmethod
    def check(self, steps: Sequence[Step]) -> Check:
        """Check a reply's steps. Each has all of `step_fields`, holding any JSON value or None."""

    def terse_statement(self) -> str:
        """The statement in as few tokens as are clear, for `prompt: terse`."""
        return self.statement("short")

    def _split_key(self) -> str:
        """The text that decides which split the problem is in."""
        return self.statement("short")

    def read_answer(self, text: str) -> str | None:
        """The admissible answer that a text spells, in the form that `answer` has, or None."""
        if not self.choices:
            raise UserError(
                f"{type(self).__name__} has no choices, so it must define read_answer; see docs/your-own.md"
            )
        if text in self.choices:
            return text
        matches = [choice for choice in self.choices if choice.casefold() == text.casefold()]
        return matches[0] if len(matches) == 1 else None

    def _graded_answer(self, response: str) -> GradedAnswer | None:
        """For the verifier. A dataset's row has a grader that reads whole replies, in place of any reply format."""
        return None

    def commits(self, answer: str) -> bool:
        """Whether an answer that `read_answer` gave takes a stand. One that declines is never paid for."""
        return True

    def is_plausible(self, answer: str) -> bool:
        """Whether a problem like this could have that answer. Only then is it paid for being wrong."""
        return True

    def has_proof(self) -> bool:
        """False for a question that the givens leave open, which is graded on its answer alone."""
        return True

    def chance(self) -> float:
        """The accuracy of a blind guess."""
        return 1 / len(self.choices) if self.choices else 0.0

    def answer_help(self) -> str:
        """What an answer looks like, to follow the words "Reply with"."""
        if not self.choices:
            return "the answer"
        return ", ".join(self.choices[:-1]) + " or " + self.choices[-1]

    def example(self) -> "Problem | None":
        """A small problem to show solved in the full prompt."""
        return None

    def details(self) -> dict[str, Any]:
        """Further fields for the record, by which results can be grouped."""
        return {}

    def proof_policies(self) -> Mapping[str, ProofPolicy]:
        """The family's table-free ways to write a proof, by name. The best is reported beside each proved rate."""
        return {}

    def reference_reply(self, reply: str = DEFAULT_FORMAT) -> str:
        """A right reply in the named format, with the reference proof if the format has steps."""
        asked = reply_format(reply)
        steps = self.trace() if asked.has_steps else []
        return asked.write(self, steps, self.answer)

    def request(self, reply: str) -> str:
        """The sentence that asks for a reply in the named format."""
        return reply_format(reply).request(self)

    def prompt(self, style: str, reply: str) -> str:
        """All that a model is told: the statement in this wording, and the request for this format."""
        instructions = self.request(reply)
        if style == "short":  # The request comes first, so that a batch of prompts shares it.
            return f"{instructions}\n{self.statement(style)}"
        if style == "terse":
            return f"{instructions}\n{self.terse_statement()}"
        if reply_format(reply).has_steps:
            instructions += f"\n{self.step_help}"
        sections = [self.statement(style), f"# Instructions\n{instructions}"]
        if example := self.example():
            sections.append(example._as_example(reply))
        return "\n\n".join(sections)

    def _as_example(self, reply: str) -> str:
        """This problem, shown solved. A family shows the same one in every prompt, so the text is kept."""
        if reply not in self._example_by_format:
            shown = f"# Example\nAnother problem:\n{self.statement('short')}\nIts reply:\n{self.reference_reply(reply)}"
            self._example_by_format[reply] = shown
        return self._example_by_format[reply]

    @cached_property
    def _example_by_format(self) -> dict[str, str]:
        return {}


Shortcut = Callable[[Any], str | None]
"""Guesses a problem's answer without solving it, or names a cue from which the audit learns to guess."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A family of problems. Its dataclass fields are its knobs."""

    scale: ClassVar[str]
    """The knob that orders the family by difficulty, and that a curriculum moves."""

    prompt: Literal["full", "short", "terse"] = knob("full", "the wording of the prompt")
    reply: ReplyName = knob(DEFAULT_FORMAT, "ask for steps in JSON, the answer alone, or a step to a line")

    def __post_init__(self) -> None:
        check_fields(self)

    @abstractmethod
    def sample(self, rng: Random, yes: bool) -> Problem:
        """Draw a problem using only `rng`. If it is a yes/no question, `yes` is the answer it must have."""

    @classmethod
    @abstractmethod
    def load(cls, data: Mapping[str, Any]) -> Problem:
        """Make a problem from its JSON, raising `UserError` if that is wrong."""

    def shortcuts(self) -> dict[str, Shortcut]:
        """The family's known shortcuts, by name, for the audit."""
        return {}

    def provable(self) -> bool:
        """Whether every problem has a proof."""
        return True
