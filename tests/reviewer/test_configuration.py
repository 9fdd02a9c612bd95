"""`.patchgate.toml`, as people type it."""

import pytest

from patchgate_runner.config import file as config

EXAMPLE = """\
image = "python:3.12"
setup = ["python3 -m venv .venv"]
test_paths = ["tests/**"]

[[checks]]
name = "tests"
run = "pytest --junitxml=report.xml"
report = "report.xml"
"""


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + EXAMPLE,
        EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace('["python3 -m venv .venv"]', '" python3 -m venv .venv"'),
        EXAMPLE.replace("[[checks]]", "[checks]"),
        EXAMPLE.replace('"report.xml"', '"./report.xml"'),
    ],
    ids=["byte-order mark", "crlf", "one command", "one table", "dot slash"],
)
def test_it_means_the_same_however_it_was_saved(typed):
    assert config.parse(typed.encode()) == config.parse(EXAMPLE.encode())


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("run =", "rnu =", "`checks[1].rnu` is not a known key. Did you mean `run`?"),
        ("image", "Image", "`Image` is not a known key. Did you mean `image`?"),
        ('name = "tests"\n', "", "`checks[1].name` is missing"),
        ('"pytest --junitxml=report.xml"', '["pytest"]', "`checks[1].run` must be text"),
        ('"pytest --junitxml=report.xml"', '" "', "`checks[1].run` must not be empty"),
        ('"report.xml"', '"../report.xml"', "`checks[1].report` must be a file inside the repository"),
        ('"report.xml"', '"r"\ntimeout_s = 0', "`checks[1].timeout_s` must be greater than 0"),
        ('"report.xml"', '"r"\nignore = []', "Move `ignore` above the first [[checks]]"),
        ('"report.xml"', '"r"\n[[checks]]\nname = "tests"\nrun = "a"', "two checks named 'tests'"),
        ('"tests/**"', "'tests\\unit'", "`test_paths[1]` must separate folders with /"),
        ("image =", "mode =", "`mode` is a setting of the project"),
        ('"python:3.12"', "python", "is not valid TOML: Invalid value (at line 1, column 9)"),
        ("setup = ", "setup =\xa0", r"""That line reads 'setup =\xa0["python3 -m venv .venv"]'."""),
        ('"tests"', "\u201ctests\u201d", r"That line reads 'name = \u201ctests\u201d'."),
        ("\n", "\r", r"""That line reads 'image = "python:3.12"\r"""),
        ('"python:3.12"', "[" * 5000, "nested too deeply"),
        ('"python:3.12"', "1" * 5000, "is not valid TOML"),
        ("image", "a" + ".a" * 20_000, "more than 20 dots"),
        ('"report.xml"', '"r"\nenv = { ' + '"a".' * 9000 + "b = 1 }", "more than 20 dots"),
        ('"report.xml"', '"r"\ncwd = "../up"', "`checks[1].cwd` must be a folder inside the repository"),
        ('"report.xml"', '"r"\nkind = "style"', "`checks[1].kind` must be 'test' or 'lint'"),
        ("image", "#" * 70_000, "larger than 64 KB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_key_and_cause(right, wrong, message):
    with pytest.raises(config.BadConfig) as refusal:
        config.parse(EXAMPLE.replace(right, wrong).encode())

    assert message in str(refusal.value) and "\n" not in str(refusal.value)


def test_a_pattern_that_starts_with_a_dot_and_a_slash_is_anchored_at_the_root():
    assert config.parse(b"ignore = './docs'").ignore == ["/docs"]
