import { useQuery } from "@tanstack/react-query";
import { Compass } from "lucide-react";
import { useState, type ComponentType } from "react";
import { Link, Navigate, Route, Routes, useMatch, useParams } from "react-router";
import { client } from "./api/client";
import { isOtherPerson, ME } from "./api/queries";
import { Consent } from "./pages/connections/Consent";
import { SECTIONS } from "./sections";
import { providerAnswer } from "./shell/CompanySignIn";
import { MeContext, useMe } from "./shell/me";
import { OtherPerson } from "./shell/OtherPerson";
import { Shell } from "./shell/Shell";
import { SignIn } from "./shell/SignIn";
import { Page } from "./ui/Page";
import { Empty, Loaded } from "./ui/states";

// The sign-in code is in the fragment, which servers and proxies do not log. It is removed from the
// history at once.
const codeInLink = new URLSearchParams(location.hash.slice(1)).get("code");
if (codeInLink) history.replaceState(null, "", location.pathname);

export function App() {
  const [isArriving, setIsArriving] = useState(Boolean(codeInLink ?? providerAnswer));
  const me = useQuery({ queryKey: ME, queryFn: async () => (await client.GET("/api/me")).data, enabled: !isArriving });
  if (isArriving || me.data === null) {
    return <SignIn isArriving={isArriving} linkCode={isArriving ? codeInLink : null} onDone={() => setIsArriving(false)} />;
  }
  if (!me.data) return <Loaded query={me}>{() => null}</Loaded>;
  if (isOtherPerson(me.error)) return <OtherPerson shown={me.data.id} />;
  return (
    <MeContext value={me.data}>
      <Routes>
        <Route path="/consent/:id" element={<Consent />} />
        <Route path="*" element={<Pages />} />
      </Routes>
    </MeContext>
  );
}

function Pages() {
  const me = useMe();
  const sections = SECTIONS.filter(({ roles }) => !roles || me.has(...roles));
  return (
    <Shell sections={sections}>
      <Routes>
        <Route index element={<Navigate to="/inbox" replace />} />
        <Route path="/sign-in/*" element={<Navigate to="/inbox" replace />} />
        {sections
          .flatMap(({ pages }) => Object.entries(pages))
          .map(([path, Content]) => (
            <Route key={path} path={path} element={<OfOneObject Content={Content} />} />
          ))}
        <Route path="*" element={<NotFound />} />
      </Routes>
    </Shell>
  );
}

/** Starts a page afresh for each object, so that nothing typed or chosen for one is applied to the next. */
function OfOneObject({ Content }: { Content: ComponentType }) {
  const { id } = useParams();
  // The inbox keeps its list and filters while its open request changes.
  return <Content key={useMatch("/surfaces/:id") ? undefined : id} />;
}

function NotFound() {
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no such page for your role">
        Check the address, or go to <Link to="/inbox">your inbox</Link>.
      </Empty>
    </Page>
  );
}
