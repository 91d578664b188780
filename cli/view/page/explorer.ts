import type { Viz } from '@viz-js/viz';
import { MOST_SHOWN, toDot } from '../dot.js';
import { Folds } from '../folds.js';
import { ancestorsOf, legible, type Outline } from '../items.js';
import { byId, centreOf, element } from './dom.js';
import { detailsOf, links, overviewOf } from './panel.js';
import { search } from './search.js';
import type { Viewport } from './viewport.js';

/** A graph opens with at most this many items: about what one can take in. */
const FIRST_SHOWN = 50;

/** One graph in the page, with what is unfolded, selected and found in it. */
export class Explorer {
  selected: number | undefined;
  #folds: Folds;
  #matches: readonly number[] = [];
  #dot: string | undefined;

  constructor(
    readonly outline: Outline,
    readonly viz: Viz,
    readonly viewport: Viewport,
  ) {
    this.#folds = new Folds(outline, FIRST_SHOWN);
  }

  /** Takes over the page. */
  open(selected?: number): void {
    this.#dot = undefined;
    this.#draw();
    this.viewport.start(this.#handleOf(this.outline.roots[0]));
    if (selected === undefined) this.select(undefined);
    else this.goTo(selected);
  }

  /** Starts afresh, with as many levels unfolded as show at most this many items. */
  refold(mostShown: number): void {
    this.#folds = new Folds(this.outline, mostShown);
    this.open();
  }

  select(id: number | undefined): void {
    this.selected = id;
    byId('details').replaceChildren(...(id === undefined ? overviewOf(this.outline) : detailsOf(this.outline, id)));
    this.#highlight();
  }

  /** Selects an item, wherever it is hidden. */
  goTo(id: number): void {
    this.#folds.unfold(ancestorsOf(this.outline, id), MOST_SHOWN);
    this.#draw();
    this.select(id);
    const handle = this.#handleOf(id);
    if (handle) this.viewport.reveal(handle);
  }

  /** Selects an item, and folds or unfolds it if it is a group. It keeps its place on the screen. */
  toggle(id: number): void {
    const place = centreOf(this.#handleOf(id) ?? this.viewport.canvas);
    if (this.#folds.isOpen(id)) this.#folds.fold(id);
    else this.#folds.unfold([...ancestorsOf(this.outline, id), id], MOST_SHOWN);
    this.#draw();
    const handle = this.#handleOf(id);
    if (handle) this.viewport.move(handle, place);
    this.select(id);
  }

  foldParent(): void {
    const ancestors = this.selected === undefined ? [] : ancestorsOf(this.outline, this.selected);
    const parent = ancestors.find((id) => this.#folds.isOpen(id));
    if (parent !== undefined) this.toggle(parent);
  }

  /** Selects the nearest item in a direction, and prefers one that lies straight ahead. */
  step(dx: number, dy: number): void {
    const current = this.selected === undefined ? undefined : this.#handleOf(this.selected);
    const from = current && centreOf(current);
    const candidates = this.#folds.shown().flatMap((id) => {
      const handle = this.#handleOf(id);
      if (!from || !handle) return { id, distance: Infinity };
      const to = centreOf(handle);
      const [ahead, aside] = [(to.x - from.x) * dx + (to.y - from.y) * dy, (to.x - from.x) * dy + (to.y - from.y) * dx];
      return ahead > 1 ? { id, distance: ahead + Math.abs(aside) * (dx ? 4 : 0.5) } : [];
    });
    const [nearest] = from ? candidates.sort((a, b) => a.distance - b.distance) : candidates;
    if (nearest) this.goTo(nearest.id);
  }

  find(query: string): void {
    this.#matches = search(this.outline, query);
    const { length } = this.#matches;
    const count = element('p', `${length.toLocaleString('en')} ${length === 1 ? 'match' : 'matches'}`);
    byId('results').replaceChildren(count, ...links(this.outline, this.#matches));
    byId('results').hidden = !query.trim();
    this.#highlight();
  }

  nextMatch(step: 1 | -1): void {
    const index = this.#matches.indexOf(this.selected ?? -1);
    const next = this.#matches.at((index < 0 ? Math.min(step, 0) : index + step) % this.#matches.length);
    if (next !== undefined) this.goTo(next);
  }

  #draw(): void {
    const dot = toDot(this.#folds);
    if (dot === this.#dot) return;
    const drawing = this.viz.renderSVGElement(dot);
    for (const title of drawing.querySelectorAll('title')) title.remove();
    for (const shape of drawing.querySelectorAll('.node, .cluster')) {
      const { name, children } = this.outline.items[Number(shape.id.slice(1))];
      shape.role = 'option';
      shape.ariaLabel = legible(name);
      if (children) shape.ariaExpanded = String(shape.matches('.cluster'));
    }
    this.viewport.show(drawing);
    this.#dot = dot;
  }

  #highlight(): void {
    const { canvas } = this.viewport;
    for (const marked of canvas.querySelectorAll('.selected, .match')) marked.classList.remove('selected', 'match');
    for (const id of new Set(this.#matches.map((match) => this.#folds.standInFor(match)))) {
      canvas.querySelector(`#i${id}.node`)?.classList.add('match');
    }
    canvas.removeAttribute('aria-activedescendant');
    if (this.selected === undefined) return;
    const id = this.#folds.standInFor(this.selected);
    for (const shape of canvas.querySelectorAll(`#i${id}, .from${id}, .to${id}`)) shape.classList.add('selected');
    canvas.setAttribute('aria-activedescendant', `i${id}`);
  }

  /** What one clicks for an item: its box, or the title of its frame. */
  #handleOf(id: number | undefined): Element | undefined {
    if (id === undefined) return undefined;
    const shown = this.#folds.standInFor(id);
    return this.viewport.canvas.querySelector(`#i${shown}.node, #i${shown} > text`) ?? undefined;
  }
}
