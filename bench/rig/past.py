"""Gives a running `patchgate up` a long past, by copying rows. Reviewing that many would take an hour."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

_OLD_NUMBER = {"number": "1000000 + n"}
# For each table, the columns in which a copy of its first row differs.
_COPIES = {
    "policy": {
        "issues": {"id": "id || '0' || n", "closed": "1"},
        "pull_requests": {**_OLD_NUMBER, "open": "0"},
    },
    "publisher": {
        "pull_request": {**_OLD_NUMBER, "sha": "hex(randomblob(20))", "open": "0", "ci_due_at": "NULL"},
        "round_review": {**_OLD_NUMBER, "round_id": "hex(randomblob(13))"},
        "commit_check": {"sha": "hex(randomblob(20))"},
    },
}


def add_old_issues(data, count):
    """At least one pull request must have been reviewed."""
    lists = Path(__file__).parents[1] / "lists"
    subprocess.run([sys.executable, lists, "--seed-into", data, "--issues", str(count)], check=True)
    for service, tables in _COPIES.items():
        with closing(sqlite3.connect(data / f"{service}.db", timeout=60)) as database, database:
            for table, differences in tables.items():
                columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                values = ", ".join(differences.get(name, name) for name in columns)
                database.execute(
                    "WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < ?) "
                    f"INSERT INTO {table} SELECT {values} FROM counter, (SELECT * FROM {table} LIMIT 1)",
                    [count],
                )
                assert database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] > count
