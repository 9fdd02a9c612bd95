"""Models of GitHub, and of the publisher as its contracts describe it."""

from dataclasses import dataclass, field

from patchgate_contracts import publishing
from patchgate_contracts.facts import Ci, Head, PullRequestFacts

CI = {state: Ci(state=state, open_ended=True) for state in ("none", "pending", "passed", "failed")}


@dataclass
class Pull:
    number: int
    branch: str
    head: Head
    fork: bool = False
    draft: bool = False
    state: str = "open"
    title: str = "A change"
    reviews: dict = field(default_factory=dict)
    earlier_heads: list = field(default_factory=list)

    @property
    def ready(self):
        return self.state == "open" and not self.draft


@dataclass
class OurReview:
    order: publishing.PostReview
    dismissed: bool = False

    @property
    def verdict(self):
        return self.order.report.verdict if self.order.mode == "gate" else "commented"


class GitHub:
    def __init__(self, world):
        self.world, self.pulls, self.ci, self.our_reviews = world, {}, {}, {}
        self.permitted = True

    def commit(self):
        """A new commit, whose CI may pass, fail, hang or never start."""
        world, sha = self.world, f"{next(self.world.ids):07}".ljust(40, "0")
        self.ci[sha] = world.random.choice(("passed", "passed", "passed", "pending", "pending", "none"))
        if self.ci[sha] == "pending" and not world.fault():
            end = world.random.choice(("passed", "passed", "failed"))
            world.later(world.random.random() * 30, self.set_ci, sha, end)
        return sha

    def open(self, branch, sha, **fields):
        pull = Pull(len(self.pulls) + 1, branch, Head(sha=sha, base="main"), **fields)
        self.pulls[pull.number] = pull
        self.changed(pull)
        return pull

    def move(self, pull, head):
        pull.earlier_heads.append(pull.head)
        pull.head = head
        self.changed(pull)

    def set_ci(self, sha, state):
        self.ci[sha] = state
        for pull in self.pulls.values():
            if pull.head.sha == sha:
                self.changed(pull)

    def changed(self, pull):
        """Sends a webhook, which may be lost."""
        self.world.say("GitHub has", pull, "with CI", self.ci[pull.head.sha])
        if not self.world.fault():
            self.world.later(self.world.latency(), self.world.publisher.look, pull)


class Publisher:
    def __init__(self, world):
        self.world, self.github = world, world.github
        self.gates, self.answers, self.cancelled = {}, {}, set()

    def read(self, pull):
        for review in self.github.our_reviews.values():
            if review.order.number == pull.number and review.verdict == "approved":
                review.dismissed |= review.order.head != pull.head
        return PullRequestFacts(
            project="WEB",
            number=pull.number,
            serial=next(self.world.ids),
            head=pull.head,
            state=pull.state,
            draft=pull.draft,
            fork=pull.fork,
            branch=pull.branch,
            title=pull.title,
            ci=CI[self.github.ci[pull.head.sha]],
            reviews=list(pull.reviews.values()),
        )

    def look(self, pull):
        self.world.send(self.read(pull))

    def reconcile(self):
        for pull in self.github.pulls.values():
            self.look(pull)

    def receive(self, order):
        match order:
            case publishing.PostReview():
                self._check_head(order)
            case publishing.CancelPost():
                self.cancelled.add(order.round_id)
                self._dismiss([order.round_id])
            case publishing.WithdrawRequestedChanges():
                self._dismiss(order.round_ids)
            case publishing.ShowGate():
                self.gates[order.number] = max(order, self.gates.get(order.number, order), key=_rank)
            case publishing.OpenPullRequest():
                self._open(order)
            case publishing.MergePullRequest():
                self._merge(order)

    def _check_head(self, order):
        pull, key = self.github.pulls[order.number], (order.round_id, order.post)
        if key in self.answers:
            return
        self.answers[key] = None
        if order.round_id in self.cancelled or pull.head != order.head or not pull.ready:
            self._answer(order, publishing.PostStale)
            self.look(pull)
        elif not self.github.permitted:
            self._answer(order, publishing.PostRefused, reason="403", permission=True)
        else:
            # A push can land between the reading of the head and the post.
            self.world.later(self.world.latency(), self._post, order, pull)

    def _post(self, order, pull):
        # The real publisher would find its marker. This one relies on never being asked twice.
        assert order.round_id not in self.github.our_reviews, "A round got a second review."
        self.github.our_reviews[order.round_id] = OurReview(order, dismissed=order.round_id in self.cancelled)
        self._answer(order, publishing.ReviewPosted, review_id=next(self.world.ids))
        if pull.head != order.head:
            self.look(pull)

    def _answer(self, order, kind, **fields):
        answer = kind(issue_id=order.issue_id, round_id=order.round_id, post=order.post, **fields)
        self.answers[order.round_id, order.post] = answer
        self.world.send(answer)

    def _dismiss(self, round_ids):
        for round_id in self.github.our_reviews.keys() & set(round_ids):
            self.github.our_reviews[round_id].dismissed = True

    def _open(self, order):
        pull = next((each for each in self.github.pulls.values() if each.branch == order.branch), None)
        pull = pull or self.github.open(order.branch, self.github.commit())
        self.world.send(
            publishing.PullRequestOpened(issue_id=order.issue_id, branch=order.branch, number=pull.number)
        )

    def _merge(self, order):
        pull, refusal = self.github.pulls[order.number], "It has moved."
        if pull.ready and pull.head == order.head:
            pull.state, refusal = "merged", None
            self.github.changed(pull)
        self.world.send(
            publishing.MergeFinished(issue_id=order.issue_id, approval_id=order.approval_id, refusal=refusal)
        )


def _rank(gate):
    return gate.issue_id is not None, gate.serial
