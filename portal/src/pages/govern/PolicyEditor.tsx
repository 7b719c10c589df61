import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { Link, useNavigate } from "react-router";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { Page } from "../../ui/Page";
import { Failure, Loaded, Notice } from "../../ui/states";
import { Delete } from "../configure/resource/actions";
import { ask, pageOf, within } from "../configure/resource/data";
import { changes, Warnings } from "../configure/resource/Editor";
import { useItem } from "../configure/resource/pages";
import { CedarHelp } from "./CedarHelp";
import { CedarInput } from "./CedarInput";
import { POLICIES } from "./Policies";
import { Replay, replay } from "./Replay";

type Policy = Schemas["Policy"];
const PAUSE_MS = 400;
const START = `// Denies every tool to contractors. With @approval("NAME") above it, it asks instead.
forbid (principal, action in Action::"execute", resource)
when { context.user.groups.contains("contractors") };`;

export function SavedPolicy() {
  const { data, error, isFetchedAfterMount } = useItem<Policy>(POLICIES);
  // The editor keeps its initial text, so that text must not come from the cache.
  return <Loaded query={{ data: isFetchedAfterMount ? data : undefined, error }}>{(policy) => <PolicyEditor key={policy.id} opened={policy} />}</Loaded>;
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
  const [saved, setSaved] = useState(opened);
  const [form, setForm] = useState({ name: saved?.name ?? "", mode: String(saved?.mode ?? "enforce"), cedar: saved?.cedar ?? START });
  const { error, warnings } = useValidation(saved?.name, form.cedar);
  const touched = changes(saved ?? {}, form);
  const isDirty = Object.keys(touched).length > 0;
  const save = useMutation({
    mutationFn: () => (saved ? ask<Policy>("PATCH", within(POLICIES, saved.id), touched) : ask<Policy>("POST", POLICIES, form)),
    onSuccess: (policy) => {
      setSaved(policy);
      setForm((typed) => ({ ...typed, name: typed.name.trim() }));
      // `navigate` would remount the page and lose the warnings.
      history.replaceState(history.state, "", within(pageOf(POLICIES), policy.id));
    },
  });
  const actions = saved && maySave && (
    <Delete verb="Delete" what="this policy" path={within(POLICIES, saved.id)} onDone={() => void navigate(pageOf(POLICIES))}>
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
              {isDirty ? "Not saved" : save.isSuccess && "Saved"}
            </span>
          </div>
        )}
      </form>
      <Replay draft={{ name: saved?.name, cedar: form.cedar }} isValid={Boolean(warnings)} />
    </Page>
  );
}
