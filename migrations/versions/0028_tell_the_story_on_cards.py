"""Tell the story on cards"""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"

_JSON = sa.JSON(none_as_null=True)
_surfaces = sa.table("surfaces", sa.column("id"), sa.column("card", _JSON))
_edits = sa.table("call_edits", sa.column("call_id"), sa.column("original_arguments", _JSON))


def upgrade() -> None:
    for table, name in (("runs", "is_preview"), ("votes", "lapsed")):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default="false"))
        op.alter_column(table, name, server_default=None)
    op.add_column("runs", sa.Column("input_excerpt", _JSON))
    op.add_column("call_edits", sa.Column("original_arguments", _JSON))
    op.create_table(
        "surface_previews",
        sa.Column("surface_id", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("tool_name", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("surface_id", "policy"),
        *(
            sa.ForeignKeyConstraint(
                [column], [target], ondelete="CASCADE", deferrable=True, initially="DEFERRED"
            )
            for column, target in (("surface_id", "surfaces.id"), ("run_id", "runs.id"))
        ),
    )
    op.create_index(None, "surface_previews", ["run_id"])
    _recover_original_arguments()


def _recover_original_arguments() -> None:
    """The first card that was edited still has them. The call's later cards get a copy."""
    cards = sa.text("""
        select s.id, s.call_id, s.choice, s.card
        from call_edits e
        join calls c on c.id = e.call_id
        join surfaces s on s.run_id = c.run_id and s.call_id = c.id
        where s.kind = 'tool_approval'
        order by s.seq
    """).columns(card=_JSON)
    originals: dict[str, object] = {}
    for id, call_id, choice, card in op.get_bind().execute(cards).all():
        if call_id in originals and card["name"] != "accept_tool_change":
            card = card | {"originalArguments": originals[call_id]}
            op.execute(_surfaces.update().where(_surfaces.c.id == id).values(card=card))
        elif choice == "edited":
            originals[call_id] = card["arguments"]
            edit = _edits.update().where(_edits.c.call_id == call_id)
            op.execute(edit.values(original_arguments=card["arguments"]))
    # Later migrations share this transaction, and cannot alter a table that has checks pending.
    op.execute("set constraints all immediate")
    op.execute("set constraints all deferred")
