"""Tags, submodules and LFS files through the publisher, and a mirror that heals. Mock GitHub, as an App."""

import pytest

from patchgate_testkit import model as scripts
from patchgate_testkit.github.git import Pin
from tests.support.stack import FILES

LFS = {".gitattributes": "*.bin filter=lfs\n"}


@pytest.fixture(scope="module")
def stack_options():
    return {"app": True}


def linking(**submodules):
    """Each path's address and repository, as files to commit."""
    sections = (
        f'[submodule "{path}"]\npath = {path}\nurl = {url}\n' for path, (url, _) in submodules.items()
    )
    pins = {path: Pin(repo.branches["main"]) for path, (_, repo) in submodules.items()}
    return {".gitmodules": "".join(sections), **pins}


def model_runs(stack, command):
    stack.model.script(scripts.shell(command), lambda asked: scripts.review(summary=asked.tool_results[0]))


def mirror_of(stack, project):
    if not hasattr(stack.deployment, "data"):
        pytest.skip("The runner's cache is in a container.")
    return stack.deployment.data / f"cache/{project.repo.id}"


async def test_a_workspace_has_tags_nested_submodules_and_lfs_files_each_fetched_once(stack):
    inner = stack.github.create_repository("others/inner", private=False)
    inner.commit("main", {**LFS, "deep.bin": inner.store_in_lfs(b"deep-")})
    outer = stack.repository({"name": "outer-", **linking(inner=(inner.clone_url, inner))})
    repo = stack.repository({**FILES, **LFS, **linking(lib=(f"../{outer.name}.git", outer))})
    base = repo.commit(
        "main", {"data.bin": repo.store_in_lfs(b"large-"), "lost.bin": inner.store_in_lfs(b"?")}
    )
    repo.git.set_ref("refs/tags/v1.0", base)
    project = await stack.add_project(repo)
    model_runs(stack, "cat lib/name lib/inner/deep.bin data.bin; git describe --tags --abbrev=0 --dirty")

    first = await project.open().next_review()
    repo.git.run("tag", "-d", "v1.0")
    repo.git.set_ref("refs/tags/v0.9", base)
    repo.commit("main", {"more": ""})
    stack.github.calls.clear()
    second = await project.open().next_review()

    assert "outer-deep-large-v1.0" in first.body and "outer-deep-large-v0.9" in second.body
    assert "lacks the LFS file lost.bin" in first.body and "git lfs push" in first.body
    assert not [
        call for call in stack.github.calls if call.path.startswith((f"/{outer.full_name}.", "/others"))
    ]
    assert not [call for call in stack.github.calls if call.path.startswith("/lfs-storage")]


async def test_a_pull_request_can_point_a_submodule_only_at_a_public_repository(stack):
    secret, library = stack.repository({"name": "SECRET"}), stack.repository({"name": "library-"})
    public = stack.github.create_repository("others/public", {"name": "public-"}, private=False)
    at_secret = (secret.clone_url, secret)
    at_library = (library.clone_url, library)
    project = await stack.project({**FILES, **linking(kept=at_library, moved=at_library)})
    # The base branch vouches for the library, but not for what a later commit of it names.
    library.commit("main", linking(nested=at_secret))
    model_runs(stack, "cat kept/name open/name moved/name added/name kept/nested/name")
    change = linking(kept=at_library, moved=at_secret, added=at_secret, open=(public.clone_url, public))

    body = (await project.open(change).next_review()).body

    assert "library-public-" in body and "SECRET" not in body
    assert "lacks the submodules added, kept/nested, moved. The base branch does not name" in body
    assert not [call for call in stack.github.calls if call.path.startswith(f"/{secret.full_name}.git")]


async def test_a_base_branch_that_anyone_could_push_names_no_private_repository(stack):
    secret, library = stack.repository({"name": "SECRET"}), stack.repository({"name": "library-"})
    at_library = (library.clone_url, library)
    project = await stack.project({**FILES, **linking(kept=at_library)})
    for branch in ("stacked", "release"):
        project.repo.commit(branch, linking(kept=at_library, added=(secret.clone_url, secret)))
    project.repo.require_checks("build", branch="release")
    model_runs(stack, "cat kept/name added/name")

    unprotected = (await project.open(base="stacked").next_review()).body
    protected = (await project.open(base="release").next_review()).body

    assert "library-" in unprotected and "SECRET" not in unprotected
    assert "lacks the submodule added" in unprotected
    assert "library-SECRET" in protected


def _cut_short(path):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])


async def test_a_damaged_mirror_is_rebuilt_by_the_run_that_finds_it(stack):
    # Enough objects for git to keep them as a pack.
    project = await stack.project({**FILES, **{f"data/{n}": str(n) for n in range(120)}})
    model_runs(stack, "cat data/119")
    await project.open().next_review()

    def latest():
        return max(
            mirror_of(stack, project).glob("*.git"), key=lambda each: (each / "filled").stat().st_mtime
        )

    async def lose_an_object():
        project.repo.commit("main", {"loose": "An object of its own"})
        await project.open().next_review()
        blob = project.repo.git.ask("rev-parse", "main:loose")
        (latest() / "objects" / blob[:2] / blob[2:]).unlink()

    async def cut_the_pack():
        _cut_short(next(latest().glob("objects/pack/*.pack")))

    async def spoil_the_refs():
        for ref in latest().glob("refs/recent/*/*"):
            ref.write_text("1" * 40 + "\n")

    for damage in (lose_an_object, cut_the_pack, spoil_the_refs):
        await damage()
        damaged, pr = latest(), project.open()
        review = await pr.next_review()

        assert review.state == "APPROVED" and "119" in review.body, damage
        assert latest() != damaged, damage
        assert [each["type"] for each in await pr.timeline()].count("review_started") == 1


async def test_a_web_page_from_git_is_waited_out(stack):
    project = await stack.project()
    fault = stack.github.faults.fail("GET", "/info/refs", "web_page", times=None)
    pr = project.open()

    await pr.reaches(reason="GitHub is unavailable")
    fault.clear()

    assert (await pr.next_review()).state == "APPROVED"
    assert "review_failed" not in [each["type"] for each in await pr.timeline()]
