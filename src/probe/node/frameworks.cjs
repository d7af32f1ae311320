// Built into the probe, beside install.cjs. Asks frameworks and tracers what they know of a request.
// It runs only for the few requests that were sampled, and its caller catches what it throws.

module.exports = () => {
  'use strict';
  const NEXT_META = Symbol.for('NextInternalRequestMeta');
  const OPENTELEMETRY = Symbol.for('opentelemetry.js.api.1'), SPAN = Symbol.for('OpenTelemetry Context Key SPAN');
  const OUR_EVENT = Symbol('loopscope');

  /** @type {WeakMap<Function, any>} Each instance, by the listener that it gives its servers. */
  const fastifies = new WeakMap();

  /** @param {string} url */
  const segmentsOf = (url) => url.replace(/^[^/]*:\/\/[^/?#]*/, '').split(/[?#;]/, 1)[0].split('/').filter(Boolean);

  /** @param {string} text */
  function decoded(text) {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  }

  /**
   * A router's template lacks the path that it is mounted at, and `baseUrl` is taken back as soon as
   * a handler passes the request on. So the mount path is what the template leaves of the URL.
   * @type {(request: any, url: string) => string[] | undefined}
   */
  function expressRoute(request, url) {
    const template = request.route?.path;
    if (typeof template !== 'string' || !/^\/(?![*{(])/.test(template)) return undefined;
    const segments = segmentsOf(url), values = Object.values(request.params ?? {});
    const isOpen = /[*?{(+]/.test(template) || segmentsOf(request.originalUrl ?? url).length !== segments.length;
    const mount = isOpen ? segmentsOf(request.baseUrl ?? '') : segments.slice(0, Math.max(segments.length - segmentsOf(template).length, 0));
    return [mount.map((part) => (values.includes(decoded(part)) ? '/0' : `/${part}`)).join(''), template];
  }

  /** @type {(fastify: any, method: string, url: string) => boolean} */
  function isFastifys(fastify, method, url) {
    try {
      return fastify.hasRoute({ method, url }) || fastify.hasRoute({ method, url: `${url}/` });
    } catch {
      return false;
    }
  }

  /**
   * Fastify gives a path's parameters but not its template, so each is put back in its place.
   * @type {(request: any, method: string, url: string) => string[] | undefined}
   */
  function fastifyRoute(request, method, url) {
    const server = (request.session ?? request.socket)?.server;
    const fastify = server?.listeners('request').map((/** @type {Function} */ each) => fastifies.get(each)).find(Boolean);
    const segments = segmentsOf(request.url ?? url);
    const params = fastify?.findRoute?.({ method, url: request.url ?? url })?.params;
    if (!params) return undefined;
    const parts = segments.map(decoded);
    let end = parts.length;
    for (const [name, value] of Object.entries(params).reverse()) {
      if (name === '*') {
        while (end > 0 && parts.slice(end).join('/').length < value.replace(/^\/|\/$/g, '').length) end--;
        segments.splice(end, Infinity, '*');
      } else if (value) {
        const whole = parts.slice(0, end).lastIndexOf(value);
        // One that shares its segment with others, or with text, takes all of it.
        end = whole >= 0 ? whole : parts.slice(0, end + 1).map((part) => part.includes(value)).lastIndexOf(true);
        if (end >= 0) segments[end] = `:${name}`;
        else end = 0;
      }
    }
    // A wildcard at the root is a proxy, or another framework.
    if (segments[0] === '*') return undefined;
    // Two parameters of one name give one value, and the other would stay. So unless Fastify knows the
    // result, it is masked like any path.
    const template = `/${segments.join('/')}`;
    return isFastifys(fastify, method, template) ? ['', template] : [template, ''];
  }

  /** @type {(request: any) => string[] | undefined} */
  function nextRoute(request) {
    const template = request[NEXT_META]?.match?.definition?.pathname;
    return typeof template === 'string' ? ['', template] : undefined;
  }

  /**
   * OpenTelemetry's instrumentation of `http` replaces a request's `on`, so that listeners run in the
   * request's context. Ours is added to an emitter of our own.
   * @param {any} request
   * @returns {string} The request's own span, as a `traceparent`; or ''.
   */
  function spanOf(request) {
    const manager = /** @type {any} */ (globalThis)[OPENTELEMETRY]?.context;
    if (!manager || !Object.hasOwn(request, 'on')) return '';
    const EventEmitter = process.getBuiltinModule('events'), emitter = new EventEmitter();
    /** @type {{ traceId: string, spanId: string } | undefined} */
    let ids;
    const listener = () => (ids = manager.active().getValue(SPAN)?.spanContext());
    request.on.call(emitter, OUR_EVENT, listener);
    // Another's `on` may ignore `this`.
    const { listenerCount, removeAllListeners } = EventEmitter.prototype;
    if (listenerCount.call(request, OUR_EVENT)) removeAllListeners.call(request, OUR_EVENT);
    // A listener that was not bound would see whichever span happens to be active.
    if (emitter.rawListeners(OUR_EVENT)[0] !== listener) emitter.emit(OUR_EVENT);
    return ids ? `00-${ids.traceId}-${ids.spanId}-00` : '';
  }

  return {
    /** @param {any} fastify */
    addFastify: (fastify) => void fastifies.set(fastify.routing, fastify),

    /**
     * A path that is yet to be masked, and the template that follows it; either may be empty.
     * @type {(request: any, method: string, url: string) => string[]}
     */
    routeOf: (request, method, url) =>
      nextRoute(request) ?? expressRoute(request, url) ?? fastifyRoute(request, method, url) ?? ['', ''],

    spanOf,
  };
};
