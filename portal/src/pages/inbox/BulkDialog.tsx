import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-router";
import { api, client, type Schemas } from "../../api/client";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Failure, Loaded, Notice } from "../../ui/states";
import { Unsaved } from "../../ui/unsaved";
import { Visible } from "../../ui/Visible";
import { Arguments } from "./Arguments";
import { askerOf } from "./Entry";

type Call = Schemas["SelectedCall"];

/** The API's limits, for one answer and for one request to show them. */
export const MOST_SELECTED = 500;
const SHOWN_AT_ONCE = 100;

const counted = (count: number) => (count === 1 ? "1 call" : `${count} calls`);

async function load(ids: string[]): Promise<Call[]> {
  const calls = [];
  for (let at = 0; at < ids.length; at += SHOWN_AT_ONCE) {
    const { data } = await client.GET("/api/inbox/selection", { params: { query: { id: ids.slice(at, at + SHOWN_AT_ONCE) } } });
    calls.push(...(data?.items ?? []));
  }
  return calls;
}

/** Shows the selected calls in full, and answers only those that it shows. */
export function BulkDialog({ ids, approves, onClose }: { ids: string[]; approves: boolean; onClose: () => void }) {
  // It is read once, so that nothing changes between reading and confirming.
  const query = useQuery({ queryKey: ["selection", ids], queryFn: () => load(ids), staleTime: "static", gcTime: 0 });
  const answering = api.useMutation("post", "/api/surfaces/resolve");
  const [reason, setReason] = useState("");
  const verb = approves ? "Approve" : "Reject";
  const answer = (calls: Call[]) =>
    answering.mutate({
      body: { ids: calls.map(({ entry }) => entry.id), action: { name: "urn:a2ui:submit", context: { confirmed: approves, reason } } },
    });
  if (answering.data) {
    return (
      <Dialog title="Your answers" onClose={onClose}>
        <Results results={answering.data.items} calls={query.data ?? []} />
        <Button onClick={onClose}>Done</Button>
      </Dialog>
    );
  }
  return (
    <Dialog title={`${verb} these calls?`} onClose={onClose}>
      <Loaded query={query}>
        {(calls) => (
          <fieldset className="stack bulk" disabled={answering.isPending}>
            {calls.length < ids.length && <Notice>Left out, as no longer waiting for you: {counted(ids.length - calls.length)}.</Notice>}
            <ol aria-label="Selected calls">
              {calls.map((call) => (
                <Shown key={call.entry.id} call={call} />
              ))}
            </ol>
            <Field label="Reason for all (optional)">
              <input maxLength={2000} value={reason} onChange={(event) => setReason(event.target.value)} />
            </Field>
            <Unsaved when={!!reason && !answering.isPending} />
            <Failure error={answering.error} />
            <div className="row">
              <Button kind={approves ? "primary" : "danger"} disabled={!calls.length} onClick={() => answer(calls)}>
                {verb} {counted(calls.length)}
              </Button>
              <Button onClick={onClose}>Cancel</Button>
            </div>
          </fieldset>
        )}
      </Loaded>
    </Dialog>
  );
}

function Shown({ call: { entry, arguments: given, notes, reasons, clientGone } }: { call: Call }) {
  return (
    <li className="stack tight">
      <p>
        <strong>
          <Visible text={entry.toolName ?? ""} />
        </strong>{" "}
        <span className="muted">
          · <Visible text={askerOf(entry)} />
        </span>
      </p>
      <Arguments shown={given} />
      {notes.map((note, n) => (
        <Notice key={n} tone="warn">
          <Visible text={note} />
        </Notice>
      ))}
      {clientGone && <Notice tone="warn">The client that made this call has gone away. Your answer still takes effect.</Notice>}
      <small className="muted">
        <Visible text={reasons.join(" ")} />
      </small>
    </li>
  );
}

function Results({ results, calls }: { results: Schemas["BulkResult"][]; calls: Call[] }) {
  const taken = results.filter(({ code }) => !code);
  const settled = taken.filter(({ decision }) => decision);
  return (
    <>
      {settled.length > 0 && (
        <Notice tone="good">
          {counted(settled.length)} {settled[0]?.decision}.
        </Notice>
      )}
      {taken.length > settled.length && (
        <Notice tone="accent">Your vote is counted on {counted(taken.length - settled.length)}, where others must still agree.</Notice>
      )}
      {results.map(
        ({ id, code, detail }, n) =>
          code && (
            <Notice key={id} tone="bad">
              <Visible text={`${calls[n]?.entry.toolName}: ${detail}`} />{" "}
              <Link to={`/surfaces/${id}`} target="_blank">
                Open it
              </Link>
            </Notice>
          ),
      )}
    </>
  );
}
