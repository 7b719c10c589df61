/**
 * The basic A2UI catalog, with replacements for parts that would contact another host, write
 * HTML or misread a number.
 */
import { basicCatalog, createComponentImplementation as implement } from "@a2ui/react/v0_9";
import {
  AudioPlayerApi,
  Catalog,
  createFunctionImplementation,
  IconApi,
  ImageApi,
  OpenUrlApi,
  TextApi,
  TextFieldApi,
  VideoApi,
} from "@a2ui/web_core/v0_9";
import { ExternalLink } from "lucide-react";
import { spelledOut } from "../../../ui/Visible";
import { regex } from "./limits";
import { ICONS } from "./icons";
import { TextField } from "./TextField";
import { Prose } from "./Prose";

export function ExternalResource({ what, url, about }: { what: string; url: string; about?: string }) {
  const address = URL.canParse(url) ? new URL(url) : null;
  if (!address?.protocol.match(/^https?:$/)) return <p className="muted">The {what} has no web address.</p>;
  return (
    <a className="elsewhere" href={address.href} target="_blank" rel="noreferrer">
      <ExternalLink aria-hidden />
      <span>
        Open the {what} at {address.host}
        {about && `: ${spelledOut(about)}`}
      </span>
    </a>
  );
}

const isInline = (url: unknown) => String(url).startsWith("data:");

const REPLACED = [
  implement(TextApi, ({ props: { text, variant = "body", weight } }) => (
    <div className={`drawn-text ${variant}`} style={{ flex: weight }}>
      <Prose text={String(text ?? "")} />
    </div>
  )),
  implement(TextFieldApi, ({ props }) => <TextField {...props} />),
  implement(ImageApi, ({ props: { url, description, variant } }) =>
    isInline(url) ? (
      <img src={url} alt={description ?? ""} className={variant} />
    ) : (
      <ExternalResource what="image" url={url} about={description} />
    ),
  ),
  implement(VideoApi, ({ props: { url } }) =>
    isInline(url) ? <video src={url} controls /> : <ExternalResource what="video" url={url} />,
  ),
  implement(AudioPlayerApi, ({ props: { url, description } }) =>
    isInline(url) ? <audio src={url} controls /> : <ExternalResource what="audio" url={url} about={description} />,
  ),
  implement(IconApi, ({ props: { name } }) => {
    if (typeof name === "object" && name && "svgPath" in name) {
      return (
        <svg className="lucide" viewBox="0 0 24 24" fill="currentColor" aria-hidden>
          <path d={String(name.svgPath)} />
        </svg>
      );
    }
    const Icon = ICONS.get(String(name));
    return Icon && <Icon role="img" aria-label={String(name)} />;
  }),
];

/** A surface can call `openUrl` without a click, so here it only offers the link. */
export function catalogFor(offer: (url: string) => void) {
  const openUrl = createFunctionImplementation(OpenUrlApi, ({ url }) => offer(url));
  return new Catalog(
    basicCatalog.id,
    [...basicCatalog.components.values(), ...REPLACED],
    [...basicCatalog.functions.values(), openUrl, regex],
  );
}
