import { useMutation } from "@tanstack/react-query";
import { Upload as Icon } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import type { Schemas } from "../../api/client";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Field } from "../../ui/Field";
import { Failure, Notice } from "../../ui/states";
import { useUnsaved } from "../../ui/unsaved";
import { ask, useAll, within } from "../configure/resource/data";
import { Warnings } from "../configure/resource/Editor";
import { counted } from "../configure/resource/labels";
import { DATASETS } from "./format";

type Dataset = Schemas["Dataset"];

/** Uploads a dataset. With a `name`, it replaces that dataset's cases. */
export function Upload({ name }: { name?: string }) {
  const [open, setOpen] = useState(false);
  const title = name ? "Replace" : "Upload a dataset";
  return (
    <>
      <Button kind={name ? "plain" : "primary"} onClick={() => setOpen(true)}>
        <Icon aria-hidden /> {title}
      </Button>
      {open && (
        <Dialog title={name ? "Replace the cases" : title} onClose={() => setOpen(false)}>
          <Form fixedName={name} onClose={() => setOpen(false)} />
        </Dialog>
      )}
    </>
  );
}

/** Decodes the file, which a spreadsheet may have saved as UTF-16 or in a Windows encoding. */
async function textOf(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function Form({ fixedName, onClose }: { fixedName?: string; onClose: () => void }) {
  const navigate = useNavigate();
  const [file, setFile] = useState<File>();
  const [typed, setTyped] = useState(fixedName);
  const name = typed ?? file?.name.replace(/\.\w+$/, "") ?? "";
  const replaced = useAll<Dataset>(DATASETS).data?.find((each) => each.name === name);
  const show = ({ id }: Dataset) => (fixedName ? onClose() : void navigate(within("/admin/datasets", id)));
  const upload = useMutation({
    mutationFn: async (chosen: File) => ask<Dataset>("POST", `${DATASETS}/import`, { name, text: await textOf(chosen), source: chosen.name }),
    onSuccess: (saved) => void (saved.warnings?.length || show(saved)),
  });
  useUnsaved(Boolean(file) && !upload.isPending && !upload.isSuccess);
  if (upload.data) {
    return (
      <>
        <Notice tone="good">Saved, with {counted(upload.data.cases.length, "case")}.</Notice>
        <Warnings of={upload.data.warnings} />
        <div className="row">
          <Button kind="primary" autoFocus onClick={() => show(upload.data)}>
            Done
          </Button>
        </div>
      </>
    );
  }
  return (
    <form
      className="stack"
      onChange={() => upload.error && upload.reset()}
      onSubmit={(event) => {
        event.preventDefault();
        if (file) upload.mutate(file);
      }}
    >
      <Field label="File" hint="CSV or JSON Lines. Each case has an Input, and checks such as Expected, Contains or Tools called.">
        <input type="file" required accept=".csv,.tsv,.txt,.jsonl,.ndjson" onChange={({ target }) => setFile(target.files?.[0])} />
      </Field>
      {!fixedName && (
        <Field label="Name">
          <input required autoComplete="off" value={name} onChange={({ target }) => setTyped(target.value)} />
        </Field>
      )}
      {replaced && (
        <Notice tone="warn">
          This replaces the {counted(replaced.cases.length, "case")} of {replaced.name}. Past evaluations keep theirs.
        </Notice>
      )}
      <Failure error={upload.error} />
      <div className="row">
        <Button kind="primary" type="submit" disabled={upload.isPending}>
          Upload
        </Button>
        <Button onClick={onClose}>Cancel</Button>
      </div>
    </form>
  );
}
