"""Stored JSON has a version, and is never read with a part of it dropped."""

import pytest

from patchgate_contracts.base import Value
from patchgate_contracts.stored import Format, Unreadable
from patchgate_cycles.formats import ISSUE
from patchgate_publisher.formats import TASKS
from patchgate_publisher.wiring import DOERS
from tests.cycles.story import ID, Story


class Cart(Value):
    cents: int = 0


def rename(cart):
    cart["euros"] = cart.pop("total")


def to_cents(cart):
    cart["cents"] = cart.pop("euros") * 100


CART = Format(Cart, rename, to_cents)


@pytest.mark.parametrize(
    "text",
    [
        '{"total":2}',
        '{"version":1,"data":{"total":2}}',
        '{"version":2,"data":{"euros":2}}',
        CART.dump(Cart(cents=200)),
    ],
)
def test_each_version_gets_the_upgrades_that_it_lacks(text):
    assert CART.load(text) == Cart(cents=200)


def test_a_document_from_a_newer_release_is_refused():
    with pytest.raises(Unreadable, match="version 4"):
        CART.load('{"version":4,"data":{"cents":1}}')


@pytest.mark.parametrize("field", ["rounds_posted", "attempts_used", "max_attempts", "failing"])
def test_a_field_that_was_renamed_without_an_upgrade_is_refused_at_any_depth(field):
    stored = ISSUE.dump(Story().open().review("changes_requested").memory.issues[ID])
    with pytest.raises(Unreadable, match="old_name"):
        ISSUE.load(stored.replace(f'"{field}"', '"old_name"'))


def test_every_kind_of_job_has_a_format():
    assert TASKS.keys() == {kind.__name__ for kind in DOERS}
