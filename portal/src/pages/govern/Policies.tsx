import { Plus, Scale } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Badge } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged, Table } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Named } from "../configure/resource/pages";

export const POLICIES = "/api/policies";

export function Policies() {
  const actions = (
    <Link className="button primary" to="/admin/new-policy">
      <Plus aria-hidden /> {useMe().has("admin") ? "New policy" : "Try a draft"}
    </Link>
  );
  const empty = (
    <Empty icon={Scale} title="No policy yet">
      Grants and risk classes decide alone. A policy can also look at a call’s arguments and its user.
    </Empty>
  );
  return (
    <Page title="Policies" about="Cedar rules that deny a call, or send it to approvers." actions={actions}>
      <Paged list={useList<Schemas["Policy"]>(POLICIES)} empty={empty}>
        {(items) => (
          <Table
            items={items}
            columns={{
              Name: (policy) => <Named path={POLICIES} item={policy} />,
              Mode: ({ mode }) => (mode === "log" ? <Badge>log only</Badge> : <Badge tone="good">enforced</Badge>),
              Text: ({ cedar }) => (
                <code className="excerpt">
                  <Visible text={cedar.replace(/\s+/g, " ").slice(0, 300)} />
                </code>
              ),
              Changed: ({ updatedAt }) => <When at={updatedAt} />,
            }}
          />
        )}
      </Paged>
    </Page>
  );
}
