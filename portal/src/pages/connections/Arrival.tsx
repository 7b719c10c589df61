/** What Connections shows to someone who comes from a link to connect, or back from a provider. */
import { useEffect, useState } from "react";
import { Link, Navigate, useSearchParams } from "react-router";
import { api, Problem, type Schemas } from "../../api/client";
import { Notice } from "../../ui/states";
import { Visible } from "../../ui/Visible";
import { BRIEFING } from "../inbox/answering";
import { SurfaceCard } from "../inbox/SurfaceCard";
import { Connect, ConnectPurpose, forgetReturnPath, returnPath } from "./Connect";

const ERRORS = new Map([
  ["wrong_browser", "That link has expired, has been used, or was begun in another browser or by someone else. To connect, start again here."],
  ["consent_denied", "Access was declined at the provider."],
]);
const PROVIDER_ERROR = "The provider did not complete the sign-in. Try again, and tell your administrator if it keeps failing.";

/** Anyone can write the query, so a server is named only if it is among `servers`. */
export function Arrival({ servers }: { servers: Schemas["ConnectableServer"][] }) {
  const [query] = useSearchParams();
  const [back] = useState(returnPath);
  useEffect(forgetReturnPath, []);
  const [error, surfaceId] = [query.get("error"), query.get("surface")];
  const named = (parameter: string) => servers.find(({ name }) => name === query.get(parameter));
  if (error) {
    return (
      <Notice tone="bad">
        Nothing was connected. {ERRORS.get(error) ?? PROVIDER_ERROR} {back && <Link to={back}>Go back</Link>}
      </Notice>
    );
  }
  if (query.has("connected")) {
    if (back) return <Navigate to={back} replace />;
    const server = named("connected");
    return (
      server && (
        <Notice tone="good">
          Connected to <Visible text={server.name} />. Calls that waited for it go on by themselves.
        </Notice>
      )
    );
  }
  if (surfaceId) return <LinkedRequest id={surfaceId} />;
  if (!query.has("server")) return null;
  const server = named("server");
  if (!server) return <Notice tone="warn">This link names no server that you can connect. Ask your administrator.</Notice>;
  return (
    <section className="card stack">
      <h2>
        Connect to <Visible text={server.name} />
      </h2>
      <ConnectPurpose per={server.per} />
      <Connect server={server.name} />
    </section>
  );
}

function LinkedRequest({ id }: { id: string }) {
  const { data, error } = api.useQuery("get", BRIEFING, { params: { path: { id } } });
  const isForeign = data ? data.surface.kind !== "connect" : error instanceof Problem && !error.isTransient;
  if (!isForeign) return <SurfaceCard id={id} />;
  return <Notice tone="warn">This link was made for someone else, or its request has been erased. It connects nothing for you.</Notice>;
}
