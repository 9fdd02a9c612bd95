"""Review threads, which only GraphQL can list and resolve."""

from patchgate_publisher.core.answers import data_of
from patchgate_publisher.core.values import Thread
from patchgate_publisher.github.client import Client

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
    threads: list[Thread] = []
    after = None
    while True:
        page = (await client.query(_LIST, number=number, after=after))["repository"]["pullRequest"][
            "reviewThreads"
        ]
        for node in page["nodes"]:
            first = next((each["fullDatabaseId"] for each in node["comments"]["nodes"]), None)
            threads.append(Thread(id=node["id"], resolved=node["isResolved"], first_comment_id=first))
        if not page["pageInfo"]["hasNextPage"]:
            return threads
        after = page["pageInfo"]["endCursor"]


async def resolve_thread(client: Client, thread: Thread) -> None:
    mutation = {"query": _RESOLVE, "variables": {"threadId": thread.id}}
    data_of(await client.write("POST", client.github.transport.graphql_url, mutation, "contents"))
