/** The components for empty, loading and error states. */
import { CircleAlert, CircleCheck, Info, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./Badge";

export function Notice({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  const Icon = tone === "good" ? CircleCheck : tone === "bad" || tone === "warn" ? CircleAlert : Info;
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ error }: { error: unknown }) {
  if (!error) return null;
  return <Notice tone="bad">{error instanceof Error ? error.message : "That failed."}</Notice>;
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <props.icon aria-hidden />
      <h2>{props.title}</h2>
      <div>{props.children}</div>
    </div>
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

interface Props<Data> {
  query: { data: Data | undefined; error: unknown };
  children: (data: Data) => ReactNode;
}

/** Shows a query's state. If a refetch fails, the earlier data stays visible under the error. */
export function Loaded<Data>({ query: { data, error }, children }: Props<Data>) {
  return (
    <>
      <Failure error={error} />
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}
