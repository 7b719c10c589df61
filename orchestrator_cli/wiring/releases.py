"""Builds the stages of a release, and the hosting of agents' containers."""

from orchestrator.domain.temporal import ReleaseStage
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.releases.evaluations.evaluations import Evaluations
from orchestrator.releases.pipeline.canary import Canaries
from orchestrator.releases.pipeline.containers import Containers
from orchestrator.releases.pipeline.pipeline import Stage, promotion
from orchestrator.releases.pipeline.rehearsals import Rehearsals
from orchestrator.releases.pipeline.sign_off import SignOffs
from orchestrator_cli.wiring.common import Common


def stages_for(
    common: Common, containers: Containers, evaluations: Evaluations, readiness: Readiness
) -> dict[ReleaseStage, Stage]:
    rehearsals = Rehearsals(common.database, evaluations, readiness)
    sign_offs = SignOffs(common.database, common.lifecycle, common.keyring)
    return {
        ReleaseStage.START: containers.start_stage,
        ReleaseStage.CONTRACT_CHECK: rehearsals.contract_check,
        ReleaseStage.EVALUATION: rehearsals.evaluation,
        ReleaseStage.BEHAVIOR_CHECK: rehearsals.behavior_check,
        ReleaseStage.SIGN_OFF: sign_offs.sign_off,
        ReleaseStage.AUTHORISATION: sign_offs.authorisation,
        ReleaseStage.CANARY: Canaries(common.database).canary,
        ReleaseStage.PROMOTION: promotion,
    }
