"""Puts the cycles service together."""

from pathlib import Path

from patchgate_contracts import hosts as host_contract
from patchgate_contracts import people, steering
from patchgate_contracts.publishing import PermissionsAccepted
from patchgate_contracts.runs import ClaimRun, ClaimWorkAhead, LogChunk, RenewLease, RunHandedBack
from patchgate_contracts.timers import IssueDue
from patchgate_cycles import counts, queries, run_logs, scopes
from patchgate_cycles.core.actor import RECEIVERS
from patchgate_cycles.dispatch import Dispatch, set_paused
from patchgate_cycles.handlers import Handlers
from patchgate_cycles.hosts import Hosts, list_hosts
from patchgate_cycles.issues import Issues
from patchgate_cycles.settings import Settings
from patchgate_runtime.bus_admin import BusAdmin
from patchgate_runtime.stateful import HOUR_S, StatefulService

MIGRATIONS = Path(__file__).parent / "migrations" / "versions"


def build(settings: Settings) -> StatefulService:
    service = StatefulService("cycles", settings, migrations=MIGRATIONS)
    issues = Issues(settings.lease_s)
    handlers, dispatch, hosts = Handlers(issues), Dispatch(issues), Hosts(issues)
    BusAdmin(service)

    # Each try during an outage sends these and a log, so an inbox key for each would grow without end.
    recurring = (IssueDue, RunHandedBack)
    for kind in RECEIVERS:
        (service.on_every_copy if kind in recurring else service.on)(kind, handlers.receive)
    service.on_every_copy(LogChunk, run_logs.take_chunk)
    service.on(PermissionsAccepted, handlers.permissions_accepted)

    service.command(ClaimRun, dispatch.claim)
    service.command(ClaimWorkAhead, dispatch.claim_ahead)
    service.command(RenewLease, dispatch.renew)

    service.command(steering.ShowIssue, handlers.show_issue)
    service.command(steering.Steer, handlers.steer)
    service.command(steering.CancelTask, handlers.cancel_task)
    service.command(steering.ReplyToAgent, handlers.reply_to_agent)
    service.command(steering.StartFreshSession, handlers.start_fresh_session)
    service.command(steering.RetryRound, handlers.retry_round)
    service.command(steering.SetReviewLoop, handlers.set_review_loop)
    service.command(steering.TriageFinding, handlers.triage_finding)
    service.command(steering.DecideApproval, handlers.decide_approval)
    service.command(steering.SetPaused, set_paused)
    service.command(steering.SetMonthlyCap, dispatch.set_cap)

    service.command(host_contract.ClaimWork, hosts.claim)
    service.command(host_contract.ReportProgress, hosts.report_progress)
    service.command(host_contract.FinishWork, hosts.finish)
    service.command(host_contract.BanHost, hosts.ban)
    service.command(host_contract.DeleteHost, hosts.delete)

    service.query(host_contract.ListHosts, list_hosts)
    service.query(steering.GetIssue, queries.get_issue)
    service.query(steering.ListIssues, queries.list_issues)
    service.query(steering.GetTimeline, queries.get_timeline)
    service.query(steering.ListRuns, queries.list_runs)
    service.query(steering.GetRound, queries.get_round)
    service.query(steering.ListApprovals, queries.list_approvals)
    service.query(steering.ReadLog, run_logs.read)
    service.query(steering.GetWorkspace, counts.workspace)
    service.query(people.FindFindingOwner, queries.find_finding_owner)
    service.query(people.FindSubject, scopes.find_subject)
    service.query(people.ListOwnWork, scopes.own_work)
    service.query(steering.GetInsights, counts.insights)

    service.repeat(lambda: issues.upgrade_open(service.store), every_s=24 * HOUR_S)
    service.repeat(lambda: run_logs.remove_old(service.store, settings.log_retention_days), every_s=HOUR_S)
    return service
