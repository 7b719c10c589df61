from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Model
from orchestrator.infra.db.tables import Table, Typed, belongs_to


class Pause(Model):
    """The state of a remote task when it asked for input."""

    status_digest: str
    """Distinguishes this pause from the next one."""
    continuation: str | None = None
    artifacts: dict[str, str] = {}


class RemoteSend(Table):
    """A message that may have reached an A2A agent, and so is never sent again."""

    __tablename__ = "remote_sends"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    segment: Mapped[int] = mapped_column(primary_key=True)
    task_id: Mapped[str | None]
    """The task id from the agent's response, which proves that the message arrived."""
    context_id: Mapped[str | None]
    pause: Mapped[Pause | None] = mapped_column(Typed(Pause))
