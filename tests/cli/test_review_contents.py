"""Tags, submodules and LFS files in `patchgate review`, which takes them from the user's own clone."""

import hashlib
import json

import pytest

from tests.cli.test_review_command import everything_in, patchgate
from tests.reviewer.repository import Repository, configuration
from tests.support.docker import offline_image

LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


@pytest.fixture(autouse=True)
def own_data(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHGATE_DATA_DIR", str(tmp_path / "data"))


def pointer(content):
    oid = hashlib.sha256(content).hexdigest()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"


def store(git_dir, content):
    oid = hashlib.sha256(content).hexdigest()
    (folder := git_dir / "lfs/objects" / oid[:2] / oid[2:4]).mkdir(parents=True)
    (folder / oid).write_bytes(content)


def submodule(repository, *arguments):
    repository.git("-c", "protocol.file.allow=always", "submodule", *map(str, arguments))


def start_work(repository):
    repository.commit({})
    repository.git("branch", "-f", "main")


def reviewed(repository):
    result = patchgate("review", repository.path, "--json", "--approve-on-checks")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("kind", ["bubblewrap", "docker"])
def test_a_checkout_has_tags_nested_submodules_and_lfs_files_and_is_clean(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("PATCHGATE_SANDBOX", kind)
    if kind == "docker":
        monkeypatch.setenv("PATCHGATE_SANDBOX_IMAGE", offline_image())
    inner = Repository(tmp_path / "inner", {**LFS, "deep.bin": pointer(b"deep")})
    outer = Repository(tmp_path / "outer", {"name": "outer"})
    submodule(outer, "add", inner.path, "inner")
    outer.commit({})
    check = """
        test "$(cat 'a lib/name' 'a lib/inner/deep.bin' data.bin)" = outerdeeplarge
        grep -q sha256 example.txt
        test "$(git describe --abbrev=0 --dirty) $(cat version)" = "v1.2 v1.2"
    """
    settings = (
        "setup = ['git describe --abbrev=0 --always >version']\n" + configuration(check)[".patchgate.toml"]
    )
    files = {"data.bin": pointer(b"large"), "example.txt": pointer(b"large"), ".patchgate.toml": settings}
    app = Repository(tmp_path, LFS | files)
    submodule(app, "add", outer.path, "a lib")
    submodule(app, "update", "--init", "--recursive")
    store(app.path / ".git", b"large")
    store(app.path / ".git/modules/a lib/modules/inner", b"deep")
    start_work(app)
    app.git("tag", "-am", "A release", "v1.2")
    app.commit({"notes": "A change.\n"})
    before = everything_in(app.path)

    report = reviewed(app)

    assert (report["verdict"], report["notes"]) == ("approved", [])
    assert everything_in(app.path) == before


def test_a_moved_pin_is_set_up_and_tested_at_each_pin(tmp_path):
    library = Repository(tmp_path / "library", {"answer": "42"})
    check = configuration('test "$(cat copied)" = 42')[".patchgate.toml"]
    app = Repository(tmp_path, {".patchgate.toml": f"setup = ['cp vendor/answer copied']\n{check}"})
    library.commit({"answer": "41"})
    submodule(app, "add", library.path, "vendor")
    app.git("-C", "vendor", "checkout", "-q", "origin/main")
    start_work(app)
    app.git("-C", "vendor", "checkout", "-q", "origin/work")

    report = reviewed(app)

    assert (report["verdict"], report["findings"][0]["proof"]) == ("changes_requested", "reproduced")


def test_what_the_clone_lacks_is_said_and_nothing_cached_outlives_the_lack(tmp_path):
    library = Repository(tmp_path / "library", {"answer": "42"})
    check = configuration('test "$(cat copied)" = 42large')[".patchgate.toml"]
    settings = f"setup = ['cat vendor/answer data.bin >copied; true']\n{check}"
    app = Repository(tmp_path, {**LFS, "data.bin": pointer(b"large"), ".patchgate.toml": settings})
    submodule(app, "add", library.path, "vendor")
    start_work(app)
    app.commit({"notes": "A change.\n"})
    submodule(app, "deinit", "vendor")
    (app.path / ".git/modules").rename(tmp_path / "modules")

    lacking = reviewed(app)
    (tmp_path / "modules").rename(app.path / ".git/modules")
    store(app.path / ".git", b"large")

    assert lacking["held"]
    assert any("submodule vendor" in note and "git submodule update" in note for note in lacking["notes"])
    assert any("LFS file data.bin" in note and "git lfs fetch" in note for note in lacking["notes"])
    whole = reviewed(app)
    assert (whole["verdict"], whole["notes"]) == ("approved", [])
