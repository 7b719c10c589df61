import { Fragment } from "react";
import { Badge } from "../../../ui/Badge";
import { Visible } from "../../../ui/Visible";
import type { Body } from "./data";
import type { Schema } from "./openapi";
import { notesOn, type Notes } from "./labels";

export const isEmpty = (value: unknown): boolean => value == null || (typeof value === "object" && !Object.keys(value).length);

/** Shows the values of an object that its schema names. */
export function Facts({ schema, notes, of }: { schema: Schema; notes?: Notes; of: object }) {
  const values = { ...of } as Body;
  for (const [name, { none }] of Object.entries(notes ?? {})) {
    if (none && values[name] && isEmpty(values[name])) values[name] = none;
  }
  return (
    <dl className="facts settings">
      {Object.entries(schema.properties ?? {})
        .filter(([name]) => !isEmpty(values[name]))
        .map(([name, property]) => (
          <Fragment key={name}>
            <dt>{notesOn(name, notes).label}</dt>
            <dd>
              {notes?.[name]?.folded ? (
                <details>
                  <summary>Show it</summary>
                  <Value of={values[name]} />
                </details>
              ) : (
                (notes?.[name]?.show?.(values[name] as never) ?? <Value schema={property} notes={notes} of={values[name]} />)
              )}
            </dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Value({ schema = {}, notes, of }: { schema?: Schema; notes?: Notes; of: unknown }) {
  if (isEmpty(of)) return <span className="muted">None</span>;
  if (typeof of === "boolean") return of ? "Yes" : "No";
  if (typeof of !== "object") return <Visible text={String(of)} />;
  if (schema.properties) return <Facts schema={schema} notes={notes} of={of as object} />;
  if (Array.isArray(of) && of.every((each) => typeof each === "string" || typeof each === "number")) return <Tags of={of.map(String)} />;
  if (Array.isArray(of)) return of.map((each, n) => <Value key={n} schema={schema.items} notes={notes} of={each} />);
  return (
    <pre>
      <Visible text={JSON.stringify(of, null, 2)} />
    </pre>
  );
}

export function Tags({ of = [] }: { of?: string[] }) {
  return (
    <span className="row tags">
      {of.map((word, n) => (
        <Badge key={n}>
          <Visible text={word} />
        </Badge>
      ))}
    </span>
  );
}
