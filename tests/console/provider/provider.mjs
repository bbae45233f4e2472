// An OpenID Connect provider on loopback: node provider.mjs PORT
// It reads its signing key from key.json, and its client and people from state.json at each use.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const read = (name) => JSON.parse(readFileSync(name, "utf8"));
const provider = new Provider(`http://localhost:${port}`, {
  jwks: { keys: [read("key.json")] },
  cookies: { keys: ["only for tests"] },
  clients: [{ ...read("state.json").client, redirect_uris: ["http://127.0.0.1/"] }],
  claims: { profile: ["preferred_username"], email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  // Its own pages load a font from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (context, error) => { context.body = error; },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...read("state.json").people[sub] }) }),
});
// Each test's site has a port of its own.
provider.Client.prototype.redirectUriAllowed = (uri) => read("state.json").redirect_uris.includes(uri);

async function interact(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<link rel="icon" href="data:,"><form method="post">
      <label>University ID <input name="id"></label><button>Continue</button></form>`);
  }
  const accountId = new URLSearchParams(await text(request)).get("id");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const answer = provider.callback();
createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? interact : answer)(request, response),
).listen(port, "127.0.0.1");
