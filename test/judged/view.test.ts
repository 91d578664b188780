import { execFileSync } from 'node:child_process';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { project } from '../cli/support.js';
import { HOSTILE, hostileModel } from '../cli/view-sources.js';

const TRANSFORMER = fileURLToPath(
  new URL('../../../shared/conformance/models/keras-transformer/saved_model', import.meta.url),
);
const ODD_FILE = `"><img src=x> 'é.js`;

const { at, cli } = project({
  'hostile.pbtxt': hostileModel,
  [ODD_FILE]: `import { cond, greater, matmul, mul, sum } from 'tracegraph';
    export default function step(x) {
      const y = matmul(mul(x, 1), x, { transposeB: true }); // </script>
      return cond(greater(sum(y), 0), () => y.exp(), () => y.neg());
    }`,
  'long.js': `import { add, grad, matmul, sum, tanh } from 'tracegraph';
    export default grad((w) => sum(Array.from({ length: 1300 }).reduce((x) => add(x, tanh(matmul(x, w))), w)));`,
});

let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => browser?.close());

/** The page for a source. The test fails if it logs anything, throws, opens a dialog or makes a request. */
async function view(...args: string[]): Promise<Page> {
  expect((await cli(['view', ...args])).stderr).toBe('wrote graph.html\n');
  const url = pathToFileURL(at('graph.html')).href;
  const page = await browser.newPage({ offline: true });
  const surprises: string[] = [];
  page.on('console', (message) => surprises.push(message.text()));
  page.on('pageerror', ({ message }) => surprises.push(message));
  page.on('dialog', (dialog) => surprises.push(dialog.message()));
  page.on('request', (request) => request.url() === url || surprises.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(surprises).toEqual([]);
  });
  page.setDefaultTimeout(100_000);
  await page.goto(url);
  await page.waitForSelector('.node');
  return page;
}

const boxes = (page: Page, text: string) => page.locator('.node', { hasText: text });
const details = (page: Page) => page.locator('#details').innerText();
const selected = (page: Page) => page.locator('.selected:not(.edge)').getAttribute('aria-label');

async function press(page: Page, ...keys: string[]): Promise<void> {
  for (const key of keys) await page.keyboard.press(key);
}

test('a click shows attributes and the source line; subgraphs fold; the switch names the passes', async () => {
  const page = await view(ODD_FILE, '-i', 'x=float32[n,3]');
  expect(await page.locator('.edge', { hasText: 'float32[n,n]' }).count()).toBeGreaterThan(0);
  await boxes(page, 'MatMul').click();
  for (const part of ['transpose_b', `${ODD_FILE}:3`, '}); // </script>']) expect(await details(page)).toContain(part);

  await page.click('#after');
  expect([await boxes(page, 'removed by').count(), await selected(page)]).toEqual([0, 'matMul']);
  await page.click('#before');
  expect(await boxes(page, 'removed by simplify-arithmetic').getAttribute('aria-label')).toBe('mul');

  await page.click('#fit');
  await page.locator('.frame > text', { hasText: 'then_branch' }).click();
  expect([await boxes(page, 'Exp').count(), await boxes(page, 'Neg').count()]).toEqual([0, 1]);
  await boxes(page, 'then_branch').click();
  expect(await boxes(page, 'Exp').count()).toBe(1);

  const [before, shown] = [await boxes(page, 'MatMul').boundingBox(), await details(page)];
  const { x = 0, y = 0 } = before ?? {};
  await page.mouse.move(x + 9, y + 9);
  await page.mouse.down();
  await page.mouse.move(x + 59, y + 29, { steps: 2 });
  await page.mouse.up();
  const after = await boxes(page, 'MatMul').boundingBox();
  expect([after?.x, after?.y, await details(page)]).toEqual([
    expect.closeTo(x + 50, 0),
    expect.closeTo(y + 20, 0),
    shown,
  ]);

  const ink = () =>
    page
      .locator('svg text')
      .first()
      .evaluate((text) => getComputedStyle(text).fill);
  const light = await ink();
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await ink()).not.toBe(light);
  await page.click('#theme');
  expect(await ink()).toBe(light);
});

test('the keyboard alone searches, moves, folds, zooms and switches', async () => {
  const page = await view(TRANSFORMER);
  expect(await boxes(page, 'Einsum').count()).toBe(0);
  await press(page, '/');
  await page.keyboard.type('query einsum');
  expect(await page.locator('.match').getAttribute('aria-label')).toMatch(/multi_head_attention_1$/);
  await press(page, 'Enter', 'Escape');
  expect(await details(page)).toMatch(/^Einsum\n.*equation/s);
  await press(page, 'ArrowDown');
  expect(await selected(page)).toMatch(/query_1\/Add$/);
  await press(page, 'Backspace');
  expect(await page.locator('.selected.group').textContent()).toContain('+ query_1');
  await press(page, 'Enter');
  expect(await page.locator('.selected.frame').getAttribute('aria-expanded')).toBe('true');

  const width = async () => (await page.locator('svg').boundingBox())?.width ?? 0;
  const before = await width();
  await press(page, '+');
  expect(await width()).toBeCloseTo(before * 1.25, 0);
  await press(page, 'o');
  expect(await page.locator('[aria-pressed=true]').innerText()).toMatch(/^After/);
  expect(await details(page)).toMatch(/made by recognise-layers/);
});

test('10,000 nodes open folded, and a search reaches any of them', async () => {
  const page = await view('long.js', '-i', 'w=float32[8,8]');
  expect(await page.locator('#before').innerText()).toMatch(/10,\d{3} nodes/);
  expect(await page.locator('.node').count()).toBeLessThan(50);
  await page.fill('#search', 'tanh_70');
  await page.locator('#results button').first().click();
  expect(await selected(page)).toBe('tanh_70');
  expect(await page.locator('.node').count()).toBeLessThan(150);
});

test('names stay text', async () => {
  const page = await view('hostile.pbtxt');
  for (const { shown } of HOSTILE) {
    await page
      .getByRole('option', { name: `n${shown}`, exact: true })
      .first()
      .click();
    expect(await page.locator('#details h2').textContent()).toBe(shown);
  }
  expect([await page.locator('script').count(), await page.locator('img').count()]).toEqual([3, 0]);
});
