import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { within } from "../configure/resource/data";

export type Evaluation = Schemas["EvaluationView"];

export const DATASETS = "/api/datasets";

export const evaluationPage = (id: string) => `/admin/evaluations/${id}`;
export const comparisonPage = (before: string, after: string) => `${evaluationPage(after)}/comparison?before=${before}`;

/** Rounds down, so that only a perfect score reads 100%. */
export const percent = (rate: number) => `${Math.floor(rate * 10 + 1e-9) / 10}%`;

export const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export function DatasetOf({ evaluation: { datasetId } }: { evaluation: Evaluation }) {
  return datasetId ? <Link to={within("/admin/datasets", datasetId)}>{datasetId}</Link> : "a contract check";
}
