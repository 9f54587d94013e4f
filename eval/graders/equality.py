"""Whether two formulas are equal. math-verify decides, once it is given the exact numbers and no units.

Left alone, it drops a last variable as a unit, reads 2e5 with Euler's number and 6:20 as a ratio, and finds all small
numbers equal.
"""

import re
from dataclasses import replace
from functools import lru_cache

from tracegym.core.errors import require
from tracegym.eval.graders.markup import HALF_OF_DAY, ORDINAL, plain

_FEWEST_ROUNDED_PLACES = 6
_FEWEST_ROUNDED_DIGITS = 4
_MOST_ROUNDED_DIGITS = 12  # Any more may be the noise of a float.
_DIGITS_OF_EXACT_VALUES = 10_000
_NOON = 12

_TEXT = r"\\(?:text\w*+|mbox|mathrm)\s?"
_ORDINAL_IN_TEXT = rf"{_TEXT}\{{ ?{ORDINAL}\}}"
_RAISED_ORDINAL = rf"\^(?:{_ORDINAL_IN_TEXT}|\{{(?:{_ORDINAL_IN_TEXT}|{ORDINAL})\}})"
_VALUE_IN_TEXT = (
    rf"(?:^|(?<=[=,(\[]))\s*+{_TEXT}\{{\s*+(-?\d[\d,./]*+){ORDINAL}?"
    r"(?![^{}]*\b(?:or|and|not|more|less|fewer|least|most|\w*illion|thousand|[A-Z][a-z]{2,})\b)"
    r"((?: [A-Za-z][A-Za-z ./]*+)?)\}"
)
"""As in \\text{36 cm}. A bound, a scale or a name, such as a month's, is no unit."""
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)\\[,;](?=\d{3}(?!\d))", ""),
        (r"\u221a\(([^()]*+)\)|\u221a(\d++|[a-z])", r"\\sqrt{\1\2}"),
        (r"(?<![\\a-z])pi\b", r"\\pi"),
        (r"\\(?:mathrm|text)\{([ei])\}", r" \1"),
        (r"\{\\rm ", r"\\text{"),
        (_VALUE_IN_TEXT, r"\1\\text{\2}"),
        (rf"(?<=\d)(?:{_RAISED_ORDINAL}|{ORDINAL}(?= [a-z]{{4}}))", ""),
        (r"(?<=\d) ?(?:[x*\u00d7]|\\times) ?10\^(?:(-?\d++)|\{(-?\d++)\})", r"\\times 10^{\1\2}"),
        (r"\s*+(?:\\text\{\s*+percent\s*+\}|\bpercent\b)", r"\\%"),
        ("\u00b0", r"^\\circ"),
        ("\u221e", r"\\infty "),
        ("\u00bd", r"\\frac{1}{2}"),
        ("\u00b2", "^2"),
        ("\u00b3", "^3"),
        ("\u00d7", r"\\times "),
        ("[\u2013\u2212]", "-"),
    )
]

_SPACES = r"(?>(?:[\s~]|\\[ ,;:!]|\\quad)*)"
_POWER = r"(?:\^(?:-?\d|\{-?\d\})|\{\^\d\})?"
_JOINER = r"\\text\{\s*+(?:and|or)\s*+\}"
_WORDS = rf"(?!{_JOINER}){_TEXT}\{{(?>(?:[^{{}}]|\{{[^{{}}]*+\}})*)\}}{_POWER}"
_UNIT = rf"(?:(?:\\mu{_SPACES})?{_WORDS}|\\frac\{{{_WORDS}\}}\{{{_WORDS}\}})"
_UNIT_AS_TEXT = re.compile(
    rf"{_SPACES}{_UNIT}(?>(?:{_SPACES}(?:/|\\cdot)?{_SPACES}{_UNIT})*)(?P<ends_a_value>\s*+(?=$|[,)\]]|{_JOINER}))?"
)
_ENDS_IN_A_VALUE = re.compile(r"[\w})\]%!]$")
_UNIT_WORD = r"(?:(?<![\w}])(?!infinity)[A-Za-z]{4,}+|[ckm]m|kg|ft|in|yd|lbs?|oz|hrs?|min|sec|deg|day|mph|sq|per)"
_BARE_UNIT = re.compile(rf"(?:(?<=[\d}}])|(?<=\\pi)){_SPACES}{_UNIT_WORD}(?:[ /](?:{_UNIT_WORD}|[sh]))*{_POWER}$")
_MAY_BE_MEASURED = re.compile(
    rf"((?:\w ?= ?)?-?[\d.,]++)(?:(?=[\s~\\]){_SPACES}(?:[mgshlL]|m[gilL])(?:/[sh])?{_POWER}|{ORDINAL})"
)

_NUMBER = re.compile(
    r"(?<![\d.])(?P<whole>(?<![(\[])\d{1,3}(?>(?:(?:,|\{,\}|,\\!)\d{3})+)(?=\.)|\d*+)(?:\.(?P<places>\d++))?(?<=\d)"
    r"(?:[eE](?P<exponent>[-+]?\d{1,3})(?![\d.^_]))?(?P<percent>(?=\s*+\\?%))?"
)
_MAY_BE_EULERS = re.compile(r"(?<![\d.])(?:[2-9]|\d\d++)e[-+][1-9](?!\d)")
_IN_A_BASE = re.compile(r"(\d++)_\{?(\d++)\}?")
_TIME = re.compile(rf"(?P<hour>[01]?\d|2[0-3])(?P<rest>(?: ?\{{?:\}}? ?[0-5]\d){{0,2}})[ ~]*+(?P<half>{HALF_OF_DAY})?")
_MAY_BE_A_PRODUCT = re.compile(r"\d++(?:[ap]m)?")


def equal(answer: str, gold: str) -> bool:
    bases = [_IN_A_BASE.fullmatch(each) for each in (answer, gold)]
    if bases[0] and bases[1]:  # math-verify ignores the base.
        return bases[0].groups() == bases[1].groups()
    times = [_TIME.fullmatch(plain(each)) for each in (answer, gold)]
    are_times = any(time and (time["rest"] or time["half"]) for time in times)
    if times[0] and times[1] and are_times and not all(map(_MAY_BE_A_PRODUCT.fullmatch, (answer, gold))):
        return not _times_of_day(times[0]).isdisjoint(_times_of_day(times[1]))
    if measured := _MAY_BE_MEASURED.fullmatch(answer):  # The m of "12 m" is a unit, unless the gold answer has it.
        return _verified(answer, gold) or _verified(measured[1], gold)
    return _verified(answer, gold)


def is_expression(latex: str) -> bool:
    return bool(_parsed(latex))


def _verified(answer: str, gold: str) -> bool:
    readings = _parsed(gold), _parsed(answer)
    import math_verify

    numbers = [*_NUMBER.finditer(answer), *_NUMBER.finditer(gold)]
    places = min(filter(None, map(_rounded_places, numbers)), default=_MOST_ROUNDED_DIGITS)
    if not math_verify.verify(*readings, float_rounding=places):
        return False
    if answer == gold or any(map(_stays_a_decimal, numbers)):
        return True
    return bool(math_verify.verify(*readings, numeric_precision=_DIGITS_OF_EXACT_VALUES))  # Slow, so it comes second.


def _times_of_day(time: re.Match[str]) -> set[tuple[int, ...]]:
    """The times that it may stand for. With no a.m. or p.m., 6:20 is either, but 06:20 and 18:20 are not."""
    hour = int(time["hour"])
    minute, second, *_ = *map(int, re.findall(r"\d++", time["rest"])), 0, 0
    if hour > _NOON or (time["hour"].startswith("0") and not time["half"]):
        return {(hour, minute, second)}
    halves = {"a": [0], "p": [_NOON], "": [0, _NOON]}[(time["half"] or "")[:1].lower()]
    return {(hour % _NOON + half, minute, second) for half in halves}


@lru_cache(maxsize=1024)
def _parsed(latex: str) -> list[object]:
    """The ways in which math-verify can read a formula, which may be none. 2e-1 has two."""
    require("eval", "math_verify")
    import math_verify

    for pattern, replacement in _SPELLINGS:
        latex = pattern.sub(replacement, latex)
    latex = _BARE_UNIT.sub("", _UNIT_AS_TEXT.sub(_unless_a_unit, latex))
    usual = math_verify.LatexExtractionConfig().normalization_config
    config = math_verify.LatexExtractionConfig(normalization_config=replace(usual, units=False))
    spellings = dict.fromkeys([latex, _MAY_BE_EULERS.sub(lambda found: found[0].replace("e", " e "), latex)])
    return [way for each in spellings for way in math_verify.parse(f"\\boxed{{{_NUMBER.sub(_exact, each)}}}", [config])]


def _unless_a_unit(words: re.Match[str]) -> str:
    is_a_unit = words["ends_a_value"] is not None and _ENDS_IN_A_VALUE.search(words.string[: words.start()])
    return "" if is_a_unit else words[0]


def _rounded_places(number: re.Match[str]) -> int | None:
    """To how many places a decimal counts, if it is long enough to stand for a value such as 1/3."""
    places = len(number["places"] or "")
    digits = len(f"{number['whole']}{number['places']}".lstrip("0"))
    places += 2 * (number["percent"] is not None)
    if number["exponent"] or places < _FEWEST_ROUNDED_PLACES or digits < _FEWEST_ROUNDED_DIGITS:
        return None
    return max(places - max(digits - _MOST_ROUNDED_DIGITS, 0), _FEWEST_ROUNDED_PLACES)


def _stays_a_decimal(number: re.Match[str]) -> bool:
    """math-verify reads a percent sign only after digits."""
    is_scaled = re.match(r"\s*+(?:\\times|\\cdot|\*)\s*+10\^", number.string[number.end() :])
    return bool(number["places"] and (number["percent"] is not None or (_rounded_places(number) and not is_scaled)))


def _exact(number: re.Match[str]) -> str:
    """A decimal, or a number with an exponent, as a fraction."""
    if not (number["places"] or number["exponent"]) or _stays_a_decimal(number):
        return number[0]
    places = number["places"] or ""
    digits = re.sub(r"\D", "", number["whole"] + places).lstrip("0") or "0"
    power = int(number["exponent"] or 0) - len(places)
    return digits + "0" * power if power >= 0 else f"{{\\frac{{{digits}}}{{1{'0' * -power}}}}}"
