"""What is detected for Node, the JVM, Ruby, PHP, .NET and CMake, and how their tools' reports are read."""

import json

import pytest

from patchgate_runner.core.results import CaseId
from patchgate_runner.ecosystems import detection
from patchgate_runner.formats import Unreadable, compilers, jest, trx
from tests.reviewer.test_detection import detected, projects, workflow

JAVA = {"core/src/test/java/ATest.java": ""}
TEST_SDK = '<PackageReference Include="Microsoft.NET.Test.Sdk" />'


def package(folder="", **keys):
    return {f"{folder}package.json": json.dumps({"scripts": {"test": "jest"}} | keys)}


@pytest.mark.parametrize(
    ("files", "setup", "run"),
    [
        (package() | {"pnpm-lock.yaml": ""}, "corepack enable", "pnpm test"),
        (package(packageManager="yarn@4.1.0"), "yarn install", "yarn test"),
        (package() | {"bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"),
        (package(main="dist/a.js", scripts={"build": "tsc", "test": "jest"}), "", "npm run build\nnpm test"),
        (JAVA | {"pom.xml": "<module>core</module>", "core/pom.xml": ""}, "mvn -B test", "mvn -B test"),
        (JAVA | {"pom.xml": "", "mvnw": ""} | workflow("./mvnw verify"), "sh mvnw", "sh mvnw -B verify"),
        (
            JAVA | {"settings.gradle.kts": 'include(":core")', "core/build.gradle.kts": "", "gradlew": ""},
            "--init-script",
            "sh gradlew test --continue",
        ),
        ({"Gemfile": "", "spec/a_spec.rb": ""}, "bundle install", "bundle exec rspec"),
        ({"Gemfile": "", "Rakefile": "Rake::TestTask", "test/a_test.rb": ""}, "", "bundle exec rake test"),
        (
            {"composer.json": '{"require-dev": {"phpunit/phpunit": "^11"}}', "phpunit.xml.dist": ""}
            | workflow("vendor/bin/phpunit --exclude-group slow"),
            "composer install",
            "vendor/bin/phpunit --exclude-group slow",
        ),
        (
            {"Shop.sln": "", "src/Shop/Shop.csproj": "", "test/Shop.Tests/Shop.Tests.csproj": TEST_SDK},
            "dotnet restore Shop.sln",
            "dotnet test Shop.sln --no-restore",
        ),
        (
            {"CMakeLists.txt": 'option(SHOP_TESTS "" OFF)\noption(SHOP_CUDA_TEST "" OFF)\ninclude(CTest)'},
            "-DSHOP_TESTS=ON",
            "cmake -S . -B cmake-build -DSHOP_TESTS=ON -DFETCH",
        ),
    ],
)
def test_each_kind_of_project_gets_one_check_and_its_setup(files, setup, run):
    found = detected(files)

    [check] = found.checks
    assert check.run.startswith(run) and setup in "\n".join(found.setup)


@pytest.mark.parametrize("manifest", ["pom.xml", "build.gradle", "Gemfile", "A.csproj", "CMakeLists.txt"])
def test_a_manifest_without_tests_is_no_project(manifest):
    assert projects({manifest: "", "composer.json": "{}"}) == []


def test_ci_gives_node_its_version_services_variables_and_build():
    job = "    env: {TZ: UTC}\n    services: {cache: {image: redis}}\n"
    steps = ("{uses: actions/setup-node@v4, with: {node-version: 24.x}}", "npm run build", "npm test")
    found = detected(package(scripts={"build": "tsc", "test": "vitest"}) | workflow(*steps, job=job))

    assert (found.image, found.services, found.env) == ("node:24", ["redis"], {"TZ": "UTC"})
    assert found.checks[0].run == "npm run build\nnpm test"


@pytest.mark.parametrize(
    ("root", "manager"),
    [
        ({"package.json": '{"workspaces": ["packages/*"]}'}, "npm"),
        ({"package.json": "{}", "pnpm-workspace.yaml": "packages:\n  - 'packages/*'\n"}, "pnpm"),
    ],
)
def test_a_workspaces_member_is_installed_at_the_root_and_after_what_it_needs_is_built(root, manager):
    files = root | package("packages/other/") | package("packages/app/", dependencies={"money": "*"})
    files |= package(
        "packages/money/", name="money", main="dist/a.js", scripts={"build": "tsc", "test": "jest"}
    )
    files |= {"packages/app/a.test.js": ""} | workflow(f"{manager} --workspaces test")
    affected = detection.affected(projects(files), ["packages/money/a.ts"])
    check = detected(files).checks[0]

    assert [each.folder for each in affected] == [check.cwd, "packages/money"]
    assert check.setup[-1].endswith(f"(cd ../.. && {manager} install)")
    assert check.run == f"(cd ../money && {manager} run build)\n{manager} test"


@pytest.mark.parametrize(
    ("pattern", "printed", "place"),
    [
        (compilers.JVM, "[ERROR] /src/A.java:[5,18] no", "/src/A.java:5"),
        (compilers.JVM, "/src/A.java:5: error: no", "/src/A.java:5"),
        (compilers.JVM, "e: file:///src/A.kt:5:18 no", "/src/A.kt:5"),
        (compilers.DOTNET, "/src/A.cs(5,18): error no [/src/A.csproj]", "/src/A.cs:5"),
        (compilers.C, "/src/a.cc:5:18: error: no", "/src/a.cc:5"),
        (compilers.PHP, "PHP Parse error:  no in /src/a.php on line 5", "/src/a.php:5"),
    ],
)
def test_a_compilers_error_is_given_once_with_its_place(pattern, printed, place):
    warnings = "[WARNING] /src/A.java:[1,1] old\n/src/A.java:1: warning: old\n/src/a.cc:1:1: warning: old"

    assert compilers.errors(f"{warnings}\n{printed}\n{printed}\n", pattern) == f"{place}: error: no"


def test_vitests_report_names_each_test_and_a_file_that_did_not_load():
    tests = [
        {"ancestorTitles": ["", "cart"], "title": "adds", "status": "failed", "failureMessages": ["not 5"]},
        {"ancestorTitles": [], "title": "later", "status": "todo", "failureMessages": None},
    ]
    files = [
        {"name": "/src/a.test.ts", "status": "failed", "message": "", "assertionResults": tests},
        {"name": "/src/b.test.ts", "status": "failed", "message": "SyntaxError", "assertionResults": []},
    ]
    cases = jest.read(json.dumps({"testResults": files}).encode()).cases

    assert {str(test): (case.state, case.text) for test, case in cases.items()} == {
        "a.test.ts::cart::adds": ("failed", "not 5"),
        "a.test.ts::later": ("skipped", ""),
        "b.test.ts": ("failed", "SyntaxError"),
    }


def test_trx_names_each_test_by_its_framework_and_class_and_says_if_the_run_was_aborted():
    results = trx.read(b"""<TestRun xmlns="urn:trx"><Results>
        <UnitTestResult testId="1" testName="Shop.Cart.Adds(a: 2)" outcome="Failed"><Output><ErrorInfo>
          <Message>Not 5</Message><StackTrace>in /src/Cart.cs:line 7</StackTrace></ErrorInfo></Output>
        </UnitTestResult><UnitTestResult testId="2" testName="Later" outcome="NotExecuted" /></Results>
      <TestDefinitions><UnitTest id="1">
        <TestMethod codeBase="/src/bin/Debug/net8.0/Tests.dll" className="Shop.Cart" /></UnitTest>
      </TestDefinitions><RunInfo><Text>The active test run was aborted.</Text></RunInfo></TestRun>""")

    failed = results.cases[CaseId("net8.0/Tests.dll", "", "Shop.Cart", "Adds(a: 2)")]
    assert (failed.state, failed.text) == ("failed", "Not 5\nin /src/Cart.cs:7")
    assert results.having("skipped") == [CaseId(name="Later")] and "aborted" in results.cut_short


@pytest.mark.parametrize("read", [jest.read, trx.read])
def test_a_report_that_is_cut_off_is_not_read_as_an_empty_one(read):
    with pytest.raises(Unreadable):
        read(b'{"testResults": [')


def test_a_database_that_compose_starts_is_named_as_in_the_committed_env_file():
    variables = "POSTGRES_DB: '${DB:?Not set}', POSTGRES_USER: '${WHO:-shop}', POSTGRES_PASSWORD: $PASSWORD"
    files = {
        "compose.yml": f"services: {{db: {{image: postgres, environment: {{{variables}}}}}}}",
        ".env": 'DB="orders"\nPASSWORD=hunter2\n',
    }
    found = detected(package() | files | workflow("docker compose up -d db", "npm test"))

    assert (found.services, found.env) == (["postgres"], {"POSTGRES_DB": "orders", "POSTGRES_USER": "shop"})
