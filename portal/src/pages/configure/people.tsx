import { Building2, UserCheck, Users } from "lucide-react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { duration } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { LIFETIME } from "./agents";
import { Delete, Edit } from "./resource/actions";
import { within } from "./resource/data";
import { Tags } from "./resource/Facts";
import { TOOL_NAMES } from "./resource/labels";
import { resource } from "./resource/pages";
import { Part, Rows } from "./resource/Part";

function Tokens({ item }: { item: Schemas["User"] }) {
  const path = `${within("/api/users", item.id)}/tokens`;
  if (!useMe().has("admin")) return null;
  return (
    <Part title="Tokens" about="For signing in, and for the API." action={<Edit title="New token" path={path} />}>
      <Rows<Schemas["TokenView"]>
        path={path}
        columns={{ Token: ({ id }) => <code>{id}</code>, ...LIFETIME }}
        action={({ id }) => <Delete verb="Revoke" what="this token" path={within(path, id)} />}
      />
    </Part>
  );
}

function Content({ item }: { item: Schemas["User"] }) {
  if (!useMe().has("admin")) return null;
  const erase = (
    <Delete verb="Erase" what={`the content of ${item.id}`} path={`${within("/api/users", item.id)}/content`}>
      This cannot be undone. The account and its audit events stay.
    </Delete>
  );
  return <Part title="Content" about="Their conversations, calls, memories and own credentials." action={erase}>{null}</Part>;
}

export const users = resource<Schemas["User"]>({
  path: "/api/users",
  label: "Users",
  noun: "user",
  icon: Users,
  about: "People and applications, with their roles and groups.",
  roles: ["auditor"],
  columns: { Roles: ({ roles }) => <Tags of={roles} />, Groups: ({ groups }) => <Tags of={groups} /> },
  notes: {
    groups: { hint: "Approval policies and Cedar policies can name these." },
    identityProvider: { oneOf: { path: "/api/identity-providers", one: "a provider" }, hint: "Once they sign in there, it decides their roles and groups." },
  },
  parts: [Tokens, Content],
  deleting: "Their tokens stop working at once.",
});

function ReturnAddress({ item }: { item: Schemas["IdentityProvider"] }) {
  return (
    <Part title="Redirect URI" about="Register it with the provider, under this server's public address.">
      <code>{`${location.origin}/sign-in/${useMe().tenantId}/${item.id}`}</code>
    </Part>
  );
}

export const identityProviders = resource<Schemas["IdentityProvider"]>({
  path: "/api/identity-providers",
  label: "Company sign-in",
  noun: "identity provider",
  icon: Building2,
  about: "OpenID Connect providers, and the roles and groups that their groups give.",
  roles: ["auditor"],
  columns: { Issuer: ({ issuer }) => <Visible text={issuer} /> },
  notes: {
    issuer: { fixed: true },
    clientSecret: { secret: true },
    audience: { hint: "Set it to take the provider's tokens as bearer tokens." },
    hostedDomains: { hint: "For Google: your company's domains. Other accounts are refused." },
    defaultRoles: { hint: "For everyone whom the provider signs in." },
    signInSeconds: { hint: "How long someone stays signed in." },
    lapseSeconds: { hint: "How long their tokens and agent keys work after they last signed in." },
  },
  parts: [ReturnAddress],
  deleting: "Its users lose their roles and groups at once.",
});

export const approvalPolicies = resource<Schemas["ApprovalPolicy"]>({
  path: "/api/approval-policies",
  label: "Approval policies",
  noun: "approval policy",
  icon: UserCheck,
  about: "Who answers when a grant or a policy asks for approval.",
  roles: ["developer", "auditor"],
  columns: {
    Approvers: ({ approvers: { users = [], groups = [] } }) => <Tags of={[...users, ...groups.map((group) => `group ${group}`)]} />,
    Quorum: ({ quorum }) => quorum,
    "Expires after": ({ expiresInSeconds }) => expiresInSeconds && duration(expiresInSeconds),
  },
  notes: {
    name: { fixed: true },
    quorum: { hint: "How many must approve. One rejection settles it." },
    allowEdit: { hint: "An approver may change the arguments." },
    allowStanding: { hint: "An approval may cover later calls in the session." },
    hideConversation: { hint: "Approvers see the call, and not what the user or the agent said." },
    preview: { hint: "A read-only tool whose result approvers see on the card." },
    tool: { oneOf: { ...TOOL_NAMES, builtIn: [] } },
    escalation: { hint: "Further approvers, who are asked if nobody has answered." },
  },
  deleting: "Calls that need it are denied until there is another of this name.",
});
