// Temporal Cloud's front door. An API key may make only the calls that concern its namespace.
import { createServer } from "node:http2";

const [OK, PERMISSION_DENIED, RESOURCE_EXHAUSTED] = ["0", "7", "8"];
const SERVICE = "/temporal.api.workflowservice.v1.WorkflowService/";

function statusOf(headers) {
  if (headers[":path"] === `${SERVICE}GetSystemInfo`) return OK;
  const isScoped = headers[":path"].startsWith(SERVICE) && headers["temporal-namespace"] === "shop.a1b2c";
  if (!isScoped) return PERMISSION_DENIED;
  return { "Bearer valid": OK, "Bearer busy": RESOURCE_EXHAUSTED }[headers.authorization] ?? PERMISSION_DENIED;
}

const server = createServer((request, response) => {
  const status = statusOf(request.headers);
  request.resume().on("end", () => {
    response.writeHead(200, { "content-type": "application/grpc" });
    response.addTrailers({ "grpc-status": status });
    response.end(Buffer.alloc(status === OK ? 5 : 0)); // An empty message is only its frame.
  });
});
server.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
