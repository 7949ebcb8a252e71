// Drives Chromium with Playwright through a relay that keeps each frame exactly as it was sent.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { WebSocketServer } from 'ws';

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--remote-debugging-pipe',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** Calls `onFrame(method, text)` for each reply and event. A reply has its command's method. */
export async function tappedBrowser(onFrame) {
  const profile = mkdtempSync(join(tmpdir(), 'fillgate-tap-'));
  const child = spawn(
    process.env.CHROMIUM ?? 'chromium',
    [...FLAGS, `--user-data-dir=${profile}`],
    {
      stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
    },
  );
  const [, , , toChromium, fromChromium] = child.stdio;
  const relay = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  relay.on('connection', (socket) => {
    const methods = new Map();
    socket.on('message', (command) => {
      const { id, method } = JSON.parse(command);
      methods.set(id, method);
      toChromium.write(`${command}\0`);
    });
    let partial = '';
    fromChromium.setEncoding('utf8').on('data', (chunk) => {
      const frames = chunk.split('\0');
      frames[0] = partial + frames[0];
      partial = frames.pop();
      for (const frame of frames) {
        const { id, method } = JSON.parse(frame);
        onFrame(method ?? methods.get(id), frame);
        socket.send(frame);
      }
    });
  });
  await once(relay, 'listening');
  const browser = await chromium.connectOverCDP(`ws://127.0.0.1:${relay.address().port}`);

  async function close() {
    await browser.close();
    relay.close();
    toChromium.end();
    await once(child, 'exit');
    rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
  }
  return { browser, close };
}
