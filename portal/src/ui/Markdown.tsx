import "./markdown.css";
import { Component, memo, useDeferredValue, type ReactNode } from "react";
import Rendered, { type Components } from "react-markdown";
import gfm from "remark-gfm";

// Parsing blocks the page, and is repeated for each streamed piece.
const MAX_CHARACTERS = 50_000;
const PLUGINS = [gfm];

function OutboundLink({ to = "", children }: { to?: string; children: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(to)) return children;
  return (
    <a href={to} title={to} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: ({ href, children }) => <OutboundLink to={href}>{children}</OutboundLink>,
  // Images become links, because fetching one would send its host whatever the agent put in the
  // URL.
  img: ({ src = "", alt }) => (
    <OutboundLink to={src}>
      Image{alt && `: ${alt}`}
      {URL.canParse(src) && ` (${new URL(src).host})`}
    </OutboundLink>
  ),
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label="Done" />,
  table: ({ children }) => (
    <div className="scrolls" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
};

/** Shows the plain text if it is too long or too deeply nested to parse. */
class MarkdownOrPlainText extends Component<{ text: string }> {
  override state = { isBroken: false };

  static getDerivedStateFromError() {
    return { isBroken: true };
  }

  override render() {
    const { text } = this.props;
    if (this.state.isBroken || text.length > MAX_CHARACTERS) return <p>{text}</p>;
    return (
      <Rendered remarkPlugins={PLUGINS} components={COMPONENTS}>
        {text}
      </Rendered>
    );
  }
}

const Parsed = memo(MarkdownOrPlainText);

/** Renders an agent's Markdown. HTML stays as text, and nothing is fetched. */
export function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Parsed text={useDeferredValue(text)} />
    </div>
  );
}
