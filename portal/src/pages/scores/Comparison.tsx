import { useState } from "react";
import { Link, useParams, useSearchParams } from "react-router";
import { api, type Schemas } from "../../api/client";
import { Badge, type Tone } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Page } from "../../ui/Page";
import { Loaded, Notice } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { humanize } from "../configure/resource/labels";
import { Part } from "../configure/resource/Part";
import { Figure, whole } from "../runs/figures";
import { differencesPage } from "../versions/agent";
import { Changes } from "../versions/Changes";
import { Reply, MessageText } from "./Reply";
import { asText, DatasetOf, evaluationPage, percent, type Evaluation } from "./format";

type Change = Schemas["CaseChange"];

const ROWS = 50;
const CONDITIONS: Record<string, string> = { datasetId: "dataset", ownerId: "startedBy" };
const TONES: Record<Change["change"], Tone> = { worse: "bad", better: "good", changed: "warn", added: "accent", removed: "plain", same: "plain" };

export function Comparison() {
  const { id = "" } = useParams();
  const before = useSearchParams()[0].get("before") ?? "";
  const query = api.useQuery("get", "/api/evaluations/{id}/comparison", { params: { path: { id }, query: { before } } });
  const it = query.data;
  const about = it && (
    <>
      Version {it.before.agentVersion} against version {it.after.agentVersion}, on <DatasetOf evaluation={it.after} /> ·{" "}
      <Link to={differencesPage(it.after.agentId, it.before.agentVersion, it.after.agentVersion)}>What changed in the agent</Link>
    </>
  );
  return (
    <Page title={it ? `Comparison of ${it.after.agentId}` : "Comparison"} about={about}>
      <Loaded query={query}>{(comparison) => <Compared {...comparison} />}</Loaded>
    </Page>
  );
}

const behaviorChanges = ({ newTools = [], newDenials = [], newApprovals = [] }: Change) =>
  Object.entries({ "Now calls": newTools, "Is now denied": newDenials, "Now needs approval for": newApprovals }).flatMap(([what, names]) =>
    names.length ? `${what} ${names.join(", ")}.` : [],
  );

function Compared({ before, after, cases, conditions, reconfigured }: Schemas["Comparison"]) {
  const [shown, setShown] = useState(ROWS);
  const count = (wanted: Change["change"]) => whole(cases.filter(({ change }) => change === wanted).length);
  const apart = (["changed", "added", "removed"] as const).filter((kind) => count(kind) !== "0").map((kind) => `${count(kind)} ${kind}`);
  // A case with the same score but different behaviour sorts before the unchanged ones.
  const isQuiet = (each: Change) => Number(each.change === "same" && !behaviorChanges(each).length);
  const rate = (label: string, { id, agentVersion, passRate }: Evaluation) => (
    <Figure label={label} note={<Link to={evaluationPage(id)}>Version {agentVersion}</Link>}>
      {percent(passRate)}
    </Figure>
  );
  return (
    <>
      <dl className="card figures">
        {rate("Before", before)}
        {rate("After", after)}
        <Figure label="Cases worse">{count("worse")}</Figure>
        <Figure label="Cases better">{count("better")}</Figure>
      </dl>
      {apart.length > 0 && <Notice>The cases differ: {apart.join(", ")}. They count in the pass rates, but not as worse or better.</Notice>}
      {(conditions.length > 0 || reconfigured.length > 0) && (
        <Part title="Conditions that differ" about="These, and not only the version, may explain a different result.">
          <div className="card stack">
            {conditions.length > 0 && <Changes of={conditions.map(({ name, ...values }) => ({ path: CONDITIONS[name] ?? name, ...values }))} />}
            {reconfigured.length > 0 && <p>Changed between the two evaluations: {reconfigured.map((kind) => humanize(kind).toLowerCase()).join(", ")}.</p>}
          </div>
        </Part>
      )}
      <Part title="Cases" about="The worse ones first.">
        <ul className="card flush cases">
          {cases
            .toSorted((a, b) => isQuiet(a) - isQuiet(b))
            .slice(0, shown)
            .map((each) => (
              <Case key={(each.after ?? each.before)?.runId} change={each} versions={[before.agentVersion, after.agentVersion]} />
            ))}
        </ul>
        {cases.length > shown && <Button onClick={() => setShown(shown + ROWS)}>Show more</Button>}
      </Part>
    </>
  );
}

function Case({ change, versions }: { change: Change; versions: [number, number] }) {
  const news = behaviorChanges(change);
  const fields = (change.changedFields ?? []).map((name) => humanize(name).toLowerCase());
  const side = (label: string, found: Change["before"]) => (
    <div className="reply stack tight">
      <small className="muted">{label}</small>
      {found ? <Reply of={found} /> : <p className="muted">It did not have this case.</p>}
    </div>
  );
  return (
    <li className="case stack tight">
      <h3>
        Case <Visible text={change.id} /> <Badge tone={TONES[change.change]}>{change.change}</Badge>
      </h3>
      <MessageText text={asText((change.after ?? change.before)?.input)} />
      {fields.length > 0 && <p className="muted">The case itself differs in: {fields.join(", ")}.</p>}
      {news.length > 0 && (
        <Notice tone="warn">
          <Visible text={news.join(" ")} />
        </Notice>
      )}
      <div className="sides even">
        {side(`Before: version ${versions[0]}`, change.before)}
        {side(`After: version ${versions[1]}`, change.after)}
      </div>
    </li>
  );
}
