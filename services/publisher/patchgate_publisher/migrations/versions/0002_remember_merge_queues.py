"""Remember merge queues and required checks."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "queue_commit",
        sa.Column("project", sa.String(), nullable=False),
        sa.Column("sha", sa.String(), nullable=False),
        sa.Column("numbers", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("project", "sha", name=op.f("pk_queue_commit")),
    )
    with op.batch_alter_table("repository", schema=None) as batch_op:
        batch_op.add_column(sa.Column("gated_bases", sa.JSON(), server_default="[]", nullable=False))
