"""The job table. Callers hold the publisher's lock."""

import uuid
from dataclasses import dataclass
from typing import Any

from patchgate_publisher import formats
from patchgate_publisher.core.scheduling import PROJECT_SLOTS, Choice, Entry, choose
from patchgate_publisher.jobs.kinds import Coalescing, Reconcile, Task
from patchgate_publisher.tables import Repository
from patchgate_runtime import telemetry
from patchgate_runtime.tables import plain_sql
from patchgate_runtime.transaction import Transaction

_INSERT = plain_sql(
    "INSERT INTO job (project, queue, kind, payload, rank, writes, due_at, lease_until, tries, traceparent) "
    "VALUES (:project, :queue, :kind, :payload, :rank, :writes, :due_at, 0, 0, :traceparent) RETURNING id"
)
_UNCLAIMED = plain_sql(
    "SELECT id, payload, due_at FROM job WHERE queue = :queue AND kind = :kind AND lease IS NULL"
)
_MERGE = plain_sql("UPDATE job SET payload = :payload, rank = :rank, due_at = :due_at WHERE id = :id")
# The first few of each project, reads apart from writes, so that paced writes hide no read.
_WAITING = plain_sql(f"""
    SELECT rank, id, project, lane, queue, writes, paced_until FROM (
        SELECT job.rank, job.id, job.project, repository.installation_id AS lane, job.queue, job.writes,
            lane.paced_until,
            row_number() OVER (PARTITION BY job.project, job.writes ORDER BY job.rank, job.id) AS place
        FROM job
        JOIN repository ON repository.project = job.project
        LEFT JOIN lane ON lane.installation_id = repository.installation_id
        WHERE job.due_at <= :now
            AND (repository.reachable OR job.kind = '{Reconcile.__name__}')
            AND coalesce(lane.blocked_until, 0) <= :now
            AND job.queue NOT IN (SELECT queue FROM job WHERE lease_until > :now)
    ) AS ranked WHERE place <= {PROJECT_SLOTS}
""")
_RUNNING = plain_sql(
    "SELECT rank, job.id, job.project, installation_id, queue, writes FROM job "
    "JOIN repository ON repository.project = job.project WHERE lease_until > :now"
)
_CLAIM = plain_sql(
    "UPDATE job SET lease = :lease, lease_until = :until, tries = tries + 1 WHERE id = :id "
    "RETURNING kind, payload, tries, traceparent"
)
_RENEW = plain_sql(
    "UPDATE job SET lease_until = :until WHERE id = :id AND lease = :lease AND lease_until > :now"
)
_DELETE = plain_sql("DELETE FROM job WHERE id = :id AND lease = :lease AND lease_until > :now")
_POSTPONE = plain_sql(
    "UPDATE job SET lease = NULL, lease_until = 0, due_at = :due_at WHERE id = :id AND lease = :lease"
)
_ADD_LANE = plain_sql(
    "INSERT INTO lane (installation_id, blocked_until, paced_until) "
    "VALUES (:lane, 0, 0) ON CONFLICT DO NOTHING"
)
_PACE = plain_sql("UPDATE lane SET paced_until = :until WHERE installation_id = :lane")
_CHARGE = plain_sql("UPDATE lane SET paced_until = paced_until + :seconds WHERE installation_id = :lane")
_BLOCK = plain_sql(
    "UPDATE lane SET blocked_until = :until WHERE installation_id = :lane AND blocked_until < :until"
)


@dataclass(frozen=True)
class Claim:
    id: int
    lease: str
    kind: str
    payload: str
    tries: int
    traceparent: str | None
    repository: Repository


def put(tx: Transaction, project: str, task: Task, delay_s: float = 0) -> int:
    """Returns the id of the job that will do the task."""
    stored = formats.TASKS[type(task).__name__]
    job = {
        "project": project,
        "queue": f"{project}/{task.queue}",
        "kind": type(task).__name__,
        "due_at": tx.now.timestamp() + delay_s if delay_s else 0,
    }
    if isinstance(task, Coalescing) and (waiting := _run(tx, _UNCLAIMED, **job).first()):
        task = stored.load(waiting.payload).merged(task)
        merged = {"payload": stored.dump(task), "due_at": min(waiting.due_at, job["due_at"])}
        _run(tx, _MERGE, id=waiting.id, rank=int(task.rank), **merged)
        return int(waiting.id)
    job |= {"payload": stored.dump(task), "rank": int(task.rank), "writes": task.writes}
    traceparent = None if isinstance(task, Reconcile) else telemetry.traceparent()
    return int(_run(tx, _INSERT, traceparent=traceparent, **job).scalar_one())


def select_jobs(tx: Transaction, free: int, served: dict[str, float], write_s: float) -> Choice:
    rows = _run(tx, _WAITING).all() if free > 0 else []
    if not rows:
        return Choice()
    choice = choose(
        [Entry(*row[:-1]) for row in rows],
        [Entry(*row) for row in _run(tx, _RUNNING)],
        free=free,
        served=served,
        paced_until={row.lane: row.paced_until or 0 for row in rows},
        write_s=write_s,
        now=tx.now.timestamp(),
    )
    for lane, until in choice.paced_until.items():
        _run(tx, _ADD_LANE, lane=lane)
        _run(tx, _PACE, lane=lane, until=until)
    return choice


def claim(tx: Transaction, job: Entry, lease_s: float) -> Claim:
    lease = uuid.uuid4().hex
    row = _run(tx, _CLAIM, id=job.id, lease=lease, until=tx.now.timestamp() + lease_s).one()
    repository = tx.session.get_one(Repository, job.project)
    return Claim(job.id, lease, row.kind, row.payload, row.tries, row.traceparent, repository)


def renew(tx: Transaction, held: Claim, lease_s: float) -> bool:
    """False once the lease has run out, since another job of its queue may have run."""
    return bool(_run(tx, _RENEW, id=held.id, lease=held.lease, until=tx.now.timestamp() + lease_s).rowcount)


def finish(tx: Transaction, held: Claim) -> bool:
    return bool(_run(tx, _DELETE, id=held.id, lease=held.lease).rowcount)


def postpone(tx: Transaction, held: Claim, delay_s: float) -> None:
    _run(tx, _POSTPONE, id=held.id, lease=held.lease, due_at=tx.now.timestamp() + delay_s)


def charge(tx: Transaction, lane: int, seconds: float) -> None:
    """Corrects the pace for a job that made more or fewer writes than the one it was charged."""
    _run(tx, _CHARGE, lane=lane, seconds=seconds)


def block(tx: Transaction, lane: int, wait_s: float) -> None:
    _run(tx, _ADD_LANE, lane=lane)
    _run(tx, _BLOCK, lane=lane, until=tx.now.timestamp() + wait_s)


def _run(tx: Transaction, statement: Any, **values: object) -> Any:
    return tx.session.exec(statement, params={"now": tx.now.timestamp(), **values})
