import { grad, image, sum, tensor, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, sample } from '../../support.js';

const orange = tensor([1, 0.5, 0]);

test.each([
  ['rgbToHsv', () => image.rgbToHsv(orange), [1 / 12, 1, 1]],
  ['rgbToHsv of black', () => image.rgbToHsv(zeros([3])), [0, 0, 0]],
  ['rgbToGrayscale', () => image.rgbToGrayscale(orange), [0.5924]],
  ['adjustHue', () => image.adjustHue(orange, -1 / 3), [0.5, 0, 1]],
  ['adjustSaturation', () => image.adjustSaturation(orange, 0.5), [1, 0.75, 0.5]],
  ['adjustSaturation past the limit', () => image.adjustSaturation(orange, 3), [1, 0.5, 0]],
  ['adjustContrast', () => image.adjustContrast(tensor([[[1], [3]]]), 2), [[[0], [4]]]],
])('%s', (_, action, expected) => expectClose(action(), expected));

test('hsvToRgb undoes rgbToHsv', () => {
  const colours = sample([200, 3], { low: 0, dtype: 'float64' });
  expectClose(image.hsvToRgb(image.rgbToHsv(colours)), colours, 1e-12);
});

test('grey and black have finite gradients', () => {
  const gradient = grad((x) => sum(image.rgbToHsv(x)))(
    tensor([
      [0.5, 0.5, 0.5],
      [0, 0, 0],
    ]),
  );
  expect(gradient.dataSync().every(Number.isFinite)).toBe(true);
});

test.each([image.rgbToHsv, image.hsvToRgb, image.rgbToGrayscale])('%o needs three channels', (convert) => {
  expectError(() => convert(zeros([2, 6])), 'INVALID_ARGUMENT', /3 channels/);
});
