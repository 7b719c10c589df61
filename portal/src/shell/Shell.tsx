import { useMutation } from "@tanstack/react-query";
import { LogOut, Menu, SunMoon, X } from "lucide-react";
import { Fragment, Suspense, useState, type ReactNode } from "react";
import { Link, matchPath, useLocation } from "react-router";
import { client } from "../api/client";
import { ME, queries } from "../api/queries";
import { Button } from "../ui/Button";
import { Failure, Loading } from "../ui/states";
import { mayLeave } from "../ui/unsaved";
import logo from "./logo.svg";
import { useMe } from "./me";
import type { Section } from "./section";
import { switchTheme } from "./theme";

export function Shell({ sections, children }: { sections: Section[]; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <div className="shell">
      <a className="skip button" href="#main">
        Skip to the content
      </a>
      <header className={`sidebar ${open ? "open" : ""}`}>
        <div className="brand">
          <img src={logo} alt="" width="26" height="26" />
          <strong>Orchestrator</strong>
          <Button kind="quiet" aria-label="Menu" aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? <X aria-hidden /> : <Menu aria-hidden />}
          </Button>
        </div>
        <Navigation sections={sections} onGo={() => setOpen(false)} />
        <Account />
      </header>
      <main id="main" tabIndex={-1}>
        <Suspense fallback={<Loading />}>{children}</Suspense>
      </main>
    </div>
  );
}

function reveal(link: HTMLElement | null) {
  // `scrollIntoView` would make the first Tab pass over the skip link.
  const list = link?.parentElement;
  if (!link || !list) return;
  const below = link.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom;
  if (below > 0) list.scrollBy(0, below + link.offsetHeight);
}

function Navigation({ sections, onGo }: { sections: Section[]; onGo: () => void }) {
  const { pathname } = useLocation();
  return (
    <nav aria-label="Pages">
      {sections.map(({ label, icon: Icon, group, pages, Count }, n) => {
        const paths = Object.keys(pages);
        const isHere = paths.some((path) => matchPath(path, pathname));
        return (
          <Fragment key={label}>
            {group !== sections[n - 1]?.group && <p className="group">{group}</p>}
            <Link to={paths[0] ?? "/"} ref={isHere ? reveal : null} aria-current={isHere ? "page" : undefined} onClick={onGo}>
              <Icon aria-hidden />
              <span>{label}</span>
              {Count && <Count />}
            </Link>
          </Fragment>
        );
      })}
    </nav>
  );
}

function Account() {
  const me = useMe();
  const signOut = useMutation({
    mutationFn: () => client.POST("/api/sign-out"),
    onSuccess: () => {
      // This closes every form, so that no draft can hold the page open, and tells the other tabs.
      queries.setQueryData(ME, null);
      setTimeout(() => location.assign("/"));
    },
  });
  return (
    <div className="account">
      <div>
        <strong>{me.id}</strong>
        <small className="muted">
          {me.roles.join(", ")} · {me.tenantId}
        </small>
        <Failure error={signOut.error} />
      </div>
      <Button kind="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
        <SunMoon aria-hidden />
      </Button>
      <Button kind="quiet" aria-label="Sign out" onClick={() => mayLeave() && signOut.mutate()}>
        <LogOut aria-hidden />
      </Button>
    </div>
  );
}
