/** Sends the browser to an MCP server's OAuth provider. */
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { client } from "../../api/client";
import { Button } from "../../ui/Button";
import { Failure } from "../../ui/states";

const RETURN_PATH = "connect-return-path";

/** The provider always returns to Connections, so the tab remembers the page that it left. */
export const returnPath = () => sessionStorage.getItem(RETURN_PATH);
export const forgetReturnPath = () => sessionStorage.removeItem(RETURN_PATH);

interface Props {
  server: string;
  surfaceId?: string;
  /** The button's accessible name, for a page that has several. */
  name?: string;
  /** Extra buttons. */
  children?: ReactNode;
}

export function Connect({ server, surfaceId, name, children }: Props) {
  const begin = useMutation({
    mutationFn: () => client.POST("/api/mcp-servers/{name}/connect", { params: { path: { name: server } }, body: { surfaceId } }),
    onSuccess: ({ data }) => {
      if (location.pathname === "/connections") forgetReturnPath();
      else sessionStorage.setItem(RETURN_PATH, location.pathname + location.search);
      if (data) location.assign(data.url);
    },
  });
  return (
    <div className="stack tight">
      <Failure error={begin.error} />
      <div className="row">
        <Button kind="primary" aria-label={name} disabled={begin.isPending} onClick={() => begin.mutate()}>
          Connect
        </Button>
        {children}
      </div>
    </div>
  );
}

export function ConnectPurpose({ per }: { per: "user" | "tenant" }) {
  return per === "user" ? (
    <p>You sign in at the server’s provider and come back. Agents that work for you then call it as you, and never see your token.</p>
  ) : (
    <p>An administrator signs in at the server’s provider, once for everyone. All agents then call it with that account, and never see its token.</p>
  );
}
