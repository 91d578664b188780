import { legible } from '../items.js';

export const byId = <T extends Element = HTMLElement>(id: string): T => document.querySelector(`#${id}`) as T;

/** Strings become text, never markup. */
export function element(tag: string, ...children: readonly (Node | string)[]): HTMLElement {
  const made = document.createElement(tag);
  made.append(...children.map((child) => (typeof child === 'string' ? legible(child) : child)));
  return made;
}

export function centreOf(target: Element): DOMPoint {
  const { x, y, width, height } = target.getBoundingClientRect();
  return new DOMPoint(x + width / 2, y + height / 2);
}
