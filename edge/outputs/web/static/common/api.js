// A refusal is the server's own sentence; anything else means that it cannot be reached.
class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Built without the page's user name and password, which fetch refuses in a URL.
export function urlOf(path, query = {}) {
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  return url;
}

async function call(path, query, options) {
  const response = await fetch(urlOf(path, query), options);
  if (response.ok) return response.json();
  if (response.status === 401) throw new Refusal("This token was revoked or replaced. Reload the page to log in.", 401);
  const isOurs = response.headers.get("content-type")?.startsWith("text/plain");
  throw isOurs ? new Refusal((await response.text()).trim(), response.status) : new Error(response.statusText);
}

export const get = (path, query = {}, timeoutMs = 15000) =>
  call(path, query, { signal: AbortSignal.timeout(timeoutMs) });

const sender = (method) => (path, body) =>
  call(path, {}, {
    method,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30000),
  });

export const post = sender("POST");
export const put = sender("PUT");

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
        .then((answer) => stopped || show(answer), (error) => stopped || fail(error))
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
