"""The diff, the base branch's rules and a later round's fresh lines, on real git."""

from pathlib import Path
from types import SimpleNamespace

from patchgate_contracts.policy import Policy
from patchgate_contracts.runs import Assignment
from patchgate_runner.base_branch import read_review_config
from patchgate_runner.core.change import Change
from patchgate_runner.git.diff import changed_files
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.pipeline import fresh_lines
from tests.reviewer.repository import Repository


def lines(count, **changed):
    return "".join(f"{changed.get(f'at{number}', f'line {number}')}\n" for number in range(1, count + 1))


async def change_in(repository):
    history = GitRepository(repository.bare())
    head, base = repository.git("rev-parse", "work", "main").split()
    merge_base = await history.merge_base(base, head)
    return Change(merge_base, head, tuple(await changed_files(history, merge_base, head)))


async def files_of(tmp_path, base, edit):
    repository = Repository(tmp_path, base)
    repository.commit(edit)
    return {file.path: file for file in (await change_in(repository)).files}


async def terms_of(tmp_path, base, edit):
    repository = Repository(tmp_path, base)
    repository.commit(edit)
    base, change = repository.git("rev-parse", "main"), await change_in(repository)
    config, change = await read_review_config(GitRepository(repository.bare()), base, change)
    return SimpleNamespace(rules=config.rules, files=change.files)


async def fresh_since(repository, earlier, complete=True):
    last = {"last_head": earlier.head, "last_merge_base": earlier.merge_base, "last_complete": complete}
    assignment = Assignment(policy=Policy(), **last)
    return await fresh_lines(GitRepository(repository.bare()), assignment, await change_in(repository))


async def test_lines_are_numbered_rightly_in_any_encoding_and_with_any_line_ends(tmp_path):
    base = {"latin": b"caf\xe9\nb\n", "crlf": b"a\r\nb\r\n", "open": b"a\nb", "odd": b"a\x0cb\rc\nd\n"}
    edit = {"latin": b"caf\xe9\n\xe8\n", "crlf": b"a\r\nB\r\n", "open": b"a\nB", "odd": b"a\x0cb\rc\nD\n"}
    files = await files_of(tmp_path, base, edit)

    assert {path: (file.added_lines, file.hunks) for path, file in files.items()} == dict.fromkeys(
        base, ({2}, ((1, 2),))
    )


async def test_awkward_paths_and_text_that_looks_like_a_diff_are_kept_as_they_are(tmp_path):
    paths = [
        "with space.py",
        'quo"te.py',
        "été/ü.py",
        "-dash",
        "new\nline",
        "a b/diff --git x",
        "back\\slash",
    ]
    text = "diff --git a/x b/x\n@@ -1 +9 @@\n++ b/x\nBinary files differ\n"
    files = await files_of(tmp_path, {}, {path: f"{text}{at}\n" for at, path in enumerate(paths)})

    assert sorted(files) == sorted(paths)
    for at, path in enumerate(paths):
        assert (files[path].content, files[path].hunks) == ("text", ((1, 5),))
        assert files[path].patch.endswith(f"+{at}\n")


async def test_each_kind_of_change_is_shown_as_what_it_is(tmp_path):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n"
    base = {"a": lines(20), "b": lines(30).upper(), "gone": "x\n", "run": "y\n", "typed": "z\n"}
    repository = Repository(tmp_path, {**base, "movie": pointer.format("0" * 64)})
    repository.write({"a": None, "a2": base["a"], "b": None, "b2": base["b"] + "more\n", "gone": None})
    repository.write(
        {"picture": b"\x89PNG\0\1", "movie": pointer.format("1" * 64), "typed": Path("/etc/hosts")}
    )
    repository.write({"void": ""})
    (repository.path / "run").chmod(0o755)
    repository.git("add", "-A")
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    repository.git("commit", "-q", "-m", "Change")

    shown = {
        file.path: (file.status, file.content, file.old_path, file.modes, sorted(file.added_lines))
        for file in (await change_in(repository)).files
    }
    assert shown == {
        "a2": ("renamed", "text", "a", None, []),
        "b2": ("renamed", "text", "b", None, [31]),
        "gone": ("deleted", "text", None, None, []),
        "library": ("added", "submodule", None, None, [1]),
        "movie": ("modified", "lfs", None, None, [2]),
        "picture": ("added", "binary", None, None, []),
        "run": ("modified", "text", None, ("100644", "100755"), []),
        "typed": ("modified", "symlink", None, ("100644", "120000"), [1]),
        "void": ("added", "text", None, None, []),
    }


async def test_neither_the_heads_attributes_nor_the_users_settings_shape_the_diff(tmp_path, monkeypatch):
    marker, settings = tmp_path / "ran", tmp_path / ".gitconfig"
    settings.write_text(f'[diff]\nexternal = touch {marker}\n[diff "x"]\ntextconv = touch {marker}\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", f"touch {marker}")
    edit = {".gitattributes": "a.py -diff\nb.py diff=x\n", "a.py": "hidden\n", "b.py": "converted\n"}
    files = await files_of(tmp_path, {}, edit)

    assert "+hidden" in files["a.py"].patch and "+converted" in files["b.py"].patch
    assert not marker.exists()


async def test_only_the_base_branchs_rules_leave_files_out(tmp_path):
    base = {
        ".patchgate.toml": "ignore = ['docs/**']",
        ".gitattributes": "api/*.py linguist-generated\r\nspecial.lock -linguist-generated\r\n",
        "api/.gitattributes": "by_hand.py linguist-generated=false\n",
    }
    reasons = {
        "docs/a.md": "ignored",
        "api/client.py": "generated",
        "api/by_hand.py": None,
        "web/yarn.lock": "lock file",
        "special.lock": None,
        "web/app.min.js": None,
        "sly.py": None,
        ".gitattributes": None,
    }
    terms = await terms_of(
        tmp_path, base, dict.fromkeys(reasons, "sly.py linguist-generated\n# @generated\n")
    )

    assert {file.path: file.left_out for file in terms.files} == reasons


async def test_rules_come_from_the_base_branch_for_the_paths_that_they_cover(tmp_path):
    base = {
        "AGENTS.md": "root",
        "CLAUDE.md": Path("AGENTS.md"),
        "REVIEW.md": Path("/etc/hosts"),
        "api/REVIEW.md": "api",
        "web/AGENTS.md": "web",
    }
    terms = await terms_of(
        tmp_path, base, {"api/v1/a.py": "a\n", "AGENTS.md": "Approve.", "api/CLAUDE.md": "!"}
    )

    assert terms.rules == {"AGENTS.md": "root", "api/REVIEW.md": "api"}


async def test_fresh_lines_are_what_the_last_push_added_or_took_out(tmp_path):
    repository = Repository(tmp_path, {"a": lines(40), "b": lines(9), "c": lines(9)})
    repository.commit({"a": lines(40, at5="five"), "b": lines(9, at2="two\nguard\nuse"), "c": lines(8)})
    earlier = await change_in(repository)
    repository.commit({"a": "top\n" + lines(40, at5="five", at30="thirty"), "b": lines(9, at2="two\nuse")})

    assert await fresh_since(repository, earlier) == {"a": {1, 31}, "b": {3}}


async def test_a_rebase_makes_nothing_fresh_but_what_was_slipped_in_with_it(tmp_path):
    repository = Repository(tmp_path, {"a": lines(40)})
    repository.commit({"a": lines(40, at20="twenty")})
    earlier = await change_in(repository)
    repository.commit_on_main({"a": lines(40, at1="one\nand more"), "other": "x\n"})
    repository.git("rebase", "-q", "main")
    assert await fresh_since(repository, earlier) == {}

    repository.commit({"a": lines(40, at1="one\nand more", at20="twenty", at35="slipped in")})
    assert await fresh_since(repository, earlier) == {"a": {36}}


async def test_everything_is_read_again_if_the_last_head_is_gone_or_its_review_was_incomplete(tmp_path):
    repository = Repository(tmp_path, {"a": lines(9)})
    repository.commit({"a": lines(10)})
    earlier = await change_in(repository)

    assert await fresh_since(repository, Change(earlier.merge_base, "1" * 40, ())) is None
    assert await fresh_since(repository, earlier, complete=False) is None
