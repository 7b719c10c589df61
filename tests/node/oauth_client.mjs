// The official TypeScript MCP client, signing in by OAuth. The argument is the server's address.
// It reads one JSON command on each line, and prints one JSON answer, or a link for the browser.
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { auth, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const serverUrl = new URL(process.argv[2]);
const print = (value) => console.log(JSON.stringify(value));

const listener = createServer((_, response) => response.end("You can close this tab.")).listen(0, "127.0.0.1");
await once(listener, "listening");
const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;

const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "TypeScript client",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  invalidateCredentials: () => void delete saved.tokens,
  redirectToAuthorization: (url) => print({ open: url }),
};

async function call(name, args) {
  const transport = new StreamableHTTPClientTransport(serverUrl, { authProvider });
  const client = new Client({ name: "test", version: "1" });
  try {
    await client.connect(transport);
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    const [request] = await once(listener, "request");
    await transport.finishAuth(new URL(request.url, redirectUrl).searchParams.get("code"));
    return call(name, args);
  }
  const { tools } = await client.listTools();
  const { content } = await client.callTool({ name, arguments: args });
  await client.close();
  return { tools: tools.map((tool) => tool.name), text: content[0].text };
}

async function refresh() {
  const before = saved.tokens.refresh_token;
  await auth(authProvider, { serverUrl });
  return { rotated: saved.tokens.refresh_token !== before };
}

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  print(await (command.refresh ? refresh() : call(command.name, command.arguments)));
}
process.exit();
