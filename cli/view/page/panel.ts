import { ancestorsOf, countNodes, describeChange, type Item, isNode, type Outline } from '../items.js';
import { element } from './dom.js';

const MOST_LINKS = 100;

/** Buttons that go to these items. */
export function links({ items }: Outline, ids: readonly number[], notes: readonly string[] = []): HTMLElement[] {
  const buttons = ids.slice(0, MOST_LINKS).map((id, i) => {
    const button = element('button', items[id].name, element('small', notes[i] ?? opOf(items[id])));
    button.dataset.item = String(id);
    return button;
  });
  return ids.length > MOST_LINKS
    ? [...buttons, element('p', `and ${(ids.length - MOST_LINKS).toLocaleString('en')} more`)]
    : buttons;
}

/** All that is known of one item. */
export function detailsOf(outline: Outline, id: number): HTMLElement[] {
  const { items, origins } = outline;
  const item = items[id];
  const { place, code } = origins[item.origin ?? -1] ?? {};
  const readers = [...items.keys()].filter((other) => items[other].inputs.some(([source]) => source === id));
  const held = item.children ? items.filter((_, other) => ancestorsOf(outline, other).includes(id)) : [];
  const marks = [...(item.changes ?? []).map(describeChange), ...(item.isUnsupported ? ['this op cannot be run'] : [])];
  const inputTypes = item.inputs.map(([source, output]) => items[source].types[output]);
  return [
    element('h2', opOf(item)),
    element('p', item.name),
    ...marks.map((mark) => element('p', element('mark', mark))),
    ...section('Source', code === undefined ? [] : [element('p', place), element('code', code)]),
    ...section('Name in the file', code === undefined && place && place !== item.name ? [element('p', place)] : []),
    ...section('Attributes', table(Object.entries(item.attrs ?? {}))),
    ...section(
      'Inputs',
      links(
        outline,
        item.inputs.map(([source]) => source),
        inputTypes,
      ),
    ),
    ...section('Outputs', table(item.types.map((type, i) => [String(i), type]))),
    ...section('Read by', links(outline, readers)),
    ...contentsOf(held),
  ];
}

/** What the panel shows while nothing is selected. */
export function overviewOf({ name, items }: Outline): HTMLElement[] {
  return [element('h2', name), element('p', countNodes(items.filter(isNode).length)), ...contentsOf(items)];
}

function contentsOf(items: readonly Item[]): HTMLElement[] {
  const nodes = items.filter(isNode);
  const changes = nodes.flatMap((node) => node.changes?.slice(-1).map(describeChange) ?? []);
  return [...section('Passes', table(counts(changes))), ...section('Ops', table(counts(nodes.map(opOf))))];
}

function opOf({ kind, title }: Item): string {
  return kind === 'op' || kind === 'constant' ? title : kind[0].toUpperCase() + kind.slice(1);
}

/** How often each text occurs, the most frequent first. */
function counts(texts: readonly string[]): string[][] {
  const tally = new Map<string, number>();
  for (const text of texts) tally.set(text, (tally.get(text) ?? 0) + 1);
  return [...tally].sort(([, a], [, b]) => b - a).map(([text, count]) => [count.toLocaleString('en'), text]);
}

function table(rows: readonly (readonly string[])[]): HTMLElement[] {
  const cells = rows.flatMap(([term, value]) => [element('dt', term), element('dd', value)]);
  return rows.length > 0 ? [element('dl', ...cells)] : [];
}

const section = (title: string, body: readonly HTMLElement[]): HTMLElement[] =>
  body.length > 0 ? [element('h3', title), ...body] : [];
