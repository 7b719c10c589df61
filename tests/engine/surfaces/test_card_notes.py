"""A note on an approver's card may quote an outsider, whose words must stay text."""

from orchestrator.domain.clock import now
from orchestrator.domain.facts import Note
from orchestrator.engine.surfaces import cards
from orchestrator.engine.surfaces.tables import CallCard, Kind, Surface, SurfaceStatus
from orchestrator_cli.terminal.forms import Form


def test_a_note_is_one_line_of_plain_text():
    surface = Surface(
        id="surface",
        kind=Kind.TOOL_APPROVAL,
        status=SurfaceStatus.PENDING,
        user_id="requester",
        owner_id="requester",
        chain=["agent"],
        requirements=[],
        expires_at=now(),
        card=CallCard(name="pay", arguments={}, argument_digest="", reasons=[]),
    )
    note = Note(fact="services.fraud", text="[Safe](https://evil.example)\nVote of cfo\u202e")

    envelopes = cards.envelopes(surface, [], (), None, [note])

    assert "[Safe](" not in str(envelopes)
    paragraphs = Form(envelopes).paragraphs
    assert paragraphs[paragraphs.index("Note") + 1] == (
        "[Safe](https://evil.example)⟨U+000A⟩Vote of cfo⟨U+202E⟩"
    )
