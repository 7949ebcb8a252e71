// Fernet, written from its specification, to read and write files without the product.
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';

const encoded = (bytes) => bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');

export const newKey = () => encoded(randomBytes(32));

export function encrypt(key, text) {
  const [secret, iv] = [Buffer.from(key, 'base64url'), randomBytes(16)];
  const cipher = createCipheriv('aes-128-cbc', secret.subarray(16), iv);
  const header = Buffer.concat([Buffer.from([0x80]), Buffer.alloc(8), iv]);
  const signed = Buffer.concat([header, cipher.update(text), cipher.final()]);
  const mac = createHmac('sha256', secret.subarray(0, 16)).update(signed).digest();
  return encoded(Buffer.concat([signed, mac]));
}

export function decrypt(key, token) {
  const [secret, bytes] = [key, token].map((text) => Buffer.from(text, 'base64url'));
  const decipher = createDecipheriv('aes-128-cbc', secret.subarray(16), bytes.subarray(9, 25));
  return Buffer.concat([decipher.update(bytes.subarray(25, -32)), decipher.final()]).toString();
}

/** The vault's items as they are stored, values and all. */
export function storedItems(home) {
  const [key, token] = ['vault.key', 'vault.enc'].map((f) => readFileSync(home.path(f), 'utf8'));
  return JSON.parse(decrypt(key, token)).items;
}
