import { direct, type Lowerings } from './row.js';

export const elementwise = {
  AddV2: direct('Add'),
  Mul: direct('Mul'),
  Tanh: direct('Tanh'),
} satisfies Lowerings;
