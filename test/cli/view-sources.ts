/** Names that mean something to HTML, to Graphviz, to `String.replace` or to a terminal, and how each must read. */
export const HOSTILE = [
  '</script><script>alert(1)</script>',
  '<img src=x onerror=alert(1)><!--',
  `"]; a -> b; '&amp;`,
  String.raw`\N\G\n\\ ends in \ `.trim(),
  '$& {name} <!--scripts-->',
  '\x1b[2J\u202e',
].map((name) => ({ name, shown: name.replace('\x1b', '\\u001b').replace('\u202e', '\\u202e') }));

const quoted = (text: string): string =>
  `"${Array.from(Buffer.from(text), (byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('')}"`;

/** A chain of nodes, each with one of those names as its op and in its own name. */
export const hostileModel = HOSTILE.map(({ name }, i) => {
  const input = i > 0 ? `input: ${quoted(`n${HOSTILE[i - 1].name}`)}` : '';
  return `node { name: ${quoted(`n${name}`)} op: ${quoted(name)} ${input} }`;
}).join('\n');
