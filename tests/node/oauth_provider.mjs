// A real OAuth provider on loopback, with dynamic registration and rotating refresh tokens.
// The argument is its private key; it prints its address. Tests steer it under `/control/`.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const settings = { access_seconds: 3600, down: false, hangs: false };
const held = [];
const issued = [];
const refreshed = [];

const provider = new Provider(issuer, {
  jwks: { keys: [JSON.parse(process.argv[2])] },
  // Cookies ignore ports, so these must differ from the identity provider's.
  cookies: { keys: ["only for tests"], names: { session: "_oauth_session" } },
  pkce: { required: () => true },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ audience, scope: "read write" }),
    },
  },
  ttl: { AccessToken: () => settings.access_seconds },
  clockTolerance: 0,
  expiresWithSession: () => false,
  issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
  rotateRefreshToken: true,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  renderError: (context, error) => void (context.body = error),
});
provider.on("access_token.saved", (token) => issued.push(token));
provider.on("refresh_token.saved", (token) => issued.push(token));
provider.on("refresh_token.consumed", (token) => refreshed.push(token.accountId));

const tokensOf = (user) => issued.filter((token) => token.accountId === user);
const destroy = (tokens) => Promise.all(tokens.map((token) => token.destroy()));
const controls = {
  set: (changes) => Object.assign(settings, changes),
  held: () => held.length,
  release() {
    settings.hangs = false;
    return held.splice(0).map((resume) => resume());
  },
  expire: ({ user }) => destroy(tokensOf(user).filter(({ kind }) => kind === "AccessToken")),
  revoke: ({ user }) => destroy(tokensOf(user)),
  refreshes: ({ user }) => refreshed.filter((each) => each === user).length,
  tokens: () => issued.map((token) => token.jti),
  async introspect({ token }) {
    const found = await provider.AccessToken.find(token);
    return found ? { user: found.accountId, scope: found.scope ?? "", audience: found.aud } : null;
  },
};

async function logIn(request, response, query) {
  if (query.has("deny")) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const accountId = query.get("login");
  if (accountId === null) {
    response.setHeader("content-type", "text/html");
    return response.end(
      '<form><input name="login" aria-label="Login"><button>Authorize</button></form>',
    );
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const standard = provider.callback();
server.on("request", async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  const [, area, name] = pathname.split("/");
  if (area === "control") {
    return response.end(JSON.stringify(await controls[name](await json(request))));
  }
  if (settings.down) return response.writeHead(503).end();
  if (settings.hangs && area === "token") await new Promise((resume) => held.push(resume));
  if (area === "interaction") return logIn(request, response, searchParams);
  return standard(request, response);
});
console.log(issuer);
