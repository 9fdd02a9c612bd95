"""How states, times and amounts read on a page."""

import json
import re
from datetime import UTC, date, datetime

from markupsafe import Markup, escape

# The colour and the icon of each state. Colour is never the only sign.
_LOOKS = {
    ("good", "check"): ("approved", "passed", "finished", "done", "online"),
    ("good", "pull"): ("open",),
    ("busy", "merge"): ("merged",),
    ("busy", "spin"): ("running", "posting"),
    ("busy", "half"): ("in_progress", "reviewing", "active", "started"),
    ("warn", "back"): ("changes_requested",),
    ("warn", "clock"): ("testing", "pending"),
    ("warn", "alert"): ("medium", "unusable", "held"),
    ("bad", "cross"): ("tests_failed", "failed", "banned"),
    ("bad", "alert"): ("high", "exhausted"),
    ("plain", "clock"): ("queued",),
    ("plain", "dashed"): ("todo", "draft", "none"),
    ("plain", "open"): ("ready_for_review", "commented"),
}
_LOOK = {state: look for look, states in _LOOKS.items() for state in states}
_OTHER_LOOK = ("plain", "minus")
_LABELS = {
    "todo": "To do",
    "tests_failed": "CI failed",
    "testing": "Waiting for CI",
    "irrelevant": "Dismissed",
    "proven": "Reproduced high",
    "approval_approved": "Approval given",
    "approval_rejected": "Approval refused",
    "review_changes_requested": "Changes requested",
    "review_fix_delivered": "Findings sent to the agent",
    "review_exhausted": "Attempts exhausted",
}
_UNITS = (("year", 31_536_000), ("month", 2_592_000), ("day", 86_400), ("hour", 3600), ("min", 60))
_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def tone(state: str) -> str:
    return _LOOK.get(state, _OTHER_LOOK)[0]


def symbol(state: str) -> str:
    return _LOOK.get(state, _OTHER_LOOK)[1]


def label(name: str) -> str:
    words = _LABELS.get(name) or re.sub(r"\bci\b", "CI", name.replace("_", " "))
    return words[:1].upper() + words[1:]


def coded(text: str) -> Markup:
    """Sets `this` in the code font. Everything, that included, stays text."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def uncoloured(log: str) -> str:
    return _TERMINAL_CODE.sub("", log)


def exactly(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def number(count: float) -> str:
    return f"{count:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 0.95:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 9.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min"), (0 if hours else rest, "s"))
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount)


def relative(at: datetime, now: datetime | None = None) -> str:
    ahead = (at - (now or datetime.now(UTC))).total_seconds()
    for unit, size in _UNITS:
        if count := int(abs(ahead) // size):
            span = f"{count} min" if unit == "min" else counted(count, unit)
            return f"in {span}" if ahead > 0 else f"{span} ago"
    return "just now"


def exact(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def day(on: date) -> str:
    return f"{on.day} {on:%b}"


def is_web_address(url: str | None) -> bool:
    """Addresses come from the bus and from settings, and a `javascript:` one must not become a link."""
    return (url or "").lower().startswith(("https://", "http://"))


FILTERS = (
    *(tone, symbol, label, coded, uncoloured, exactly),
    *(number, counted, money, duration, relative, exact, day),
)
