import { useMutation } from "@tanstack/react-query";
import { Rocket } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Loaded, Notice } from "../../ui/states";
import { Unsaved } from "../../ui/unsaved";
import { ask, useAll, within, type Body } from "../configure/resource/data";
import { differences } from "../configure/resource/draft";
import { Fields, Group } from "../configure/resource/Fields";
import { withLabels, type ControlProps, type Notes } from "../configure/resource/labels";
import { useOpenApi, type Schema } from "../configure/resource/openapi";
import { AGENTS, type Agent } from "../versions/agent";
import type { Release } from "./format";

const NOTES: Notes = {
  headers: { hint: "One “Name: value” on each line. Left empty, the live version’s are kept. A developer gives them again for a new address." },
  evalSuiteId: { label: "Dataset", oneOf: { path: "/api/datasets", one: "a dataset" }, hint: "The new version is scored on it, and its behaviour is compared with the live one’s." },
  evalThreshold: { label: "Cases that must pass (%)" },
  signOff: { label: "Sign-off", Control: SignOff },
  canaryPercent: { label: "Canary’s share of sessions (%)" },
  autoRollbackOnFailure: { label: "End the release if a check fails", hint: "Otherwise it halts until someone resumes or cancels it." },
};
const CHECKS = ["evalSuiteId", "evalThreshold", "signOff", "canaryPercent", "autoRollbackOnFailure"];

export function BeginRelease({ agentId, primary }: { agentId?: string; primary?: boolean }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button kind={primary ? "primary" : "plain"} onClick={() => setOpen(true)}>
        <Rocket aria-hidden /> New release
      </Button>
      {open && <Choice suggested={agentId} onClose={() => setOpen(false)} />}
    </>
  );
}

function Choice({ suggested, onClose }: { suggested?: string; onClose: () => void }) {
  const me = useMe();
  const [chosen, setChosen] = useState(suggested);
  const openApi = useOpenApi();
  return (
    <Dialog title="New release" onClose={onClose}>
      <Loaded query={useAll<Agent>(AGENTS)}>
        {(all) => {
          const agents = all.filter(({ ownerId }) => me.has("admin") || ownerId === me.id);
          const agent = agents.find(({ id }) => id === chosen) ?? agents[0];
          if (!agent) return <Notice>You have no agent to release.</Notice>;
          return (
            <>
              <Field label="Agent">
                <select value={agent.id} onChange={({ target }) => setChosen(target.value)}>
                  {agents.map(({ id, name }) => (
                    <option key={id} value={id}>
                      {name}
                    </option>
                  ))}
                </select>
              </Field>
              <Loaded query={openApi}>
                {({ bodyOf }) => <Form key={agent.id} agent={agent} spec={bodyOf(AGENTS)} request={bodyOf(releasesOf(agent))} onClose={onClose} />}
              </Loaded>
            </>
          );
        }}
      </Loaded>
    </Dialog>
  );
}

const releasesOf = ({ id }: Agent) => `${within(AGENTS, id)}/releases`;

function only(names: string[], schema: Schema = {}): Schema {
  const fields = names.map((name): [string, Schema] => [name, schema.properties?.[name] ?? {}]);
  return { properties: Object.fromEntries(fields) };
}

function fieldsOf({ manifest, container }: Agent): string[] {
  if (manifest) return [];
  return container ? ["container", "description"] : ["agUiUrl", "a2aUrl", "headers", "description"];
}

function Form({ agent, spec, request, onClose }: { agent: Agent; spec: Schema; request: Schema; onClose: () => void }) {
  const navigate = useNavigate();
  const [live] = useState({
    fields: { ...agent, headers: undefined } as Body,
    manifest: agent.manifest ? JSON.stringify(agent.manifest, null, 2) : "",
    pipeline: (agent.config?.pipelineConfig ?? {}) as Body,
  });
  const [draft, setDraft] = useState(live);
  // Without their schemas, fields such as `container` are compared and sent whole.
  const edits = differences(only(fieldsOf(agent)), live.fields, draft.fields);
  const begin = useMutation({
    mutationFn: () =>
      ask<Release>("POST", releasesOf(agent), {
        agent: Object.fromEntries(edits.map(({ path, after }) => [path, after ?? null])),
        manifest: draft.manifest === live.manifest ? undefined : { manifest: draft.manifest, source: "Manifest" },
        pipelineConfig: draft.pipeline === live.pipeline ? undefined : draft.pipeline,
      }),
    onSuccess: ({ id, warnings }) => void navigate(`/admin/releases/${id}`, { state: { warnings } }),
    gcTime: 0,
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        begin.mutate();
      }}
    >
      <Unsaved when={draft !== live && !begin.isPending && !begin.isSuccess} />
      <p className="muted">Version {agent.version} stays as it is until the new one has passed its checks.</p>
      {!agent.manifest && <Fields schema={only(fieldsOf(agent), spec)} notes={NOTES} value={draft.fields} onChange={(fields = {}) => setDraft({ ...draft, fields })} />}
      {(agent.manifest || !agent.hasAddress) && (
        <Field label="Manifest" hint={agent.manifest ? "Edit the live one, or paste another as YAML or JSON." : "In place of an address: YAML or JSON."}>
          <textarea className="mono" rows={12} spellCheck={false} value={draft.manifest} onChange={({ target }) => setDraft({ ...draft, manifest: target.value })} />
        </Field>
      )}
      <div className="fields">
        <Group label="Checks" hint="They begin as the live version’s, and are kept for later releases.">
          <Fields schema={only(CHECKS, request.properties?.pipelineConfig)} notes={NOTES} value={draft.pipeline} onChange={(pipeline = {}) => setDraft({ ...draft, pipeline })} />
        </Group>
      </div>
      <div className="stack form-end">
        {begin.error && <Notice tone="bad">{withLabels(begin.error.message, NOTES)}</Notice>}
        <div className="row">
          <Button kind="primary" type="submit" disabled={begin.isPending}>
            Begin the release
          </Button>
          <Button onClick={onClose}>Cancel</Button>
        </div>
      </div>
    </form>
  );
}

function SignOff({ label, value, onChange }: ControlProps) {
  const known = useAll<{ name: string }>("/api/approval-policies").data?.map(({ name }) => name) ?? [];
  const policies = new Set(typeof value === "string" ? [...known, value] : known);
  return (
    <Field label={label} hint="A sign-off on the live version binds a developer, whatever is chosen here.">
      <select value={JSON.stringify(value ?? false)} onChange={({ target }) => onChange(JSON.parse(target.value))}>
        <option value="false">Nobody</option>
        <option value="true">An administrator</option>
        {[...policies].map((name) => (
          <option key={name} value={JSON.stringify(name)}>
            The approvers of {name}
          </option>
        ))}
      </select>
    </Field>
  );
}
