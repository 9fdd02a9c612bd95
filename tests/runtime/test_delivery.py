"""The runtime against a real nats-server and a real database."""

import asyncio
from datetime import timedelta
from unittest.mock import Mock

import nats as nats_client
import pytest
from faststream.exceptions import AckMessage
from nats.js.api import DiscardPolicy

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import Hint, IssueClosed
from patchgate_contracts.operations import (
    CyclesHealth,
    GetBacklog,
    ListDeadLetters,
    PolicyHealth,
    ReplayDeadLetter,
)
from patchgate_contracts.publishing import MergePullRequest, PostReview
from patchgate_contracts.runs import RunFailed, RunQueued
from patchgate_contracts.timers import IssueDue
from patchgate_contracts.workspace import GetProject
from patchgate_runtime.bus_admin import BusAdmin
from patchgate_runtime.delivery import Failures, Retries
from patchgate_runtime.errors import Outage
from patchgate_runtime.routing import Undecodable
from patchgate_runtime.service import Service
from patchgate_runtime.settings import ServiceSettings
from patchgate_runtime.stateful import StatefulService
from patchgate_runtime.topology import PROBE_SUBJECT, STREAM
from tests.support.nats import Peer, in_background
from tests.support.waiting import until

FAILURE = RunFailed(issue_id="WEB-1", run_id="r1", reason="crashed")


@pytest.fixture
def cycles(nats, tmp_path):
    """Builds a service that answers each failed run by queueing it again."""
    (tmp_path / "versions").mkdir()

    def build(handler=lambda tx, failure: tx.send(RunQueued(run_id=failure.run_id))):
        settings = ServiceSettings(nats_url=nats.url("cycles"), data_dir=tmp_path)
        service = StatefulService("cycles", settings, migrations=tmp_path / "versions")
        service.retries = Retries(tries=3, first_s=0.01)
        service.on(RunFailed, handler)
        BusAdmin(service)
        return service

    return build


async def drained(gateway):
    await until(lambda: _is_drained(gateway), "empty queues")


async def _is_drained(gateway):
    return not any((await gateway.bus.ask(GetBacklog())).waiting.values())


async def dead_letters(gateway):
    return (await gateway.bus.ask(ListDeadLetters())).items


async def test_a_message_that_comes_twice_is_handled_once(cycles, nats, start):
    handled = []
    service = await start(cycles(lambda _, failure: handled.append(failure)))
    runner, gateway = await start(Peer("runner", nats)), await start(Peer("gateway", nats))
    config = (await service.bus.jetstream.stream_info(STREAM)).config
    config.duplicate_window = 0.1
    await service.bus.jetstream.update_stream(config)

    async def stored_twice():
        await runner.bus.publish(FAILURE, message_id="the-same")
        state = (await service.bus.jetstream.stream_info(STREAM, FAILURE.subject)).state
        return state.subjects[FAILURE.subject] >= 2

    await until(stored_twice)
    await drained(gateway)
    assert handled == [FAILURE]


async def test_a_failed_handler_sends_nothing_and_its_dead_letter_can_be_replayed(cycles, nats, start):
    tries, broken = [], [True]

    def handler(tx, failure):
        tx.send(RunQueued(run_id=failure.run_id))
        tries.append(failure)
        if broken:
            raise KeyError("a bug")

    await start(cycles(handler))
    runner, gateway = await start(Peer("runner", nats)), await start(Peer("gateway", nats))
    await runner.bus.publish(FAILURE)

    [letter] = await until(lambda: dead_letters(gateway))
    assert (len(tries), runner.received) == (3, [])
    assert "a bug" in letter.error

    broken.clear()
    await gateway.bus.ask(ReplayDeadLetter(letter_id=letter.id))
    assert await runner.next(RunQueued) == RunQueued(run_id="r1")
    assert await dead_letters(gateway) == []


async def test_an_outage_uses_up_none_of_a_messages_tries(cycles, nats, start, monkeypatch):
    monkeypatch.setattr("patchgate_runtime.delivery.OUTAGE_DELAY_S", 0.01)
    errors = [*(Outage("unavailable") for _ in range(6)), KeyError("once"), KeyError("twice")]

    def handler(tx, failure):
        if errors:
            raise errors.pop(0)
        tx.send(RunQueued(run_id=failure.run_id))

    await start(cycles(handler))
    runner, gateway = await start(Peer("runner", nats)), await start(Peer("gateway", nats))
    await runner.bus.publish(FAILURE)

    await runner.next(RunQueued)
    assert await dead_letters(gateway) == []


async def test_a_malformed_message_is_a_dead_letter_and_blocks_nothing(cycles, nats, start):
    await start(cycles())
    runner, gateway = await start(Peer("runner", nats)), await start(Peer("gateway", nats))
    client = await nats_client.connect(nats.url("runner"))
    await client.publish(RunFailed.subject, b'{"run_id": 7}')
    await client.publish(RunFailed.subject, b'{"issue_id": "WEB-1", "run_id": "r1", "reason": "", "new": 1}')
    await client.drain()

    await runner.next(RunQueued)
    [letter] = await until(lambda: dead_letters(gateway))
    assert "issue_id: Field required" in letter.error


async def test_a_timer_survives_a_restart_and_a_later_one_of_its_name_replaces_it(cycles):
    def set_timers(tx):
        tx.set_timer("a", tx.now + timedelta(seconds=1), IssueDue(issue_id="replaced"))
        tx.set_timer("b", tx.now + timedelta(seconds=1), IssueDue(issue_id="cleared"))

    def change_them(tx):
        tx.set_timer("a", tx.now + timedelta(seconds=1.1), IssueDue(issue_id="kept"))
        tx.clear_timer("b")

    first = cycles()
    await first.store.migrate()
    await first.store.transact(set_timers)
    await first.store.transact(change_them)
    first.store.close()

    fired, second = [], cycles()
    second.on(IssueDue, lambda _, due: fired.append(due.issue_id))
    async with in_background(second):
        await until(lambda: fired)
    assert fired == ["kept"]


async def test_what_is_committed_while_the_bus_is_down_is_sent_when_it_returns(cycles, nats, start):
    service, runner = await start(cycles()), await start(Peer("runner", nats))
    await nats.kill()
    await until(lambda: not service.bus.connected)
    await service.store.transact(lambda tx: tx.send(RunQueued(run_id="r1")))
    await nats.start()

    assert await runner.next(RunQueued) == RunQueued(run_id="r1")


async def test_what_a_wiped_bus_had_taken_is_sent_again(cycles, nats, start):
    service, gateway = await start(cycles()), await start(Peer("gateway", nats))
    await service.store.transact(lambda tx: tx.send(IssueClosed(issue_id="WEB-1", closed=True, serial=1)))

    async def stored():
        return (await gateway.bus.ask(GetBacklog())).waiting["policy"] == 1

    await until(stored)
    await nats.kill()
    nats.wipe()
    await nats.start()

    policy = await start(Peer("policy", nats))
    assert (await policy.next(IssueClosed)).issue_id == "WEB-1"


async def test_a_bus_that_stores_nothing_is_diagnosed_and_its_restart_is_asked_for(
    nats, start, tmp_path, monkeypatch
):
    monkeypatch.setattr("patchgate_runtime.stream_watch.PROBE_EVERY_S", 0)
    monkeypatch.setattr("patchgate_runtime.stream_watch.RESTART_AFTER_S", 0)
    request = tmp_path / "restart"
    service = await start(
        Service("cycles", ServiceSettings(nats_url=nats.url("cycles"), nats_restart_file=request))
    )
    gateway = await start(Peer("gateway", nats))
    assert (await gateway.bus.ask(CyclesHealth())).diagnoses[0].ok and not request.exists()

    config = (await service.bus.jetstream.stream_info(STREAM)).config
    await service.bus.jetstream.update_stream(config, max_msgs=1, discard=DiscardPolicy.NEW)

    await until(lambda: request.exists() and request.read_text(), "the request")
    [diagnosis] = (await gateway.bus.ask(CyclesHealth())).diagnoses
    assert not diagnosis.ok and "stores nothing" in diagnosis.detail

    await service.bus.jetstream.update_stream(config, max_msgs=-1)
    await until(lambda: not request.exists(), "the request to be withdrawn")


async def test_what_the_bus_lost_while_it_could_not_store_is_sent_again(cycles, nats, start, monkeypatch):
    for name in ("PROBE_EVERY_S", "RESTART_AFTER_S", "RESEND_AFTER_S"):
        monkeypatch.setattr(f"patchgate_runtime.stream_watch.{name}", 0)
    monkeypatch.setattr("patchgate_runtime.topology.DUPLICATE_WINDOW_S", 0.1)
    service, gateway = await start(cycles()), await start(Peer("gateway", nats))
    jetstream = service.bus.jetstream
    await service.store.transact(lambda tx: tx.send(IssueClosed(issue_id="WEB-1", closed=True, serial=1)))

    async def stored():
        return (await gateway.bus.ask(GetBacklog())).waiting["policy"] == 1

    async def diagnosed():
        return not all(each.ok for each in (await gateway.bus.ask(CyclesHealth())).diagnoses)

    await until(stored)
    config = (await jetstream.stream_info(STREAM)).config
    await jetstream.update_stream(config, max_msgs=1, discard=DiscardPolicy.NEW)
    await until(diagnosed)
    await jetstream.purge_stream(STREAM, subject=IssueClosed.subject)
    await jetstream.update_stream(config)

    policy = await start(Peer("policy", nats))
    assert (await policy.next(IssueClosed)).issue_id == "WEB-1"


@pytest.mark.parametrize("subject", [PROBE_SUBJECT, RunFailed.subject])
async def test_a_message_that_the_bus_gives_to_the_wrong_service_is_no_dead_letter(subject):
    bus = Mock()
    with pytest.raises(AckMessage):
        await Failures("publisher", bus, Retries()).settle(Mock(subject=subject), Undecodable())
    assert bus.mock_calls == []


async def test_a_long_handler_keeps_its_message(nats, start, monkeypatch):
    monkeypatch.setattr("patchgate_runtime.delivery.ACK_WAIT_S", 1)
    monkeypatch.setattr("patchgate_runtime.topology.ACK_WAIT_S", 2)
    cycles = await start(Peer("cycles", nats))
    beats, release, handled = [], asyncio.Event(), []

    async def slowly(queued):
        handled.append(queued)
        await release.wait()

    async def count(beat):
        beats.append(beat)

    operator = await nats_client.connect(nats.url("operator"))
    await operator.subscribe("$JS.ACK.>", cb=count)
    for _ in range(2):
        runner = Peer("runner", nats)
        runner.work_on(RunQueued, slowly)
        await start(runner)
    await cycles.bus.publish(RunQueued(run_id="r1"))

    await until(lambda: len(beats) > 10, "heartbeats for longer than the bus waits for an ack")
    release.set()
    await operator.close()
    assert len(handled) == 1


async def test_a_refusal_reaches_the_asker_and_silence_is_unavailable(nats, start):
    gateway = await start(Peer("gateway", nats))
    with pytest.raises(Refused, match="policy service is not answering"):
        await gateway.bus.ask(PolicyHealth(), timeout_s=1)

    async def refuse(request):
        raise Refused("not_found", f"There is no project {request.key}.")

    policy = Peer("policy", nats)
    policy.answer(GetProject, refuse)
    await start(policy)
    with pytest.raises(Refused, match="There is no project WEB") as refusal:
        await gateway.bus.ask(GetProject(key="WEB"))
    assert refusal.value.kind == "not_found"


async def test_a_message_on_a_subject_that_has_no_handler_is_a_dead_letter(cycles, nats, start):
    service, gateway = await start(cycles()), await start(Peer("gateway", nats))
    await service.bus.publish(IssueDue(issue_id="WEB-1"))

    [letter] = await until(lambda: dead_letters(gateway))
    assert f"takes nothing on {IssueDue.subject}" in letter.error


async def test_an_asker_cannot_have_an_answer_sent_to_a_subject_that_it_may_not_use(cycles, nats, start):
    service, gateway = await start(cycles()), await start(Peer("gateway", nats))
    client = await nats_client.connect(nats.url("gateway"))
    await client.publish(GetBacklog.subject, b"{}", reply=PostReview.subject)
    await client.drain()

    for _ in range(3):
        assert (await gateway.bus.ask(GetBacklog())).waiting["publisher"] == 0
    assert not (await service.bus.jetstream.stream_info(STREAM, PostReview.subject)).state.subjects


async def test_a_service_may_acknowledge_on_the_longer_subjects_of_newer_servers(nats):
    operator, runner = [await nats_client.connect(nats.url(user)) for user in ("operator", "runner")]
    heard = await operator.subscribe("$JS.ACK.>")
    # The first ping may overtake the subscription.
    await operator.flush()
    await operator.flush()
    await runner.publish(f"$JS.ACK._.HASH.{STREAM}.runner.1.2.3.4.5", b"+ACK")

    assert (await heard.next_msg(timeout=30)).data == b"+ACK"
    await asyncio.gather(operator.close(), runner.close())


@pytest.mark.parametrize(
    ("user", "subject"),
    [
        ("runner", PostReview.subject),
        ("runner", MergePullRequest.subject),
        ("runner", Hint.subject),
        ("runner", f"$JS.API.STREAM.UPDATE.{STREAM}"),
        ("runner", f"$JS.API.CONSUMER.MSG.NEXT.{STREAM}.publisher"),
        ("runner", f"$JS.ACK.{STREAM}.publisher.1.2.3.4.5"),
        ("runner", f"$JS.ACK._.HASH.{STREAM}.publisher.1.2.3.4.5"),
        ("gateway", PostReview.subject),
        ("operator", MergePullRequest.subject),
    ],
)
async def test_a_user_cannot_publish_on_anothers_subjects(nats, user, subject):
    errors = []

    async def keep(error):
        errors.append(str(error))

    client = await nats_client.connect(nats.url(user), error_cb=keep)
    await client.publish(subject, b"{}")
    await until(lambda: errors)
    await client.close()
    assert "permissions violation" in errors[0]


async def test_the_outbox_forgets_no_message_of_a_series_before_it_is_sent(cycles, nats, start):
    stopped = cycles()
    await stopped.store.migrate()
    for run_id in ("r1", "r2"):
        await stopped.store.transact(lambda tx, run_id=run_id: tx.send(RunQueued(run_id=run_id), series="a"))
    stopped.store.close()

    await start(cycles())
    runner = await start(Peer("runner", nats))
    await until(lambda: {each.run_id for each in runner.all(RunQueued)} == {"r1", "r2"})
