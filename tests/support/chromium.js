import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { Child } from './child.js';
import { scratch } from './scratch.js';

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));

export const CHROMIUM =
  process.env.CHROMIUM ??
  ['chromium', 'chromium-browser', 'google-chrome'].flatMap(onPath).find(existsSync);
if (!CHROMIUM) throw new Error('the tests need Chromium: install it, or set CHROMIUM');

/** No name resolves but the tests' own, so nothing leaves the machine. */
export const QUIET_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  // Pages for the window's own controls take two thirds of a start, and a spare process is waste.
  '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess',
  '--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
];

/** A browser with a debug port: the direct connection, and the upstream. */
export async function startChromium(flags = []) {
  const profile = scratch();
  const child = new Child(
    CHROMIUM,
    [
      ...QUIET_FLAGS,
      '--headless',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--remote-debugging-port=0',
      `--user-data-dir=${profile}`,
      ...(process.getuid() === 0 ? ['--no-sandbox'] : []),
      ...flags,
      'about:blank',
    ],
    { detached: true, env: { ...process.env, TMPDIR: scratch() } },
  );
  const [, endpoint, port] = await child.says('stderr', /on (ws:\/\/[\d.]+:(\d+)\S+)\n/);
  const stop = () => {
    try {
      process.kill(-child.process.pid, 'SIGKILL');
    } catch {
      // It has gone already.
    }
    return child.ended;
  };
  return { endpoint, profile, port: Number(port), http: `http://127.0.0.1:${port}`, stop };
}
