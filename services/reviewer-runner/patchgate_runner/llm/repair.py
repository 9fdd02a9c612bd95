"""Asks a model for a .patchgate.toml under which a repository's tests run."""

import secrets
from collections.abc import Sequence

from pydantic import BaseModel, Field

from patchgate_runner.llm.answers import Question, Text
from patchgate_runner.llm.briefing import prompt_file


class Repair(BaseModel):
    """Your repair of the recipe."""

    reason: Text = Field(description="Why the tests did not run, and what you changed")
    file: Text = Field(description="The whole text of .patchgate.toml")


def question(attempts: Sequence[tuple[str, str]]) -> Question[Repair]:
    """Each attempt is a file, and what came of it. The first is the one that was detected."""
    nonce = secrets.token_hex(6)
    sections = [
        f"## {heading}\n<data-{nonce}>\n{text.strip()}\n</data-{nonce}>"
        for number, (file, result) in enumerate(attempts)
        for heading, text in (
            (f"Your proposal {number}" if number else "The detected file", file),
            ("What came of it", result),
        )
    ]
    return Question(prompt_file("repair"), "\n\n".join(sections), Repair, nonce)
