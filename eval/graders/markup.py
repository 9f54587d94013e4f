"""See through Markdown and LaTeX, and split text into sentences."""

import re

LONGEST_ANSWER = 2000
"""In characters. No more than this is read of a statement, or of either end of a reply."""

HALF_OF_DAY = r"(?i:[ap]\.m\b\.?|[ap]m\b)"
ORDINAL = r"(?:st|nd|rd|th)"
"""What follows the digits of one, as in 5th."""

LIST_ITEM = re.compile(r"(?:[-*]|\d++[.)]) (\S++(?: \S++)?)")
"""A line of a list that holds a word or two."""

_LATEX_WRAPPER = re.compile(
    r"\\(?:text(?:bf|it|rm|tt|sf|normal)?|math(?:rm|bf|it|sf|tt)|boxed|fbox|mbox|underline|emph|boldsymbol)"
    r"\s?\{((?>(?:[^{}]|\{[^{}]*+\})*))\}"
)
_DEEPEST_WRAPPING = 4
_LATEX_SPACE = re.compile(r"\\(?:q?quad\b|[ ,;:])|(?<=\d)~(?=\d)")
_LATEX_ESCAPE = re.compile(r"\\([%&#_{}$])")
_MARKS = re.compile(
    r"\*\*++|`++|(?<!\\)\$|\\[()\[\]!]|\\(?:left|right|displaystyle)\b"
    r"|</?(?:b|i|u|em|strong|code|p|answer)>"
)
_STRUCK_OUT = re.compile(r"~~[^~]++~~")
_ITALICS = re.compile(r"(?<![\w*)])(\*|__?)(?=[^\s*_])([^*_\n]++)(?<=\S)\1(?![\w*(])")
_DISPLAY = re.compile(r"\\\[(?>(?:(?!\\[\[\]]).)*)\\\]|\$\$[^$]*+\$\$", re.DOTALL)
_ONLY_MARKUP = re.compile(r"\s*+(?:```\w*+|[*_$#:-]*+|\\[()\[\]])\s*+")
_LINE_MARK = re.compile(
    r"\s*+(?>(?:(?:[-+*\u2022\u2705\u2714\u27a1\u2192\U0001f449]\ufe0f?|#++|=>|->|>(?= [^>\])}]))\s++)*)"
)
_NO_ABBREVIATION = r"(?<!\b[a-z]\.[a-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)(?<!\bapprox\.)"
_SENTENCE_END = re.compile(rf"""(?<=[.!?]){_NO_ABBREVIATION}([*_"')]*+)\s++(?!\\[\])]|\$\$?$)""")
_AS_ASCII = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # Full-width letters, digits and signs.
    **str.maketrans("\u2212\u2018\u2019\u201c\u201d\u3002\u300c\u300d\u00ab\u00bb", '-\'\'"".""""'),
}
_FILLERS = re.compile(
    r"""(?>(?:[\s,:]++ | \.\.\. | (?:
        indeed|therefore|thus|hence|then|so|still|instead|just|also|again|now|about|in[ ]fact|of[ ]course|equal[ ]to
      | once[ ](?:more|again) | as[ ]follows | I[ ](?:think|believe|would[ ]say)(?:[ ]that)?(?:[ ]it[ ]is|[ ]it's)?
      | clearly|actually|probably|definitely|certainly|obviously|finally
      | (?:most[ ]|almost[ ]|very[ ])?(?!unlikely|hardly|wrongly|incorrectly)(?-i:[a-z]{3,}ly)(?=,?[ ])  # Any adverb.
    )\b)*)""",
    re.IGNORECASE | re.VERBOSE,
)


def plain(text: str) -> str:
    """Without emphasis, the delimiters of formulas, or the commands that only change how text is set."""
    for _ in range(_DEEPEST_WRAPPING):
        text = _LATEX_WRAPPER.sub(r"\1", text)
    text = _STRUCK_OUT.sub("", text)
    text = _LATEX_SPACE.sub(" ", _MARKS.sub("", text))
    return _LATEX_ESCAPE.sub(r"\1", without_emphasis(text)).translate(_AS_ASCII).strip()


def without_emphasis(text: str) -> str:
    return _ITALICS.sub(r"\2", text.replace("**", "").replace("`", ""))


def without_bullet(line: str) -> str:
    """Without the marks of a list, a heading or a quotation."""
    return _LINE_MARK.sub("", line, count=1).strip()


def without_fillers(words: str) -> str:
    """Without the likes of "indeed" and "most likely" at the start."""
    return _FILLERS.sub("", words, count=1)


def lines(text: str) -> list[str]:
    """The lines that say something. A displayed formula is one line, however it was laid out."""
    joined = _DISPLAY.sub(lambda formula: " ".join(formula[0].split()), text)
    return [line.strip() for line in joined.splitlines() if not _ONLY_MARKUP.fullmatch(line)]


def sentences(text: str) -> list[str]:
    return [sentence for line in lines(text) for sentence in _SENTENCE_END.sub("\\1\n", line).splitlines()]


def first_line(text: str) -> str:
    return next(iter(lines(text.lstrip()[:LONGEST_ANSWER])), "")


def first_sentence(text: str) -> str:
    return next(iter(sentences(text.lstrip()[:LONGEST_ANSWER])), "")


def ending(text: str) -> str:
    return text.rstrip()[-LONGEST_ANSWER:]
