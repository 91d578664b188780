// Writes docs/api from the built declarations. With --check, it fails if the pages there say anything else.

import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Declaration, type Entry, readSurface } from './declarations.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const PAGES = join(ROOT, 'docs/api');

/** Each page, and the source files whose exports it holds. The first that fits wins. A namespace has its own page. */
const TOPICS: readonly (readonly [title: string, files: RegExp])[] = [
  ['Tensors', /^(api\/(tensor|tree)|tracing\/(tensor|size|apply|variable)|graph\/dtype)\./],
  ['Arrays', /^api\/arrays\//],
  ['Elementwise functions', /^api\/elementwise\//],
  ['Reductions', /^api\/reductions\//],
  ['Products and Fourier transforms', /^api\/(linalg|fourier)\//],
  ['Convolution and pooling', /^api\/nn\//],
  ['Gradients and control flow', /^api\/transforms\//],
  ['Ragged and structured tensors', /^api\/nested\//],
  ['Files and storage', /^(api\/(files|storage|tensor-files)|io\/)/],
  ['Devices', /^(api\/devices|runtime|tracing\/(async|devices|ordering|placement))/],
  ['Plugins', /^(api\/plugins\/|graph\/attrs)/],
  ['Tracing and graphs', /./],
];

const NOTICE = '<!-- Written by `npm run api` from the doc comments in src/. -->';
const SUPPORTING = 'Supporting types';

const topicOf = ({ namespace, file }: Entry): string =>
  namespace ?? TOPICS.find(([, files]) => files.test(file))?.[0] ?? '';
const fileName = (title: string): string => `${title.toLowerCase().replaceAll(' ', '-')}.md`;
const qualified = ({ namespace, name }: Entry): string => (namespace ? `${namespace}.${name}` : name);
const fenced = (code: string): string => `\`\`\`ts\n${code}\n\`\`\``;
const compare = (a: string, b: string): number => a.localeCompare(b, 'en');

/** Functions and classes come before types. */
const sorted = (entries: readonly Entry[]): Entry[] =>
  entries.toSorted((a, b) => Number(a.isType) - Number(b.isType) || compare(a.name, b.name) || compare(a.file, b.file));

function paragraphsOf({ comment, code }: Declaration): string[] {
  const [prose, ...tags] = comment.split(/(?:^|\s)@(?=example|throws)/);
  const notes = tags.map((tag) =>
    tag.startsWith('example')
      ? fenced(`// For example:\n${tag.slice(7).trim()}`)
      : `**Throws:** ${tag.slice(6).trim()}`,
  );
  return [fenced(code), prose.trim(), ...notes].filter(Boolean);
}

function page(title: string, entries: readonly Entry[], ...introduction: string[]): string[] {
  const sections = sorted(entries).map((entry) => [
    `## ${qualified(entry)}`,
    ...entry.declarations.flatMap(paragraphsOf),
  ]);
  return [`# ${title}`, ...introduction, ...sections.flat()];
}

/** Links to a page's functions and classes, by the anchors that GitHub gives headings. */
function indexRow(title: string, entries: readonly Entry[]): string {
  const links = sorted(entries)
    .filter(({ isType }) => !isType)
    .map((entry) => `[${entry.name}](${fileName(title)}#${qualified(entry).toLowerCase().replaceAll('.', '')})`);
  return `## [${title}](${fileName(title)})\n\n${links.join(',\n')}`;
}

function writePages(folder: string): void {
  const { exported, supporting } = readSurface(join(ROOT, 'dist/src'));
  const namespaces = [...new Set(exported.flatMap(({ namespace }) => namespace ?? []))].sort(compare);
  const topics = [...TOPICS.map(([title]) => title), ...namespaces].map((title) => ({
    title,
    entries: exported.filter((entry) => topicOf(entry) === title),
  }));
  const write = (name: string, paragraphs: readonly string[]): void =>
    writeFileSync(join(folder, name), `${[NOTICE, ...paragraphs].join('\n\n')}\n`);
  for (const { title, entries } of topics) write(fileName(title), page(title, entries));
  write(
    fileName(SUPPORTING),
    page(SUPPORTING, supporting, "The exports' types mention these. They cannot be imported."),
  );
  write('README.md', [
    '# API reference',
    `All that \`tracegraph\` exports. A page with a lower-case name is a namespace, as in \`${namespaces.at(-1)}\`.`,
    `[${SUPPORTING}](${fileName(SUPPORTING)}) has the types that the exports mention without exporting them.`,
    ...topics.map(({ title, entries }) => indexRow(title, entries)),
  ]);
}

if (process.argv.includes('--check')) {
  const fresh = mkdtempSync(join(tmpdir(), 'tracegraph-api-'));
  writePages(fresh);
  const { status } = spawnSync('git', ['--no-pager', 'diff', '--no-index', PAGES, fresh], { stdio: 'inherit' });
  rmSync(fresh, { recursive: true });
  if (status !== 0) console.error('The public API differs from docs/api. If that is meant, run: npm run api');
  process.exitCode = status === 0 ? 0 : 1;
} else {
  rmSync(PAGES, { recursive: true, force: true });
  mkdirSync(PAGES);
  writePages(PAGES);
}
