// A refusal is the server's own sentence; anything else means that it cannot be reached.
export class Refusal extends Error {}

async function call(path, query, options) {
  // Built without the page's user name and password, which fetch refuses in a URL.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const response = await fetch(url, options);
  if (response.ok) return response.json();
  if (response.status === 401) throw new Refusal("The token is no longer accepted. Reload the page to log in.");
  const isOurs = response.headers.get("content-type")?.startsWith("text/plain");
  throw isOurs ? new Refusal((await response.text()).trim()) : new Error(response.statusText);
}

export const get = (path, query = {}, timeoutMs = 15000) =>
  call(path, query, { signal: AbortSignal.timeout(timeoutMs) });

export const post = (path, body) =>
  call(path, {}, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30000),
  });

export const explain = (error) => (error instanceof Refusal ? error.message : "The server cannot be reached.");

// Asks again only once answered, and not in a hidden tab, so a slow browser just asks less often.
// Returns a function that stops it; an answer still on its way is then dropped.
export function poll(periodMs, ask, show, fail) {
  let timer;
  let stopped = false;
  async function turn() {
    const askedMs = performance.now();
    if (!document.hidden) {
      await ask()
        .then((answer) => stopped || show(answer, askedMs), (error) => stopped || fail(error))
        .catch(reportError);
    }
    const waitMs = document.hidden ? 500 : askedMs + periodMs - performance.now();
    if (!stopped) timer = setTimeout(turn, Math.max(waitMs, 50));
  }
  turn();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
