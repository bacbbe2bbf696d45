// Calls to the daemon, with its token if it wants one.
import { askForToken } from "./dialogs.js";
import { state, update } from "./state.js";

const TOKEN_KEY = "costate.token";
const TOKEN_PROBLEMS = ["costate:token_needed", "costate:insufficient_scope"];
const LONGEST_PAGE = 1000;

// Where the daemon's words are for a program, which may well have mistyped an id.
const PLAIN_WORDS = {
  "costate:unknown_model": "this model has been deleted",
  "costate:unknown_dataset": "this data set has been deleted",
  "costate:unknown_controller": "this controller has been deleted",
  "costate:unknown_job": "this job has been deleted",
};

/** The type of a problem that is no reply at all. */
export const OFFLINE = "offline";

/** A refusal, with the members of the daemon's problem that a view needs. Decide by `type`, never by the words. */
export class Problem extends Error {
  constructor(message, { type, pointer = "", column, setting, choices } = {}) {
    super(message);
    Object.assign(this, { type, pointer, column, setting, choices });
  }
}

/** Relative, so that the page also works below a proxy's prefix. */
export const pathOf = (collection, id) => `v1/${collection}${id === undefined ? "" : `/${encodeURIComponent(id)}`}`;

let tokenQuestion = null; // shared by the calls that are refused together

async function replaceToken(refused, problem) {
  if (sessionStorage.getItem(TOKEN_KEY) !== refused) return true;
  tokenQuestion ??= askForToken(refused !== null && problem).finally(() => (tokenQuestion = null));
  const token = await tokenQuestion;
  if (token !== null) sessionStorage.setItem(TOKEN_KEY, token);
  return token !== null;
}

async function problemIn(response) {
  const problem = await response.json().catch(() => ({}));
  // A cause leaves out the advice that is meant for curl.
  const words = PLAIN_WORDS[problem.type] ?? problem.cause ?? problem.detail;
  return new Problem(words ?? `the reply was ${response.status} ${response.statusText}`, problem);
}

function explainBreak(error) {
  if (error.name === "AbortError") throw error;
  update(state, { offline: true });
  throw new Problem("the daemon did not answer; try again when it is running", { type: OFFLINE });
}

/** A Blob goes untouched, and any other body as JSON. Query values that are empty are left out. */
async function send(method, path, options = {}) {
  const { body, type, query = {}, signal, ifMatch } = options;
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  const token = sessionStorage.getItem(TOKEN_KEY);
  const response = await fetch(search ? `${path}?${search}` : path, {
    method,
    signal,
    cache: "no-store",
    body: body instanceof Blob ? body : JSON.stringify(body),
    headers: {
      ...(body && { "Content-Type": type ?? "application/json" }),
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(ifMatch && { "If-Match": ifMatch }),
    },
  }).catch(explainBreak);
  if (response.ok) return response;
  const problem = await problemIn(response);
  if (!TOKEN_PROBLEMS.includes(problem.type)) throw problem;
  if (await replaceToken(token, problem)) return send(method, path, options);
  throw token ? problem : new Problem("this daemon needs its token; reload the page to give it");
}

export async function call(method, path, options) {
  const response = await send(method, path, options);
  return response.status === 204 ? null : response.json().catch(explainBreak);
}

export const get = (collection, id) => call("GET", pathOf(collection, id));
export const post = (collection, body, options) => call("POST", pathOf(collection), { body, ...options });
export const remove = (collection, id, ifMatch) => call("DELETE", pathOf(collection, id), { ifMatch });
export const listPage = (collection, query) => call("GET", pathOf(collection), { query });

/** Resolves to the reply, and the tag to send as `ifMatch`. */
export async function callWithEtag(method, path, options) {
  const response = await send(method, path, options);
  return [await response.json().catch(explainBreak), response.headers.get("ETag")];
}

/** Resolves to undefined if the call is refused with a problem of that type. */
export const unless = (type, calling) =>
  calling.catch((problem) => {
    if (problem.type !== type) throw problem;
  });

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

export async function listAll(collection) {
  const items = [];
  let cursor = null;
  do {
    const page = await listPage(collection, { limit: LONGEST_PAGE, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** A plain link could not carry the token. */
export async function download(collection, id, format = "json") {
  const response = await send("GET", pathOf(collection, id), { query: { format: format === "csv" && format } });
  const url = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href: url, download: `${id}.${format}` }).click();
  URL.revokeObjectURL(url);
}

/** The job, each time it changes. EventSource cannot send the token, so this reads the stream itself. */
export async function* jobEvents(id, signal) {
  const response = await send("GET", `${pathOf("jobs", id)}/events`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ;) {
    const { value, done } = await reader.read().catch(explainBreak);
    if (done) return;
    // Only the new text is searched, since a result makes a line of many megabytes.
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
  }
}
