import { Play } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, type Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Failure, Loaded, Notice } from "../../ui/states";
import { useAll } from "../configure/resource/data";
import { counted } from "../configure/resource/labels";
import { AGENTS, type Agent } from "../versions/agent";
import { VersionSelect } from "../versions/Differences";
import { DATASETS, evaluationPage } from "./format";

interface Suggested {
  agentId?: string;
  datasetId?: string;
}

export function Evaluate({ primary, ...suggested }: Suggested & { primary?: boolean }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button kind={primary ? "primary" : "plain"} onClick={() => setOpen(true)}>
        <Play aria-hidden /> Evaluate
      </Button>
      {open && <Choice {...suggested} onClose={() => setOpen(false)} />}
    </>
  );
}

function Choice({ onClose, ...suggested }: Suggested & { onClose: () => void }) {
  const me = useMe();
  const agents = useAll<Agent>(AGENTS);
  const datasets = useAll<Schemas["Dataset"]>(DATASETS);
  const isOffered = ({ id, hasAddress, ownerId }: Agent) => id === suggested.agentId || (hasAddress && (me.has("admin") || ownerId === me.id));
  return (
    <Dialog title="Evaluate an agent" onClose={onClose}>
      <Loaded query={agents}>
        {(all) => <Loaded query={datasets}>{(found) => <Form agents={all.filter(isOffered)} datasets={found} suggested={suggested} onClose={onClose} />}</Loaded>}
      </Loaded>
    </Dialog>
  );
}

function Form({ agents, datasets, suggested, onClose }: { agents: Agent[]; datasets: Schemas["Dataset"][]; suggested: Suggested; onClose: () => void }) {
  const navigate = useNavigate();
  const [chosen, setChosen] = useState({ ...suggested, version: "" });
  const { agentId = agents[0]?.id, datasetId = datasets[0]?.id, version } = chosen;
  const start = api.useMutation("post", "/api/evaluations", { onSuccess: ({ id }) => void navigate(evaluationPage(id)) });
  if (!agentId) return <Notice>You have no agent that can be run.</Notice>;
  if (!datasetId) {
    return (
      <Notice>
        <Link to="/admin/datasets">Upload a dataset</Link> first.
      </Notice>
    );
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        start.mutate({ body: { agentId, datasetId, version: version ? Number(version) : null } });
      }}
    >
      <Field label="Agent">
        <select value={agentId} onChange={({ target }) => setChosen({ datasetId, agentId: target.value, version: "" })}>
          {agents.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Version">
        <VersionSelect agentId={agentId} value={version} onChange={(number) => setChosen({ ...chosen, version: number })} />
      </Field>
      <Field label="Dataset">
        <select value={datasetId} onChange={({ target }) => setChosen({ ...chosen, datasetId: target.value })}>
          {datasets.map(({ id, name, cases }) => (
            <option key={id} value={id}>
              {name} ({counted(cases.length, "case")})
            </option>
          ))}
        </select>
      </Field>
      <p className="muted">The gateway performs no write and asks no person. Models are really asked, and their tokens count against budgets.</p>
      <Failure error={start.error} />
      <div className="row">
        <Button kind="primary" type="submit" disabled={start.isPending}>
          Start
        </Button>
        <Button onClick={onClose}>Cancel</Button>
      </div>
    </form>
  );
}
