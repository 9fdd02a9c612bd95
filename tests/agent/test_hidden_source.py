"""Source is shown to the model, or the review is incomplete, whatever its name and its bytes."""

import os
import random

import pytest

from patchgate_runner.git.diff import MAX_EXAMINED, changed_files
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.llm.parts import MAX_LINE
from patchgate_testkit.model import call, finding, review

HARM = "remove('precious')\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
NOISE = b"\0" + random.Random(1).randbytes(20_000)
CODE = "".join(f"step({number})\n" for number in range(30))
RULES = {
    ".patchgate.toml": "ignore = ['vendor/']\nchecks = []",
    ".gitattributes": "*.gen linguist-generated\n",
}
LATIN = os.fsdecode(b"caf\xe9.py")


async def test_neither_a_name_nor_a_nul_hides_text(repository, model):
    shop = repository({**RULES, "old.py": CODE, "was.js": "a\0\nb\n", "logo.png": "\0in_logo()\n"})
    names = ["cache.lock/run.py", "Cargo.lock/run.py", "x.gen/run.py", "auth_pb2.py", "app.min.js", "x.lock"]
    shop.commit(
        {name: f"in_{at}()\n" for at, name in enumerate(names)}
        | {
            "nul.js": "// \0\nin_nul()\n",
            "padded": "\0" * 9000 + "\nin_padded()\n",
            "[a]*.png": "/* \0 */ in_picture()\n",
            "was.js": "a\0\nin_edit()\n",
            "wide.js": " " * (MAX_LINE - 20) + "in_wide()\n",
            "fake.py": POINTER + "in_pointer()\n",
            "old.py": None,
            "vendor/old.py": CODE + "in_moved()\n",
            "logo.png": None,
            "logo.js": "\0in_logo()\n",
        }
    )

    report = await shop.review()

    words = [*range(len(names)), "nul", "padded", "picture", "edit", "wide", "pointer", "moved", "logo"]
    assert [word for word in words if f"in_{word}()" not in model.requests[0].text] == []
    assert "LFS" not in model.requests[0].prompts[0]
    assert report.complete


async def test_a_finding_in_a_file_with_a_nul_keeps_its_line(repository, model):
    shop = repository({"notes.txt": "a\n"})
    shop.commit({"run.js": f"// \0\n{HARM}"})
    model.script(review(finding("run.js", 2)))

    report = await shop.review()

    assert (report.verdict, report.findings[0].line) == ("changes_requested", 2)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"app.min.js": " " * MAX_LINE + HARM}, "adds a line of more than 20,000 characters"),
        ({"run.js": b"/*" + NOISE + b"*/" + HARM.encode()}, "cannot be read as text"),
        ({"run": b"#!/bin/sh\n" + NOISE}, "cannot be read as text"),
        ({"run.js": "//\0\n" + "a()\n" * (MAX_EXAMINED // 4)}, "cannot be read as text"),
        ({"run.py": POINTER}, "kept in Git LFS"),
        ({"run.py": CODE, "vendor/old.py": None}, "moved from a path that reviews leave out"),
    ],
)
async def test_source_that_cannot_be_shown_makes_the_review_incomplete(repository, edit, reason):
    shop = repository({**RULES, "vendor/old.py": CODE})
    shop.commit(edit)

    report = await shop.review()

    assert report.verdict != "approved" and not report.complete
    assert next(iter(edit)) in report.omissions[0] and reason in report.omissions[0]


async def test_the_base_branchs_rules_lock_files_and_true_binaries_are_only_listed(repository, model):
    wide = "x" * (MAX_LINE + 9) + "\n"
    shop = repository({**RULES, "wide.js": wide, "gone.js": NOISE[:9000]})
    hidden = dict.fromkeys(["vendor/a.js", "a.gen", "web/yarn.lock"], HARM + wide)
    shop.commit(
        {**hidden, "a.png": NOISE[::-1] + b"\0", "b.mp4": POINTER, "wide.js": wide + "b()\n", "gone.js": None}
    )

    report = await shop.review()

    assert report.verdict == "approved"
    assert "precious" not in model.requests[0].text and "a.png (added; binary" in model.requests[0].text


async def test_git_keeps_a_name_that_is_not_utf8(repository):
    shop = repository({"notes.txt": "a\n"})
    head = shop.commit({LATIN: "a\0\n"})
    history = GitRepository(shop.bare())

    [file] = await changed_files(history, shop.git("rev-parse", "main"), head)

    assert (file.path, file.added_lines) == (LATIN, {1})
    assert await history.read(await history.tree(head), [LATIN]) == {LATIN: b"a\0\n"}


async def test_the_model_can_read_and_report_a_file_whose_name_is_not_utf8(repository, model):
    shop = repository({"notes.txt": "a\n"})
    shop.commit({LATIN: HARM, os.fsdecode(b"\xff.png"): NOISE})
    model.script(call("search", pattern="precious"), review(finding("caf\\xe9.py", 1)))

    report = await shop.review()

    assert "=== caf\\xe9.py (added)" in model.requests[0].text
    assert (report.verdict, report.findings[0].line) == ("changes_requested", 1)
