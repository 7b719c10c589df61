import { useMutation } from "@tanstack/react-query";
import { useEffect } from "react";
import { api, client, type Schemas } from "../api/client";
import { Button } from "../ui/Button";
import { Failure } from "../ui/states";
import { Visible } from "../ui/Visible";

const query = new URLSearchParams(location.search);
const [, section, tenantInPath] = location.pathname.split("/");
const state = query.get("state");

/** The identity provider's callback parameters, which are removed from the history at once. */
export const providerAnswer =
  section === "sign-in" && state
    ? { path: location.pathname, state, code: query.get("code") ?? "", error: query.get("error") ?? "" }
    : null;
if (providerAnswer) history.replaceState(null, "", location.pathname);

// The tenant is remembered, because links in notifications do not name one.
const named = section === "sign-in" ? tenantInPath : undefined;
const tenantId = named || localStorage.getItem("tenant") || "default";
if (named) localStorage.setItem("tenant", named);

export function CompanySignIn({ isArriving }: { isArriving: boolean }) {
  const providers = api.useQuery("get", "/api/sign-in/providers", { params: { query: { tenantId } } });
  const begin = useMutation({
    mutationFn: (providerId: string) => {
      const path = location.pathname.startsWith("/sign-in") ? "/" : location.pathname + location.search;
      return client.POST("/api/sign-in/begin", { body: { tenantId, providerId, path } });
    },
    onSuccess: ({ data }) => data && location.assign(data.url),
  });
  const { mutate: finish, error, isPending } = useMutation({
    mutationFn: (body: Schemas["ProviderAnswer"]) => client.POST("/api/sign-in/finish", { body }),
    onSuccess: ({ data }) => data && location.replace(data.url),
  });
  useEffect(() => {
    if (isArriving && providerAnswer) finish(providerAnswer);
  }, [isArriving, finish]);

  return (
    <>
      <Failure error={begin.error ?? error} />
      {providers.data?.items.map(({ id, name }) => (
        <Button key={id} kind="primary" disabled={isPending || begin.isPending} onClick={() => begin.mutate(id)}>
          <span>
            Continue with <Visible text={name} />
          </span>
        </Button>
      ))}
    </>
  );
}
