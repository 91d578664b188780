import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { NET, project } from './support.js';

const { at, cli, start } = project({
  'net.ts': NET,
  'long.js': 'export default (x) => Array.from({ length: 8000 }).reduce((y) => y.neg(), x);',
  'escapes.pbtxt': String.raw`node { name: "a\033[2J\302\233" op: "Clear\033c" }`,
  'out/old.pb': 'the old file',
  'slow.js': `import { files } from 'tracegraph';
    async function* stalling(chunks) {
      yield* chunks;
      console.log('half written');
      await new Promise((resolve) => setTimeout(resolve, 60e3));
    }
    const local = (uri) => uri.slice('slow://'.length);
    const slow = { stat: (uri) => files.stat(local(uri)), read() {}, write: (uri, chunks) => files.write(local(uri), stalling(chunks)) };
    export default { name: 'slow', apiVersion: 1, filesystems: { slow } };`,
  'spy.cjs': "process.on('exit', () => console.error(Object.keys(require.cache).join()));",
});

describe.concurrent('the command line', () => {
  test.for(['', 'export', 'dump', 'run', 'view', 'ops', 'doctor'])('%s --help has examples', async (command) => {
    const { code, stdout } = await cli(`${command} --help`);
    expect([code, stdout]).toEqual([0, expect.stringMatching(`Examples:\n  tracegraph ${command}`)]);
  });

  test('--version does not load the library', async () => {
    const { stdout, stderr } = await cli('--version', { NODE_OPTIONS: '--require ./spy.cjs' });
    expect(stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
    expect(new Set(stderr.match(/(?<=node_modules\/)[^/]+/g))).toEqual(new Set(['commander']));
  });

  test('ends quietly when its reader goes away', async () => {
    const child = start('dump long.js -i x=float32[]');
    child.stdout.once('data', () => child.stdout.destroy());
    expect(await Promise.all([text(child.stderr), once(child, 'exit')])).toEqual(['', [0, null]]);
  });

  test('leaves no partial file after Ctrl-C', async () => {
    const child = start('export net.ts --fn graph -o slow://out/old.pb --plugin slow.js');
    await once(child.stderr, 'data');
    expect(readdirSync(at('out'))).toHaveLength(2);
    child.kill('SIGINT');
    expect(await once(child, 'exit')).toEqual([130, null]);
    expect([readdirSync(at('out')), readFileSync(at('out/old.pb'), 'utf8')]).toEqual([['old.pb'], 'the old file']);
  });

  test.for(['dump', 'dump --summary', 'dump --json', 'run'])('%s spells out terminal escapes', async (command) => {
    const { stdout, stderr } = await cli(`${command} escapes.pbtxt`);
    expect(stdout + stderr).toContain(String.raw`Clear\u001bc`);
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
  });
});
