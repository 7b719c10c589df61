import { Button } from "../ui/Button";

/** Replaces the page once the browser is signed in as someone other than the person it showed. */
export function OtherPerson({ shown }: { shown: string }) {
  return (
    <main className="sign-in">
      <title>Signed in as someone else · Agentic Orchestrator</title>
      <div className="card stack" role="alert">
        <h1>Signed in as someone else</h1>
        <p>
          This tab showed <strong>{shown}</strong>, but this browser has since signed in as someone else. Nothing from this tab was done in
          their name.
        </p>
        <Button kind="primary" onClick={() => location.reload()}>
          Continue as that person
        </Button>
      </div>
    </main>
  );
}
