"""Puts questions to the project's model, side by side and within one run's budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from patchgate_runner.agent.answers import A, Question
from patchgate_runner.agent.briefing import Briefing
from patchgate_runner.agent.budget import Allowance, Budget, Cap
from patchgate_runner.agent.providers import asker, endpoint_for
from patchgate_runner.job import Job, ReviewFailed
from patchgate_runtime.errors import SetupError
from patchgate_runtime.telemetry import span


@dataclass(frozen=True)
class Answer(Generic[A]):
    """With both, the cap made the model answer before it was ready."""

    value: A | None
    cap: Cap | None


class Panel:
    def __init__(self, job: Job) -> None:
        policy = job.assignment.policy
        try:
            self._endpoint = endpoint_for(policy.reviewer_provider or "checks", policy.reviewer_model)
        except SetupError as error:
            raise ReviewFailed(str(error)) from None
        self._job = job
        self.name = f"{self._endpoint.provider}:{self._endpoint.model}"
        self.briefing = Briefing(job)
        self.budget = Budget(policy, job.meter, job.deadline)

    async def ask(
        self, purpose: str, questions: Sequence[Question[A]], *, keep_back: float = 0
    ) -> list[Answer[A]]:
        if not questions:
            return []
        ask = await asker(self._endpoint)

        async def converse(index: int, allowance: Allowance) -> Answer[A]:
            with span(f"model {purpose}", provider=self._endpoint.provider, index=index) as current:
                try:
                    value = await ask(self._endpoint, questions[index], self._job, allowance)
                finally:
                    current.set_attribute("patchgate.tokens", allowance.spent)
            return Answer(value, allowance.hurried)

        sizes = [question.size + self._endpoint.overhead for question in questions]
        answers = await self.budget.share(sizes, converse, keep_back=keep_back)
        return [answer if isinstance(answer, Answer) else Answer(None, answer) for answer in answers]
