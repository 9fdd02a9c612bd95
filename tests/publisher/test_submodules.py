"""Which repositories a project's submodules may be read from (mock GitHub)."""

import pytest

from patchgate_contracts.base import Refused
from patchgate_contracts.runs import GrantSource
from patchgate_publisher.core.addresses import repository_at
from tests.publisher.test_source import ADVERTISE, call


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://forge.test/acme/lib.git", "acme/lib"),
        ("https://me@Forge.test/acme/lib.js/", "acme/lib.js"),
        ("git@forge.test:acme/lib.git", "acme/lib"),
        ("ssh://git@forge.test:22/acme/lib", "acme/lib"),
        ("../lib.git", "acme/lib"),
        ("../../others/outer.git/../inner", "others/inner"),
        ("https://other.test/acme/lib", None),
        ("https://forge.test@other.test/acme/lib", None),
        ("https://forge.test/acme/lib/issues?x=1", None),
        ("https://forge.test/acme/...git", None),
        ("file:///acme/lib", None),
        ("/acme/lib", None),
        ("./inside", None),
    ],
)
def test_an_address_names_a_repository_only_on_the_projects_own_forge(address, name):
    assert repository_at(address, "acme/web", "https://forge.test/acme/web.git") == name


@pytest.mark.parametrize("app", [False, True])
async def test_a_private_submodule_needs_the_base_branchs_word_and_our_access(world, app):
    installation = world.use_app().installation if app else None
    web = await world.begin()
    library, closed = world.repository("acme/library"), world.repository("acme/closed")
    if installation:
        installation.select(closed, False)
    else:
        closed.add_collaborator(world.github.login, "none")

    async def grant(address, may_be_private):
        request = GrantSource(project="WEB", submodule=address, may_be_private=may_be_private)
        return await world.runner.bus.ask(request)

    source = await grant("../library", True)
    assert (await call(source.url + ADVERTISE, source.ticket)).status_code == 200
    for other in (web, closed):
        url = source.url.replace(f"/{library.id}.git", f"/{other.id}.git")
        assert (await call(url + ADVERTISE, source.ticket)).status_code == 403
    with pytest.raises(Refused, match="may not read acme/closed"):
        await grant("../closed", True)
    for address in ("../library", "../nothing"):
        with pytest.raises(Refused, match="The base branch does not name that repository"):
            await grant(address, False)
