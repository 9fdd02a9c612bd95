"""Review threads, which only GraphQL can list and resolve."""

from typing import Any

from patchgate_publisher.core.answers import Denied, Limited
from patchgate_publisher.core.values import Thread
from patchgate_publisher.github.client import Client
from patchgate_publisher.github.transport import decoded

_LIST = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
      }
    }
  }
}"""
_RESOLVE = """
mutation($threadId: ID!) {
  resolveReviewThread(input: {threadId: $threadId}) { thread { id isResolved } }
}"""


async def list_threads(client: Client, number: int) -> list[Thread]:
    owner, _, name = client.access.name.partition("/")
    threads: list[Thread] = []
    after = None
    while True:
        query = {
            "query": _LIST,
            "variables": {"owner": owner, "name": name, "number": number, "after": after},
        }
        answer = await client.send("POST", client.github.transport.graphql_url, "review", query)
        page = _data(decoded(answer))["repository"]["pullRequest"]["reviewThreads"]
        for node in page["nodes"]:
            first = next((each["fullDatabaseId"] for each in node["comments"]["nodes"]), None)
            threads.append(Thread(id=node["id"], resolved=node["isResolved"], first_comment_id=first))
        if not page["pageInfo"]["hasNextPage"]:
            return threads
        after = page["pageInfo"]["endCursor"]


async def resolve_thread(client: Client, thread: Thread) -> None:
    mutation = {"query": _RESOLVE, "variables": {"threadId": thread.id}}
    _data(await client.write("POST", client.github.transport.graphql_url, mutation, "contents"))


def _data(answer: Any) -> Any:
    """GraphQL reports its failures under a 200."""
    for error in answer.get("errors") or []:
        if error.get("type") == "RATE_LIMITED":
            raise Limited(None)
        raise Denied(403 if error.get("type") == "FORBIDDEN" else 422, error.get("message", ""))
    return answer["data"]
