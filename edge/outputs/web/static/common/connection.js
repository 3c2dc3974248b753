// Follows the server's counts, and says how well the link to it works.
import { explain, get, urlOf } from "./api.js";
import { byId, element, setNotice, setText } from "./dom.js";

const POLL_MS = 500;
const TRUSTED_MS = 2800;
const OFFLINE_MS = 6000;
const STEADY_MS = 10000;
// Requests overlap on a slow link, so that the next answer comes before the last one is too old.
const MOST_ON_THE_WAY = 4;

let timer;

// `trust` takes each fresh answer. `forget` takes the reason why the last one no longer holds.
export function followSite(trust, forget) {
  let onTheWay = 0;
  let newestAskedMs = -Infinity;
  let heardMs = performance.now();
  let troubleMs = -Infinity;
  let fresh = false;
  let expiry;
  let failure;

  function lose(error) {
    if (!timer || document.hidden) return;
    const refused = error?.status === 401;
    troubleMs = performance.now();
    fresh = false;
    if (refused) setLink("offline", "Logged out", `${error.message} Every count is unknown.`);
    else if (troubleMs - heardMs > OFFLINE_MS) setLink("offline", "Offline", `${explain(error)} Every count is unknown. This page keeps trying.`);
    else setLink("fault", "Weak link");
    forget(refused ? "This browser is not logged in." : "The server is not answering in time.");
  }

  async function ask() {
    if (onTheWay && !fresh && performance.now() - heardMs > OFFLINE_MS) lose(failure);
    if (document.hidden || onTheWay >= MOST_ON_THE_WAY) return;
    const askedMs = performance.now();
    onTheWay++;
    const [answer, error] = await get("sensors").then((body) => [body], (cause) => [null, cause]);
    onTheWay--;
    if (!timer || document.hidden || askedMs < newestAskedMs) return;
    failure = error;
    // One lost request changes nothing while the last answer is fresh.
    if (error) return fresh && error.status !== 401 ? undefined : lose(error);
    newestAskedMs = askedMs;
    heardMs = performance.now();
    // From when it was asked for, since an answer that travelled slowly is already old.
    const leftMs = askedMs + TRUSTED_MS - heardMs;
    trust(answer);
    // Too late for its counts, which go before they are painted. The rest of the page can still use it.
    if (leftMs <= 0) return lose();
    fresh = true;
    clearTimeout(expiry);
    expiry = setTimeout(lose, leftMs);
    if (heardMs - troubleMs < STEADY_MS) setLink("fault", "Weak link");
    else setLink("ok", answer.may_write ? "Live" : "Live, read-only");
  }

  // A hidden tab is not kept up to date, so it must not come back showing old counts.
  document.addEventListener("visibilitychange", () => {
    clearTimeout(expiry);
    fresh = false;
    heardMs = performance.now();
    setLink("starting", "Connecting");
    forget("Waiting for the server.");
  });
  timer = setInterval(ask, POLL_MS);
  ask();
}

function setLink(level, title, outage = "") {
  byId("link").dataset.level = level;
  setText(byId("link"), title);
  setNotice(byId("outage"), outage);
}

// Browsers have no call to forget a password, so it is replaced by one that opens nothing.
// Only XMLHttpRequest can give the browser a password to keep.
export function logOut(leavePage) {
  timer = clearInterval(timer);
  leavePage();
  const request = new XMLHttpRequest();
  request.open("GET", urlOf("../log-out"), true, "nobody", "logged-out");
  request.onloadend = () => {
    const words = request.status === 200 ? "You are logged out. " : "Logging out did not work. Close the browser to finish. ";
    const again = element("a", { className: "link", href: location.origin + location.pathname }, "Log in again");
    document.body.replaceChildren(element("main", {}, element("p", { className: "card", role: "status" }, words, again)));
  };
  request.send();
}
