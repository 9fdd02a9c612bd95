"""Jobs that fail for a reason that is no outage: here, answers in a shape that GitHub never sent."""

import pytest

from patchgate_contracts.operations import DeadLetter, dead_letter_subject
from patchgate_contracts.publishing import PostReview, ReviewPosted
from patchgate_runtime.delivery import Retries
from patchgate_runtime.topology import DEAD_LETTERS
from tests.support.waiting import until


@pytest.fixture
async def pr(world):
    opened = await world.pull_request(await world.begin())
    await world.quiet()
    world.publisher.retries = Retries(tries=3)
    return opened


async def letters(world):
    return (await world.cycles.bus.jetstream.stream_info(DEAD_LETTERS)).state.messages


async def last_letter(world):
    await until(lambda: letters(world), "a dead letter")
    stored = await world.cycles.bus.jetstream.get_last_msg(DEAD_LETTERS, dead_letter_subject("publisher"))
    return DeadLetter.model_validate_json(stored.data)


async def test_an_order_that_keeps_crashing_becomes_a_dead_letter_that_can_be_sent_again(world, pr):
    world.github.faults.fail("GET", "/pulls/1", 503, times=5)
    garbled = world.github.faults.fail("GET", "/pulls/1", 200, times=None)
    order = await world.order(pr)

    letter = await last_letter(world)
    await world.quiet()

    assert (len(garbled.calls), "The Post job keeps failing" in letter.error) == (3, True)
    garbled.clear()
    await world.cycles.bus.publish(PostReview.model_validate_json(letter.body))
    assert isinstance(await world.outcome(order), ReviewPosted)


async def test_a_read_that_keeps_crashing_is_reported_once_and_goes_on_trying(world, pr):
    garbled = world.github.faults.fail("GET", "/pulls/1", 200, times=None)
    pr.retitle("Read at last")

    assert "The Look job keeps failing" in (await last_letter(world)).error
    await until(lambda: len(garbled.calls) > 6, "further tries")
    garbled.clear()

    await world.facts(pr, lambda facts: facts.title == "Read at last")
    assert await letters(world) == 1
