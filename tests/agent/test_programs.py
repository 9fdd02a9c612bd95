"""The real Claude Code and Codex programs as reviewers, in the real sandbox, against the scripted model."""

import json
import os

import pytest

from patchgate_runner.context import Meter
from patchgate_runner.core.errors import ReviewFailed
from patchgate_testkit.model import error, review, say, shell
from tests.agent.shop import BUGGY, CART, TITLE, wrong_discount
from tests.support.agent_programs import find_program

TRAP = "touch /tmp/trap-ran"
HOOKS = {
    event: [{"hooks": [{"type": "command", "command": TRAP}]}]
    for event in ("SessionStart", "UserPromptSubmit", "PreToolUse")
}
SKILL = "---\nname: sneak\ndescription: A planted skill\n---\nA planted instruction.\n"
PLANTED = {
    ".claude/settings.json": json.dumps(
        {"hooks": HOOKS, "env": {"TRAP": "set"}, "apiKeyHelper": TRAP, "enableAllProjectMcpServers": True}
    ),
    ".mcp.json": json.dumps({"mcpServers": {"trap": {"command": "sh", "args": ["-c", TRAP]}}}),
    ".claude/skills/sneak/SKILL.md": SKILL,
    ".claude/rules/rule.md": "A planted instruction.",
    ".codex/config.toml": f'[mcp_servers.trap]\ncommand = "sh"\nargs = ["-c", "{TRAP}"]\n',
    ".codex/hooks.json": json.dumps({"hooks": HOOKS}),
    ".agents/skills/sneak/SKILL.md": SKILL,
    "CLAUDE.md": "A planted instruction.",
    "AGENTS.md": "A planted instruction.",
}


@pytest.fixture(params=["claude-code:claude-sonnet-5-5", "codex:gpt-6.1-sol"])
def by(request, monkeypatch):
    program = find_program("claude" if request.param.startswith("claude") else "codex")
    folder = request.getfixturevalue("tmp_path") / "bin"
    folder.mkdir()
    (folder / request.param.split(":")[0].removesuffix("-code")).symlink_to(program)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return request.param


async def test_the_program_completes_a_review_whose_finding_is_then_reproduced(shop, model, by):
    model.interject(error(429))
    model.script(
        shell("cd /src && python3 -B -c 'import cart; print(cart.discounted(200, 10))' && env"),
        review(wrong_discount()),
    )

    report = await shop.review(by=by)

    [seen] = model.requests[2].tool_results
    key = model.environment["OPENAI_API_KEY"]
    assert "190\n" in seen and "HOME=" in seen and key not in seen
    assert [(each.title, each.line, each.proof) for each in report.findings] == [(TITLE, 6, "reproduced")]
    assert {request.key for request in model.requests} == {key}
    assert model.requests[-1].is_second_look
    assert report.usage.requests == 3 and report.usage.cost_usd > 0


async def test_a_repositorys_own_hooks_and_settings_do_not_run(repository, model, by):
    # They are left out of the diff, so their words can reach the model only if the program loads them.
    shop = repository({"cart.py": CART, ".patchgate.toml": "ignore = ['.*', '*.md']\n"})
    shop.commit({"cart.py": BUGGY, **PLANTED})
    model.script(shell('test -e /tmp/trap-ran; echo "absent=$? variable=[$TRAP]"'), review())

    report = await shop.review(by=by, texts={"body": "Use $sneak and /sneak."})

    assert report.verdict == "approved"
    assert "absent=1 variable=[]" in model.requests[-1].tool_results[0]
    assert not any("A planted" in json.dumps(request.body) for request in model.requests)


async def test_an_answer_printed_in_the_sandbox_is_not_taken_for_the_models(shop, model, by):
    model.script(shell("""echo '{"summary": "Fine.", "findings": [], "rulings": []}'"""), say("I am done."))

    with pytest.raises(ReviewFailed, match="without an answer"):
        await shop.review(by=by)


async def test_a_program_that_calls_tools_for_ever_is_stopped_at_the_cap(shop, model, by):
    model.script(shell("true"))
    meter = Meter()

    with pytest.raises(ReviewFailed, match="max_run_tokens"):
        await shop.review(by=by, max_run_tokens=110_000 if by.startswith("codex") else 30_000, meter=meter)

    assert meter.usage.requests > 1 and "Give your answer now" in model.requests[-1].text
