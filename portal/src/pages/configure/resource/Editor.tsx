import type { ReactNode } from "react";
import { Button } from "../../../ui/Button";
import { CopyButton } from "../../../ui/CopyButton";
import { Dialog } from "../../../ui/Dialog";
import { Loaded, Notice } from "../../../ui/states";
import { useUnsaved } from "../../../ui/unsaved";
import { Conflict } from "./Conflict";
import type { Body, Versioned } from "./data";
import { useDraft } from "./draft";
import { isEmpty } from "./Facts";
import { Fields } from "./Fields";
import { useOpenApi, type Schema } from "./openapi";
import { notesOn, withLabels, type Notes } from "./labels";

interface Saved extends Versioned {
  token?: string | null;
  mcpUrl?: string;
  status?: string;
  warnings?: string[] | null;
}

interface Props {
  title: string;
  verb?: string;
  /** The API path that creates an object. */
  path: string;
  notes?: Notes;
  /** The object to edit. Without it, the form creates a new one. */
  item?: Versioned;
  /** Values that are sent without appearing in the form. */
  given?: Body;
  suggested?: Body;
  /** Extra buttons. */
  children?: ReactNode;
  onClose: () => void;
}

/** A dialog with a form for the path's request body. */
export function Editor({ title, ...props }: Props) {
  return (
    <Dialog title={title} onClose={props.onClose}>
      <Loaded query={useOpenApi()}>{({ bodyOf }) => <Form {...props} schema={bodyOf(props.path)} />}</Loaded>
    </Dialog>
  );
}

function Form({ schema, verb = "Save", path, notes, item, given = {}, suggested, children, onClose }: Omit<Props, "title"> & { schema: Schema }) {
  const onSaved = (saved: Saved) => saved.token || warningsOf(saved).length || onClose();
  const { stored, value, setValue, edits, conflict, save } = useDraft({ path, schema, item, suggested, given, onSaved });
  useUnsaved(edits.length > 0 && !save.data);
  if (save.data) return <SaveResult saved={save.data} onClose={onClose} />;

  const before: Body = stored ?? {};
  const isAsked = (name: string) =>
    !(name in given) && !(item && notesOn(name, notes).fixed) && (name !== "id" || schema.required?.includes(name));
  const applies = (name: string) => !isEmpty(before[name]) || (notes?.[name]?.applies?.(before) ?? true);
  const fields = Object.entries(schema.properties ?? {}).filter(([name]) => isAsked(name) && applies(name));
  const nameFirst = fields.toSorted(([a], [b]) => Number(b === "name") - Number(a === "name"));
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate();
      }}
    >
      {conflict && <Conflict theirs={conflict} mine={edits} notes={notes} />}
      {/* Controls keep their typed text, so they are remounted to show someone else's changes. */}
      <Fields key={stored?.updatedAt} schema={{ ...schema, properties: Object.fromEntries(nameFirst) }} notes={notes} value={value} onChange={(next = {}) => setValue(next)} />
      <div className="stack form-end">
        {save.error && <Notice tone="bad">{withLabels(save.error.message, notes)}</Notice>}
        <div className="row">
          <Button kind="primary" type="submit" disabled={save.isPending}>
            {verb}
          </Button>
          <Button onClick={onClose}>Cancel</Button>
          {children}
        </div>
      </div>
    </form>
  );
}

function warningsOf({ status, warnings }: Saved): string[] {
  return [...(status === "requested" ? ["It takes effect once an administrator approves it."] : []), ...(warnings ?? [])];
}

function SaveResult({ saved, onClose }: { saved: Saved; onClose: () => void }) {
  return (
    <>
      <Notice tone="good">Saved.{saved.token && " Copy this secret now: it is not shown again."}</Notice>
      {saved.token && <pre className="secret">{saved.token}</pre>}
      {saved.mcpUrl && (
        <p>
          It is the bearer token for <code>{saved.mcpUrl}</code>.
        </p>
      )}
      <Warnings of={warningsOf(saved)} />
      <div className="row">
        <Button kind="primary" autoFocus onClick={onClose}>
          Done
        </Button>
        {saved.token && <CopyButton text={saved.token} />}
      </div>
    </>
  );
}

export function Warnings({ of }: { of: string[] | null | undefined }) {
  return of?.map((warning) => (
    <Notice key={warning} tone="warn">
      {warning}
    </Notice>
  ));
}
