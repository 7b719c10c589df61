import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { Button } from "../../../ui/Button";
import { CopyButton } from "../../../ui/CopyButton";
import { Dialog } from "../../../ui/Dialog";
import { Loaded, Notice } from "../../../ui/states";
import { ask, within, type Body } from "./data";
import { isEmpty } from "./Facts";
import { Fields } from "./Fields";
import { useOpenApi, type Schema } from "./openapi";
import { notesOn, withLabels, type Notes } from "./labels";

interface Saved {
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
  item?: { id: string };
  /** Values that are sent without appearing in the form. */
  given?: Body;
  suggested?: Body;
  /** Extra buttons. */
  children?: ReactNode;
  onClose: () => void;
}

/** A dialog with a form for the path's request body. */
export function Editor({ title, verb = "Save", path, notes, item, given = {}, suggested, children, onClose }: Props) {
  const [before] = useState<Body>(item ?? {});
  const [value, setValue] = useState<Body | undefined>(item ?? suggested);
  const save = useMutation({
    mutationFn: (body: Body) =>
      item
        ? ask<Saved>("PATCH", within(path, item.id), changes(before, body))
        : ask<Saved>("POST", path, { ...body, ...given }),
    onSuccess: (saved) => void (saved.token || warningsOf(saved).length || onClose()),
    gcTime: 0,
  });

  function asked(schema: Schema): Schema {
    const isAsked = (name: string) =>
      !(name in given) && !(item && notesOn(name, notes).fixed) && (name !== "id" || schema.required?.includes(name));
    const applies = (name: string) => !isEmpty(before[name]) || (notes?.[name]?.applies?.(before) ?? true);
    const fields = Object.entries(schema.properties ?? {}).filter(([name]) => isAsked(name) && applies(name));
    const nameFirst = fields.toSorted(([a], [b]) => Number(b === "name") - Number(a === "name"));
    return { ...schema, properties: Object.fromEntries(nameFirst) };
  }

  return (
    <Dialog title={title} onClose={onClose}>
      <Loaded query={useOpenApi()}>
        {({ bodyOf }) =>
          save.data ? (
            <SaveResult saved={save.data} onClose={onClose} />
          ) : (
            <form
              className="stack"
              onSubmit={(event) => {
                event.preventDefault();
                save.mutate(value ?? {});
              }}
            >
              <Fields schema={asked(bodyOf(path))} notes={notes} value={value} onChange={setValue} />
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
          )
        }
      </Loaded>
    </Dialog>
  );
}

/** Returns only the edited fields, so that another person's changes to the rest are kept. */
export function changes(before: Body, after: Body): Body {
  const touched = Object.keys(after).filter((name) => JSON.stringify(after[name]) !== JSON.stringify(before[name]));
  return Object.fromEntries(touched.map((name) => [name, after[name] ?? null]));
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
