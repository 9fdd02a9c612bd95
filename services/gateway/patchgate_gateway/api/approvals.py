"""Tasks for coding agents, and the approvals that people decide."""

from typing import Annotated

from fastapi import Query

from patchgate_contracts.answers import CreatedTask
from patchgate_contracts.base import Page
from patchgate_contracts.steering import DecideApproval, ListApprovals
from patchgate_contracts.views import Approval, ApprovalKind, ApprovalState
from patchgate_gateway.api.guard import Call, guarded
from patchgate_gateway.api.parameters import Capitals, PageQuery
from patchgate_gateway.inputs import Consent, NewTask, Rejection

router = guarded("approvals")


class ApprovalFilter(PageQuery):
    issue_id: Capitals | None = None
    kind: ApprovalKind | None = None
    state: ApprovalState | None = None


@router.post("/tasks", status_code=201)
async def create_task(call: Call, new: NewTask) -> CreatedTask:
    """Nothing starts until the approval is given."""
    return await call.gateway.create_task(new, call.token.name)


@router.get("/approvals")
async def list_approvals(call: Call, wanted: Annotated[ApprovalFilter, Query()]) -> Page[Approval]:
    """Newest first."""
    return await call.ask(ListApprovals(**dict(wanted)))


@router.post("/approvals/{id}/approve")
async def approve(call: Call, id: str, consent: Consent) -> Approval:
    return await call.ask(
        DecideApproval(approval_id=id, approve=True, actor=call.token.name, **dict(consent))
    )


@router.post("/approvals/{id}/reject")
async def reject(call: Call, id: str, rejection: Rejection) -> Approval:
    return await call.ask(
        DecideApproval(approval_id=id, approve=False, actor=call.token.name, **dict(rejection))
    )
