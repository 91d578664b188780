import { execute, files, opNames, spec, tensor, trace, use } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectError, expectRejection } from '../../support.js';
import { collectWarnings, install } from './support.js';

const op = { name: 'Twice', inputs: { x: 'T' }, outputs: { y: 'T' }, expand: ([x]) => x.mul(2) };
const pass = { name: 'nothing', run: (graph) => graph };
const filesystem = { stat() {}, read: async () => Uint8Array.of(7) };

test.for([
  [{ name: undefined }, /the plugin has no name/],
  [{ apiVersion: undefined }, /"mine": apiVersion is undefined.*add apiVersion: 1/s],
  [{ apiVersion: 2 }, /"mine": apiVersion is 2, but this tracegraph has 1/],
  [{ opps: [] }, /"mine": opps is not a known field.*did you mean "ops"/s],
  [{ ops: op }, /"mine": ops is an object, but must be an array/],
  [{ ops: [{ ...op, name: 'twice' }] }, /ops\[0\].name must be a word that starts with a capital/],
  [{ ops: [{ ...op, expand: undefined }] }, /"mine": ops\[0\].*expand/],
  [{ ops: [{ ...op, outputs: {} }] }, /ops\[0\].outputs is empty/],
  [{ ops: [{ ...op, inputs: { x: 'float' } }] }, /ops\[0\].inputs.x has the type float/],
  [{ ops: [{ ...op, attrs: { beta: 1 } }] }, /ops\[0\].attrs.beta must be declared with attr/],
  [{ passes: [{ name: 'p' }] }, /passes\[0\].run is missing/],
  [{ filesystems: { s3: { stat() {} } } }, /filesystems.s3.read is missing/],
  [{ filesystems: { 's3://': filesystem } }, /not a URI scheme/],
] as const)('a malformed plugin is refused: %j', ([fields, message]) => {
  expectError(() => install(fields), 'FAILED_PRECONDITION', message);
});

test.for([null, undefined, 'name', () => {}])('%s is not a plugin', (value) => {
  expectError(() => use(value), 'FAILED_PRECONDITION', /a plugin is an object such as/);
});

test.for([
  [{ ops: [op, { ...op, name: 'Relu' }] }, /"mine": ops\[1\] has the name "Relu", which is taken/],
  [{ ops: [op], passes: [{ ...pass, name: 'prune' }] }, /passes\[0\] has the name "prune"/],
  [{ ops: [op], filesystems: { memory: filesystem } }, /filesystems.memory.*overrides: \['memory'\]/s],
] as const)('a taken name installs nothing: %#', ([fields, message]) => {
  expectError(() => install(fields), 'ALREADY_EXISTS', message);
  expect(opNames()).not.toContain('Twice');
  install({ ops: [op] });
  expectError(() => install({}), 'ALREADY_EXISTS', /a plugin named "mine" is already installed/);
});

test('a later minor version loads with a warning, without what we do not know', () => {
  const warnings = collectWarnings();
  install({ apiVersion: '1.7', gadgets: [], ops: [{ ...op, sparkle: true }] });
  expect([warnings, opNames().includes('Twice')]).toEqual([
    [expect.stringMatching(/"mine": apiVersion is '1.7'/)],
    true,
  ]);
});

test('edits after installing have no effect', () => {
  const mutable = { ...op };
  install({ ops: [mutable] });
  mutable.expand = ([x]) => x;
  expect(execute('Twice', [tensor(3)])[0].item()).toBe(6);
});

test('plugins are removed in any order, and a remover works once', async () => {
  const removeFirst = install({ name: 'first', ops: [op] });
  const removeSecond = install({ name: 'second', filesystems: { seven: filesystem } });
  removeFirst();
  expect([opNames().includes('Twice'), await files.read('seven://a')]).toEqual([false, Uint8Array.of(7)]);
  install({ name: 'first', ops: [op] });
  removeFirst();
  removeSecond();
  expect(opNames()).toContain('Twice');
  await expectRejection(files.read('seven://a'), 'UNIMPLEMENTED', /no filesystem handles seven/);
});

test('plugins cannot change during a trace', () => {
  expectError(() => trace(() => install({})).concrete(spec('bool', [])), 'FAILED_PRECONDITION', /being traced/);
});
