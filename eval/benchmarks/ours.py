"""Our own tasks as benchmarks: any task at any knobs, TRACEBench, and a file of problems."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

from tracegym.core.errors import UserError
from tracegym.core.made_of import one_hash
from tracegym.core.options import knob
from tracegym.core.tables import is_missing, read_rows
from tracegym.eval.benchmarks.benchmark import DEFAULT_COUNT, Benchmark, Item
from tracegym.eval.benchmarks.likelihoods import Options
from tracegym.eval.delean.ours.level_map import count_options, demand_fields
from tracegym.eval.engines.engine import Completion
from tracegym.eval.graders.grade import Grade
from tracegym.eval.results.records import Result
from tracegym.generators.automata.dfa import DfaProblem
from tracegym.generators.automata.semiautomaton import SemiautomatonProblem
from tracegym.generators.automata.transducer import TransducerProblem
from tracegym.generators.ids import without_mark
from tracegym.generators.interval.tracebench import tracebench
from tracegym.generators.keys import problem_key, question_key
from tracegym.generators.registry import code_of_task, load_problem, make_task
from tracegym.generators.stream import Stream, example_at
from tracegym.generators.task import Problem, Task
from tracegym.generators.wordings import usual_style
from tracegym.replies.registry import DEFAULT_FORMAT, reply_format
from tracegym.rewards.records import judge_record
from tracegym.rewards.verdict import judge

_KEPT_IN_RESULTS = ("task", "problem", "reply", "difficulty", "hops", "length", "level", "series", "setting")
_MOST_STATES_AS_OPTIONS = 128


@dataclass(frozen=True, kw_only=True)
class ProblemItem(Item):
    """An item that holds its live problem, which checks the replies to it."""

    problem: Problem = field(compare=False)
    reply: str | None
    """The reply format that the prompt asks for, if that is known."""

    def question_keys(self) -> set[str]:
        return {question_key(self.question), problem_key(self.problem)}


def _item(problem: Problem, record: Mapping[str, Any]) -> ProblemItem:
    """`record` is the problem's line as `generate` writes it, of which the results keep some fields."""
    fields = {name: record[name] for name in _KEPT_IN_RESULTS if record.get(name) is not None}
    if code := code_of_task(record["task"]):
        fields["checker"] = one_hash(code)
    group = ""
    if not is_missing(record.get("graph")):  # TRACEBench asks several questions of each graph, at each of its levels.
        fields["cluster"] = record["graph"]
        if record.get("level"):
            group = f"{float(record['level']):g}"
    return ProblemItem(
        id=str(record["id"]),
        question=record["prompt"],
        target=problem.answer,
        group=group,
        stratum=problem.answer if problem.choices else "",
        options=count_options(problem),
        fields=fields | demand_fields(problem, record["prompt"]),
        problem=problem,
        reply=record.get("reply"),
    )


def _drawn_item(problem: Problem, record: Mapping[str, Any]) -> ProblemItem:
    """A column has one wording, so its ids need no mark for it.

    Without the mark, subsets, sampling seeds and the pairing with stored results are those of every version.
    """
    item = _item(problem, record)
    unmarked = without_mark(item.id)
    if unmarked == item.id:
        return item
    return replace(item, id=unmarked, fields={**item.fields, "problem_id": item.id})


def _answers_to(problem: Problem) -> Sequence[str]:
    """Where the answer is one state of a machine, the states that it can reach are the options."""
    if problem.choices or isinstance(problem, TransducerProblem):
        return problem.choices
    if isinstance(problem, DfaProblem | SemiautomatonProblem) and len(problem.reachable) <= _MOST_STATES_AS_OPTIONS:
        return sorted(map(problem.write_state, problem.reachable))
    return ()


@dataclass(frozen=True, kw_only=True)
class Verified(Benchmark):
    """Its items are `ProblemItem`s, and its grades are whole verdicts, with what was found in the steps."""

    def grade(self, item: Item, reply: Completion) -> Grade:
        assert isinstance(item, ProblemItem)
        judgement = judge(item.problem, reply.text, finish_reason=reply.finish_reason, reply=item.reply)
        verdict, steps = judgement.verdict, judgement.reply.steps
        if verdict.answer is None:  # It may have gone wrong at its first step, and then looped.
            steps = reply_format(item.reply or DEFAULT_FORMAT).parse_unfinished(item.problem, reply.text).steps
            verdict = replace(verdict, bad_step=item.problem.check(steps).bad_step if steps else None)
        return cast(Grade, {**verdict.record(), "steps": len(steps)})

    def right_reply(self, item: Item) -> str:
        assert isinstance(item, ProblemItem)
        return reply_format(item.reply or DEFAULT_FORMAT).write(item.problem, [], str(item.target))

    def options_of(self, item: Item) -> Options | None:
        assert isinstance(item, ProblemItem)
        return self._options_among(item, _answers_to(item.problem), item.target)

    def reference_reply(self, item: Item) -> str:
        assert isinstance(item, ProblemItem)
        reply = item.reply or DEFAULT_FORMAT
        return item.problem.reference_reply(reply) if reply_format(reply).has_steps and item.problem.has_proof() else ""

    def _with_reply(self, knobs: Mapping[str, Any]) -> dict[str, Any]:
        return {"reply": "answer", **knobs} if self.wants_the_answer_alone else dict(knobs)

    def stored_item(self, result: Result) -> Item:
        record: Mapping[str, Any] = result
        problem = load_problem(record["task"], record["problem"])
        return ProblemItem(
            id=result["id"], question="", target=problem.answer, problem=problem, reply=record.get("reply")
        )


@dataclass(frozen=True, kw_only=True)
class TaskBenchmark(Verified):
    label = "task"

    task: str
    knobs: dict[str, Any]
    split: Literal["test", "validation"] = knob("test", "tune on validation, and report test")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._task()  # A wrong knob is refused now, before any work is done.

    def title(self) -> str:
        return self.name or self._described(self.knobs)

    def all_items(self) -> Iterator[Item]:
        task = self._task()
        # Columns that differ only in the family's scale make one curve in the report.
        curve = {"level": getattr(task, task.scale), "series": self._described(self.knobs.keys() - {task.scale})}
        stream = Stream(task, self.seed, self.split)
        for index in range(self.limit or DEFAULT_COUNT):
            example = example_at(stream, index)
            yield _drawn_item(example.problem, {**example.record(), **curve})

    def draft(self, item: Item) -> str:
        return self.reference_reply(item)

    def _task(self) -> Task:
        return make_task(self.task, **self._with_reply(self.knobs))

    def _described(self, knobs: Iterable[str]) -> str:
        """The family with the values of these knobs, as in `dfa length=300`."""
        task = self._task()
        family = self.task.rpartition(":")[2]
        settings = [f"{name}={_spelt(getattr(task, name))}" for name in sorted(knobs)]
        return " ".join([family, *settings])


def _spelt(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)


@dataclass(frozen=True, kw_only=True)
class TraceBench(Verified):
    label = "tracebench"

    knobs: dict[str, Any] = field(default_factory=dict)

    def all_items(self) -> Iterator[Item]:
        for record in tracebench(self.seed, self._with_reply(self.knobs)):
            yield _drawn_item(load_problem(record["task"], record["problem"]), {**record, "series": self.title()})


@dataclass(frozen=True, kw_only=True)
class Problems(Verified):
    label = "problems"

    path: str | None = knob(None, "a file that `generate` wrote, or one with task and problem on each line")

    def all_items(self) -> Iterator[Item]:
        if not self.path:
            raise UserError("set path to a file of problems")
        for number, (where, row) in enumerate(read_rows(self.path, ["task", "problem"])):
            problem = judge_record(where, {**row, "response": ""}).problem
            record = {"id": number, **row, "difficulty": problem.difficulty, **problem.details()}
            if not isinstance(row.get("prompt"), str):
                record["reply"] = row.get("reply") or ("answer" if self.wants_the_answer_alone else "trace")
                record["prompt"] = problem.prompt(usual_style(str(row["task"])), record["reply"])
            yield _item(problem, record)
