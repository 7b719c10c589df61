import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { Link, useNavigate } from "react-router";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { Failure, Loaded, Notice } from "../../ui/states";
import { DISCARDING, useUnsaved } from "../../ui/unsaved";
import { Delete } from "../configure/resource/actions";
import { Conflict } from "../configure/resource/Conflict";
import { pageOf, within } from "../configure/resource/data";
import { useDraft } from "../configure/resource/draft";
import { Warnings } from "../configure/resource/Editor";
import { useItem } from "../configure/resource/pages";
import { CedarHelp } from "./CedarHelp";
import { CedarInput } from "./CedarInput";
import { POLICIES } from "./Policies";
import { Replay, replay } from "./Replay";

type Policy = Schemas["Policy"];
const FIELDS = { properties: { name: {}, mode: {}, cedar: {} } };
const PAUSE_MS = 400;
const START = `// Denies every tool to contractors. With @approval("NAME") above it, it asks instead.
forbid (principal, action in Action::"execute", resource)
when { context.user.groups.contains("contractors") };`;

export function SavedPolicy() {
  const { data, error, isFetchedAfterMount } = useItem<Policy>(POLICIES);
  // The editor keeps its initial text, so that text must not come from the cache.
  return <Loaded query={{ data: isFetchedAfterMount ? data : undefined, error }}>{(policy) => <PolicyEditor opened={policy} />}</Loaded>;
}

/** Validates a draft with the shortest possible replay, which the server validates first. */
function useValidation(name: string | undefined, cedar: string) {
  const [settled, setSettled] = useState(cedar);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(cedar), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [cedar]);
  const { data, error } = useQuery({
    queryKey: ["validation", name, settled],
    queryFn: () => replay({ name, cedar: settled, limit: 1 }),
    gcTime: 0,
  });
  return settled === cedar ? { error, warnings: error ? undefined : data?.warnings } : {};
}

export function PolicyEditor({ opened }: { opened?: Policy }) {
  const navigate = useNavigate();
  const maySave = useMe().has("admin");
  const draft = useDraft<Policy>({
    path: POLICIES,
    schema: FIELDS,
    item: opened,
    suggested: { name: "", mode: "enforce", cedar: START },
    // `navigate` would remount the page and lose the warnings.
    onSaved: ({ id }) => history.replaceState(history.state, "", within(pageOf(POLICIES), id)),
  });
  const { stored: saved, setValue: setForm, edits, conflict, save } = draft;
  const form = draft.value as Record<"name" | "mode" | "cedar", string>;
  const { error, warnings } = useValidation(saved?.name, form.cedar);
  const isDirty = !saved || edits.length > 0;
  useUnsaved(edits.length > 0);
  const actions = saved && maySave && (
    <Delete verb="Delete" what="this policy" path={within(POLICIES, saved.id)} onDone={() => void navigate(pageOf(POLICIES), DISCARDING)}>
      It stops deciding from the next call on.
    </Delete>
  );

  return (
    <Page title={saved?.name ?? "New policy"} about={<Link to={pageOf(POLICIES)}>Policies</Link>} actions={actions}>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          save.mutate();
        }}
      >
        {conflict && <Conflict theirs={conflict} mine={edits} />}
        <div className="abreast">
          <Field label="Name">
            <input required readOnly={!maySave} value={form.name} onChange={({ target }) => setForm({ ...form, name: target.value })} />
          </Field>
          <Field label="Mode">
            <select disabled={!maySave} value={form.mode} onChange={({ target }) => setForm({ ...form, mode: target.value })}>
              <option value="enforce">Enforce</option>
              <option value="log">Only log what it would do</option>
            </select>
          </Field>
        </div>
        <Field label="Cedar" hint='The principal is Agent::"ID", the action is Action::"TOOL", and context.args has the call’s arguments.'>
          <CedarInput value={form.cedar} faultyLine={Number(/, line (\d+):/.exec(error?.message ?? "")?.[1])} onChange={(cedar) => setForm({ ...form, cedar })} />
        </Field>
        <CedarHelp />
        {error ? <Failure error={error} /> : <Notice tone={warnings && "good"}>{warnings ? "Valid against your tools’ schemas." : "Checking…"}</Notice>}
        <Warnings of={(!isDirty && save.data?.warnings) || warnings} />
        {save.error?.message !== error?.message && <Failure error={save.error} />}
        {maySave && (
          <div className="row">
            <Button kind="primary" type="submit" disabled={!isDirty || Boolean(error) || save.isPending}>
              Save
            </Button>
            <span className="muted" role="status">
              {isDirty ? "Not saved" : save.data && "Saved"}
            </span>
          </div>
        )}
      </form>
      <Replay draft={{ name: saved?.name, cedar: form.cedar }} isValid={Boolean(warnings)} />
    </Page>
  );
}
