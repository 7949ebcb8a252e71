// Timing, for programs that take turns within one run.
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Returns each candidate's medians. The order rotates, and the first round only warms up. */
export async function compare(entrants, rounds, measure) {
  const results = entrants.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (let turn = 0; turn < entrants.length; turn++) {
      const index = (round + turn) % entrants.length;
      const figures = [await measure(entrants[index], index)].flat();
      if (round > 0) results[index].push(figures);
    }
  }
  return results[0][0].map((_, at) => results.map((own) => median(own.map((it) => it[at]))));
}
