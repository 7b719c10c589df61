import "./markdown.css";
import { Component, memo, useDeferredValue, type ReactNode } from "react";
import Rendered, { type Components } from "react-markdown";
import gfm from "remark-gfm";

// Parsing blocks the page, and is done again for each piece that streams in.
const MAX_CHARACTERS = 50_000;
const PLUGINS = [gfm];

function Outside({ to = "", children }: { to?: string; children: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(to)) return children;
  return (
    <a href={to} title={to} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: ({ href, children }) => <Outside to={href}>{children}</Outside>,
  // Fetching an image would tell its host whatever the agent wrote into the address.
  img: ({ src = "", alt }) => (
    <Outside to={src}>
      Image{alt && `: ${alt}`}
      {URL.canParse(src) && ` (${new URL(src).host})`}
    </Outside>
  ),
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label="Done" />,
  table: ({ children }) => (
    <div className="scrolls" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
};

/** What is too long, or nested too deeply, to parse is shown as it was written. */
class OrAsWritten extends Component<{ text: string }> {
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

const Parsed = memo(OrAsWritten);

/** An agent's prose. HTML in it stays text, and it loads nothing. */
export function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <Parsed text={useDeferredValue(text)} />
    </div>
  );
}
