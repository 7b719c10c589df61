import { Repeat } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { Button } from "../../ui/Button";
import { Empty, Failure } from "../../ui/states";
import { Paged, Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";

type Standing = Schemas["StandingView"];

export function StandingApprovals() {
  const list = useList<Standing>("/api/standing-approvals");
  const revoke = api.useMutation("delete", "/api/standing-approvals/{id}");
  const columns: Columns<Standing> = {
    Tool: ({ id, toolName }) => <Link to={`/surfaces/${id}`}>{toolName}</Link>,
    "Approved by": ({ grantedBy }) => grantedBy.join(", "),
    Given: ({ createdAt }) => <When at={createdAt} />,
    Lasts: ({ expiresAt }) => (expiresAt ? <When at={expiresAt} ahead="more" /> : "For its session"),
    Action: ({ id }) => (
      <Button kind="danger" onClick={() => revoke.mutate({ params: { path: { id } } })}>
        Revoke
      </Button>
    ),
  };
  const empty = (
    <Empty icon={Repeat} title="No approval stands">
      A tool that was approved for a whole session is listed here, where you can revoke that.
    </Empty>
  );
  return (
    <>
      <Failure error={revoke.error} />
      <Paged list={list} empty={empty}>
        {(items) => <Table items={items} columns={columns} />}
      </Paged>
    </>
  );
}
