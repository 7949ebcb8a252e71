// Agents that launch their own browser, with and without `fillgate run`.
import assert from 'node:assert/strict';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from './child.js';
import { CHROMIUM, QUIET_FLAGS } from './chromium.js';
import { runArguments } from './fillgate.js';
import { scratch } from './scratch.js';

const PRELUDE = `
  import { chromium } from 'playwright-core';
  import puppeteer from 'puppeteer';
  const say = (value) => console.log(JSON.stringify(value));
  const line = () => new Promise((done) => process.stdin.once('data', done));`;

/** A command that runs `work`, an async function that uses only its argument and the prelude. */
export const agent = (work, argument = null) => [
  ...[process.execPath, '--input-type=module', '-e'],
  `${PRELUDE}\nsay((await (${work})(${JSON.stringify(argument)})) ?? null); process.exit()`,
];

export async function resultOf(child) {
  const { status, stdout, stderr } = await child.ended;
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout.trim().split('\n').at(-1));
}

export const underRun = (home, command, { flags = [], env } = {}) =>
  home.spawn(runArguments(flags, ...command), env);

/** Runs a command with no fillgate. It must pass `OWN_LAUNCH` to its library. */
export const alone = ([program, ...args]) => new Child(program, args);

export const OWN_LAUNCH = { executablePath: CHROMIUM, args: [...QUIET_FLAGS, '--no-sandbox'] };

/** A tree such as `playwright install ffmpeg` leaves, with the system's program in it. */
export function treeWithFfmpeg(revision) {
  const tree = scratch();
  mkdirSync(join(tree, `ffmpeg-${revision}`));
  symlinkSync('/usr/bin/ffmpeg', join(tree, `ffmpeg-${revision}/ffmpeg-linux`));
  return tree;
}
