import pytest

from tracegym.core.errors import UserError
from tracegym.core.options import convert


def test_a_setting_takes_a_decimal_comma_only_where_it_can_be_nothing_else():
    assert [convert(each, float) for each in ("0,001", "1,5e-3")] == [0.001, 0.0015]
    for doubtful in ("1,000", "10,45", "2,5", "1234,567"):
        with pytest.raises(UserError, match=f"must be a number, not '{doubtful}'"):
            convert(doubtful, float)


def test_a_comma_in_a_list_of_numbers_divides_it():
    assert convert("0,5", list[float]) == [0, 5]


def test_a_long_whole_number_is_not_rounded():
    assert convert(str(2**64 + 1), int) == 2**64 + 1


@pytest.mark.parametrize(
    ("given", "hint", "expected"),
    [
        (" Yes ", bool, True),
        (0, bool, False),
        ("1e3", int, 1000),
        (2.0, int, 2),
        (2, float, 2.0),
        (1e-5, str, "1e-05"),
        ("a: 1", dict, {"a": 1}),
        (1.0, bool | tuple[int, ...], (1,)),
    ],
)
def test_a_value_takes_its_fields_type(given, hint, expected):
    assert repr(convert(given, hint)) == repr(expected)


@pytest.mark.parametrize(
    ("given", "hint", "wanted"),
    [
        (2, bool, "true or false"),
        (True, int, "a whole number"),
        (2.5, int, "a whole number"),
        (float("nan"), float, "a number"),
        ("inf", float, "a number"),
        (10**400, float, "a number"),
        (True, str, "text"),
        ([("a", 1)], dict, "a mapping"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_value_of_another_type_is_refused_in_our_words(given, hint, wanted):
    with pytest.raises(UserError, match=f"^must be {wanted}, not "):
        convert(given, hint)
