import type { Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { REFRESH_MS } from "../inbox/answering";
import { SurfaceCard } from "../inbox/SurfaceCard";

/** The servers that a run waits to have connected. */
export function ConnectRequests({ runId }: { runId: string }) {
  const { items } = useList<Schemas["Briefing"]["surface"]>("/api/surfaces", { runId, status: "pending" }, REFRESH_MS);
  return items.filter(({ kind }) => kind === "connect").map(({ id }) => <SurfaceCard key={id} id={id} />);
}
