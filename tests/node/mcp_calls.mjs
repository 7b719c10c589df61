// Lists the tools with the official TypeScript client, and then obeys one command for each line.
import { createInterface } from 'node:readline';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ToolListChangedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';

const { url, headers } = JSON.parse(process.argv[2]);
const client = new Client({ name: 'test', version: '1' });
const changed = new Promise((resolve) =>
  client.setNotificationHandler(ToolListChangedNotificationSchema, resolve),
);
let opened;
const listening = new Promise((resolve) => (opened = resolve));
async function watchingFetch(address, request) {
  const response = await fetch(address, request);
  if (request.method === 'GET' && response.ok) opened();
  return response;
}
const options = { requestInit: { headers }, fetch: watchingFetch };
await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
await listening;
console.log(JSON.stringify(await client.listTools()));

for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  const progress = [];
  const onprogress = (report) => progress.push(report);
  const answer = call
    ? client.callTool(call, undefined, { onprogress })
    : changed.then(() => client.listTools());
  const result = await answer.catch((error) => ({ thrown: String(error) }));
  console.log(JSON.stringify({ ...result, progress }));
}
await client.close();
