"""Reads TRX, the report of `dotnet test`."""

import re
from xml.etree.ElementTree import Element, ParseError

from patchgate_runner.core.results import Case, CaseId, Recorded, Results
from patchgate_runner.formats import Unreadable, xml_tree

_STATES: dict[str, Recorded] = {
    "Passed": "passed",
    **dict.fromkeys(("Failed", "Error", "Timeout", "Aborted"), "failed"),
}
_ABORTED = re.compile(r"test run was aborted|Testhost process .{0,300}exited with error", re.IGNORECASE)


def read(content: bytes) -> Results:
    try:
        root = xml_tree.parse(content)
    except (ValueError, LookupError, ParseError) as error:
        raise Unreadable(f"is not valid TRX ({error})") from None
    methods = {test.get("id"): test.find("{*}TestMethod") for test in root.iterfind(".//{*}UnitTest")}
    results = Results(sessions=1)
    # Tests run side by side, and namesakes must be numbered alike in every run.
    for result in sorted(root.iterfind("{*}Results/{*}UnitTestResult"), key=lambda e: e.get("testId", "")):
        results.add(_identity(result, methods.get(result.get("testId"))), _case(result))
    if _ABORTED.search("\n".join(each.text or "" for each in root.iterfind(".//{*}RunInfo/{*}Text"))):
        results.cut_short = "was aborted in the middle of its run"
    return results


def _identity(result: Element, method: Element | None) -> CaseId:
    known = {} if method is None else method.attrib
    suite = known.get("className", "").partition(",")[0]
    # One assembly is tested once for each framework, which names its folder.
    unit = "/".join(re.split(r"[\\/]", known.get("codeBase", ""))[-2:])
    return CaseId(unit, "", suite, result.get("testName", "").removeprefix(f"{suite}.")[:500] or "(unnamed)")


def _case(result: Element) -> Case:
    text = "\n".join(part.text or "" for part in result.iterfind(".//{*}ErrorInfo/*"))
    # As `file:line`, which is how a failure's place is found.
    text = re.sub(r"(?<=\w):line (?=\d)", ":", text)
    return Case(_STATES.get(result.get("outcome", ""), "skipped"), text.strip())
