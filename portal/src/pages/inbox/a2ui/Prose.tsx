import Markdown from "react-markdown";
import { Visible } from "../../../ui/Visible";

interface Node {
  type: string;
  tagName?: string;
  value?: string;
  children?: Node[];
}

/** This runs after parsing, because an entity such as `&#8238;` is also an invisible character. */
function wrapText(node: Node) {
  node.children = node.children?.map((child) => {
    if (child.value && child.value !== "\n") {
      return { type: "element", tagName: "bdi", properties: {}, children: [child] };
    }
    wrapText(child);
    return child;
  });
}

const PLUGINS = [() => wrapText];
const COMPONENTS = { bdi: ({ children }: { children?: unknown }) => <Visible text={String(children)} /> };

/** Renders A2UI's Markdown, which has no HTML, images or links. */
export function Prose({ text }: { text: string }) {
  return (
    <Markdown rehypePlugins={PLUGINS} components={COMPONENTS} disallowedElements={["a", "img"]} unwrapDisallowed>
      {text}
    </Markdown>
  );
}
