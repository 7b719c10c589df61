/** The controls for what a tool tells policy: the kinds of its arguments, and trust in its results. */
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { Field } from "../../ui/Field";
import { spelledOut } from "../../ui/Visible";
import { Group } from "./resource/Fields";
import { LINES, PAIRS, TextInput } from "./resource/inputs";
import type { ControlProps } from "./resource/labels";

const KINDS: Record<Schemas["ArgumentKind"], string> = {
  path: "File path",
  url: "URL",
  email: "Email address",
  shell: "Shell command",
  sql: "SQL",
  directory: "Folder to start in",
  searchPath: "Folder to search",
  glob: "Wildcard pattern",
  patch: "Patch",
  code: "Code",
};

export const TRUST = { none: "Nothing", all: "The whole result", parts: "Only some parts" };

/** The names that an input schema declares. A schema that is being typed can be any JSON. */
export function argumentsOf(inputSchema: unknown): string[] {
  const declared = (inputSchema as { properties?: unknown } | null | undefined)?.properties;
  return declared && typeof declared === "object" ? Object.keys(declared) : [];
}

export function ArgumentKinds({ label, hint, value, form, onChange }: ControlProps) {
  const kinds = new Map(Object.entries((value ?? {}) as Record<string, string>));
  const declared = argumentsOf(form.inputSchema);
  if (!declared.length) {
    return (
      <Field label={label} hint={`One “argument: kind” on each line. The kinds are ${Object.keys(KINDS).join(", ")}. ${hint}`}>
        <TextInput notation={PAIRS} required={false} value={value} onChange={onChange} />
      </Field>
    );
  }
  const choose = (name: string, kind: string) => onChange(Object.fromEntries([...new Map(kinds).set(name, kind)].filter(([, each]) => each)));
  // An argument that the schema has lost stays listed, so that its kind can be removed.
  const names = new Set([...declared, ...kinds.keys()]);
  return (
    <Group label={label} hint={hint}>
      <div className="stack tight kinds">
        {[...names].map((name) => (
          <Field key={name} label={spelledOut(name)}>
            <select value={kinds.get(name) ?? ""} onChange={({ target }) => choose(name, target.value)}>
              <option value="">No kind</option>
              {Object.entries(KINDS).map(([kind, words]) => (
                <option key={kind} value={kind}>
                  {words}
                </option>
              ))}
            </select>
          </Field>
        ))}
      </div>
    </Group>
  );
}

export function TrustedResult({ label, hint, value, onChange }: ControlProps) {
  const [parts, setParts] = useState<unknown>(Array.isArray(value) ? value : []);
  const chosen = Array.isArray(value) ? "parts" : value ? "all" : "none";
  function typeParts(typed: unknown = []) {
    setParts(typed);
    onChange(typed);
  }
  return (
    <>
      <Field label={label} hint={hint}>
        <select value={chosen} onChange={({ target }) => onChange(target.value === "parts" ? parts : target.value === "all")}>
          {Object.entries(TRUST).map(([choice, words]) => (
            <option key={choice} value={choice}>
              {words}
            </option>
          ))}
        </select>
      </Field>
      {chosen === "parts" && (
        <Field label="Trusted parts" hint="One JSONPath into the structured result on each line, such as $.payees[*].iban.">
          <TextInput notation={LINES} required value={value} onChange={typeParts} />
        </Field>
      )}
    </>
  );
}
