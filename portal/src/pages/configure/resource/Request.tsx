import { useMutation } from "@tanstack/react-query";
import { Fragment } from "react";
import { useMe } from "../../../shell/me";
import { Button } from "../../../ui/Button";
import { Failure } from "../../../ui/states";
import { Delete } from "./actions";
import { ask, within, type Body, type Stored } from "./data";
import { Value } from "./Facts";
import type { Schema } from "./openapi";
import { notesOn } from "./labels";

export const isWaiting = (item: Stored) => item.status === "requested" || Boolean(item.requestedChange);

export function RequestedChange({ item, schema }: { item: Stored; schema: Schema }) {
  return (
    <dl className="facts settings">
      {Object.entries(item.requestedChange ?? {}).map(([name, wanted]) => (
        <Fragment key={name}>
          <dt>{notesOn(name).label}</dt>
          <dd className="change">
            <span className="muted">Now</span>
            <div>
              <Value schema={schema.properties?.[name]} of={(item as unknown as Body)[name]} />
            </div>
            <strong>Asked</strong>
            <div>
              <Value schema={schema.properties?.[name]} of={wanted} />
            </div>
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

/** Approves the request as shown. The server refuses it if it has changed since. */
export function Decision({ path, item, onDeleted }: { path: string; item: Stored; onDeleted?: () => void }) {
  const own = within(path, item.id);
  const approve = useMutation({ mutationFn: () => ask("POST", `${own}/approve`, { updatedAt: item.updatedAt }) });
  const decline = useMutation({ mutationFn: () => ask("PATCH", own, { requestedChange: null }, item) });
  if (!useMe().has("admin")) return null;
  return (
    <>
      <Failure error={approve.error ?? decline.error} />
      <div className="row">
        <Button kind="primary" disabled={approve.isPending} onClick={() => approve.mutate()}>
          Approve
        </Button>
        {item.status === "requested" ? (
          <Delete verb="Decline" what={item.name ?? item.id} path={own} onDone={onDeleted}>
            The request is deleted. Its author can make another.
          </Delete>
        ) : (
          <Button kind="danger" disabled={decline.isPending} onClick={() => decline.mutate()}>
            Decline
          </Button>
        )}
      </div>
    </>
  );
}
