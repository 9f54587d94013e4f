import gzip
import io
import json
import random
import sys

import pytest

from tracegym.core.errors import UserError
from tracegym.core.inputs import read_lines

MARK = "\ufeff"
UNICODE = ["utf-8", "utf-16-le", "utf-16-be"]
AS_SAVED = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
WESTERN = [
    "café",
    "Größer",
    "Zoë",
    "œuf",
    "€5",
    "“q”",
    "Åsa",
    "£",
    "±2°",
    "µs",
    "$\\frac{1}{2}$",
    "~~!!@@",
    "charset=gbk",
]
WORLDWIDE = [
    *WESTERN,
    "日本語",
    "Привет",
    "λόγος",
    "🙂",
    "∀x∈",
    "Łódź",
    "e\u0301",
    "Ã©",
    "a\u2028b",
    "a\x85b",
    "a\0b",
    "\x1b[2J",
]
LAYOUTS = [lambda name: json.dumps({"id": name}, ensure_ascii=False), "7;{};1".format, "name: {}".format]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "file").write_bytes(content)
        return list(read_lines(tmp_path / "file"))

    return read


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
def test_random_files_read_as_the_text_that_was_saved(read, encoding):
    rng = random.Random(0)
    for _ in range(300):
        names = rng.choices(WESTERN if encoding == "cp1252" else WORLDWIDE, k=rng.choice([1, 1, 2, 5, 100]))
        lines = list(map(rng.choice(LAYOUTS), names))
        mark = {"cp1252": "", "utf-8": rng.choice(["", MARK])}.get(encoding, MARK)
        end = rng.choice(["\n", "\r\n", "\r"])
        content = (mark + end.join(lines) + end).encode(encoding)
        assert read(content) == [line + "\n" for line in lines], content


@pytest.mark.parametrize("encoding", [*AS_SAVED, "utf-32"])
@pytest.mark.parametrize("text", ["", "a", "é", "ab", "k: £", "Åsa\n", "\n"])
def test_a_very_short_file(read, encoding, text):
    assert "".join(read(text.encode(encoding))) == text


@pytest.mark.parametrize("encoding", AS_SAVED)
@pytest.mark.parametrize("megabytes", [1, 11])  # charset-normalizer goes another way from 10 MB.
def test_one_accent_in_a_big_file(read, encoding, megabytes):
    plain = ["x" * 999 + "\n"] * (500 * megabytes)
    lines = [*plain, "café\n", *plain]
    assert read("".join(lines).encode(encoding)) == lines


@pytest.mark.parametrize("encoding", UNICODE)
def test_files_that_were_joined_with_their_marks(read, encoding):
    assert read(f"{MARK}é\r\n{MARK}ü\n".encode(encoding)) == ["é\n", "ü\n"]


@pytest.mark.parametrize("encoding", AS_SAVED)
def test_standard_input(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("café\r\n".encode(encoding))))
    assert list(read_lines("-")) == ["café\n"]


@pytest.mark.parametrize(
    "content",
    [
        "Zoë\n".encode() + "café\n".encode("cp1252"),
        "plain\n".encode("utf-8-sig") + "café\n".encode("cp1252"),
        b"plain\n\x81\n",
    ],
    ids=["two encodings", "a mark that is untrue", "a byte of neither"],
)
def test_a_file_that_no_one_encoding_fits_is_refused_and_not_garbled(read, content):
    with pytest.raises(UserError, match=r"file, line 2: this is not UTF-.*save all of it as UTF-8"):
        read(content)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("plain\ncafé".encode("utf-16-le"), 1),
        ("日本語\n".encode("utf-16-be"), 1),
        ("plain\ncafe".encode("utf-16")[:-1], 1),
        (b"plain\n" + "more\n".encode("utf-16"), 2),
    ],
    ids=["no mark", "no mark and no Latin", "half a character", "added to UTF-8 by PowerShell"],
)
def test_utf_16_that_is_unmarked_or_not_whole_is_refused_and_not_garbled(read, content, line):
    with pytest.raises(UserError, match=rf"file, line {line}: this is UTF-16 that.*save all of it as UTF-8"):
        read(content)


def test_a_gzipped_file_reads_as_its_text_and_a_cut_one_is_refused(tmp_path):
    packed = gzip.compress("café\r\nb\n".encode("utf-16"))
    (path := tmp_path / "any name").write_bytes(packed)
    assert list(read_lines(path)) == ["café\n", "b\n"]
    path.write_bytes(packed[:-6])
    with pytest.raises(UserError, match="not a whole gzip file"):
        list(read_lines(path))
