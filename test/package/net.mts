import { matmul, relu, type Tensor, tensor } from 'tracegraph';

const w = tensor([1, -1, 2, 0.5], { shape: [2, 2] });

export default (x: Tensor): Tensor => relu(matmul(x, w));
