"""What a review does not have to do again, and what it must."""

import asyncio
import re
import tarfile
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from patchgate_runner.core.checks import CheckRun, CheckSpec
from patchgate_runner.core.stage import StageResult
from patchgate_runner.execution.baseline import Baseline
from patchgate_runner.execution.executor import Target
from patchgate_runner.execution.setup.cache import prune_caches
from patchgate_runner.pipeline import STAGES
from patchgate_runner.sandbox.lanes import Lanes
from tests.reviewer.repository import (
    BROKEN_PRICES,
    PRICES,
    SHOP,
    TESTS,
    Repository,
    configuration,
    outcome,
    review_of,
)
from tests.reviewer.test_runners import GO, RUST
from tests.reviewer.toolchains import needs
from tests.support.waiting import until

COMMENTED = {"prices.py": f"{PRICES}# Sums.\n"}


def reuses(repository, what):
    said, repository.log[:] = repository.log[:], []
    return any(line.startswith(f"Reusing {what}") for line in said)


async def test_a_second_review_of_the_same_work_runs_nothing_and_says_the_same(tmp_path):
    shop = Repository(tmp_path, SHOP)
    shop.commit({"prices.py": BROKEN_PRICES})
    first = await shop.review()
    assert not reuses(shop, "what an earlier review")

    second = await shop.review()
    assert not [line for line in shop.log if line.startswith("Running")]
    assert (second.verdict, second.findings, second.steps) == (
        "changes_requested",
        first.findings,
        first.steps,
    )

    shop.commit(COMMENTED)
    assert outcome(await shop.review()) == "approved"


async def test_a_review_that_lacked_something_is_done_again(tmp_path):
    shop = Repository(tmp_path, {**SHOP, ".patchgate.toml": "[[checks]]\nname = 't'\nrun = 'no-such-tool'"})
    shop.commit(COMMENTED)

    assert [outcome(await shop.review()) for _ in range(2)] == ["held", "held"]
    assert not reuses(shop, "")


@pytest.mark.parametrize("first_limit_s", [1200, 600], ids=["the same time", "less time"])
async def test_a_review_that_has_hardly_waited_takes_nothing_unfinished_from_another(
    tmp_path, monkeypatch, first_limit_s
):
    begun, second = [], asyncio.Event()

    async def unlucky_at_first(context):
        begun.append(context)
        if begun[1:]:
            return StageResult()
        await second.wait()
        return StageResult(lacks=["a program"])

    monkeypatch.setitem(STAGES, "unlucky", unlucky_at_first)
    shop = Repository(tmp_path, SHOP)
    shop.commit(COMMENTED)
    reviews = [asyncio.create_task(shop.review(run_timeout_s=first_limit_s))]
    await until(lambda: begun, "the first review")
    reviews.append(asyncio.create_task(shop.review()))
    await until(lambda: sum(line.startswith("Reviewing") for line in shop.log) == 2, "the second review")
    second.set()
    await asyncio.gather(*reviews)

    assert len(begun) == 2


async def test_a_review_is_done_again_when_a_tag_at_its_head_has_gone(tmp_path):
    release = {
        "version": "v1",
        **configuration('test "$(git describe --tags --abbrev=0)" = "$(cat version)"'),
    }
    shop = Repository(tmp_path, release)
    shop.git("tag", "v1")
    shop.commit({"version": "v2"})
    shop.git("tag", "v2")
    assert outcome(await shop.review()) == "approved"

    shop.git("tag", "-d", "v2")
    assert outcome(await shop.review()) == "changes_requested"


@needs("cargo")
async def test_a_feature_that_did_not_compile_is_tested_again_once_it_is_mended(tmp_path):
    feature = '#[cfg(feature = "extra")]\n#[test]\nfn extra() {\n    assert_eq!(total(1, 1), SUM);\n}\n'
    manifest = f"{RUST.base['Cargo.toml']}\n[features]\nextra = []\n"
    shop = Repository(tmp_path, RUST.base | {"Cargo.toml": manifest, RUST.code_path: RUST.code + feature})
    shop.commit_on_main({".patchgate.toml": None})
    shop.git("reset", "-q", "--hard", "main")
    shop.commit({"README.md": "A shop.\n"})
    assert outcome(await shop.review()) == "approved"

    shop.commit_on_main({RUST.code_path: RUST.code + feature.replace("SUM", "2")})
    shop.git("reset", "-q", "--hard", "main")
    shop.commit({RUST.code_path: RUST.code + feature.replace("SUM", "3")})
    assert outcome(await shop.review()) == "changes_requested"


async def test_a_review_is_done_again_once_setups_result_has_gone(tmp_path):
    repository = Repository(
        tmp_path, {".patchgate.toml": "setup = ['touch made']\n[[checks]]\nname = 'a'\nrun = 'true'"}
    )
    repository.commit({"notes.txt": "More"})
    await repository.review()
    prune_caches(repository.cache, max_bytes=0)
    await repository.review()

    assert not any("Reusing what" in line for line in repository.log)


async def test_a_failure_of_the_merge_base_that_names_nothing_is_not_kept(tmp_path):
    repository = Repository(tmp_path, configuration("false"))
    for text in ("One", "Two"):
        repository.commit({"notes.txt": text})
        await repository.review()

    assert not any("Reusing the results" in line for line in repository.log)


@pytest.mark.parametrize(
    "check",
    [
        "import os\n\nos.rename('deps', 'moved')\n",
        "import os\n\ntry:\n    os.rename('deps', 'moved')\nexcept OSError:\n    exit('No luck')\n",
    ],
)
async def test_a_check_may_rename_a_large_folder_that_setup_made(tmp_path, check):
    setup = "setup = ['mkdir deps && head -c 9M /dev/zero >deps/large']\n"
    config = {".patchgate.toml": setup + configuration("python3 check.py")[".patchgate.toml"]}

    assert outcome(await review_of(tmp_path, config | {"check.py": ""}, {"check.py": check})) == "approved"


async def test_a_merged_head_is_not_run_again_as_the_next_merge_base(tmp_path):
    shop = Repository(tmp_path, SHOP)
    shop.commit(COMMENTED)
    await shop.review()
    assert not reuses(shop, "the results at the merge base")

    shop.commit_on_main(COMMENTED)  # As a squash merge does: the same files, and another commit.
    shop.git("reset", "-q", "--hard", "main")
    shop.commit({"prices.py": BROKEN_PRICES})

    assert outcome(await shop.review()) == "changes_requested"
    assert reuses(shop, "the results at the merge base")


@pytest.mark.parametrize(
    "project",
    [pytest.param(GO, id="go", marks=needs("go")), pytest.param(RUST, id="rust", marks=needs("cargo"))],
)
async def test_a_kept_build_never_stands_in_for_the_code_under_review(tmp_path, project):
    shop = Repository(tmp_path, project.base)
    shop.commit(project.broken)
    assert outcome(await shop.review()) == "changes_requested"
    assert list(shop.cache.glob("setup/*/*.tar"))

    shop.commit({project.code_path: f"{project.code}// Sums.\n"})
    assert outcome(await shop.review()) == "approved"


@needs("cargo")
async def test_a_kept_build_does_not_gather_the_compilers_cache_of_every_release(tmp_path):
    shop = Repository(tmp_path, RUST.base)
    for version in range(2, 4):
        shop.commit_on_main(
            {"Cargo.toml": re.sub('version = ".*"', f'version = "{version}.0.0"', RUST.base["Cargo.toml"])}
        )
        shop.git("reset", "-q", "--hard", "main")
        shop.commit({RUST.code_path: f"{RUST.code}// Sums.\n"})
        await shop.review()

    def cached_crates(path):
        with tarfile.open(path) as archive:
            return sum(name.endswith("/incremental", 0, name.rfind("/")) for name in archive.getnames())

    first, second = filter(None, map(cached_crates, shop.cache.glob("setup/*/*.tar")))
    assert first == second


async def test_a_new_test_that_hangs_on_the_old_code_does_not_use_up_the_review(tmp_path):
    halves = "\n\ndef halvings(n):\n    while n != 1:\n        n //= 2\n    return n\n"
    test = "\n    def test_zero(self):\n        self.assertEqual(prices.halvings(0), 0)\n"
    base = {**SHOP, "prices.py": PRICES + halves}
    change = {"prices.py": PRICES + halves.replace("!= 1", "> 1"), "tests/test_prices.py": TESTS + test}

    report = await review_of(tmp_path, base, change, run_timeout_s=200)

    assert (outcome(report), report.complete) == ("approved", True)


async def test_every_review_gets_one_run_and_more_only_while_there_is_room():
    lanes, running, ends = Lanes(2), [], {}

    async def run(name):
        async with lanes.turn(name[0]):
            running.append(name)
            await ends.setdefault(name, asyncio.Event()).wait()
            running.remove(name)

    async def settled():
        for _ in range(5):
            await asyncio.sleep(0)  # Only lets the other tasks go on.
        return sorted(running)

    tasks = [asyncio.create_task(run(name)) for name in ("a1", "a2", "a3", "b1", "b2")]
    assert await settled() == ["a1", "a2", "b1"]
    ends["a1"].set()
    assert await settled() == ["a2", "b1"]
    tasks[2].cancel()
    ends["a2"].set()
    assert await settled() == ["b1", "b2"]
    for task in tasks:
        task.cancel()


VENDORED = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    '[dependencies]\ntax = "1"\n',
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n[source.here]\ndirectory = "vendor"\n',
    "vendor/tax/Cargo.toml": '[package]\nname = "tax"\nversion = "1.0.0"\n',
    "vendor/tax/.cargo-checksum.json": '{"files": {}}',
    "vendor/tax/src/lib.rs": "pub fn rate() -> u8 { 20 }\n",
    "src/lib.rs": "#[test]\nfn rate() { assert_eq!(tax::rate(), 20); }\n",
    **configuration("cargo test --offline"),
}
WITH_C = {
    "go.mod": "module shop\ngo 1.16\n",
    "include/tax.h": "#define RATE 20\n",
    "tax.go": 'package shop\n\n// #include "include/tax.h"\nimport "C"\n\nconst rate = C.RATE\n',
    "tax_test.go": 'package shop\n\nimport "testing"\n\n'
    "func TestRate(t *testing.T) {\n\tif rate != 20 {\n\t\tt.Fail()\n\t}\n}\n",
    **configuration("go test -vet=off ./..."),
}


@pytest.mark.parametrize(
    ("base", "path"),
    [
        pytest.param(VENDORED, "vendor/tax/src/lib.rs", id="vendored", marks=needs("cargo")),
        pytest.param(WITH_C, "include/tax.h", id="cgo", marks=[needs("go"), needs("gcc")]),
    ],
)
async def test_a_kept_build_hides_no_edit_that_the_compiler_would_overlook(tmp_path, base, path):
    report = await review_of(tmp_path, base, {path: base[path].replace("20", "21")})

    assert outcome(report) == "changes_requested"


async def test_a_loosened_test_is_not_excused_by_failing_alone_on_the_old_code(tmp_path):
    test = "import prices\n\n\ndef test_total():\n    assert prices.total(prices.BASKET) == 3\n"
    base = {
        "prices.py": PRICES,
        "test_basket.py": "import prices\n\nprices.BASKET = []\n\n\n"
        "def test_fill():\n    prices.BASKET += [1, 2]\n",
        "test_total.py": test,
        **configuration("pytest"),
    }
    change = {
        "prices.py": PRICES.replace("sum(prices)", "sum(prices) + 1"),
        "test_total.py": test.replace("== 3", ">= 3"),
    }

    report = await review_of(tmp_path, base, change)

    assert (outcome(report), [each.source for each in report.findings]) == ("changes_requested", ["audit"])


@pytest.mark.parametrize(
    ("body", "speaks"),
    [
        ("self.skipTest('Not here')", True),
        ("'_patchgate_marks' in __import__('sys').modules and self.skipTest('Measured')", False),
    ],
    ids=["always", "only while measured"],
)
async def test_a_head_with_a_new_skip_speaks_for_the_next_merge_base_only_if_it_recurs(
    tmp_path, body, speaks
):
    skipping = {
        "prices.py": PRICES.replace("sum(prices)", "sum(prices, 0)"),
        "tests/test_prices.py": f"{TESTS}\n    def test_more(self):\n        {body}\n",
    }
    shop = Repository(tmp_path, SHOP)
    shop.commit(skipping)
    await shop.review()
    shop.commit_on_main(skipping)
    shop.git("reset", "-q", "--hard", "main")
    shop.commit({"README.md": "A shop.\n"})

    assert outcome(await shop.review()) == "approved"
    assert reuses(shop, "the results at the merge base") == speaks


async def test_a_block_for_a_program_that_may_since_have_been_installed_is_not_remembered(tmp_path):
    shop = Repository(tmp_path, {"check.sh": "true\n", **configuration("sh check.sh || exit 1")})
    shop.commit({"check.sh": "no-such-tool\n"})

    assert [outcome(await shop.review()) for _ in range(2)] == ["changes_requested"] * 2
    assert not reuses(shop, "what an earlier review")


async def test_a_review_whose_lane_is_busy_keeps_no_other_from_the_merge_base(tmp_path):
    lanes, checks = Lanes(1), [CheckSpec("tests", "true")]

    def baseline_of(review):
        async def execute(*_, **__):
            async with lanes.turn(review):
                return {"tests": CheckRun(output=review)}

        workbench = SimpleNamespace(environment=AsyncMock(return_value=""), turn=lambda: lanes.turn(review))
        site = SimpleNamespace(cache_dir=tmp_path, repository=AsyncMock(**{"git.return_value": b""}), log=str)
        executor = SimpleNamespace(workbench=workbench, execute=execute)
        return asyncio.create_task(Baseline(site, executor, Target("base", ""), checks).runs())

    async with lanes.turn("hanging"):
        waiting, other = baseline_of("hanging"), baseline_of("other")
        assert (await asyncio.wait_for(other, 10))["tests"].output == "other"
    assert (await waiting)["tests"].output == "other"
