import { useEffect } from "react";
import { api, type Schemas } from "../../api/client";
import { Button } from "../../ui/Button";
import { Notice } from "../../ui/states";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import type { Briefing } from "./answering";
import { Passage } from "./Story";

/** Fetches the previews when an approver opens the card. The briefing's polling brings the results. */
export function Previews({ briefing: { surface, previews, canAnswer } }: { briefing: Briefing }) {
  const { mutate, error, isPending } = api.useMutation("post", "/api/surfaces/{id}/preview");
  const { id } = surface;
  useEffect(() => {
    if (canAnswer) mutate({ params: { path: { id } } });
  }, [canAnswer, id, mutate]);
  const isOpen = surface.status === "pending";
  const hasFailed = !!error || previews.some(({ status }) => status === "failed");
  return (
    <>
      {previews.map((preview) => (isOpen || preview.status === "ready") && <Preview key={preview.policy} preview={preview} isComing={canAnswer && !error} />)}
      {isOpen && error && <Notice tone="warn">The preview could not be started. You can decide without it.</Notice>}
      {canAnswer && hasFailed && (
        <div>
          <Button disabled={isPending} onClick={() => mutate({ params: { path: { id } } })}>
            Try the preview again
          </Button>
        </div>
      )}
    </>
  );
}

function Preview({ preview: { tool, status, text, fetchedAt }, isComing }: { preview: Schemas["PreviewView"]; isComing: boolean }) {
  if (status === "ready") {
    return <Passage heading={`Preview from ${tool}`} aside={fetchedAt && <When at={fetchedAt} />} text={text || "The result is empty."} />;
  }
  if (status === "failed") {
    return (
      <Notice tone="warn">
        The preview from {tool} failed. You can decide without it. <Visible text={text ?? ""} />
      </Notice>
    );
  }
  if (status === "slow") return <Notice tone="warn">The preview from {tool} is slow. You can decide without it.</Notice>;
  const isFetching = status === "running" || isComing;
  return <p className="muted">{isFetching ? `Fetching the preview from ${tool}…` : `No approver has fetched the preview from ${tool}.`}</p>;
}
