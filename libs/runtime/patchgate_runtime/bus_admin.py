"""Dead letters and backlogs, answered by the one service that may manage the bus."""

from contextlib import suppress

import nats.errors
from nats.js.errors import NotFoundError

from patchgate_contracts.base import Done, Page, Refused
from patchgate_contracts.operations import (
    Backlog,
    DeadLetter,
    DiscardDeadLetter,
    GetBacklog,
    ListDeadLetters,
    ReplayDeadLetter,
)
from patchgate_runtime.errors import Outage
from patchgate_runtime.service import Service
from patchgate_runtime.topology import CONSUMERS, DEAD_LETTERS, STREAM

PREVIEW_CHARS = 500


class BusAdmin:
    def __init__(self, service: Service) -> None:
        self._bus = service.bus
        service.answer(ListDeadLetters, self._list)
        service.answer(ReplayDeadLetter, self._replay)
        service.answer(DiscardDeadLetter, self._discard)
        service.answer(GetBacklog, self._backlog)

    async def _list(self, request: ListDeadLetters) -> Page[DeadLetter]:
        last, letters = request.position(0), list[DeadLetter]()
        while len(letters) < request.limit and (letter := await self._from(last + 1)):
            letters.append(letter.model_copy(update={"body": letter.body[:PREVIEW_CHARS]}))
            last = letter.id
        return Page(items=letters, next=str(last) if await self._from(last + 1) else None)

    async def _replay(self, request: ReplayDeadLetter) -> Done:
        letter = await self._get(request.letter_id)
        key = f"replay-{letter.id}@{letter.at.isoformat()}"
        await self._bus.store(letter.subject, letter.body.encode(), key, None)
        await self._bus.jetstream.delete_msg(DEAD_LETTERS, letter.id)
        return Done()

    async def _discard(self, request: DiscardDeadLetter) -> Done:
        await self._bus.jetstream.delete_msg(DEAD_LETTERS, (await self._get(request.letter_id)).id)
        return Done()

    async def _backlog(self, _: GetBacklog) -> Backlog:
        jetstream = self._bus.jetstream
        try:
            consumers = {name: await jetstream.consumer_info(STREAM, name) for name in CONSUMERS}
            dead = (await jetstream.stream_info(DEAD_LETTERS)).state.messages
        except (TimeoutError, nats.errors.Error) as error:
            raise Outage("JetStream is not answering.") from error
        waiting = {name: (c.num_pending or 0) + (c.num_ack_pending or 0) for name, c in consumers.items()}
        return Backlog(waiting=waiting, dead_letters=dead)

    async def _get(self, letter_id: int) -> DeadLetter:
        letter = await self._from(letter_id)
        if letter is None or letter.id != letter_id:
            raise Refused("not_found", f"There is no dead letter {letter_id}. List them to see their ids.")
        return letter

    async def _from(self, sequence: int) -> DeadLetter | None:
        jetstream = self._bus.jetstream
        state = (await jetstream.stream_info(DEAD_LETTERS)).state
        for each in range(max(sequence, state.first_seq, 1), state.last_seq + 1):
            with suppress(NotFoundError):
                raw = await jetstream.get_msg(DEAD_LETTERS, each)
                return DeadLetter.model_validate_json(raw.data or b"").model_copy(update={"id": each})
        return None
