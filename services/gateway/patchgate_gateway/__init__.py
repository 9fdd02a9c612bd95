"""Webhooks in, the REST API and the dashboard. Holds no domain state."""
