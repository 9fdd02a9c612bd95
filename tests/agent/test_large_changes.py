"""A large change is read in parts, within the cap, and what was not read is said."""

import asyncio
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from patchgate_runner.core.change import FileChange
from patchgate_runner.llm.budget import SIDE_BY_SIDE
from patchgate_runner.llm.parts import numbered_diff, split
from patchgate_testkit.model import finding, review
from tests.support.waiting import until


def modules(count, lines):
    body = "".join(f"value_{line} = getattr({line}, 'some text to fill the line')\n" for line in range(lines))
    return {f"pkg/module_{index:04}.py": body for index in range(count)}


def files_shown(model):
    return {path for request in model.requests for path in re.findall(r"^=== (\S+)", request.text, re.M)}


async def test_parts_are_read_side_by_side_and_their_findings_merged_without_duplicates(repository, model):
    big = repository({"README": ""})
    big.commit(changed := modules(400, 63))

    def finds_one_of_its_own_and_one_in_common(conversation):
        own = re.search(r"^=== (\S+)", conversation.text, re.M)[1]
        common = finding("pkg/module_0000.py", 9, f"Worded by the reader of {own}", severity="low")
        return review(finding(own, 1, severity="low"), common)

    model.script(finds_one_of_its_own_and_one_in_common)
    model.hold()
    running = asyncio.create_task(big.review())
    await until(lambda: model.held == SIDE_BY_SIDE or running.done(), "several parts at once")
    model.release()
    report = await running

    assert report.complete and files_shown(model) == set(changed)
    assert len(report.findings) == model.request_count + 1 > SIDE_BY_SIDE
    assert max(request.size for request in model.requests) < 150_000


@pytest.mark.parametrize(("files", "lines"), [(400, 63), (3_500, 8)])
async def test_a_change_beyond_the_cap_stays_within_it_lists_what_is_unread_and_is_not_approved(
    repository, model, files, lines
):
    big = repository({"README": ""})
    big.commit(changed := modules(files, lines))

    report = await big.review(max_run_tokens=200_000)

    unread = sorted(set(changed) - files_shown(model))
    assert (report.verdict, report.complete) == ("commented", False)
    assert 50_000 < report.usage.input_tokens + report.usage.output_tokens <= 200_000
    assert report.omissions == [
        "At the cap on tokens (max_run_tokens is 200,000), the model did not read "
        f"{len(unread):,} files, in the order of their paths from {unread[0]} to {unread[-1]}."
    ]


@given(st.lists(st.lists(st.integers(0, 3000), max_size=30), max_size=8), st.integers(100, 5000))
def test_splitting_loses_no_line_and_keeps_parts_small(widths, size):
    files = [
        FileChange(f"f{index}", "added", patch="@@ -0,0 +1 @@\n" + "".join(f"+{'x' * n}\n" for n in lines))
        for index, lines in enumerate(widths)
    ]

    parts = split(files, None, size)

    shown = [line for part in parts for line in part.lines if not line.endswith(", continued")]
    assert shown == [line for file in files for line in numbered_diff(file, None)]
    assert all(part.size < size + 2100 for part in parts)
