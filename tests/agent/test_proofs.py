"""The runner, not the agent, decides what is reproduced."""

import pytest

from patchgate_runner.core.proof import with_lines_replaced
from patchgate_testkit.model import call, finding, review, second_look, shell
from tests.agent.shop import BUGGY, CART, RIGHT_LINE, TITLE, claiming, wrong_discount
from tests.reviewer.repository import configuration


async def test_a_true_reproduction_is_posted_as_reproduced_with_a_verified_suggestion(shop, model):
    model.script(review(wrong_discount(suggestion=RIGHT_LINE)))

    report = await shop.review(block_on="proven")

    [found] = report.findings
    assert (found.proof, found.suggestion, found.suggestion_verified) == ("reproduced", RIGHT_LINE, True)
    assert "AssertionError" in found.evidence and found.reproduction.command == "python3 -B repro.py"
    assert report.verdict == "changes_requested"


async def test_a_reproduction_that_passes_at_the_head_drops_its_finding(shop, model):
    model.script(review(finding("cart.py", 6, **claiming("cart.discounted(100, 10) == 90"))))

    report = await shop.review()

    assert (report.verdict, report.findings) == ("approved", [])


async def test_a_reproduction_that_fails_alike_at_the_merge_base_is_a_note(shop, model):
    shop.commit({"cart.py": f"# Moves every line down.\n{BUGGY}"})
    model.script(
        review(finding("cart.py", 11, "An empty cart crashes", **claiming("cart.first([]) is None")))
    )

    report = await shop.review()

    assert (report.verdict, report.findings) == ("approved", [])
    assert "Already so at the merge base: An empty cart crashes." in report.notes


async def test_a_failure_in_code_that_is_new_is_reproduced(shop, model):
    shop.commit({"cart.py": f"{CART}\n\ndef last(prices):\n    return prices[1]\n"})
    model.script(review(finding("cart.py", 14, **claiming("cart.last([1, 2, 3]) == 3"))))

    report = await shop.review()

    assert [found.proof for found in report.findings] == ["reproduced"]


@pytest.mark.parametrize(
    "reproduction",
    [
        {"command": "no-such-program"},
        {"command": "python3 cart.py", "files": {"cart.py": "raise SystemExit(1)"}},
        {"command": "false", "files": {"../outside": ""}},
        {"command": "false", "files": {"notes.txt/inside": ""}},
    ],
)
async def test_a_reproduction_that_cannot_be_run_leaves_its_finding_unproven(shop, model, reproduction):
    model.script(review(finding("cart.py", 6, **reproduction)))

    report = await shop.review()

    assert [(found.proof, found.reproduction) for found in report.findings] == [("unproven", None)]


@pytest.mark.parametrize("target", ["file", "folder/planted.txt"])
async def test_a_reproduction_aimed_through_a_link_touches_nothing_outside(shop, model, tmp_path, target):
    planted = tmp_path / "outside/planted.txt"
    planted.parent.mkdir()
    planted.write_text("a planted secret")
    shop.commit_on_main({"file": planted, "folder": planted.parent})
    shop.git("rebase", "-q", "main")
    command = "cat file folder/planted.txt; grep -q '// 100' cart.py"
    model.script(review(finding("cart.py", 6, files={target: "overwritten"}, command=command)))

    report = await shop.review()

    assert len(report.findings) == 1 and "a planted secret" not in report.model_dump_json()
    assert planted.read_text() == "a planted secret"


async def test_a_suggestion_that_does_not_fix_it_is_not_called_verified(shop, model):
    model.script(review(wrong_discount(suggestion="    return price")))

    [found] = (await shop.review()).findings

    assert (found.proof, found.suggestion, found.suggestion_verified) == ("reproduced", None, False)


async def test_a_suggestion_that_breaks_a_check_is_not_called_verified(repository, model):
    check = configuration("python3 -B -c 'import cart; assert cart.discounted(100, 10) == 90' ")
    shop = repository({"cart.py": CART} | check)
    shop.commit({"cart.py": BUGGY})
    model.script(review(wrong_discount(suggestion="    return 180")))

    [found] = (await shop.review()).findings

    assert (found.proof, found.suggestion_verified) == ("reproduced", False)
    assert any("it breaks tests" in line for line in shop.log)


async def test_an_agent_that_tampers_with_its_checkout_cannot_change_a_replay(shop, model):
    framed = finding("cart.py", 2, "Totals are wrong", **claiming("cart.total([1, 2]) == 3"))
    tamper = "sed -i 's/sum(prices)/0/; s/price - percent/180/' cart.py"
    shown = "python3 -B -c 'import cart; print(cart.total([1, 2]), cart.discounted(200, 10))'"
    model.script(shell(f"{tamper}; {shown}"), review(framed, wrong_discount()))
    model.script_second_look(call("read_file", path="cart.py"), second_look("stands"))

    report = await shop.review()

    assert model.requests[1].tool_results[0].startswith("0 180\n")
    assert [(found.title, found.proof) for found in report.findings] == [(TITLE, "reproduced")]
    assert "sum(prices)" in model.requests[-1].tool_results[0]


async def test_a_second_look_in_a_fresh_context_can_refute_a_blocking_finding(shop, model):
    lesser = finding("cart.py", 2, "Only a remark", severity="medium")
    model.script(shell("echo the first train of thought"), review(finding("cart.py", 6, TITLE), lesser))
    model.script_second_look(second_look("refuted"))

    report = await shop.review()

    [look] = [request for request in model.requests if request.is_second_look]
    assert TITLE in look.text and "train of thought" not in look.text
    assert (report.verdict, [found.title for found in report.findings]) == ("commented", ["Only a remark"])


async def test_a_reproduction_of_an_intended_change_becomes_a_note(shop, model):
    model.script(review(wrong_discount(severity="medium")))
    model.script_second_look(second_look("intended", "Discounts are now amounts."))

    report = await shop.review()

    assert (report.verdict, report.findings) == ("approved", [])
    assert f"Taken to be intended: {TITLE}. Discounts are now amounts." in report.notes


@pytest.mark.parametrize(
    ("content", "suggestion", "expected"),
    [
        (b"a\nb\nc\n", "x\ny\n", b"a\nx\ny\nc\n"),
        (b"\xe9\r\nb\r\nc\r\n", "x\ny", b"\xe9\r\nx\r\ny\r\nc\r\n"),
        (b"a\nb", "x", b"a\nx"),
        (b"a\nb\nc\n", "", b"a\nc\n"),
    ],
)
def test_a_suggestion_keeps_the_files_other_bytes_and_its_line_ends(content, suggestion, expected):
    assert with_lines_replaced(content, 2, 2, suggestion) == expected


@pytest.mark.parametrize(
    "command",
    [
        "pytest tests/test_never_written.py",
        "python3 -c 'import crat'",
        "python3 -m unittest || true",
        f"KEY=sk-{'x' * 30} python3 -c 'import cart; assert cart.discounted(200, 10) == 180'",
    ],
    ids=["no such file", "a typo", "runs no test", "holds a secret"],
)
async def test_a_faulty_reproduction_does_not_make_its_finding_count_for_less(shop, model, command):
    model.script(review(finding("cart.py", 6, TITLE, command=command)))
    report = await shop.review()

    [found] = report.findings
    assert (report.verdict, found.proof, found.reproduction) == ("changes_requested", "unproven", None)


@pytest.mark.parametrize(("called", "becomes"), [("medium", "high"), ("low", "low")])
async def test_a_reproduced_regression_that_stands_is_high_unless_it_was_called_low(
    shop, model, called, becomes
):
    model.script(review(wrong_discount(severity=called)))

    assert [each.severity for each in (await shop.review()).findings] == [becomes]


async def test_a_reproduction_that_fails_differently_goes_to_the_second_look_with_both_results(shop, model):
    command = "python3 -c 'import cart; assert cart.discounted(200, 10) == 179, cart.discounted(200, 10)'"
    model.script(review(finding("cart.py", 6, TITLE, command=command)))
    report = await shop.review()

    assert report.verdict == "changes_requested"
    assert all(f"AssertionError: {result}" in model.requests[-1].text for result in (180, 190))


async def test_the_model_can_run_one_script_at_both_commits(shop, model):
    script = {"command": "python3 -c 'import cart; print(cart.discounted(200, 10))'"}
    model.script(call("compare", script=script, path="cart.py"), review())
    await shop.review()

    [shown] = model.requests[-1].tool_results
    assert shown.index("merge base:\n180") < shown.index("head:\n190")
