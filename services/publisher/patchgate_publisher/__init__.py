"""The only holder of GitHub credentials: reads facts, serves source, writes."""
