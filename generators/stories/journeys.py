"""Machines with a table as stories. Something goes from place to place, which are the states, by ways, the symbols."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

from tracegym.generators.automata.machine import Move
from tracegym.generators.stories.machines import ToldMachine
from tracegym.generators.stories.story import Role, Setting, listing, sentence, without_article
from tracegym.generators.task import Step

Cell = TypeVar("Cell")


@dataclass(frozen=True, kw_only=True)
class Journey(Setting):
    places: str
    place: str
    """What they all are."""
    article: str = "the "
    ways: str
    way: str
    rules: tuple[str, ...]
    """Ways to say one move of the table."""
    free_move: str
    """One that reads no symbol."""
    output: str
    """What a move writes, to follow its rule."""
    outputs: str
    """The question of what the moves write."""
    start: str
    input: tuple[str, ...]
    accepting: str
    end: str
    """A question, with a place for "does" or "could". `replies/prose.py` must know its verb, which replies repeat."""
    ends_well: str
    """The same, for whether it accepts."""


JOURNEYS = {
    "house": Journey(
        opening="A caretaker is on her rounds in a rambling old house, where no passage leads quite where you expect.",
        places="kitchen cellar attic library pantry nursery parlour gallery laundry porch bedroom lobby",
        place="room",
        ways="staircase lift ladder corridor ramp tunnel",
        way="passage",
        rules=(
            "from {source}, {way} leads to {target}",
            "{way} takes her to {target} from {source}",
            "if she leaves {source} by {way}, she comes to {target}",
        ),
        free_move="from {source} she may also slip through to {target} at any time, which takes no turn",
        output=", and her count of cobwebs is {}",
        outputs="What is her count of cobwebs on each move, in order?",
        start="she sets out from {}",
        input=("she takes, one after another, {}", "her route is {}"),
        accepting="there is a telephone only in {}",
        end="Which {place} {does} she end up in?",
        ends_well="{does} she end up in a room with a telephone?",
    ),
    "ball": Journey(
        opening="Some children are throwing a ball, one throw at each signal. A child may throw it up and catch it.",
        places="Mara Tomas Ines Kofi Lena Ravi Sofia Hugo Nadia Omar Petra Yusuf",
        place="child",
        article="",
        ways="whistle clap bell drum horn shout",
        way="signal",
        rules=(
            "at {way}, {source} throws to {target}",
            "when {source} has the ball, {way} sends it to {target}",
            "the ball goes to {target} if {source} is holding it at {way}",
        ),
        free_move="{source} may also hand the ball to {target} at any time, with no signal",
        output=", which scores {}",
        outputs="What does each throw score, in order?",
        start="at first the ball is with {}",
        input=("the signals are {}", "they hear, one after another, {}"),
        accepting="the blue team is just {}",
        end="Which {place} {does} the ball end up with?",
        ends_well="{does} the ball end up with the blue team?",
    ),
    "travel": Journey(
        opening="A salesman is touring a county. Some of its services are round trips.",
        places="Ashby Brill Corfe Dent Elton Frome Goole Hythe Ilkley Leek Marlow Otley",
        place="town",
        article="",
        ways="bus train ferry tram coach taxi",
        way="service",
        rules=(
            "{way} from {source} runs to {target}",
            "in {source} he can catch {way} to {target}",
            "he gets to {target} by taking {way} out of {source}",
        ),
        free_move="from {source} he may also walk to {target} at any time, which is not counted as a ride",
        output=", for a fare of {}",
        outputs="What is the fare of each ride, in order?",
        start="he begins in {}",
        input=("he rides, one after another, {}", "his tickets, in order, are for {}"),
        accepting="there is a hotel only in {}",
        end="Which {place} {does} he end up in?",
        ends_well="{does} he end up in a town with a hotel?",
    ),
    "radio": Journey(
        opening="An old radio has a shape on each button. What a button does depends on the channel that is on.",
        places="news jazz opera sport weather drama folk comedy blues poetry chat quiz",
        place="channel",
        article="",
        ways="star circle square triangle diamond cross",
        way="button",
        rules=(
            "on {source}, {way} tunes it to {target}",
            "pressing {way} takes it from {source} to {target}",
            "it goes to {target} if {way} is pressed during {source}",
        ),
        free_move="from {source} it may also drift to {target} at any time, with nothing pressed",
        output=", and its display shows {}",
        outputs="What does the display show at each press, in order?",
        start="at first it is tuned to {}",
        input=("someone presses {}", "the buttons pressed, in order, are {}"),
        accepting="the sound is clear only on {}",
        end="Which {place} {does} it end up on?",
        ends_well="{does} it end up on a clear channel?",
    ),
    "farm": Journey(
        held_out=True,
        opening="A goat wanders about a farm. She is a creature of habit, and each treat sends her somewhere.",
        places="barn meadow orchard pond stable dairy paddock garden shed yard mill vineyard",
        place="spot",
        ways="carrot apple turnip biscuit cabbage radish",
        way="treat",
        rules=(
            "given {way} at {source}, she trots to {target}",
            "she heads for {target} whenever she eats {way} at {source}",
            "at {source}, {way} makes her run to {target}",
        ),
        free_move="from {source} she may also stray to {target} at any time, with no treat",
        output=", and her count of bleats is {}",
        outputs="What is her count of bleats after each treat, in order?",
        start="the morning finds her at {}",
        input=("through the day she is fed {}", "the farmer offers her, in turn, {}"),
        accepting="there is shade only at {}",
        end="Which {place} {does} she finish the day at?",
        ends_well="{does} she finish the day in the shade?",
    ),
    "office": Journey(
        held_out=True,
        opening="A file is making its way round a town hall. Each note that is pinned to it decides who gets it next.",
        places="clerk mayor auditor lawyer surveyor treasurer archivist planner inspector registrar porter cashier",
        place="official",
        ways="complaint reminder query invoice objection apology",
        way="note",
        rules=(
            "{source} answers {way} by forwarding it to {target}",
            "it lands with {target} when {way} reaches {source}",
            "on seeing {way}, {source} refers it to {target}",
        ),
        free_move="{source} may also pass it to {target} at any time, with no note",
        output=", stamped with a {}",
        outputs="Which number is stamped on it each time, in order?",
        start="on Monday it lies with {}",
        input=("that week brings {}", "the notes come in this order: {}"),
        accepting="it can be signed only by {}",
        end="Which {place} {does} the file finish with?",
        ends_well="{does} the file finish with someone who can sign it?",
    ),
    "voyage": Journey(
        held_out=True,
        opening="A raft is adrift among islands. Each day's weather carries it off, or back to the same shore.",
        places="Skye Mull Jura Islay Arran Tiree Barra Coll Iona Lewis Eigg Bute",
        place="island",
        article="",
        ways="gale breeze squall fog swell drizzle",
        way="kind of weather",
        rules=(
            "off {source}, {way} carries it to {target}",
            "{way} drives it from {source} to {target}",
            "it washes up on {target} after meeting {way} off {source}",
        ),
        free_move="from {source} the tide may also take it to {target} at any time, whatever the weather",
        output=", with a catch of {} fish",
        outputs="How many fish are caught on each day, in order?",
        start="it is launched from {}",
        input=("day by day it meets {}", "the log records, in order, {}"),
        accepting="there is fresh water only on {}",
        end="Which {place} {does} it come to rest on?",
        ends_well="{does} it come to rest on an island with fresh water?",
    ),
}

_PLURALS = {"child": "children"}
_OPEN_CHOICE = 'Wherever there is an "or", any of those named may be the one.'


class ToldJourney(ToldMachine):
    settings = JOURNEYS
    is_certain = True
    """Whether each move has one outcome."""
    accepting: list[str] | None

    @classmethod
    def roles(cls, original: Any, setting: Journey) -> Iterable[Role]:
        return Role(list(original.transitions), setting.places), Role(list(original.alphabet), setting.ways)

    @property
    def setting(self) -> Journey:
        return JOURNEYS[self.story.setting]

    @property
    def places(self) -> str:
        return _PLURALS.get(self.setting.place, f"{self.setting.place}s")

    def renamed(self, names: Iterable[str]) -> list[str]:
        return [self.story.names[name] for name in names]

    def renamed_table(
        self, table: Mapping[str, Mapping[str, Cell]], cell: Callable[[Cell], Cell]
    ) -> dict[str, dict[str, Cell]]:
        """The column of the moves that read no symbol keeps its name."""
        names = self.story.names
        return {names[state]: {names.get(key, key): cell(row[key]) for key in row} for state, row in table.items()}

    def read_step(self, step: Step, previous: Any) -> Move[Any]:
        return super().read_step(step | {"symbol": without_article(step["symbol"])}, previous)

    def help_with_steps(self, state: str) -> str:
        way = self.setting.way
        return (
            f'Give one step for each {way}, in order: "from" is the {state} before it, "symbol" is the {way}, '
            f'"to" is the {state} after it'
        )

    def rule(self, rng: Random, source: str, way: str, targets: Sequence[str], output: str | None = None) -> str:
        setting = self.setting
        words = rng.choice(setting.rules).format(
            source=self._any_of([source]), way=f"the {way}", target=self._any_of(targets)
        )
        return sentence(words if output is None else words + setting.output.format(output))

    def free_move(self, source: str, targets: Sequence[str]) -> str:
        return sentence(self.setting.free_move.format(source=self._any_of([source]), target=self._any_of(targets)))

    def paragraphs(self, rng: Random, rules: Iterable[str], starts: Sequence[str]) -> str:
        opening = self.setting.opening if self.is_certain else f"{self.setting.opening} {_OPEN_CHOICE}"
        return "\n\n".join([opening, " ".join(rules), " ".join(self._events(rng, starts)), self.ask()])

    def ask(self) -> str:
        setting = self.setting
        place, does = (setting.place, "does") if self.is_certain else (self.places, "could")
        words = (setting.end if self.accepting is None else setting.ends_well).format(place=place, does=does)
        return words[0].upper() + words[1:]

    def _events(self, rng: Random, starts: Sequence[str]) -> Iterator[str]:
        setting = self.setting
        if self.accepting is not None:
            yield sentence(setting.accepting.format(self._any_of(self.accepting, "and")))
        yield sentence(setting.start.format(self._any_of(starts)))
        if self.input:
            moves = self.with_any_numbers([f"the {way}" for way in self.input])
            yield sentence(rng.choice(setting.input).format(listing(moves, "and then")))

    def _any_of(self, places: Sequence[str], link: str = "or") -> str:
        return listing([self.setting.article + place for place in places] or [f"no {self.setting.place}"], link)
