"""One issue's actor, driven in the words of the people and services around it."""

from collections import Counter
from datetime import timedelta
from functools import partial
from itertools import count

from patchgate_contracts import hosts, publishing, runs, steering
from patchgate_contracts.facts import (
    Ci,
    CommentRef,
    IssueChanged,
    PersonsCommand,
    PersonsRemark,
    PersonsReview,
)
from patchgate_contracts.policy import Task
from patchgate_contracts.timers import IssueDue
from patchgate_cycles.core import actor, approvals, controls, deliveries, sessions, views
from patchgate_cycles.core import runs as reviewer_runs
from tests.cycles import samples
from tests.cycles.memory import Memory

ID = "WEB-1"
PROMPT = "Add discounts to the cart"
BRANCH = "agent/web-1-add-discounts"
RETRY, CONTINUE, REQUEST = "retry-review", "continue-with-human-review", "review"


class Story:
    """Verbs are about pull request `number`. The state goes through JSON after each one."""

    def __init__(self, kind="task", task=None, preapproved_by=None, **policy):
        self.memory, self.now, self.ids = Memory(), samples.START, count(1)
        self.record = samples.record(
            kind=kind, task=task, preapproved_by=preapproved_by, policy=samples.snapshot(**policy)
        )
        self.facts, self.number = {}, 1
        self.sent, self.timeline, self.work = [], [], None
        self.spans, self.by_author = [], Counter()
        self.memory.know(self.record)
        self.hear(IssueChanged(issue=self.record))

    def act(self, event):
        turn, answer = self.memory.act(ID, event, self.now)
        self.memory.reload(ID)
        self.sent += [message for message, _ in turn.messages] + turn.notices
        self.timeline += turn.timeline
        self.spans += [(span.name.split()[0], outcome) for span, _, outcome in turn.spans_ended]
        self.by_author.update(turn.tally_by_author)
        return answer

    def hear(self, message):
        self.act(lambda turn: actor.receive(turn, message))
        return self

    def wait(self, seconds):
        end = self.now + timedelta(seconds=seconds)
        while (due := actor.next_due(self.memory.issues[ID])) and due <= end:
            self.now = due
            self.hear(IssueDue(issue_id=ID))
        self.now = end
        return self

    # What people see.

    @property
    def issue(self):
        return views.issue_view(self.memory.issues[ID], self.now, paused=False)

    @property
    def status(self):
        return self.issue.status

    @property
    def pr(self):
        return next(pr for pr in self.issue.pull_requests if pr.number == self.number)

    @property
    def cycle(self):
        return self.pr.cycle.state, self.pr.cycle.attempts_used

    @property
    def findings(self):
        pr = self.memory.issues[ID].pull_requests[self.number]
        return {each.id: each.state for each in views.round_view(pr, self.memory.reports.get).findings}

    @property
    def gate(self):
        gate = [each for each in self.all(publishing.ShowGate) if each.number == self.number][-1]
        assert gate.head == self.pr.head
        return (
            "action_if_required" if gate.only_if_required and gate.state == "action_required" else gate.state
        )

    @property
    def runs_queued(self):
        return len(self.all(runs.RunQueued))

    def all(self, kind):
        return [message for message in self.sent if isinstance(message, kind)]

    def noted(self, what):
        return [item for item in self.timeline if item.type == what]

    # GitHub.

    def happens(self, **changes):
        """Changes the pull request on GitHub, and returns the news without delivering it."""
        before = self.facts.get(self.number) or samples.facts(number=self.number)
        self.facts[self.number] = before.model_copy(update=changes | {"serial": next(self.ids)})
        return IssueChanged(issue=self.record, facts=self.facts[self.number])

    def change(self, **changes):
        return self.hear(self.happens(**changes))

    def open(self, number=1, ci="passed", **changes):
        self.number = number
        return self.change(ci=Ci(state=ci), **changes)

    def push(self, commit, ci="passed"):
        return self.change(head=samples.head(commit), ci=Ci(state=ci))

    def ci(self, state, **details):
        return self.change(ci=Ci(state=state, **details))

    def person(self, state, author="ann", commit=None):
        """A review by a person. No state dismisses theirs."""
        facts = self.facts[self.number]
        reviews = [each for each in facts.reviews if each.author != author]
        if state:
            sha = samples.sha(commit) if commit else facts.head.sha
            reviews.append(PersonsReview(id=next(self.ids), author=author, state=state, sha=sha))
        return self.change(reviews=reviews)

    def comment(self, command, **fields):
        """Returns the refusal, if there is one."""
        said = {"facts": self.facts[self.number], "comment": CommentRef(id=next(self.ids))} | fields
        self.hear(
            IssueChanged(issue=self.record, command=PersonsCommand(command=command, actor="ann", **said))
        )
        return self.all(publishing.AnswerCommand)[-1].refusal

    def remark(self, body, remark_id="r1"):
        said = PersonsRemark(facts=self.facts[self.number], id=remark_id, author="ann", body=body)
        return self.hear(IssueChanged(issue=self.record, remark=said))

    # The runner and the publisher.

    def claim(self):
        return self.act(partial(reviewer_runs.claim, run_id=self.pr.round.run_id, claim_id="claim"))

    def finish(self, verdict="approved", run=None, **fields):
        run = run or self.claim()
        report = samples.report(run.head, verdict, **fields)
        return self.hear(runs.RunFinished(issue_id=ID, run_id=run.id, report=report))

    def crash(self):
        return self.hear(runs.RunFailed(issue_id=ID, run_id=self.claim().id, reason="The sandbox crashed."))

    def outage(self, at="model", **fields):
        about = {"issue_id": ID, "run_id": self.claim().id}
        return self.hear(runs.RunHandedBack(outage=at, cause="It answered 502.", **about, **fields))

    def until_queued(self):
        """Waits until a runner is woken, and returns how long that took."""
        began, queued = self.now, self.runs_queued
        while self.runs_queued == queued:
            self.wait((actor.next_due(self.memory.issues[ID]) - self.now).total_seconds())
        return (self.now - began).total_seconds()

    def answer(self, kind=publishing.ReviewPosted, **fields):
        post = self.all(publishing.PostReview)[-1]
        return self.hear(kind(issue_id=ID, round_id=post.round_id, post=post.post, review_id=1, **fields))

    def refuse(self):
        return self.answer(
            publishing.PostRefused, reason="Raise Pull requests to Read & write.", permission=True
        )

    def review(self, verdict="approved", **fields):
        return self.finish(verdict, **fields).answer()

    # People, through the API.

    def steer(self, action):
        self.act(lambda turn: controls.steer(turn, turn.issue.pull_requests[self.number], action, "ann"))
        return self

    def retry_from_thread(self):
        return self.act(
            lambda turn: controls.retry_failed_round(turn, turn.issue.pull_requests[self.number], "ann")
        )

    def loop(self, **switches):
        self.act(
            partial(approvals.set_loop, request=steering.SetReviewLoop(issue_id=ID, actor="ann", **switches))
        )
        return self

    def cards(self, kind):
        return [card.state for card in self.memory.approvals.values() if card.kind == kind]

    def decide(self, approve=True, **fields):
        card = list(self.memory.approvals.values())[-1]
        said = {"approval_id": card.id, "approve": approve, "input_hash": card.input_hash} | fields
        self.act(partial(approvals.decide, request=steering.DecideApproval(actor="ann", **said), stored=card))
        return self

    def reply(self, text="Try again."):
        self.act(partial(deliveries.reply, text=text, actor="ann"))
        return self

    def start_fresh(self):
        self.act(partial(sessions.start_fresh, actor="ann"))
        return self

    # Hosts.

    def take_work(self, host="laptop", **offer):
        work = self.act(partial(sessions.claim, request=samples.claim_by(host, **offer)))
        self.work = work or self.work
        return work

    def end_work(self, outcome="pushed", commit="a", host="laptop", session_id="s1"):
        result = hosts.WorkResult(
            outcome=outcome, sha=samples.sha(commit), session_id=session_id, summary="Said"
        )
        request = hosts.FinishWork(host_id=f"id-of-{host}", run_id=self.work.run_id, result=result)
        self.act(partial(sessions.finish, request=request))
        return self

    def host_becomes(self, **changes):
        news = sessions.HostNews(**{"id": "id-of-laptop", "agent": "claude-code", "model": "opus"} | changes)
        self.act(partial(sessions.take_host_news, host=news))
        return self

    def agent_pushes(self, commit, ci="passed"):
        assert self.take_work()
        return self.end_work(commit=commit).push(commit, ci)


def task(create_pull_request=True, **policy):
    return Story(task=Task(prompt=PROMPT, create_pull_request=create_pull_request), **policy)


def published(session_id="s1", **policy):
    """A task whose agent has opened its pull request."""
    story = task(**policy).decide()
    story.take_work()
    return story.end_work(session_id=session_id).open(branch=BRANCH)
