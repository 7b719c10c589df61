import { Link } from "react-router";
import { api } from "../../api/client";
import { useMe } from "../../shell/me";
import { Loaded } from "../../ui/states";
import { Detail, STAGE_ICONS, stageName } from "../releases/format";
import { Changes } from "../versions/Changes";
import type { Briefing } from "./answering";

interface Card {
  version: number;
  replaces: number;
  /** Each item is "stage status: detail". */
  checks: string[];
  releaseId: string;
}

/** Shows a release for sign-off. The orchestrator writes this call, and no agent can make it. */
export function ReleaseFacts({ surface }: { surface: Briefing["surface"] }) {
  const me = useMe();
  const { version, replaces, checks = [], releaseId } = surface.toolCall?.arguments as Partial<Card>;
  const changes = api.useQuery("get", "/api/surfaces/{id}/differences", { params: { path: { id: surface.id } } });
  const made = checks.map(checkOf).filter(({ status }) => status !== "skipped");
  // A skipped start only means that there is no container, so it is not listed.
  const skipped = checks.map(checkOf).filter(({ name, status }) => status === "skipped" && name !== stageName("start"));
  return (
    <>
      <p>
        Version {version} would replace version {replaces}.{" "}
        {(me.has("auditor") || me.id === surface.requestedBy) && <Link to={`/admin/releases/${releaseId}`}>See the release</Link>}
      </p>
      <Loaded query={changes}>
        {({ rights, others }) => (
          <>
            <section className={`stack tight ${rights.length ? "rights" : ""}`}>
              <h3>{rights.length ? "Its rights change" : "Its rights stay the same"}</h3>
              {rights.length > 0 && <Changes of={rights} />}
            </section>
            {others.length > 0 && (
              <section className="stack tight">
                <h3>Other changes</h3>
                <Changes of={others} />
              </section>
            )}
          </>
        )}
      </Loaded>
      <section className="stack tight">
        <h3>Checks</h3>
        <ul className="verdicts">
          {made.map(({ name, status, detail }) => {
            const Icon = STAGE_ICONS[status === "passed" ? status : "overridden"];
            return (
              <li key={name} className={status}>
                <Icon role="img" aria-label={status} />
                <div>
                  <strong>{status === "overridden" ? `${name} failed, and was overridden.` : name}</strong> <Detail text={detail} />
                </div>
              </li>
            );
          })}
        </ul>
        {skipped.length > 0 && <p className="muted">Skipped: {skipped.map(({ name }) => name.toLowerCase()).join(", ")}.</p>}
      </section>
    </>
  );
}

function checkOf(line: string) {
  const [, name = "", status = "", detail = line] = /^(\w+) (\w+): (.*)$/s.exec(line) ?? [];
  return { name: stageName(name), status, detail };
}
