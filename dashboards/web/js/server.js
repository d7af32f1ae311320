// Documents from the HTTP API. Its URLs are relative, so any path prefix works.
import { toQuery } from './state.js';
import { recall, remember } from './storage.js';

export class RequestError extends Error {
  /** @param {string} message @param {number} status 0 when there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Whether the server answered, but will not let this reader in. @param {Error} error */
export function isRefusal(error) {
  return error instanceof RequestError && [401, 403].includes(error.status);
}

const TOKEN_KEY = `loopscope token ${location.pathname}`;
let token = recall('sessionStorage', TOKEN_KEY);
let clockSkewMs = 0;

/** It lasts as long as the tab. @param {string} value */
export function setToken(value) {
  token = value;
  remember('sessionStorage', TOKEN_KEY, value);
}

export function hasToken() {
  return token !== '';
}

/** The server's time, to about a second. */
export function serverNow() {
  return Date.now() + clockSkewMs;
}

/** @param {string} route @param {import('./state.js').Changes} parameters */
export function apiUrl(route, parameters) {
  return `api/v1/${route}?${toQuery(parameters)}`;
}

/**
 * Throws a RequestError unless the answer is a success.
 * @param {string} url @param {AbortSignal} [signal] @returns {Promise<Response>}
 */
export async function request(url, signal) {
  const sent = token;
  // A header is a string of bytes.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const headers = token ? { Authorization: `Bearer ${bytes}` } : undefined;
  const response = await fetch(url, { headers, signal, cache: 'no-store' }).catch(() => {
    throw new RequestError('The server does not answer.', 0);
  });
  clockSkewMs = Date.parse(response.headers.get('Date') ?? '') - Date.now() || 0;
  if (response.ok) return response;
  if (response.status === 401 && sent !== token) return request(url, signal);
  const body = await response.json().catch(() => null);
  const message = typeof body?.error === 'string' ? body.error : `The server answered ${response.status}.`;
  throw new RequestError(message, response.status);
}
