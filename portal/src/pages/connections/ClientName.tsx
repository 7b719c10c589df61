import { Visible } from "../../ui/Visible";

/** Anyone can register a client under any name, so the name never appears without its source. */
export function ClientName({ of: { clientName, clientHost } }: { of: { clientName: string; clientHost: string | null } }) {
  return (
    <span className="client-name">
      <strong>
        <Visible text={clientName} />
      </strong>
      <small className="muted">
        {clientHost ? (
          <>
            Its own claim, published by <Visible text={clientHost} />
          </>
        ) : (
          "Its own claim, unverified"
        )}
      </small>
    </span>
  );
}
