import { ListChecks } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/me";
import { Button } from "../../ui/Button";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/states";
import { Table, type Columns } from "../../ui/Table";
import { When } from "../../ui/time";
import { Visible } from "../../ui/Visible";
import { Delete } from "../configure/resource/actions";
import { useAll, within } from "../configure/resource/data";
import { Facts } from "../configure/resource/Facts";
import { useOpenApi, type Schema } from "../configure/resource/openapi";
import { Named, useItem } from "../configure/resource/pages";
import { Part } from "../configure/resource/Part";
import { counted } from "../configure/resource/labels";
import { whole } from "../runs/figures";
import { Evaluate } from "./Evaluate";
import { Upload } from "./Upload";
import { asText, DATASETS } from "./format";

type Dataset = Schemas["Dataset"];

const ROWS = 50;
const NOTES = { match: { label: "Expected replies match" }, expect: { label: "Expected of every case" }, liveReads: { label: "Reads run for real" } };

const COLUMNS: Columns<Dataset> = {
  Name: (dataset) => <Named path={DATASETS} item={dataset} />,
  Cases: ({ cases }) => whole(cases.length),
  Owner: ({ ownerId }) => <Visible text={ownerId} />,
  Changed: ({ updatedAt }) => <When at={updatedAt} />,
};

export function Datasets() {
  const none = (
    <div className="card">
      <Empty icon={ListChecks} title="No dataset yet">
        A dataset is a CSV or JSON Lines file with one case on each line.
      </Empty>
    </div>
  );
  return (
    <Page title="Datasets" about="The cases on which agents are evaluated." actions={useMe().has("developer") && <Upload />}>
      <Loaded query={useAll<Dataset>(DATASETS)}>{(items) => (items.length ? <Table items={items} columns={COLUMNS} /> : none)}</Loaded>
    </Page>
  );
}

export function DatasetPage() {
  const me = useMe();
  const navigate = useNavigate();
  const query = useItem<Dataset>(DATASETS);
  const openApi = useOpenApi();
  const item = query.data;
  const actions = item && me.has("developer") && (
    <>
      <Evaluate primary datasetId={item.id} />
      {(me.has("admin") || me.id === item.ownerId) && (
        <>
          <Upload name={item.name} />
          <Delete verb="Delete" what="this dataset" path={within(DATASETS, item.id)} onDone={() => void navigate("/admin/datasets")}>
            Past evaluations stay. A release that names it can no longer be evaluated.
          </Delete>
        </>
      )}
    </>
  );
  const about = (
    <>
      <Link to="/admin/datasets">Datasets</Link>
      {item && <> · owned by {item.ownerId} · changed <When at={item.updatedAt} /></>}
    </>
  );
  return (
    <Page title={item?.name ?? "Dataset"} about={about} actions={actions}>
      <Loaded query={query}>
        {(dataset) => (
          <Loaded query={openApi}>
            {({ named }) => (
              <>
                <div className="card">
                  <Facts schema={named("DatasetSpec")} notes={NOTES} of={{ ...dataset, id: null, name: null, cases: null }} />
                </div>
                <Cases cases={dataset.cases} schema={named("Case")} />
              </>
            )}
          </Loaded>
        )}
      </Loaded>
    </Page>
  );
}

function Cases({ cases, schema }: { cases: Schemas["Case"][]; schema: Schema }) {
  const [shown, setShown] = useState(ROWS);
  return (
    <Part title={counted(cases.length, "case")}>
      <ul className="card flush cases">
        {cases.slice(0, shown).map(({ id, input, approve, ...checks }) => (
          <li key={id} className="case stack tight">
            <h3>
              Case <Visible text={id ?? ""} />
            </h3>
            <Facts
              schema={{ properties: { input: {}, ...schema.properties } }}
              notes={{ approve: { label: "Approvers agree" }, judge: { label: "A model checks" } }}
              of={{ ...checks, input: asText(input), approve: approve === false ? false : null }}
            />
          </li>
        ))}
      </ul>
      {cases.length > shown && <Button onClick={() => setShown(shown + ROWS)}>Show more</Button>}
    </Part>
  );
}
