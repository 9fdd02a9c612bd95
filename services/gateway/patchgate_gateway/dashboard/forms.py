"""What a person typed into a form, and what is wrong with it."""

import re
import textwrap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from patchgate_contracts.answers import STATUS
from patchgate_contracts.base import Refused

M = TypeVar("M", bound=BaseModel)

MAX_FORM_BYTES = 1_000_000
# Starts the names of the hidden fields that say what a form held when it was opened.
WAS = "was:"


@dataclass
class Form:
    values: dict[str, str] = field(default_factory=dict)
    # By field. The empty name holds what concerns the whole form.
    errors: dict[str, str] = field(default_factory=dict)
    status: int = 200

    @classmethod
    def showing(cls, value: BaseModel) -> "Form":
        return cls({mark + name: _as_typed(each) for name, each in value for mark in ("", WAS)})

    def remembered(self, name: str) -> dict[str, str]:
        """The hidden field to send back with this one, if the form edits saved values."""
        return {key: self.values[key] for key in (WAS + name,) if key in self.values}

    def parsed(self, kind: type[M], *only: str) -> M:
        """Reads every field of `kind`, or only those named. An unticked box is not sent, so it is False."""
        values: dict[str, Any] = {}
        for name in only or kind.model_fields:
            declared, typed = kind.model_fields[name], self.values.get(name)
            if declared.annotation is bool:
                values[name] = bool(typed)
            elif typed is not None and isinstance(declared.default, list):
                values[name] = [line for line in typed.splitlines() if line.strip()]
            elif typed is not None:
                values[name] = typed.strip() or (None if declared.default is None else "")
        return kind.model_validate(values, strict=False)

    def changes(self, kind: type[M], saved: BaseModel, *, together: Collection[str] = ()) -> M:
        """Only what the person edited counts as given, since a form sends every field.

        An edit of what somebody else has changed since the form was opened is refused once. An edit of any
        field in `together` is one of them all.
        """
        now = Form.showing(saved)
        opened = Form({name: self.values.get(WAS + name, text) for name, text in now.values.items()})
        typed = self.parsed(kind).model_dump(exclude_unset=True)
        was, present = dict(opened.parsed(kind)), dict(now.parsed(kind))
        edited = {name for name, new in typed.items() if new != was[name]}
        if edited.intersection(together):
            edited |= typed.keys() & together
        # If the form is shown again, it is as though it had been opened now and the same edits made.
        self.values = now.values | {name: self.values.get(name, "") for name in edited}
        for name in edited:
            if present[name] not in (was[name], typed[name]):
                theirs = textwrap.shorten(now.values[name].replace("\n", ", "), 80, placeholder="…")
                change = f"changed this to “{theirs}”" if theirs else "emptied this"
                self.errors[name] = f"somebody else has {change} meanwhile. Save again to replace that."
        if self.errors:
            raise Refused("conflict", "Nothing was saved. The settings changed after you opened this page.")
        return kind.model_validate({name: typed[name] for name in edited})

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """Notes why the block failed, so that the form can be shown again as it was typed."""
        try:
            yield
        except ValidationError as error:
            self.status = STATUS["invalid"]
            for problem in error.errors():
                self._blame(str(problem["loc"][0]), _in_words(problem["input"], problem["msg"]))
        except Refused as refusal:
            self.status = STATUS[refusal.kind]
            # A refusal that concerns one field starts with its name.
            name = refusal.reason.partition(" ")[0].removesuffix(":")
            self.errors[name if name in self.values else ""] = refusal.reason.removeprefix(f"{name}: ")

    def _blame(self, name: str, reason: str) -> None:
        if name in self.values:
            self.errors[name] = reason
        else:
            self.errors[""] = f"{name}: {reason}"


async def read_form(request: Request) -> Form:
    if "transfer-encoding" in request.headers:
        raise Refused("invalid", "The form came without its length. Send it with a Content-Length.")
    if int(request.headers.get("content-length", 0)) > MAX_FORM_BYTES:
        raise Refused("invalid", f"The form is larger than {MAX_FORM_BYTES:,} bytes. Send less text.")
    try:
        sent = await request.form(max_files=0)
    except HTTPException as error:
        raise Refused("invalid", f"The form cannot be read. {error.detail}") from None
    # Browsers send every line end as CRLF.
    return Form({name: str(value).replace("\r\n", "\n") for name, value in sent.items()})


def _as_typed(value: object) -> str:
    if value is None or value is False:
        return ""
    if isinstance(value, list):
        return "\n".join(value)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    # As a browser will send it back.
    return re.sub("\r\n?", "\n", str(value))


def _in_words(typed: object, message: str) -> str:
    if typed == "":
        return "it is empty. Fill it in."
    cause = message.removeprefix("Value error, ").partition(", unable to parse")[0]
    return re.sub(r"^(Input|String) ", "it ", cause) + "."
