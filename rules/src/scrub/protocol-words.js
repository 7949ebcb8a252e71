// Writes protocol-words.txt from the browser's own description of the protocol:
//   node rules/src/scrub/protocol-words.js http://127.0.0.1:9222/json/protocol
import { writeFileSync } from 'node:fs';

const { domains } = await (await fetch(process.argv[2])).json();

const enums = new Map();
for (const { domain, types = [] } of domains) {
  for (const type of types) enums.set(`${domain}.${type.id}`, type.enum ?? []);
}

const envelope = ['id', 'method', 'params', 'result', 'error', 'code', 'message', 'sessionId'];
const keys = new Map(envelope.map((key) => [key, new Set()]));
for (const { domain, types = [], commands = [], events = [] } of domains) {
  const members = [
    ...types.flatMap((type) => type.properties ?? []),
    ...commands.flatMap((command) => command.returns ?? []),
    ...events.flatMap((event) => event.parameters ?? []),
  ];
  for (const member of members) {
    const { $ref = '', enum: own } = member.items ?? member;
    const values = own ?? enums.get($ref.includes('.') ? $ref : `${domain}.${$ref}`) ?? [];
    const words = values.filter((value) => /^\S+$/.test(value));
    keys.set(member.name, new Set([...(keys.get(member.name) ?? []), ...words]));
  }
}

const lines = [...keys].map(([key, values]) => [key, ...[...values].sort()].join(' ')).sort();
writeFileSync(new URL('protocol-words.txt', import.meta.url), `${lines.join('\n')}\n`);
