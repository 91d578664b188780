const WIDTH = 30;

/** Draws a bar on a terminal. Anywhere else it writes only the line that completes it. */
export function showProgress(done: number, total: number, note: string): void {
  const bar = '█'.repeat(Math.round((WIDTH * done) / total)).padEnd(WIDTH, '░');
  const line = `${bar} ${done}/${total} ${note}${done === total ? '\n' : ''}`;
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${line}`);
  else if (done === total) process.stderr.write(line);
}
