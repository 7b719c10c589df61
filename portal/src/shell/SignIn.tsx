import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { client, type Schemas } from "../api/client";
import { ME, queries } from "../api/queries";
import { Button } from "../ui/Button";
import { Field } from "../ui/Field";
import { Failure } from "../ui/states";
import { CompanySignIn } from "./CompanySignIn";
import logo from "./logo.svg";

interface Props {
  /** Whether the user came from a sign-in link or an identity provider. */
  isArriving: boolean;
  linkCode: string | null;
  onDone: () => void;
}

/** Replaces the requested page until the user has signed in. */
export function SignIn({ isArriving, linkCode, onDone }: Props) {
  const [token, setToken] = useState("");
  const { mutate, error, isPending } = useMutation({
    mutationFn: (body: Schemas["SignInRequest"]) => client.POST("/api/sign-in", { body }),
    onSuccess: ({ data }) => {
      queries.setQueryData(ME, data);
      onDone();
    },
  });
  useEffect(() => {
    if (linkCode) mutate({ code: linkCode });
  }, [linkCode, mutate]);

  return (
    <main className="sign-in">
      <title>Sign in · Agentic Orchestrator</title>
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate({ token: token.trim() });
        }}
      >
        <img src={logo} alt="" width="40" height="40" />
        <div>
          <h1>Sign in</h1>
          <p className="muted">to Agentic Orchestrator</p>
        </div>
        <CompanySignIn isArriving={isArriving} />
        <Failure error={error} />
        <Field label="Token" hint="Your administrator can give you one. If you started this server, run “orchestrator portal” instead.">
          <input
            type="password"
            autoComplete="current-password"
            required
            autoFocus
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
        </Field>
        <Button kind="primary" type="submit" disabled={isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
