// A real OpenID provider on loopback. The argument is its private key; it prints its address.
// `POST /people` sets a person's claims, and its login page asks only for a name.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const people = new Map();

const provider = new Provider(issuer, {
  jwks: { keys: [JSON.parse(process.argv[2])] },
  cookies: { keys: ["only for tests"] },
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }),
    },
  },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...people.get(sub), sub }) }),
  extraTokenClaims: (_, token) => people.get(token.accountId ?? token.clientId),
  renderError: (context, error) => void (context.body = error),
});

async function logIn(request, response, query) {
  const accountId = query.get("login");
  if (accountId === null) {
    response.setHeader("content-type", "text/html");
    return response.end('<form><input name="login" aria-label="Login"></form>');
  }
  if (!people.has(accountId)) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const standard = provider.callback();
server.on("request", async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  if (pathname.startsWith("/interaction/")) return logIn(request, response, searchParams);
  if (pathname !== "/people") return standard(request, response);
  const { sub, ...claims } = await json(request);
  people.set(sub, claims);
  response.end();
});
console.log(issuer);
