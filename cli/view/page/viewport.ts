import { centreOf } from './dom.js';

/** Below this scale, text cannot be read. */
const LEGIBLE = 0.7;
const MARGIN = 6;
/** A pointer that moves less than this is clicking. */
const DRAG = 4;

/** Pans and zooms a drawing inside the canvas. */
export class Viewport {
  #drawing: SVGSVGElement | undefined;
  #x = 0;
  #y = 0;
  #scale = 1;

  constructor(readonly canvas: HTMLElement) {
    canvas.addEventListener('wheel', (event) => this.#onWheel(event), { passive: false });
    let press: PointerEvent | undefined;
    canvas.addEventListener('pointerdown', (event) => {
      press = event;
    });
    canvas.addEventListener('pointermove', (event) => {
      if (!press || event.buttons !== 1 || event.pointerId !== press.pointerId) return;
      const [dx, dy] = [event.x - press.x, event.y - press.y];
      if (!canvas.hasPointerCapture(event.pointerId) && Math.hypot(dx, dy) < DRAG) return;
      // The click that ends a drag then goes to the canvas, and not to a node.
      canvas.setPointerCapture(event.pointerId);
      this.pan(dx, dy);
      press = event;
    });
  }

  show(drawing: SVGSVGElement): void {
    this.#drawing = drawing;
    this.canvas.replaceChildren(drawing);
    this.pan(0, 0);
  }

  pan(dx: number, dy: number): void {
    this.#x += dx;
    this.#y += dy;
    this.#drawing?.style.setProperty('transform', `translate(${this.#x}px, ${this.#y}px) scale(${this.#scale})`);
  }

  /** Keeps `fixed`, a point on the screen, where it is. */
  zoom(factor: number, fixed: { x: number; y: number } = centreOf(this.canvas)): void {
    const { x, y } = this.canvas.getBoundingClientRect();
    const change = Math.min(Math.max(this.#scale * factor, 0.01), 4) / this.#scale;
    this.#scale *= change;
    this.pan((fixed.x - x - this.#x) * (1 - change), (fixed.y - y - this.#y) * (1 - change));
  }

  fit(): void {
    if (!this.#drawing) return;
    const { width, height } = this.#drawing.getBoundingClientRect();
    this.zoom(Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height, 1 / this.#scale));
    this.move(this.#drawing, centreOf(this.canvas));
  }

  /** Shows all of the drawing if it can still be read, and otherwise its top, around `first`. */
  start(first: Element | undefined): void {
    this.fit();
    if (this.#scale >= LEGIBLE || !this.#drawing) return;
    this.zoom(0.85 / this.#scale);
    if (first) this.move(first, centreOf(this.canvas));
    const spare = this.canvas.clientWidth - this.#drawing.getBoundingClientRect().width;
    const x = spare > 0 ? spare / 2 : Math.min(Math.max(this.#x, spare), 0);
    this.pan(x - this.#x, -this.#y);
    if (first) this.reveal(first);
  }

  move(target: Element, to: DOMPoint): void {
    const from = centreOf(target);
    this.pan(to.x - from.x, to.y - from.y);
  }

  /** Brings an element to the centre, unless it can be read where it is. */
  reveal(target: Element): void {
    const [inner, outer] = [target.getBoundingClientRect(), this.canvas.getBoundingClientRect()];
    const gaps = [
      inner.left - outer.left,
      outer.right - inner.right,
      inner.top - outer.top,
      outer.bottom - inner.bottom,
    ];
    if (this.#scale >= LEGIBLE / 2 && Math.min(...gaps) >= MARGIN) return;
    this.zoom(Math.max(LEGIBLE / this.#scale, 1));
    this.move(target, centreOf(this.canvas));
  }

  /** A pinch on a touchpad arrives as the wheel with Ctrl. */
  #onWheel(event: WheelEvent): void {
    event.preventDefault();
    const { ctrlKey, metaKey, deltaX, deltaY } = event;
    if (ctrlKey || metaKey) this.zoom(Math.exp(-Math.max(-30, Math.min(deltaY, 30)) / 100), event);
    else this.pan(-deltaX, -deltaY);
  }
}
