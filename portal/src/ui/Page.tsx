import type { ReactNode } from "react";

interface Props {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  narrow?: boolean;
  children: ReactNode;
}

export function Page({ title, about, actions, narrow, children }: Props) {
  return (
    <div className={`page stack ${narrow ? "narrow" : ""}`}>
      <title>{`${title} · Agentic Orchestrator`}</title>
      <header className="row spread">
        <div>
          <h1>{title}</h1>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}
