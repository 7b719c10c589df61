/** Uploads the files of an unsent message, and lists them. */
import { useMutation } from "@tanstack/react-query";
import { Paperclip, X } from "lucide-react";
import { useRef } from "react";
import { Problem, send } from "../../api/client";
import { withQuery } from "../../api/queries";
import { Button } from "../../ui/Button";
import { formatSize, type Artifact } from "../../ui/Files";
import { Visible } from "../../ui/Visible";

const MAX_FILES = 99;
// Systems label a table as Excel's own format, and TypeScript as a video.
const TEXT_TYPES: Record<string, string> = { csv: "text/csv", md: "text/markdown", ts: "text/plain" };
const BY_MARK: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be", "239,187": "utf-8" };

/** Text with a byte order mark is sent as plain UTF-8, so that every agent reads it alike. */
async function contentOf(file: File, mediaType: string): Promise<Blob> {
  const encoding = BY_MARK[new Uint8Array(await file.slice(0, 2).arrayBuffer()).join()];
  if (!encoding || !/^(text\/|application\/json$)/.test(mediaType)) return file;
  return new Blob([new TextDecoder(encoding).decode(await file.arrayBuffer())]);
}

async function upload(file: File): Promise<Artifact> {
  if (!file.size) throw new Error(`${file.name} is empty. Leave it out.`);
  const mediaType = TEXT_TYPES[/\.(csv|md|ts)$/.exec(file.name.toLowerCase())?.[1] ?? ""] ?? (file.type || "application/octet-stream");
  try {
    const request = { method: "POST", headers: { "Content-Type": mediaType }, body: await contentOf(file, mediaType) };
    return (await (await send(withQuery("/api/artifacts", { filename: file.name }), request)).json()) as Artifact;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const cause = error.code === "unreachable" ? "The connection broke. The file may be too large, or the orchestrator is not answering." : error.message;
    throw new Problem(error.status, error.code, `${file.name} was not attached. ${cause}`);
  }
}

export function useUploads(count: number, attach: (file: Artifact) => void) {
  return useMutation({
    mutationFn: async (files: File[]) => {
      if (count + files.length > MAX_FILES) throw new Error(`A message may have ${MAX_FILES} files. Choose fewer.`);
      for (const file of files) attach(await upload(file));
    },
  });
}

export function AttachButton({ disabled, onChoose }: { disabled: boolean; onChoose: (files: File[]) => void }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          onChoose([...(target.files ?? [])]);
          target.value = ""; // Otherwise the same file could not be chosen again.
        }}
      />
      <Button kind="quiet" aria-label="Attach files" disabled={disabled} onClick={() => input.current?.click()}>
        <Paperclip aria-hidden />
      </Button>
    </>
  );
}

export function Attached({ files, disabled, detach }: { files: Artifact[]; disabled: boolean; detach: (id: string) => void }) {
  if (!files.length) return null;
  return (
    <ul className="attached" aria-label="Files to send">
      {files.map(({ id, filename, sizeBytes }) => (
        <li key={id}>
          <span>
            <Visible text={filename ?? "file"} />
          </span>
          <small className="muted">{formatSize(sizeBytes)}</small>
          <Button kind="quiet" aria-label={`Remove ${filename ?? "file"}`} disabled={disabled} onClick={() => detach(id)}>
            <X aria-hidden />
          </Button>
        </li>
      ))}
    </ul>
  );
}
