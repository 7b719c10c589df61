/** Shows images, plays audio, and offers every file for download. No file is ever opened as a page. */
import "./files.css";
import { Download, FileText } from "lucide-react";
import { useState } from "react";
import { api, Problem, type Schemas } from "../api/client";
import { useList } from "../api/queries";
import { Button } from "./Button";
import { Failure } from "./states";
import { Visible } from "./Visible";

export type Artifact = Schemas["ArtifactView"];
export type ContentPart = Record<string, unknown>;

interface Shown {
  name: string;
  mediaType: string;
  sizeBytes: number;
  url: string;
}

// SVG is left out: it is a document, which can hold scripts and links.
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const SOUND = /^audio\/[\w.+-]+$/;
const MAX_PICTURE_BYTES = 25 * 2 ** 20;

export function formatSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function filePartsOf(content: string | ContentPart[] | null | undefined): ContentPart[] {
  return Array.isArray(content) ? content.filter(({ type }) => type !== "text") : [];
}

function FileView({ name, mediaType, sizeBytes, url }: Shown) {
  const [isBroken, setBroken] = useState(false);
  const isPicture = PICTURE.test(mediaType) && sizeBytes <= MAX_PICTURE_BYTES && !isBroken;
  const isSound = SOUND.test(mediaType) && !isBroken;
  return (
    <li className="file">
      {isPicture && <img src={url} alt={name} loading="lazy" onError={() => setBroken(true)} />}
      {isSound && <audio src={url} aria-label={name} controls preload="none" onError={() => setBroken(true)} />}
      <div className="about">
        {!isPicture && !isSound && <FileText aria-hidden />}
        <span>
          <Visible text={name} />
          <small className="muted">
            {formatSize(sizeBytes)}
            {isBroken && " · This browser cannot show it"}
          </small>
        </span>
        <a className="button quiet" href={url} download={name} aria-label={`Download ${name}`}>
          <Download aria-hidden />
        </a>
      </div>
    </li>
  );
}

function Absent({ children }: { children: string }) {
  return (
    <li className="file">
      <p className="about muted">
        <FileText aria-hidden /> <span>{children}</span>
      </p>
    </li>
  );
}

/** Names a file that has no name by its type, such as `image.png`. */
function nameFor(mediaType: string): string {
  const [, family, extension] = /^(image|audio|video)\/([a-z\d]+)/.exec(mediaType.replace("audio/mpeg", "audio/mp3")) ?? [];
  return family ? `${family}.${extension}` : mediaType === "application/pdf" ? "file.pdf" : "file";
}

function Stored({ artifact: { id, filename, mediaType, sizeBytes } }: { artifact: Artifact }) {
  return <FileView name={filename ?? nameFor(mediaType)} mediaType={mediaType} sizeBytes={sizeBytes} url={`/api/artifacts/${id}/content`} />;
}

function Named({ id }: { id: string }) {
  const { data, error } = api.useQuery("get", "/api/artifacts/{id}", { params: { path: { id } } });
  const problem: unknown = error;
  if (problem instanceof Problem && problem.status === 404) return <Absent>This file has been deleted, or has expired.</Absent>;
  if (data) return <Stored artifact={data} />;
  return <Absent>{problem instanceof Error ? problem.message : "Loading a file…"}</Absent>;
}

function FilePart({ part }: { part: ContentPart }) {
  const { type, value, mimeType } = (part.source ?? {}) as ContentPart;
  const address = typeof value === "string" ? value : "";
  if (type !== "data") {
    const id = /^artifact:([\da-f-]{36})$/.exec(address)?.[1];
    // Loading another address would tell its host who is reading.
    return id ? <Named id={id} /> : <Absent>{`A file elsewhere, which is not loaded: ${address.slice(0, 200)}`}</Absent>;
  }
  const mediaType = String(mimeType).toLowerCase();
  const { filename } = (part.metadata ?? {}) as ContentPart;
  const label = PICTURE.test(mediaType) || SOUND.test(mediaType) ? mediaType : "application/octet-stream";
  const sizeBytes = Math.floor((address.length * 3) / 4) - (address.slice(-2).split("=").length - 1);
  return <FileView name={typeof filename === "string" ? filename : nameFor(mediaType)} mediaType={mediaType} sizeBytes={sizeBytes} url={`data:${label};base64,${address}`} />;
}

/** Shows the files in a message. */
export function Files({ parts, label }: { parts: ContentPart[]; label: string }) {
  if (!parts.length) return null;
  return (
    <ul className="files" aria-label={label}>
      {parts.map((part, n) => (
        <FilePart key={n} part={part} />
      ))}
    </ul>
  );
}

interface MadeProps {
  runId: string;
  purpose: Artifact["purpose"];
  label: string;
  /** Shows the label above the files. */
  isTitled?: boolean;
  refreshMs?: number;
}

/** Shows what a run and its descendants made, or nothing if that is none. */
export function MadeFiles({ runId, purpose, label, isTitled, refreshMs }: MadeProps) {
  const { query, items } = useList<Artifact>("/api/artifacts", { runId, purpose, limit: 24 }, refreshMs);
  if (!items.length) return <Failure error={query.error} />;
  return (
    <div className="stack tight">
      {isTitled && <h2>{label}</h2>}
      {query.hasNextPage && (
        <Button disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
          Show earlier files
        </Button>
      )}
      <ul className="files" aria-label={label}>
        {[...items].reverse().map((artifact) => (
          <Stored key={artifact.id} artifact={artifact} />
        ))}
      </ul>
    </div>
  );
}
