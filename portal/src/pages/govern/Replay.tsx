import { useInfiniteQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { Button } from "../../ui/Button";
import { Loaded, Notice } from "../../ui/states";
import { Table } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { ask } from "../configure/resource/data";
import { Part } from "../configure/resource/Part";
import { counted } from "../configure/resource/labels";
import { hasFacts, PolicyFacts } from "./PolicyFacts";
import { Verdict } from "./Verdict";

type Draft = Schemas["Draft"];
const SHOWN_OF_ARGUMENTS = 300;

export const replay = (draft: Draft) => ask<Schemas["Replayed"]>("POST", "/api/policies/replay", draft);

export function Replay({ draft, isValid }: { draft: Draft; isValid: boolean }) {
  const [tried, setTried] = useState<Draft>();
  // A result for an earlier version of the text would mislead.
  const isCurrent = tried?.cedar === draft.cedar && tried.name === draft.name;
  const action = (
    <Button disabled={!isValid || isCurrent} onClick={() => setTried(draft)}>
      <History aria-hidden /> Replay past calls
    </Button>
  );
  return (
    <Part title="What would change" about="Past calls, decided under today’s rules and with this text enforced. Nothing runs." action={action}>
      {isCurrent && <Changes draft={tried} />}
    </Part>
  );
}

function Changes({ draft }: { draft: Draft }) {
  const query = useInfiniteQuery({
    queryKey: ["replay", draft],
    initialPageParam: null as string | null,
    queryFn: ({ pageParam: cursor }) => replay({ ...draft, cursor }),
    getNextPageParam: (page) => page.nextCursor,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {({ pages }) => {
        const changed = pages.flatMap(({ items }) => items).map((call) => ({ ...call, id: call.eventId }));
        const examined = pages.reduce((sum, page) => sum + page.examined, 0);
        return (
          <>
            <Notice tone={changed.length ? "warn" : "plain"}>
              {examined ? `${changed.length} of the last ${counted(examined, "call")} would be decided otherwise.` : "No call has been made yet."}
            </Notice>
            {changed.length > 0 && (
              <Table
                items={changed}
                columns={{
                  When: ({ at, runId }) => (runId ? <Link to={`/runs/${runId}`}><When at={at} /></Link> : <When at={at} />),
                  Tool: ({ tool }) => <Visible text={tool ?? ""} />,
                  Arguments: (call) => {
                    const text = JSON.stringify(call.arguments);
                    return (
                      <code className="breaks">
                        <Visible text={text.slice(0, SHOWN_OF_ARGUMENTS)} />
                        {text.length > SHOWN_OF_ARGUMENTS && "…"}
                      </code>
                    );
                  },
                  ...(changed.some(({ facts }) => hasFacts(facts)) && { "Facts then": ({ facts }: Schemas["ChangedCall"]) => <PolicyFacts of={facts} /> }),
                  Today: (call) => <Verdict of={call.withoutDraft} />,
                  "With this text": (call) => <Verdict of={call.withDraft} />,
                }}
              />
            )}
            {query.hasNextPage && (
              <Button disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
                Replay earlier calls
              </Button>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
