/** Holds what a form has changed in an object, and saves it without overwriting anyone's work. */
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Problem } from "../../../api/client";
import { ask, within, type Body, type Versioned } from "./data";
import type { Schema } from "./openapi";

export interface Difference {
  /** The field's name, or its dotted path if it is nested. */
  path: string;
  schema: Schema;
  before: unknown;
  after: unknown;
}

const isSame = (a: unknown, b: unknown) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

/** Lists the fields that differ. It looks inside an object only if the schema names that object's fields. */
export function differences({ properties = {} }: Schema, from: Body, to: Body, prefix = ""): Difference[] {
  return Object.entries(properties).flatMap(([name, schema]) => {
    const [path, before, after] = [prefix + name, from[name], to[name]];
    if (schema.properties && before && after) return differences(schema, before as Body, after as Body, `${path}.`);
    return isSame(before, after) ? [] : [{ path, schema, before, after }];
  });
}

/** Makes the changes from `base` to `mine` again, on top of `theirs`. */
function rebased({ properties = {} }: Schema, base: Body, mine: Body, theirs: Body): Body {
  const fields = Object.entries(properties).map(([name, schema]) => {
    const all = [base[name], mine[name], theirs[name]] as [Body, Body, Body];
    if (schema.properties && all.every(Boolean)) return [name, rebased(schema, ...all)];
    return [name, isSame(base[name], mine[name]) ? theirs[name] : mine[name]];
  });
  return { ...theirs, ...Object.fromEntries(fields) };
}

interface Options<Item> {
  /** The API path that creates an object. */
  path: string;
  schema: Schema;
  /** The object to edit. Without it, saving creates one. */
  item?: Versioned;
  suggested?: Body;
  /** Values that a new object gets besides those of the form. */
  given?: Body;
  onSaved: (saved: Item) => void;
}

export function useDraft<Item extends Versioned>({ path, schema, item, suggested = {}, given, onSaved }: Options<Item>) {
  const [stored, setStored] = useState(item as (Item & Body) | undefined);
  const [value, setValue] = useState<Body>(stored ?? suggested);
  /** What someone else saved while this form was open. */
  const [conflict, setConflict] = useState<Difference[]>();
  const edits = differences(schema, stored ?? suggested, value);

  async function send() {
    if (!stored) return ask<Item & Body>("POST", path, { ...value, ...given });
    const own = within(path, stored.id);
    try {
      return await ask<Item & Body>("PATCH", own, Object.fromEntries(edits.map((edit) => [edit.path, edit.after ?? null])), stored);
    } catch (error) {
      if (!(error instanceof Problem && error.status === 412)) throw error;
      const current = await ask<Item & Body>("GET", own);
      setConflict(differences(schema, stored, current));
      setValue((typed) => rebased(schema, stored, typed, current));
      setStored(current);
      return null;
    }
  }

  const save = useMutation({
    mutationFn: async () => {
      const saved = await send();
      if (!saved) return null;
      setConflict(undefined);
      // The server may have tidied what was sent, and typing may have gone on meanwhile.
      setValue((typed) => rebased(schema, value, typed, saved));
      setStored(saved);
      return saved;
    },
    onSuccess: (saved) => void (saved && onSaved(saved)),
    gcTime: 0,
  });
  return { stored, value, setValue, edits, conflict, save };
}
