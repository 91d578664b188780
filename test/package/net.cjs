const { matmul, relu, tensor } = require('tracegraph');

const w = tensor([1, -1, 2, 0.5], { shape: [2, 2] });

module.exports = (x) => relu(matmul(x, w));
