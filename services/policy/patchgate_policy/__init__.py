"""Projects, issues, association, frozen snapshots and API tokens."""
