// Chrome applies no network conditions to a shared worker's WebSockets, so its constructors check
// the same rules. This runs before the worker's own script, and keeps the built-ins that it needs.
/* exported guardSockets */

/** @param {{pattern: string, is_blocked: boolean}[]} rules */
function guardSockets(rules) {
  const scope = /** @type {Record<string, any>} */ (globalThis);
  const [{ apply, construct }, { URL, URLPattern, DOMException }] = [Reflect, scope];
  const { get: href } = /** @type {any} */ (Object.getOwnPropertyDescriptor(URL.prototype, 'href'));
  const { slice } = String.prototype;
  const tests = rules.map(({ pattern }) => URLPattern.prototype.test.bind(new URLPattern(pattern)));

  /** @param {unknown} given */
  const checked = (given) => {
    // Reading `location` before the worker has started would crash its process.
    let url = apply(href, new URL(`${given}`, location.href), []);
    if (apply(slice, url, [0, 4]) === 'http') url = `ws${apply(slice, url, [4])}`;
    let index = 0;
    while (index < tests.length && !tests[index](url)) index += 1;
    if (index === tests.length || !rules[index].is_blocked) return url;
    throw new DOMException('fillgate: blocked: the site lists refuse this', 'SecurityError');
  };

  for (const name of ['WebSocket', 'WebSocketStream'].filter((name) => name in scope)) {
    /** @type {ProxyHandler<Function>} */
    const handler = Object.create(null);
    handler.construct = (original, given, kind) => {
      const url = checked(given[0]);
      return construct(original, given.length > 1 ? [url, given[1]] : [url], kind);
    };
    scope[name] = scope[name].prototype.constructor = new Proxy(scope[name], handler);
  }
}
