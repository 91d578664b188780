"""Runs TensorFlow's own kernels: a JSON list of calls on stdin, and a list of their results on stdout.

A call with a cotangent also gets its gradients, which are null where TensorFlow has no rule.
"""

import base64
import json
import sys

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry


def read(tensor):
    data = np.frombuffer(base64.b64decode(tensor["bytes"]), tensor["dtype"])
    return tf.constant(data.reshape(tensor["shape"]))


def write(tensor):
    data = tensor.numpy()
    return {"dtype": data.dtype.name, "shape": data.shape, "bytes": base64.b64encode(data.tobytes()).decode()}


def run(call):
    inputs = [read(tensor) for tensor in call["inputs"]]
    ports = [port.name for port in op_def_registry.get(call["op"]).input_arg]
    sources = [x for x in inputs if x.dtype.is_floating or x.dtype.is_complex]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        output = getattr(tf.raw_ops, call["op"])(**dict(zip(ports, inputs)), **call.get("attrs", {}))
        output = tf.nest.flatten(output)[0]
    result = {"output": write(output), "gradients": None}
    if "cotangent" in call:
        try:
            gradients = tape.gradient(output, sources, read(call["cotangent"]), unconnected_gradients="zero")
            result["gradients"] = [write(gradient) for gradient in gradients]
        except (LookupError, NotImplementedError):
            pass
    return result


json.dump([run(call) for call in json.load(sys.stdin)], sys.stdout)
