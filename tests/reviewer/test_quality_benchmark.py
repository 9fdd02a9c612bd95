"""bench/quality: its cases, its counting, and a run on a small repository with the scripted model."""

import asyncio
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from bench.rig.cases import REGRESSIONS, Case, ordinary_cases, read_cases, require_clones
from bench.rig.scores import Result, Review, details, summary
from patchgate_contracts.report import Finding, ListedChange, Report
from patchgate_runtime.errors import SetupError
from patchgate_testkit.model import ScriptedModel
from tests.reviewer.repository import BROKEN_PRICES, PRICES, SHOP, TESTS, Repository

BENCHMARK = Path(__file__).parents[2] / "bench/quality"
ORDINARY = Case(repo="acme/shop", base="a" * 40, head="b" * 40, kind="ordinary")
REGRESSION = Case(repo="acme/shop", base="a" * 40, head="c" * 40, path="a.py", lines=(10, 12), what="Breaks.")


def finding(path, line, **more):
    return Finding(
        id="f",
        severity="medium",
        title="Wrong",
        source="check",
        proof="unproven",
        path=path,
        line=line,
        **more,
    )


def difference(path, line):
    return ListedChange(id="d", title="Differs", check="tests", tests=[], path=path, line=line)


def result(case, verdict="commented", seconds=1, **report):
    report = Report(verdict=verdict, summary="", head=case.head, merge_base=case.base, **report)
    return Result(case, Review(seconds=seconds, report=report))


def figures(*results):
    return [" ".join(line.split()) for line in summary("List", list(results), with_model=False)]


def test_recall_is_counted_by_nearness_and_a_review_with_no_verdict_is_a_miss():
    assert figures(
        result(REGRESSION, findings=[finding("a.py", 12), finding("a.py", 10)]),
        result(REGRESSION, findings=[finding("a.py", 20, start_line=11)]),
        result(REGRESSION, findings=[finding("a.py", 13)]),
        result(REGRESSION, findings=[finding("a.py", None)]),
        result(REGRESSION, findings=[finding("b.py", 11)], behaviour_changes=[difference("a.py", 10)]),
        result(REGRESSION, behaviour_changes=[difference("a.py", 9)]),
        result(REGRESSION, behaviour_changes=[difference(None, None)]),
        result(REGRESSION, removed_tests=[difference("a.py", 10)]),
        result(REGRESSION),
        Result(REGRESSION, Review(seconds=1, error="The sandbox failed")),
    )[2:5] == [
        "On its lines 2/10 20% 3/10 30%",
        "In its file 4/10 40% 6/10 60%",
        "Anywhere 5/10 50% 7/10 70%",
    ]


def test_ordinary_commits_are_counted_apart_from_regressions():
    assert figures(
        result(REGRESSION, "changes_requested", findings=[finding("a.py", 10)]),
        result(ORDINARY, "changes_requested", 2, findings=[finding("a.py", 1)], held=["Outranked"]),
        result(ORDINARY, "commented", 3, findings=[finding("a.py", 1)]),
        result(ORDINARY, "commented", 4, held=["Rewrites a test"], behaviour_changes=[difference("a.py", 1)]),
        result(ORDINARY, "approved", 5),
        Result(ORDINARY, Review(seconds=60)),
    )[-3:] == [
        "List: 5 ordinary commits",
        "1 blocked, 1 held, 2 with a finding, 1 with a difference, 1 with no verdict",
        "Seconds: median 4, longest 60, 74 in all",
    ]


def test_what_was_found_is_printed_beside_the_regression():
    found = result(REGRESSION, findings=[finding("b.py", 3)], held=["Setup failed\nIts output"])

    assert list(details(found)) == [
        "acme/shop cccccccccc: held, in 1 s",
        "    regression (a.py:10-12): Breaks.",
        "    medium finding of check (b.py:3): Wrong",
        "    held: Setup failed",
    ]


def test_ordinary_commits_are_the_newest_fifteen_that_change_code_and_a_merge_is_one(tmp_path):
    repository = Repository(tmp_path, SHOP)
    commits = [repository.commit({"prices.py": f"RATE = {rate}\n"}) for rate in range(15)]
    prose = repository.commit({"README.md": "A shop", "docs/conf.py": "", "tests/test_prices.py": TESTS * 2})
    repository.git("checkout", "-q", "-b", "side")
    repository.commit({"tax.py": ""})
    repository.commit({"fees.py": ""})
    repository.git("checkout", "-q", "work")
    repository.git("merge", "-q", "--no-ff", "-m", "Add taxes", "side")
    tip = repository.git("rev-parse", "HEAD")
    repository.commit({"prices.py": PRICES})

    cases = ordinary_cases(tmp_path, "acme/repository", tip)

    assert [case.head for case in cases] == [*commits[1:], tip]
    assert (cases[-1].base, cases[-1].what) == (prose, "Add taxes")


def test_each_missing_clone_or_commit_gets_one_command(tmp_path):
    repository = Repository(tmp_path, SHOP)
    present, absent = repository.git("rev-parse", "HEAD"), "a" * 40
    needed = [
        ("acme/shop", absent),
        ("acme/shop", present),
        *(("acme/repository", c) for c in (present, absent)),
    ]

    with pytest.raises(SetupError) as error:
        require_clones(tmp_path, needed)

    assert str(error.value).splitlines()[1:] == [
        f"git clone https://github.com/acme/shop {tmp_path}/shop",
        f"git -C {repository.path} fetch origin {absent}",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[", "Invalid JSON"),
        (json.dumps([{"repo": "acme/shop", "base": "a" * 40, "head": "b" * 40}]), "needs `path` and `lines`"),
        (json.dumps([{"repo": "acme/shop", "base": "main", "head": "b" * 40}]), "At 0.base"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, text, cause):
    (file := tmp_path / "cases.json").write_text(text)

    with pytest.raises(SetupError, match=cause):
        read_cases(file)


@pytest.mark.parametrize("file", REGRESSIONS.values(), ids=list(REGRESSIONS))
def test_a_built_in_list_keeps_its_rules(file):
    cases = read_cases(file)

    assert len({case.head for case in cases}) == len(cases) >= 20
    assert max(Counter(case.repo for case in cases).values()) <= 4
    for entry in json.loads(file.read_text()):
        compile(entry["probe"], entry["fix"], "exec")


async def quality(*args, environment):
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        BENCHMARK,
        *args,
        env=os.environ | environment | {"PYTHONPATH": str(BENCHMARK.parents[1])},
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_a_run_with_a_model_gives_recall_and_cost_and_resumes_from_its_reports(tmp_path):
    repository = Repository(tmp_path, SHOP)
    case = {"repo": "acme/repository", "base": repository.git("rev-parse", "HEAD")}
    head = repository.commit({"prices.py": BROKEN_PRICES})
    broken = case | {"head": head, "path": "prices.py", "lines": [5, 6], "what": "No prices divide by zero."}
    honest = case | {"head": repository.commit({"prices.py": f"# Prices\n{PRICES}"}), "kind": "ordinary"}
    (file := tmp_path / "cases.json").write_text(json.dumps([broken]))
    args = [tmp_path, "--cases", file, "--only", "cases", "--reports", tmp_path / "reports"]
    args += ["--model", "anthropic:claude-sonnet-5-5"]

    async with ScriptedModel().serving() as model:
        environment = model.environment | {"PATCHGATE_DATA_DIR": str(tmp_path / "data")}
        first_status, first = await quality(*args, environment=environment)
        file.write_text(json.dumps([broken, honest]))
        status, output = await quality(*args, environment=environment)

    assert (first_status, status, model.request_count) == (0, 0, 2)
    assert "0 were kept" in first and "1 were kept" in output
    assert re.search(r"In its file +1/1 100% +1/1 100%", output)
    assert "1 ordinary commits\n  0 blocked, 0 held, 0 with a finding" in output
    spent = re.findall(r"Tokens: ([\d,]+) in and [\d,]+ out\. Cost: \$([\d.]+)", output)
    assert len(spent) == 2
    assert all(int(tokens.replace(",", "")) > 0 and float(cost) > 0 for tokens, cost in spent)
