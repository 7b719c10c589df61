import { ArrowLeft, ArrowRight, CheckCheck, MessageCircleQuestion, Plug, ShieldAlert, ShieldCheck } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link, NavLink, useLocation, useParams, useSearchParams } from "react-router";
import { api, type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { Badge } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { Empty } from "../../ui/states";
import { Paged } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { APPROVE_RELEASE, APPROVE_STEP, REFRESH_MS } from "./answering";
import { StandingApprovals } from "./StandingApprovals";
import { SurfaceCard } from "./SurfaceCard";

type Entry = Schemas["InboxEntry"];

const VIEWS = { "": "For me", all: "All waiting", standing: "Standing" };

export function Waiting() {
  const { data } = api.useQuery("get", "/api/inbox/count", {}, { refetchInterval: REFRESH_MS });
  return data?.count ? <Badge tone="accent">{data.count.toLocaleString("en")}</Badge> : null;
}

export function Inbox() {
  const { id } = useParams();
  const view = useSearchParams()[0].get("view") ?? "";
  const views = (
    <nav className="views" aria-label="Views">
      {Object.entries(VIEWS).map(([name, label]) => (
        <Link key={name} to={`/inbox${name && `?view=${name}`}`} aria-current={name === view}>
          {label}
        </Link>
      ))}
    </nav>
  );
  return (
    <div className={`inbox ${id ? "with-card" : ""}`}>
      <Page title="Inbox" about="Approvals and questions, the most urgent first." actions={views}>
        {view === "standing" ? <StandingApprovals /> : <Requests id={id} everyones={view === "all"} />}
      </Page>
    </div>
  );
}

/** Rows move as requests come and go, so a row only opens a card, which stays in place. */
function Requests({ id, everyones }: { id: string | undefined; everyones: boolean }) {
  const list = useList<Entry>("/api/inbox", { everyones }, REFRESH_MS);
  const { search } = useLocation();
  const next = list.items.find((_, n) => list.items[n - 1]?.id === id) ?? list.items[0];
  const opened = useRef<HTMLElement>(null);
  useEffect(() => {
    scrollTo(0, 0);
    opened.current?.focus({ preventScroll: true });
  }, [id]);
  const empty = (
    <Empty icon={CheckCheck} title={everyones ? "Nothing is waiting" : "Nothing waits for you"}>
      When an agent needs an approval or an answer, it appears here.
    </Empty>
  );
  return (
    <div className="requests">
      {id && (
        <section ref={opened} tabIndex={-1} className="stack opened" aria-label="Request">
          <SurfaceCard id={id} />
          <div className="row spread">
            <Link className="button quiet" to={`/inbox${search}`}>
              <ArrowLeft aria-hidden /> Back to the list
            </Link>
            {next && next.id !== id && (
              <Link className="button quiet" to={`/surfaces/${next.id}${search}`}>
                Next request <ArrowRight aria-hidden />
              </Link>
            )}
          </div>
        </section>
      )}
      <div className="stack listed">
        <Paged list={list} empty={empty}>
          {(entries) => (
            <ul className="card flush" aria-label="Waiting">
              {entries.map((entry) => (
                <Row key={entry.id} entry={entry} search={search} />
              ))}
            </ul>
          )}
        </Paged>
      </div>
    </div>
  );
}

function Row({ entry, search }: { entry: Entry; search: string }) {
  const [Icon, title] = heading(entry);
  return (
    <li>
      <NavLink to={`/surfaces/${entry.id}${search}`} className={`entry ${entry.kind}`}>
        <Icon aria-hidden />
        <strong>
          <Visible text={title} />
        </strong>
        <When at={entry.expiresAt} ahead="left" />
        <span>
          <Visible text={previewOf(entry)} />
        </span>
        <small>
          <Visible text={`${entry.agentId}, for ${entry.requestedBy}`} />
        </small>
      </NavLink>
    </li>
  );
}

/** Shortens the preview (the start of the arguments) for releases and steps. */
function previewOf({ toolName, preview }: Entry): string {
  const versions = toolName === APPROVE_RELEASE && /^version: (\d+), replaces: (\d+)/.exec(preview);
  if (versions) return `Version ${versions[1]} would replace version ${versions[2]}`;
  const message = toolName === APPROVE_STEP && /^step: "(?:[^"\\]|\\.)*", message: "((?:[^"\\]|\\.)+)/.exec(preview)?.[1];
  return message ? message.replace(/\\n/g, " ").replace(/\\(["\\])/g, "$1") : preview;
}

function heading({ kind, toolName, agentId }: Entry) {
  if (kind === "tool_approval" && toolName === APPROVE_RELEASE) return [ShieldCheck, `Release ${agentId}`] as const;
  if (kind === "tool_approval" && toolName === APPROVE_STEP) return [ShieldCheck, `Let ${agentId} go on`] as const;
  if (kind === "tool_approval") return [ShieldCheck, `Approve ${toolName}`] as const;
  if (kind === "connect") return [Plug, `Connect to use ${toolName}`] as const;
  if (kind === "review") return [ShieldAlert, "Held by a guardrail"] as const;
  if (kind === "outcome_unknown") return [ShieldAlert, `Did ${toolName} take effect?`] as const;
  return [MessageCircleQuestion, kind === "agent" ? "An agent asks" : "A tool asks"] as const;
}
