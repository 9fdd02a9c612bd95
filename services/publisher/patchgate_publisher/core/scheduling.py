"""Which waiting jobs start now, so that no repository or installation holds up another."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

SLOTS = 32
LANE_SLOTS = 12
PROJECT_SLOTS = 8
# Timed polls leave this many slots free, in their lane and in all, for whatever turns up.
KEPT_FROM_POLLS = 4
# Writes may run this far ahead of their pace. The last of that lead is kept for reviews and dismissals.
BURST = 5
RESERVE = 2


class Rank(IntEnum):
    URGENT = 0
    USUAL = 1
    PATIENT = 2
    POLL = 3


class Entry(NamedTuple):
    rank: int
    id: int
    project: str
    lane: int
    queue: str
    writes: bool

    @property
    def side(self) -> tuple[str, bool]:
        return self.project, self.writes

    @property
    def line(self) -> tuple[str, bool, bool]:
        return *self.side, self.rank == Rank.POLL


@dataclass
class Choice:
    jobs: list[Entry] = field(default_factory=list)
    paced_until: dict[int, float] = field(default_factory=dict)
    next_write_at: float | None = None


def choose(
    waiting: Sequence[Entry],
    running: Sequence[Entry],
    *,
    free: int,
    served: Mapping[str, float],
    paced_until: Mapping[int, float],
    write_s: float,
    now: float,
) -> Choice:
    """Projects take turns: the one with the fewest jobs running, then the one served longest ago.

    Within a project and a rank, reads and writes take turns, so no review waits for a backlog of reads.
    Timed polls come after all else, but each lane may always have one running.
    """
    choice, busy = Choice(), {job.queue for job in running}
    lanes, projects = Counter(job.lane for job in running), Counter(job.project for job in running)
    sides = Counter(job.side for job in running)
    polling = {job.lane for job in running if job.rank == Rank.POLL}
    lines: dict[tuple[str, bool, bool], deque[Entry]] = defaultdict(deque)
    for job in sorted(waiting):
        lines[job.line].append(job)

    def turn(job: Entry) -> tuple[float, ...]:
        precedence = 0 if job.rank != Rank.POLL else 1 if job.lane in polling else -1
        return (
            precedence,
            projects[job.project],
            served.get(job.project, 0),
            job.rank,
            sides[job.side],
            job.id,
        )

    while lines and len(choice.jobs) < free:
        line = min(lines.values(), key=lambda each: turn(each[0]))
        job = line.popleft()
        if not line:
            del lines[job.line]
        if job.queue in busy or lanes[job.lane] >= LANE_SLOTS or projects[job.project] >= PROJECT_SLOTS:
            continue
        if job.rank == Rank.POLL:
            spare = min(LANE_SLOTS - lanes[job.lane], free - len(choice.jobs))
            if job.lane in polling and spare <= KEPT_FROM_POLLS:
                continue
            polling.add(job.lane)
        if job.writes and write_s:
            paced = max(now, choice.paced_until.get(job.lane) or paced_until.get(job.lane, 0))
            ready_at = paced - write_s * (BURST - 1 - (RESERVE if job.rank == Rank.PATIENT else 0))
            if ready_at > now:
                choice.next_write_at = min(ready_at, choice.next_write_at or ready_at)
                continue
            choice.paced_until[job.lane] = paced + write_s
        choice.jobs.append(job)
        busy.add(job.queue)
        lanes[job.lane] += 1
        projects[job.project] += 1
        sides[job.side] += 1
    return choice
