// A site to record: a generated shop, and real prose, scripts, styles and fonts from node_modules.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PNG } from 'pngjs';

const MODULES = fileURLToPath(new URL('../../node_modules', import.meta.url));
const APPS = join(MODULES, 'playwright-core/lib/vite');
const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css' };
const PRODUCTS_PER_PAGE = 120;

const readmes = readdirSync(MODULES)
  .map((name) => join(MODULES, name, 'README.md'))
  .filter(existsSync)
  .map((path) => readFileSync(path, 'utf8'));
const sentences = readmes.flatMap((text) => text.match(/[A-Z][\w ,'-]{40,160}\./g) ?? []);

const hash = (seed, encoding) => createHash('sha256').update(`${seed}`).digest(encoding);
const escaped = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

function product(number) {
  const description = sentences[number % sentences.length];
  return {
    sku: hash(number, 'hex').slice(0, 12),
    title: description.split(' ').slice(0, 4).join(' '),
    description,
    price: (((number * 7919) % 20000) / 100).toFixed(2),
  };
}

const productsOf = (page) =>
  Array.from({ length: PRODUCTS_PER_PAGE }, (_, index) => product(page * 1000 + index));

function shop(page) {
  const cards = productsOf(page).map(({ sku, title, description, price }, index) => {
    const query = new URLSearchParams({ q: title, ref: `/shop/${page}`, utm_source: 'list' });
    return `
    <li class="product-card grid-item" data-sku="${sku}">
      <a class="product-card__link" href="/product/${sku}?${escaped(`${query}`)}">
        <img src="/image/${page}/${index % 24}.png" alt="${title}" width="96" height="96">
        <h3 class="product-card__title">${title}</h3>
      </a>
      <p>${description}</p>
      <span class="price" aria-label="Price">€${price}</span>
      <button type="button" class="btn btn-primary" data-testid="add-${sku}">Add to basket</button>
    </li>`;
  });
  return `<!doctype html><meta charset="utf-8"><title>Shop – page ${page}</title>
  <style>ul { display: grid; grid-template-columns: repeat(5, 1fr); list-style: none }</style>
  <form><label>Search <input name="q"></label></form>
  <ul>${cards.join('')}</ul>
  <script>fetch('/api/${page}', { method: 'POST', body: JSON.stringify({ sort: 'price' }) })
    .then((response) => response.json())</script>`;
}

function article(number) {
  const paragraphs = readmes.slice(number * 8, number * 8 + 8).flatMap((text) => text.split('\n\n'));
  const body = paragraphs.map((text) => `<p>${escaped(text)}</p>`).join('\n');
  return `<!doctype html><meta charset="utf-8"><title>Article ${number}</title>${body}`;
}

function image(seed) {
  const png = new PNG({ width: 96, height: 96 });
  const noise = createHash('shake256', { outputLength: png.data.length }).update(seed).digest();
  png.data = noise.map((byte, at) => (at % 4 === 3 ? 255 : (at >> 8) + (byte & 15)));
  return PNG.sync.write(png);
}

function resource(path) {
  const [, kind, argument] = path.split('/');
  if (kind === 'shop') return ['text/html', shop(Number(argument))];
  if (kind === 'article') return ['text/html', article(Number(argument))];
  if (kind === 'api') return ['application/json', JSON.stringify(productsOf(Number(argument)))];
  if (kind === 'image') return ['image/png', image(path)];
  const file = join(APPS, path);
  const type = TYPES[extname(path)] ?? 'application/octet-stream';
  return existsSync(file) ? [type, readFileSync(file)] : ['text/plain', ''];
}

export async function startSite() {
  const server = createServer((request, response) => {
    const [type, body] = resource(new URL(request.url, 'http://site').pathname);
    response.writeHead(200, {
      'content-type': type,
      'cache-control': 'no-store',
      etag: `"${hash(request.url, 'base64')}"`,
      'set-cookie': `session=${hash('session', 'base64url')}; Path=/; HttpOnly`,
    });
    response.end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const paths = [1, 2, 3].flatMap((number) => [`/shop/${number}`, `/article/${number}`]);
  const origin = `http://127.0.0.1:${server.address().port}`;
  const urls = [...paths, '/traceViewer/index.html'].map((path) => origin + path);
  return { urls, close: () => server.close().closeAllConnections() };
}
