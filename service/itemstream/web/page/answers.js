// Asks the service. An answer is kept under its whole question, so it never shows under another.

import { query } from "./address.js";
import { learnNames } from "./names.js";

const TIMEOUT_MS = 12_000;
const RETRY_MS = 1_500;
// These read all the baskets. They rest twice as long as they took, since mining comes first.
const COSTLY = ["count", "history"];

const questions = new Map();
let heardAt = 0;

export const arrivals = new EventTarget();

/** Throws an error with the reply's `status` and `restoring`, or none if there was no reply. */
export async function request(path, parameters, signal = AbortSignal.timeout(TIMEOUT_MS)) {
  // Not location.href: a wall display's address may hold the token, which fetch refuses.
  const url = new URL(`api/${path}?${query(parameters)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal });
  heardAt = performance.now();
  if (response.ok) return response;
  const { restoring } = await response.json().catch(() => ({})); // A proxy may have answered.
  throw Object.assign(new Error(path), { status: response.status, restoring });
}

export async function ask(path, parameters, signal) {
  const body = await (await request(path, parameters, signal)).json();
  learnNames(body);
  return body;
}

/**
 * Gives `{body, error}` as they stand. It asks again if `version` is new, or the last try failed.
 *
 * A `body` beside an `error` is the last good answer.
 */
export function answer(path, parameters, version) {
  const key = `${path}?${query(parameters)}`;
  if (!questions.has(key)) questions.set(key, { restsUntil: 0 });
  const question = Object.assign(questions.get(key), { isWanted: true });
  const isDue = question.error || question.version !== version;
  if (isDue && !question.asking && performance.now() >= question.restsUntil) {
    renew(question, path, parameters, version);
  }
  return question;
}

/** Drops the questions that nobody has put since the last call. */
export function forgetUnwanted() {
  for (const [key, question] of questions) {
    if (!question.isWanted) {
      question.asking?.abort();
      questions.delete(key);
    }
    question.isWanted = false;
  }
}

/** For how long a question has waited, with no word from the service on any other. */
export function silence({ asking, askedAt }) {
  return asking ? performance.now() - Math.max(askedAt, heardAt) : 0;
}

async function renew(question, path, parameters, version) {
  const [asking, askedAt] = [new AbortController(), performance.now()];
  Object.assign(question, { asking, askedAt });
  const timer = setTimeout(() => asking.abort(), TIMEOUT_MS);
  try {
    const body = await ask(path, parameters, asking.signal);
    const rest = COSTLY.includes(path) ? 2 * (performance.now() - askedAt) : 0;
    Object.assign(question, { body, version, error: null, restsUntil: performance.now() + rest });
  } catch (error) {
    Object.assign(question, { error, restsUntil: performance.now() + RETRY_MS });
  }
  clearTimeout(timer);
  question.asking = null;
  arrivals.dispatchEvent(new Event("answer"));
}

/** What to say in place of an answer, or beside an old one. */
export function excuse({ body, error, isMoot }) {
  if (!error) return body || isMoot ? "" : "Loading…";
  return `This could not be ${body ? "updated" : "loaded"}. Trying again…`;
}
