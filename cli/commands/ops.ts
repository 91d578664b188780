import { type AttrDescription, describeOp, type OpDescription, opNames } from '../../src/index.js';
import { print, printJson, printTable, styled } from '../terminal.js';

const COLUMNS = ['gradient', 'vmap', 'onnx', 'stablehlo'] as const;

export default function ops(names: readonly string[], { json }: { readonly json?: boolean }): void {
  const described = (names.length > 0 ? names : opNames()).map(describeOp);
  if (json) printJson(described);
  else if (names.length > 0) described.forEach(printOp);
  else {
    const rows = described.map((op) => [op.name, ...COLUMNS.map((column) => op[column])]);
    printTable([['op', ...COLUMNS], ...rows], { hasHeading: true });
  }
}

function printOp(op: OpDescription, index: number): void {
  if (index > 0) print();
  print(styled(op.name, 'bold'), `(${op.inputs.join(', ')}) -> (${op.outputs.join(', ')})`);
  printTable(op.attrs.map(attrRow), { indent: '  ' });
  print(`  ${COLUMNS.map((column) => `${column}: ${op[column]}`).join(', ')}`);
}

function attrRow({ name, type, derived, default: fallback, allowed }: AttrDescription): string[] {
  const origin = derived ? 'from the inputs' : fallback === undefined ? 'required' : `default ${fallback}`;
  return [name, type, origin, allowed?.join(' ') ?? ''];
}
