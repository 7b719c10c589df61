import { useMutation } from "@tanstack/react-query";
import { ArrowLeft, Bot, SquarePen } from "lucide-react";
import { Link, useNavigate } from "react-router";
import { api, client, type Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Empty, Failure, Loaded, Notice } from "../../ui/states";
import { Composer } from "./Composer";
import { draftOf, inputOf, useDraft, type Draft } from "./draft";
import { useAutoScroll } from "./useAutoScroll";
import { Turn } from "./Turn";

const REFRESH_MS = 3000;

type Run = Schemas["RunView"];

interface Props {
  agentId: string;
  /** This is undefined until the first message is sent. */
  session?: Schemas["SessionView"];
}

export function Conversation({ agentId, session }: Props) {
  const me = useMe();
  const agent = api.useQuery("get", "/api/agents/{id}", { params: { path: { id: agentId } } });
  const name = agent.data?.name ?? agentId;
  return (
    <div className="conversation">
      <title>{`${name} · Agentic Orchestrator`}</title>
      <header>
        <Link className="button quiet" to="/chat" aria-label="All agents and conversations">
          <ArrowLeft aria-hidden />
        </Link>
        <h1>{name}</h1>
        {session && (
          <Link className="button" to={`/chat/new/${encodeURIComponent(agentId)}`}>
            <SquarePen aria-hidden /> New chat
          </Link>
        )}
      </header>
      {session ? (
        <Thread session={session} isMine={session.ownerId === me.id && session.userId === me.id} />
      ) : (
        <Loaded query={agent}>{(found) => <Opening agent={found} />}</Loaded>
      )}
    </div>
  );
}

function useSending(agentId: string, sessionId?: string) {
  const me = useMe();
  const navigate = useNavigate();
  const { forget, ...editing } = useDraft([me.tenantId, me.id, agentId, sessionId]);
  const sending = useMutation({
    mutationFn: (sent: Draft) =>
      client.POST("/api/runs", {
        body: { agentId, sessionId, input: inputOf(sent), ifBusy: "enqueue" },
        params: { header: { "idempotency-key": sent.key } },
      }),
    onSuccess: (_, sent) => forget(sent),
  });
  const send = (sent: Draft) =>
    sending.mutate(sent, {
      onSuccess: ({ data }) => {
        if (sessionId) scrollTo({ top: document.body.scrollHeight });
        else if (data) void navigate(`/chat/${encodeURIComponent(data.sessionId)}`, { replace: true });
      },
    });
  return { ...editing, send, isSending: sending.isPending, error: sending.error };
}

function texts(value: unknown): string[] {
  const items: unknown[] = Array.isArray(value) ? value : [];
  return items.filter((item): item is string => typeof item === "string" && item.trim() !== "");
}

function promptsOf({ config }: Schemas["Agent"]): string[] {
  const own = texts(config?.suggestedPrompts);
  const made = texts(config?.capabilities).map((each) => `Help me with: ${each.replace(/[-_]/g, " ")}`);
  return [...new Set(own.length ? own : ["What can you do?", ...made])].slice(0, 6);
}

function Opening({ agent }: { agent: Schemas["Agent"] }) {
  const sending = useSending(agent.id);
  return (
    <>
      <div className="opening">
        <Empty icon={Bot} title="What do you need?">
          {agent.description}
        </Empty>
        <div className="prompts" role="group" aria-label="Suggestions">
          {promptsOf(agent).map((prompt) => (
            <Button key={prompt} disabled={sending.isSending} onClick={() => sending.send(draftOf(prompt, sending.draft.files))}>
              {prompt}
            </Button>
          ))}
        </div>
      </div>
      <Composer {...sending} />
    </>
  );
}

function Thread({ session, isMine }: { session: Schemas["SessionView"]; isMine: boolean }) {
  const { query, items } = useList<Run>("/api/runs", { sessionId: session.id, limit: 20 }, REFRESH_MS);
  const sending = useSending(session.agentId, session.id);
  const thread = useAutoScroll();
  // Stop the newest first, so that stopping one run does not start the one queued behind it.
  const live = items.filter(({ finishedAt }) => !finishedAt);
  const stopping = useMutation({
    mutationFn: async () => {
      for (const { id } of live) await client.POST("/api/runs/{id}/cancel", { params: { path: { id } } });
    },
  });
  return (
    <>
      <div ref={thread} className="thread" role="log" aria-label="Messages">
        {query.hasNextPage && (
          <Button disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
            Show earlier messages
          </Button>
        )}
        {[...items].reverse().map((run) => (
          <Turn key={run.id} run={run} />
        ))}
        <Loaded query={query}>{() => null}</Loaded>
        <Failure error={stopping.error} />
      </div>
      {isMine ? (
        <Composer {...sending} onStop={live.length ? () => stopping.mutate() : undefined} />
      ) : (
        <Notice>This conversation is {session.userId}’s. You can only read it.</Notice>
      )}
    </>
  );
}
