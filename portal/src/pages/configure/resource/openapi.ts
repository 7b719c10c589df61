/** Reads the server's OpenAPI schemas, from which forms and detail views are built. */
import { useQuery } from "@tanstack/react-query";
import { send } from "../../../api/client";

export interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  type?: string;
  format?: string;
  title?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  items?: Schema;
  properties?: Record<string, Schema>;
  patternProperties?: Record<string, Schema>;
  required?: string[];
  maxLength?: number;
}

interface Operation {
  requestBody?: { content: Record<string, { schema: Schema }> };
}

interface Document {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

/** Resolves references, and reads "T or null" as "T". */
function plain(document: Document, { $ref, anyOf, ...own }: Schema): Schema {
  const kinds = anyOf?.filter(({ type }) => type !== "null");
  const inner = $ref ? document.components.schemas[$ref.split("/").at(-1) ?? ""] : kinds?.[0];
  if (kinds && kinds.length > 1) return own;
  if (inner) return { ...plain(document, inner), description: undefined, ...own };
  const properties = Object.entries(own.properties ?? {}).map(([name, of]) => [name, plain(document, of)]);
  return {
    ...own,
    items: own.items && plain(document, own.items),
    properties: own.properties && (Object.fromEntries(properties) as Record<string, Schema>),
  };
}

function describe(document: Document) {
  const paths = Object.keys(document.paths);
  const templateOf = (path: string) => paths.find((each) => new RegExp(`^${each.replace(/{\w+}/g, "[^/]+")}$`).test(path));
  return {
    has: (path: string) => Boolean(templateOf(path)),
    named: (name: string) => plain(document, { $ref: name }),
    /** Returns the schema of the body that creates an object at this path. */
    bodyOf(path: string): Schema {
      const body = document.paths[templateOf(path) ?? ""]?.post?.requestBody;
      return plain(document, body?.content["application/json"]?.schema ?? {});
    },
    /** The resources that developers may write or request. */
    requestable: paths.flatMap((path) => /^(\/api\/[\w-]+)\/{id}\/approve$/.exec(path)?.[1] ?? []),
  };
}

export function useOpenApi() {
  return useQuery({
    queryKey: ["openapi"],
    queryFn: async () => describe((await (await send("/openapi.json")).json()) as Document),
    staleTime: "static",
    gcTime: Infinity,
  });
}
