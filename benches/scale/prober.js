// Begins a round trip every 5 ms, even if the last has not ended, so a stall counts for its length.
import { parentPort, workerData } from 'node:worker_threads';
import { Cdp } from '../../tests/support/cdp.js';
import { milliseconds } from '../measure.js';

const client = await Cdp.connect(workerData.endpoint);
const tab = await client.newTab(workerData.url);
let trips, timer;
const probe = () => trips.push(milliseconds(() => tab.evaluate('1')));

parentPort.on('message', async (command) => {
  clearInterval(timer);
  if (command === 'stop') return parentPort.postMessage(await Promise.all(trips));
  trips = [];
  probe();
  timer = setInterval(probe, 5);
  parentPort.postMessage('started');
});
parentPort.postMessage('ready');
await client.closed;
process.exit();
