/** The form for the ways in which the orchestrator gets a token for an MCP server. */
import { Field } from "../../ui/Field";
import type { Body } from "./resource/data";
import { Facts } from "./resource/Facts";
import { Fields, Group } from "./resource/Fields";
import type { ControlProps, Notes } from "./resource/labels";
import { useOpenApi } from "./resource/openapi";

const TYPES: Record<string, { label: string; schema: string; notes?: Notes }> = {
  oauth: {
    label: "OAuth: people sign in",
    schema: "OAuth",
    notes: {
      per: { label: "Connect per", hint: "With “user”, each person connects their own account. With “tenant”, an administrator connects one for everyone." },
      clientId: { hint: `Only if the provider makes you register an app. Its redirect address is ${location.origin}/api/connections/callback.` },
      clientSecret: { secret: true },
      scopes: { hint: "By default, those that the server asks for." },
    },
  },
  oauth2_client_credentials: { label: "Client credentials", schema: "ClientCredentials" },
  token_exchange: { label: "Token exchange", schema: "TokenExchange" },
};

/** Returns the fields of one type, without `type` itself. */
function useFieldsOf(auth: Body | undefined) {
  const openApi = useOpenApi().data;
  const type = TYPES[String(auth?.type)];
  if (!type || !openApi) return undefined;
  const schema = openApi.named(type.schema);
  const properties = Object.fromEntries(Object.entries(schema.properties ?? {}).filter(([name]) => name !== "type"));
  return { schema: { ...schema, properties }, notes: type.notes };
}

export function ServerAuth({ label, hint, value, onChange }: ControlProps) {
  const auth = value as Body | undefined;
  const fields = useFieldsOf(auth);
  const type = String(auth?.type ?? "");
  return (
    <Group label={label} hint={hint}>
      <Field label="Method">
        <select value={type} onChange={({ target }) => onChange(target.value ? { type: target.value } : undefined)}>
          <option value="">None, or a header</option>
          {Object.entries(TYPES).map(([name, { label }]) => (
            <option key={name} value={name}>
              {label}
            </option>
          ))}
        </select>
      </Field>
      {fields && <Fields key={type} {...fields} value={auth} onChange={onChange} />}
    </Group>
  );
}

export function ServerAuthFacts({ auth }: { auth: Body }) {
  const fields = useFieldsOf(auth);
  return (
    <div className="stack tight">
      {TYPES[String(auth.type)]?.label}
      {fields && <Facts {...fields} of={auth} />}
    </div>
  );
}
