import { Fragment } from "react";
import { Visible } from "../../ui/Visible";

export interface Shown {
  name: string;
  /** JSON text, or null if the argument is omitted. */
  value: string | null;
  beforeEdit: string | null;
}

/** Shows the arguments in full, so that the approver sees exactly what they approve. */
export function Arguments({ shown }: { shown: Shown[] }) {
  const given = shown.filter(({ value, beforeEdit }) => (value ?? beforeEdit) !== null);
  if (!given.length) return <p className="muted">It takes no arguments.</p>;
  return (
    <dl className="arguments">
      {given.map(({ name, value, beforeEdit }) => (
        <Fragment key={name}>
          <dt>
            <Visible text={name} />
          </dt>
          <dd>
            {value === beforeEdit ? (
              <Value json={value} />
            ) : (
              <>
                <del>
                  <span className="unseen">was </span>
                  <Value json={beforeEdit} />
                </del>{" "}
                <ins>
                  <span className="unseen">now </span>
                  <Value json={value} />
                </ins>
              </>
            )}
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

function Value({ json }: { json: string | null }) {
  if (json === null) return <em>left out</em>;
  const text = json.startsWith('"') ? (JSON.parse(json) as string) : "";
  // Keep the quotes if they are needed to show a space, or to distinguish "5" from 5.
  const isPlain = text && text === text.trim() && !/^(-?[\d.]+|true|false|null)$|^["[{]/.test(text);
  return (
    <span className={isPlain ? "text" : "text mono"}>
      <Visible text={isPlain ? text : json} />
    </span>
  );
}
