import "./requests.css";
import { ArrowLeft, ArrowRight } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link, useLocation, useParams, useSearchParams } from "react-router";
import { api } from "../../api/client";
import { useList, type Filters } from "../../api/queries";
import { Badge } from "../../ui/Badge";
import { Page } from "../../ui/Page";
import { REFRESH_MS } from "./answering";
import { rowId, type Entry } from "./Entry";
import { useFilters } from "./FilterBar";
import { History } from "./History";
import { StandingApprovals } from "./StandingApprovals";
import { SurfaceCard } from "./SurfaceCard";
import { WaitingList } from "./WaitingList";

const VIEWS = { "": "For me", all: "All waiting", decided: "Decided", standing: "Standing" };
const MOST_COUNTED = 999;

export function Waiting() {
  const params = { query: { upTo: MOST_COUNTED + 1 } };
  const { data } = api.useQuery("get", "/api/inbox/count", { params }, { refetchInterval: REFRESH_MS });
  if (!data?.count) return null;
  return <Badge tone="accent">{data.count > MOST_COUNTED ? `${MOST_COUNTED}+` : data.count}</Badge>;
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
  const about = view === "decided" ? "What you have answered, the latest first." : "Approvals and questions, the most urgent first.";
  return (
    <div className={`inbox ${id ? "with-card" : ""}`}>
      <Page title="Inbox" about={about} actions={views}>
        {view === "standing" ? <StandingApprovals /> : <Requests key={view} id={id} view={view} />}
      </Page>
    </div>
  );
}

function Requests({ id, view }: { id: string | undefined; view: string }) {
  const { search } = useLocation();
  const filters = useFilters();
  const waiting = view === "decided" ? undefined : { ...filters, everyones: view === "all" };
  const opened = useRef<HTMLElement>(null);
  const lastOpened = useRef(id);
  useEffect(() => {
    // A long list keeps its place, both beside a card and on coming back from one.
    const row = document.getElementById(rowId(id ?? lastOpened.current ?? ""));
    row?.scrollIntoView({ block: id ? "nearest" : "center" });
    if (id || !row) scrollTo(0, 0);
    (id ? opened.current : row)?.focus({ preventScroll: true });
    lastOpened.current = id;
  }, [id]);
  return (
    <div className="requests">
      {id && (
        <section ref={opened} tabIndex={-1} className="stack opened" aria-label="Request">
          <SurfaceCard id={id} />
          <div className="row spread">
            <Link className="button quiet" to={`/inbox${search}`}>
              <ArrowLeft aria-hidden /> Back to the list
            </Link>
            {waiting && <Next id={id} filters={waiting} />}
          </div>
        </section>
      )}
      <div className="stack listed">{waiting ? <WaitingList filters={waiting} /> : <History filters={filters} />}</div>
    </div>
  );
}

/** The server says what follows, because an answered request has left the list, and the next may be on a later page. */
function Next({ id, filters }: { id: string; filters: Filters }) {
  const { search } = useLocation();
  const following = useList<Entry>("/api/inbox", { ...filters, after: id, limit: 1 }, REFRESH_MS);
  const [first] = useList<Entry>("/api/inbox", filters).items;
  const target = following.items[0] ?? first;
  if (!following.query.data || !target || target.id === id) return null;
  return (
    <Link className="button quiet" to={`/surfaces/${target.id}${search}`}>
      {following.items.length ? "Next request" : "Back to the first"} <ArrowRight aria-hidden />
    </Link>
  );
}
