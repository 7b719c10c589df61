import { useMutation } from "@tanstack/react-query";
import { CalendarClock } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../../api/client";
import { useList } from "../../api/queries";
import { Badge, Status } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Field } from "../../ui/Field";
import { Failure, Notice } from "../../ui/states";
import { Table } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { ask, SCHEDULES, useMayWrite, within } from "./resource/data";
import { ANY, TextInput } from "./resource/inputs";
import { AGENTS, type ControlProps } from "./resource/labels";
import { resource } from "./resource/pages";
import { Part } from "./resource/Part";
import { Check } from "./resource/Fields";

type Schedule = Schemas["Schedule"];
type Run = Schemas["RunView"];

const RECENT_RUNS = 10;

function inZone(at: string, timeZone?: string): string {
  try {
    return new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", timeZone });
  } catch {
    return at; // The server knows some zones that a browser does not.
  }
}

function Next({ item: { paused, stoppedBecause, nextRunAt, cron, timezone } }: { item: Schedule }) {
  if (stoppedBecause) return <Badge tone="bad">stopped</Badge>;
  if (paused || !nextRunAt) return <Status of="paused" />;
  return <time dateTime={nextRunAt}>{inZone(nextRunAt, cron ? timezone : undefined)}</time>;
}

function Message({ label, hint, value, onChange }: ControlProps) {
  const [isJson, setIsJson] = useState(typeof value === "object");
  function choose(asJson: boolean) {
    setIsJson(asJson);
    onChange(undefined);
  }
  return (
    <>
      <Field label={label} hint={hint}>
        {isJson ? (
          <TextInput required notation={ANY} value={value} onChange={onChange} />
        ) : (
          <textarea required rows={3} value={String(value ?? "")} onChange={({ target }) => onChange(target.value || undefined)} />
        )}
      </Field>
      <Check label="The agent takes JSON" checked={isJson} onChange={choose} />
    </>
  );
}

function Runs({ item }: { item: Schedule }) {
  const { id, paused, stoppedBecause, lastSkip } = item;
  const pause = useMutation({ mutationFn: () => ask("PATCH", within(SCHEDULES, id), { paused: !paused }) });
  const mayWrite = useMayWrite(SCHEDULES, item.ownerId);
  const runs = useList<Run>("/api/runs", { scheduleId: id, limit: RECENT_RUNS }, 5000).items;
  const columns = {
    Started: (run: Run) => (
      <Link to={`/runs/${run.id}`}>
        <When at={run.createdAt} />
      </Link>
    ),
    Status: (run: Run) => <Status of={run.status} />,
  };
  return (
    <Part title="Runs" about={`The last ${RECENT_RUNS}, newest first.`}>
      <div className="row">
        <span>
          Next: <Next item={item} />
        </span>
        {mayWrite && (
          <Button disabled={pause.isPending} onClick={() => pause.mutate()}>
            {paused ? "Resume" : "Pause"}
          </Button>
        )}
      </div>
      <Failure error={pause.error} />
      {stoppedBecause && <Notice tone="bad">{stoppedBecause}</Notice>}
      {lastSkip && !stoppedBecause && (
        <Notice>
          It last skipped a time <When at={lastSkip.at} />. <Visible text={lastSkip.message} />
        </Notice>
      )}
      {runs.length > 0 ? <Table items={runs} columns={columns} /> : <p className="muted">None yet.</p>}
    </Part>
  );
}

export const schedules = resource<Schedule>({
  path: SCHEDULES,
  label: "Schedules",
  noun: "schedule",
  icon: CalendarClock,
  about: "Start an agent at set times, with the rights of one user.",
  roles: ["user", "service", "developer", "auditor"],
  columns: {
    Agent: ({ agentId }) => agentId,
    User: ({ userId }) => userId,
    When: ({ cron, timezone, everySeconds }) =>
      cron ? (
        <>
          <code>{cron}</code> {timezone}
        </>
      ) : (
        `Every ${everySeconds} s`
      ),
    Next: (item) => <Next item={item} />,
    "Last run": ({ lastRunId, lastRunAt }) =>
      lastRunAt && (
        <Link to={`/runs/${lastRunId}`}>
          <When at={lastRunAt} />
        </Link>
      ),
  },
  notes: {
    agentId: { oneOf: AGENTS, fixed: false },
    input: { hint: "What each run is asked to do.", Control: Message },
    timezone: { label: "Time zone", hint: "The zone of cron, such as Europe/Berlin. If empty, UTC." },
  },
  parts: [Runs],
});
