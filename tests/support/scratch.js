import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const root = mkdtempSync(join(tmpdir(), 'fg-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));

/** A new empty folder that goes when the test file ends. */
export const scratch = () => mkdtempSync(join(root, 'd'));
