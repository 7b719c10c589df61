"""Formats evaluation scores. A score from a judge model is always labelled as an opinion."""

from agentic_sdk.results import EvaluatedCase, Evaluation, Score


def progress_line(evaluation: Evaluation) -> str:
    scored = evaluation["passed"] + evaluation["failed"]
    return f"{scored} of {evaluation['total']} cases scored, {evaluation['failed']} failed."


def summary(evaluation: Evaluation) -> str:
    return (
        f"version {evaluation['agentVersion']} on {evaluation['datasetId']}: "
        f"{evaluation['passed']} of {evaluation['total']} passed ({evaluation['passRate']:.4g}%)"
    )


def scores_of(case: EvaluatedCase) -> list[Score]:
    return case["result"]["scores"] if case["result"] else []


def failures(case: EvaluatedCase) -> list[str]:
    return [describe(score) for score in scores_of(case) if not score["passed"]]


def describe(score: Score) -> str:
    whose = f" (the opinion of the model {score['judgedBy']})" if score["judgedBy"] else ""
    verdict = f"{score['scorer']}{whose} {'passed' if score['passed'] else 'failed'}"
    return f"{verdict}: {score['detail']}" if score["detail"] else verdict
