import { Fragment, useEffect, useRef } from "react";
import { Notice } from "../../../ui/states";
import type { Difference } from "./draft";
import { Value } from "./Facts";
import { labelOf, type Notes } from "./labels";

const overlap = (a: string, b: string) => `${a}.`.startsWith(`${b}.`) || `${b}.`.startsWith(`${a}.`);

/** Shows what someone else saved while a form was open. */
export function Conflict({ theirs, mine, notes }: { theirs: Difference[]; mine: Difference[]; notes?: Notes }) {
  const section = useRef<HTMLElement>(null);
  useEffect(() => void section.current?.scrollIntoView({ block: "nearest" }), [theirs]);
  return (
    <section ref={section} className="stack tight conflict" aria-label="Changed meanwhile">
      <Notice tone="bad">Not saved: someone changed this while you were editing. The form has their changes and yours. Check it, then save again.</Notice>
      {theirs.length === 0 && <p className="muted">They changed something that is not shown here, such as a secret.</p>}
      <dl className="facts settings">
        {theirs.map(({ path, schema, before, after }) => (
          <Fragment key={path}>
            <dt>{labelOf(path, notes)}</dt>
            <dd>
              <div className="change">
                <span className="muted">Was</span>
                <div>
                  <Value schema={schema} notes={notes} of={before} />
                </div>
                <strong>Theirs</strong>
                <div>
                  <Value schema={schema} notes={notes} of={after} />
                </div>
              </div>
              {mine.some((edit) => overlap(edit.path, path)) && <strong>You changed this too. Saving replaces theirs.</strong>}
            </dd>
          </Fragment>
        ))}
      </dl>
    </section>
  );
}
