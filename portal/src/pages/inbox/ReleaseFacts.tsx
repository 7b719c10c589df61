import { Link } from "react-router";
import { useMe } from "../../shell/me";
import { Tags } from "../configure/resource/Facts";
import { Detail, STAGE_ICONS, stageName } from "../releases/format";
import { Changes, labelOf, type Difference } from "../versions/Changes";
import type { Briefing } from "./answering";

interface Card {
  version: number;
  replaces: number;
  /** Each item is "path: before → after", with both values in JSON. */
  rights: string[];
  otherChanges: string[];
  /** Each item is "stage status: detail". */
  checks: string[];
  releaseId: string;
}

/** Shows a release for sign-off. The orchestrator writes this call, and no agent can make it. */
export function ReleaseFacts({ surface }: { surface: Briefing["surface"] }) {
  const me = useMe();
  const { version, replaces, rights = [], otherChanges = [], checks = [], releaseId } = surface.toolCall?.arguments as Partial<Card>;
  const made = checks.map(checkOf).filter(({ status }) => status !== "skipped");
  // A skipped start only means that there is no container, so it is not listed.
  const skipped = checks.map(checkOf).filter(({ name, status }) => status === "skipped" && name !== stageName("start"));
  return (
    <>
      <p>
        Version {version} would replace version {replaces}.{" "}
        {(me.has("auditor") || me.id === surface.requestedBy) && <Link to={`/admin/releases/${releaseId}`}>See the release, and every change</Link>}
      </p>
      <section className={`stack tight ${rights.length ? "rights" : ""}`}>
        <h3>{rights.length ? "Its rights change" : "Its rights stay the same"}</h3>
        {rights.length > 0 && <Changes of={rights.map(differenceOf)} />}
      </section>
      {otherChanges.length > 0 && (
        <section className="stack tight">
          <h3>Other changes</h3>
          <Tags of={otherChanges.map((path) => labelOf(path.replace(/^(manifest|config)\./, "")))} />
        </section>
      )}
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

function differenceOf(line: string): Difference {
  // The separator is the first arrow outside a string.
  const [, path = "", before = "", after = ""] = /^(.*?): ((?:"(?:[^"\\]|\\.)*"|[^"→])*) → (.*)$/s.exec(line) ?? [];
  try {
    return { path, before: JSON.parse(before) as unknown, after: JSON.parse(after) as unknown };
  } catch {
    return { path: "change", before: null, after: line };
  }
}
