import pytest
import yaml

from tracegym.core.configs import parse_yaml, read_config
from tracegym.core.errors import UserError
from tracegym.core.runs import RunFolder


def test_yaml_reads_as_people_mean_it(tmp_path):
    (file := tmp_path / "c.yaml").write_text("rate: 1e-5\nanswer: NO\ntime: 12:00:00\nflag: TRUE\n", encoding="utf-16")
    assert read_config(file) == {"rate": 1e-5, "answer": "NO", "time": "12:00:00", "flag": True}
    file.write_text("seed: 1\nseed: 2\n")
    with pytest.raises(UserError, match=r"line 2.*'seed' is given twice"):
        read_config(file)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("a: &a {b: 1}\nc: {<<: *a, d: 1, d: 2}", "line 2.*'d' is given twice"),
        ("a: {[b]: 1}", "line 1.*cannot be a key"),
        ("a: \x07", r"not valid YAML \(unacceptable character.*\)$"),
        ("a: !!int ''", "not valid YAML"),
    ],
)
def test_bad_yaml_is_refused_in_one_line(text, phrase):
    with pytest.raises(UserError, match=phrase):
        parse_yaml(text)


NAMES = ["007", "0912345", "0o17", "0x1f", "2_1e5", "2025-01-31", ".inf", "=", "NO", "12:00"]


def test_a_name_that_looks_like_a_number_or_a_date_stays_as_it_is():
    assert parse_yaml(f"[{', '.join(NAMES)}, -10_000]") == [*NAMES, -10_000]


def test_a_runs_config_reads_back_as_it_was_whichever_version_wrote_it(tmp_path):
    texts = [*NAMES, "true", "null", "", " a", "é\n\x85🙂", "{{ a }}  b " * 40]
    config = {"z": texts, "a": [1e-5, 1e22, 1.0, 2**70, None, False, {}, {"b": []}]}
    assert repr(parse_yaml(yaml.safe_dump(config, sort_keys=False))) == repr(config)  # As 0.1.0 and 0.2.0 wrote.
    config["model_revision"] = "1234e56"
    RunFolder(tmp_path).write_config(config)
    assert repr(read_config(tmp_path / "config.yaml")) == repr(config)


def test_a_config_that_we_write_keeps_its_words_for_a_reader_of_yaml_1_1(tmp_path):
    config = {"mixed_precision": "no", "others": ["YES", "on", "Off", False]}
    RunFolder(tmp_path).write_config(config)
    assert yaml.safe_load((tmp_path / "config.yaml").read_text()) == config
