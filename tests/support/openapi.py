"""Checks mock GitHub's call log, requests and answers, against GitHub's own OpenAPI description.

assert OpenApi(github_fixtures).problems(github.calls) == []
"""

import json
from functools import cache

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

REPO = "/repos/{owner}/{repo}"

# The known gaps in the description, which is an excerpt.
# 1. It has no operation for these. A call that is neither described nor listed here is a problem.
UNDESCRIBED = {
    ("POST", REPO + "/pulls"),
    ("POST", "/graphql"),
    ("GET", "/app/hook/config"),
    ("GET", REPO + "/actions/runs"),
    ("GET", REPO + "/check-runs/{check_run_id}"),
    ("GET", REPO + "/contents/{path}"),
    ("GET", REPO + "/issues/{issue_number}"),
    ("GET", REPO + "/issues/comments"),
    ("GET", REPO + "/issues/comments/{comment_id}"),
    ("GET", REPO + "/pulls/comments"),
    ("GET", REPO + "/pulls/comments/{comment_id}"),
    ("PATCH", REPO + "/pulls/comments/{comment_id}"),
    ("POST", REPO + "/pulls/comments/{comment_id}/reactions"),
    ("GET", REPO + "/pulls/{pull_number}/commits"),
    # Git, and the pages that a browser visits.
    ("GET", "/{owner}/{repo}/info/refs"),
    ("POST", "/{owner}/{repo}/git-upload-pack"),
    ("POST", "/{owner}/{repo}/git-receive-pack"),
    ("POST", "/settings/apps/new"),
    ("POST", "/organizations/{org}/settings/apps/new"),
}
# 2. It forbids the null `head.repo` of a pull request whose fork is gone.
NULLABLE_HEAD = ("pull-request", "pull-request-simple")
# 3. It omits most redirects and errors. Those need only be in the general form of an error.
ANY_ERROR = {"allOf": [{"$ref": "#/components/schemas/basic-error"}, {"required": ["message"]}]}

# 4. It wants an installation's account to be a user and an enterprise at once. Here it is either.


class OpenApi:
    def __init__(self, fixtures):
        self._description = _load(fixtures / "github-openapi.json")
        self.operations = {
            (method.upper(), route): operation
            for route, methods in self._description["paths"].items()
            for method, operation in methods.items()
        }

    def problems(self, calls):
        """One line for each distinct thing that is wrong."""
        return sorted(
            {f"{call.method} {call.route}: {problem}" for call in calls for problem in self._of(call)}
        )

    def _of(self, call):
        operation = self.operations.get((call.method, call.route))
        if operation is None:
            if (call.method, call.route) not in UNDESCRIBED:
                yield "no such operation"
            return
        yield from self._of_query(call, operation)
        body = operation.get("requestBody")
        if body and (call.request is not None or body.get("required")):
            yield from self._against(_json_schema(body), call.request, "request")
            # The description allows any further field, which would let a misspelt one through.
            for name in (call.request or {}).keys() - _json_schema(body)["properties"].keys():
                yield f"request has an unknown field {name}"
        if call.answer is None:
            return
        described = operation["responses"].get(str(call.status))
        schema = described and _json_schema(self._resolved(described))
        if not schema and call.status < 300:
            yield f"answer {call.status} is not described"
        else:
            yield from self._against(schema or ANY_ERROR, call.answer, f"answer {call.status}")

    def _of_query(self, call, operation):
        parameters = map(self._resolved, operation.get("parameters", ()))
        known = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        for name, value in call.query.items():
            if name not in known:
                yield f"unknown query parameter {name}"
            else:
                number = known[name].get("type") == "integer" and value.isdigit()
                yield from self._against(known[name], int(value) if number else value, f"query {name}")

    def _against(self, schema, value, what):
        validator = Draft4Validator({"allOf": [schema], "components": self._description["components"]})
        if error := best_match(validator.iter_errors(value)):
            yield f"{what} at {error.json_path}: {error.message[-200:]}"

    def _resolved(self, node):
        if "$ref" not in node:
            return node
        kind, name = node["$ref"].split("/")[-2:]
        return self._description["components"][kind][name]


def _json_schema(holder):
    return holder.get("content", {}).get("application/json", {}).get("schema")


@cache
def _load(path):
    description = json.loads(path.read_bytes(), object_hook=_as_json_schema)
    for name in NULLABLE_HEAD:
        head = description["components"]["schemas"][name]["properties"]["head"]["properties"]
        head["repo"] = _as_json_schema({"allOf": [head["repo"]], "nullable": True})
    account = description["components"]["schemas"]["installation"]["properties"]["account"]["anyOf"][0]
    account["anyOf"] = account.pop("allOf")
    return description


def _as_json_schema(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema has a null type."""
    if node.get("nullable") is not True:
        return node
    if "properties" in node:
        return node | {"type": ["object", "null"]}
    return {"anyOf": [node, {"type": "null"}]}
