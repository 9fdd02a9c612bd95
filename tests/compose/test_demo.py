"""`docker compose --profile demo up`. Mock GitHub."""

import asyncio
import re

import pytest

from tests.support.compose import Compose
from tests.support.stack import Api
from tests.support.waiting import until

pytestmark = [pytest.mark.timeout(1200), pytest.mark.long]


async def test_the_demo_profile_reviews_a_pull_request_in_a_docker_sandbox(tmp_path):
    compose = Compose(tmp_path, {"GITHUB_TOKEN": "left-in-the-shell"}, profiles=["demo"])

    async def story():
        told = (await compose("logs", "--no-log-prefix", "demo")).decode()
        assert "Log in once" in told or "patchgate: " in told or await asyncio.sleep(3), told
        return told

    async with compose.running():
        told = await until(story, "the demo's stories", timeout_s=600)
        assert re.search(r"(?s)free_from_fifty.*review 1: CHANGES_REQUESTED.*review 2: APPROVED", told), told

        token = (await compose.operators_secrets())["PATCHGATE_ADMIN_TOKEN"]
        async with Api(compose.url, token) as api:
            assert (await api.get(told.split()[-1], follow_redirects=True)).is_success
            diagnoses = (await api.call("GET", "/diagnoses"))["diagnoses"]
        assert [each["detail"] for each in diagnoses if each["name"] == "sandbox"] == ["docker"]
