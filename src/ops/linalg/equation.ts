import { invalid } from '../../graph/errors.js';
import { axesBetween } from '../../graph/shape.js';

/** An einsum equation with a label for each axis. Axes under an ellipsis are labelled by their distance from its end. */
export interface Equation {
  readonly inputs: readonly (readonly string[])[];
  readonly output: readonly string[];
}

export const ELLIPSIS = '...';

export const broadcasts = (label: string): boolean => label.startsWith(ELLIPSIS);

/** The labels of a term, with its ellipsis as one of them. */
export function parseTerm(term: string): string[] {
  const labels = term.match(/\.\.\.|\S/gu) ?? [];
  const stray = labels.find((label) => !/^(\.\.\.|[a-z\d])$/i.test(label));
  if (stray) throw invalid(`${JSON.stringify(stray)} in ${JSON.stringify(term)} cannot label an axis`);
  if (labels.filter(broadcasts).length > 1) throw invalid(`${JSON.stringify(term)} has more than one ellipsis`);
  return labels;
}

/** Labels the axes of operands of the given ranks. */
export function parseEquation(equation: string, ranks: readonly number[]): Equation {
  const sides = equation.split('->');
  if (sides.length !== 2) throw invalid(`the equation ${JSON.stringify(equation)} must have one "->"`);
  const terms = sides[0].split(',').map(parseTerm);
  if (terms.length !== ranks.length) {
    throw invalid(`the equation ${JSON.stringify(equation)} is for ${terms.length} operands, not ${ranks.length}`);
  }
  const widths = terms.map((term, i) => {
    const width = ranks[i] - term.filter((label) => !broadcasts(label)).length;
    if (width === 0 || (width > 0 && term.includes(ELLIPSIS))) return width;
    throw invalid(`${JSON.stringify(term.join(''))} does not fit an operand of rank ${ranks[i]}`);
  });
  const result = parseTerm(sides[1]);
  const unknown = result.find((label) => !broadcasts(label) && !terms.flat().includes(label));
  if (unknown) throw invalid(`the result's label ${JSON.stringify(unknown)} is in no operand`);
  const widest = Math.max(...widths);
  if (widest > 0 && !result.includes(ELLIPSIS))
    throw invalid('the result needs an ellipsis too, for the axes under it');
  return { inputs: terms.map((term, i) => spell(term, widths[i])), output: spell(result, widest) };
}

function spell(term: readonly string[], width: number): string[] {
  const hidden = axesBetween(0, width).map((axis) => `${ELLIPSIS}${width - axis}`);
  return term.flatMap((label) => (broadcasts(label) ? hidden : [label]));
}
