"""Alembic's entry point, for every service. The caller supplies the connection and the transaction."""

from alembic import context

context.configure(render_as_batch=True, **context.config.attributes)
context.run_migrations()
