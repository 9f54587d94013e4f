"""The many ways to write one number, and its value."""

import re
from collections.abc import Callable
from decimal import Decimal, localcontext

from tracegym.eval.graders.markup import plain

_PRECISION = 400
_DIGITS = r"(?:\d++(?:\.\d++)?|(?<![\w.])\.\d++)"
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
NUMBER = re.compile(
    rf"(?<![\w.])(?:(?<!\))-)?(?:\d++ (?=\d++/\d))?{_DIGITS}(?:[eE][-+]?\d{{1,3}}\b)?(?:/\d++)?"
    rf"(?: (?:{'|'.join(_SCALES)})\b)?(?P<more>(?>(?:[:/^]\d++|\\pi|\u03c0|\\sqrt\S*+)*))(?!\d|st\b|nd\b|rd\b|th\b)"
)
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_UNITS = {word: value for value, word in enumerate(_SMALL)} | {word: 10 * tens for tens, word in enumerate(_TENS, 2)}
_WORD = rf"(?:{'|'.join(_UNITS)})\b"
_SCALE = rf"(?:hundred|{'|'.join(_SCALES)})\b"
SPELT = re.compile(
    rf"\b(?:{_WORD}|a(?= {_SCALE}))(?>(?:[- ]{_WORD}| {_SCALE}(?: and(?= {_WORD}))?){{0,12}})(?! of\b)", re.IGNORECASE
)
_REWRITES: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>]*+>>", ""),  # GSM8K's notes for a calculator.
        (r"(?<=\d)(?:\{,\}|,\\!|\\[,!; ]|[,_~'\u2019\u00a0\u2009\u202f])(?=\d{3}(?!\d))", ""),
        (r"(?<![\d.])\d{1,3}(?: \d{3}(?![\d/-])){1,5}", lambda groups: groups[0].replace(" ", "")),
        (r"(?<=\d)[kK]\b(?= dollars|\W*+$)", " thousand"),
        (r"\\[dt]?frac\s?\{(-?[\d.]++)\}\s?\{(\d++)\}", r" \1/\2"),
        (r"\\[dt]?frac\s?(\d)(\d)", r" \1/\2"),
        ("\u00bc", " 1/4"),
        ("\u00bd", " 1/2"),
        ("\u00be", " 3/4"),
        (r"\s?(?:\\times|\\cdot|[x*\u00d7])\s?10\^\{?(-?\d{1,3})\}?", r"e\1"),
        (r"(?<=[a-zA-Z}])\^\{?(?:[23]|-[123])\}?|\^\{?\\circ\}?", ""),  # The powers of a unit.
        (r"\^\{(\d++)\}", r"^\1"),
        (r"(?<=\b(?:USD|EUR|GBP))(?=\d)", " "),
        (r"(?<![\w)])[\u2010-\u2014\u2212](?=\\?[$\d])|(?:\bnegative|(?:^|(?<=is ))minus) (?=\d)", "-"),
    )
]
_SIGN_APART = re.compile(r"(^|[=:]\s?|\bis )-\s(?=\d)|-[$\u00a3\u20ac](?=\d)")


def in_digits(words: str) -> str:
    """Plain text in which each number is spelt in one way, with no marks between its thousands."""
    for pattern, replacement in _REWRITES:
        words = pattern.sub(replacement, words)
    return _SIGN_APART.sub(lambda sign: f"{sign[1] or ''}-", " ".join(plain(words).split()))


def spelt_as_digits(spelt: re.Match[str]) -> str:
    total = 0
    below_the_scale = 0
    for word in re.findall("[a-z]+", spelt[0].lower()):
        if word == "hundred":
            below_the_scale = 100 * (below_the_scale or 1)
        elif word in _SCALES:
            total += _SCALES[word] * (below_the_scale or 1)
            below_the_scale = 0
        else:
            below_the_scale += _UNITS.get(word, 0)
    return str(total + below_the_scale)


def values_of(number: str) -> set[Decimal]:
    """What a number may stand for. "5 million" may answer a question that asks how many millions."""
    match = NUMBER.fullmatch(number)
    if match is None or match["more"]:
        return set()
    words = number.removeprefix("-").split()
    scale = _SCALES[words.pop()] if words[-1] in _SCALES else 1
    with localcontext(prec=_PRECISION):
        value = Decimal(0)
        for part in words:  # A mixed number has two.
            numerator, _, denominator = part.partition("/")
            if denominator and Decimal(denominator) == 0:
                return set()
            value += Decimal(numerator) / Decimal(denominator or 1)
        if number.startswith("-"):
            value = -value
        return {value, value * scale}
