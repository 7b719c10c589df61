"""Answers an evaluation run's questions from its case, in place of a person."""

from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.engine.commands.resolve import SurfaceResolver
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.submissions import Action, Submission
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.infra.db.database import Database
from orchestrator.releases.evaluations.cases import Case


@dataclass(frozen=True)
class CaseResponder:
    database: Database
    resolver: SurfaceResolver

    async def answer(self, run_id: str, case: Case) -> str | None:
        """Answers the pending questions. Returns the reason if the case cannot continue."""
        query = select(Surface).filter_by(root_run_id=run_id).order_by(Surface.seq)
        async with self.database.reading() as tx:
            surfaces = list(await tx.scalars(query))
        answers = iter(case.answers)
        for surface in surfaces:
            # Only a real reviewer may release content that a guardrail has held.
            context = {"confirmed": False} if surface.kind is Kind.REVIEW else next(answers, None)
            if not surface.is_pending:
                continue
            if context is None:
                return "It asked a question for which the case has no entry in `answers`."
            try:
                await self.resolver.answer_in_dry_run(surface, _submission(surface, context))
            except Invalid as unfit:
                return f"The case's answer does not fit the question. {unfit.detail}"
        return None


def _submission(surface: Surface, context: JsonObject) -> Submission:
    question = surface.question
    is_drawn = question is not None and surface.kind is Kind.AGENT
    drawn = a2ui.ids_with_buttons(question.envelopes) if question and is_drawn else []
    action = Action(name=a2ui.SUBMIT, surface_id=next(iter(drawn), None), context=context)
    return Submission(action=action)
