/** Reads a CDP stream to its end. */
export async function readStream(session, handle, params = {}) {
  const pieces = [];
  for (;;) {
    const { data, base64Encoded, eof } = await session.send('IO.read', { handle, ...params });
    pieces.push(Buffer.from(data, base64Encoded ? 'base64' : 'utf8'));
    if (eof) return Buffer.concat(pieces);
  }
}
