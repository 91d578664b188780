"""Builds programs with control flow in each of TensorFlow's styles, and runs the files that we write.

    programs.py build FOLDER   writes NAME.pb for each program, and cases.json with TensorFlow's results
    programs.py run FOLDER     runs each NAME.out.pb on the same inputs, and writes results.json
"""
import json
import os
import sys

os.environ['TF_CPP_MIN_LOG_LEVEL'] = '3'
import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
X = np.cos(np.arange(12, dtype=np.float32)).reshape(4, 3)
COUNTS = [0, 1, 3]
# How much each style's graphs are told of x.
SHAPES = {1: dict(sizes=[4, 3], nothing=None), 2: dict(rank=[None, None])}
PROGRAMS = {}


def program(gradient=True, styles=(1, 2), counts=COUNTS):
    """Registers f(x, n), where x is a float32[4,3] and n an int32 scalar."""
    def register(f):
        PROGRAMS[f.__name__] = dict(f=f, gradient=gradient, styles=styles, counts=counts)
    return register


def repeat(n, step, *state, **options):
    return tf.while_loop(lambda i, *_: i < n, lambda i, *s: (i + 1, *step(i, *s)), (0, *state), **options)[1:]


@program()
def nested_choices_on_one_predicate(x, n):
    p = n > 0
    a, b = tf.cond(p, lambda: (tf.cond(p, lambda: x * 2, lambda: x * 3), tf.sin(x)), lambda: (x, x * x))
    return tf.cond(p, lambda: a + b, lambda: a - b)


@program()
def choice_of_constants(x, n):
    return x * tf.cond(n > 1, lambda: 2.0, lambda: 3.0)


@program()
def cases(x, n):
    y = tf.case([(n < 1, lambda: x + 1), (n < 2, lambda: x * x)], default=lambda: -x)
    return tf.switch_case(n, [lambda: y, lambda: tf.exp(y), lambda: y * x])


@program()
def loop_in_a_branch(x, n):
    return tf.cond(n > 1, lambda: repeat(n, lambda i, s: [tf.tanh(s) * x], x)[0], lambda: x * 2)


@program()
def branch_on_carried_flag(x, n):
    return repeat(n, lambda i, s, flag: [tf.cond(flag, lambda: s * x, lambda: s + 1), ~flag], x, True)[0]


@program()
def triangular_loops(x, n):
    return repeat(n, lambda i, s: repeat(i + 1, lambda j, t: [tf.sin(t) + x], s), x)[0]


@program()
def loop_with_limit_and_test(x, n):
    return tf.while_loop(lambda s, _: tf.reduce_sum(s * s) < 40, lambda s, t: (s * 2, t + s), (x, x), maximum_iterations=n)[1]


@program()
def counter_from_two(x, n):
    i, s = tf.while_loop(lambda i, s: i < n, lambda i, s: (i + 1, s * x[i]), (2, x))
    return s + tf.cast(i, tf.float32)


@program()
def checks_in_loop(x, n):
    def step(i, s):
        with tf.control_dependencies([tf.debugging.assert_less(i, 5)]):
            return [s * x]
    return repeat(n, step, x)[0]


@program()
def nested_maps(x, n):
    return tf.map_fn(lambda row: tf.map_fn(lambda y: y * y * tf.cast(n, tf.float32), row), x)


@program()
def scans_both_ways(x, n):
    return tf.scan(lambda s, row: tf.tanh(s + row), x) + tf.scan(lambda s, row: s * row, x, reverse=True)


@program()
def folds(x, n):
    return tf.foldl(lambda s, row: s * 2 + row, x) + tf.foldr(lambda s, row: s * row, x)


@program(counts=[1, 3])
def first_rows(x, n):
    rows = tf.TensorArray(tf.float32, 4).unstack(x)
    return repeat(n, lambda i, out: [out.write(i, rows.read(i) * 2)], tf.TensorArray(tf.float32, n))[0].stack()


@program(gradient=False)
def partly_written(x, n):
    out = tf.TensorArray(tf.float32, 4, element_shape=[3])
    return repeat(n, lambda i, out: [out.write(i, x[i])], out)[0].stack()


@program(counts=[1, 3], styles=[2])
def last_state_only(x, n):
    _, out = repeat(n, lambda i, s, out: [s * x, out.write(0, s * x)], x, tf.TensorArray(tf.float32, 1))
    return out.stack()


@program(counts=[1, 3])
def growing_array(x, n):
    out = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return repeat(n, lambda i, out: [out.write(i, x * x[i])], out)[0].concat()


@program(counts=[1, 3])
def appends(x, n):
    out = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return repeat(n, lambda i, out: [out.write(out.size(), x * x[i])], out)[0].stack()


@program(gradient=False, counts=[1, 3])
def filter_rows(x, n):
    def step(i, k, out):
        return tf.cond(tf.equal(i % 2, 0), lambda: (k + 1, out.write(k, x[i])), lambda: (k, out))
    return repeat(n, step, 0, tf.TensorArray(tf.float32, 0, dynamic_size=True))[1].stack()


@program(counts=[0])
def reads_what_it_wrote(x, n):
    out = tf.TensorArray(tf.float32, 4, clear_after_read=False).write(0, x[0])
    return repeat(3, lambda i, out: [out.write(i + 1, out.read(i) * x[i])], out)[0].stack()


@program(gradient=False, counts=[0])
def scatter_gather_split(x, n):
    shuffled = tf.TensorArray(tf.float32, 4).scatter([2, 0, 3, 1], x).gather([0, 1, 2, 3])
    halves = tf.TensorArray(tf.float32, 2).split(shuffled, [2, 2])
    return halves.read(1) * tf.cast(halves.size(), tf.float32)


@program(gradient=False, styles=[2])
def push_pop_resize(x, n):
    ops, kind = tf.raw_ops, dict(element_shape=[3], element_dtype=tf.float32)
    pushed, = repeat(n + 1, lambda i, out: [ops.TensorListPushBack(input_handle=out, tensor=x[i])],
                     ops.EmptyTensorList(max_num_elements=-1, **kind))
    rest, last = ops.TensorListPopBack(input_handle=pushed, **kind)
    return ops.TensorListStack(input_handle=ops.TensorListResize(input_handle=rest, size=2), **kind) + last


@program(gradient=False, styles=[2], counts=[1, 3])
def own_gradient(x, n):
    return tf.gradients(repeat(n, lambda i, s: [tf.sin(s) * x], x)[0], x)[0]


@program(gradient=False, styles=[1])
def merge_index(x, n):
    low, high = tf.raw_ops.Switch(data=x, pred=n > 1)
    y, index = tf.raw_ops.Merge(inputs=[high * 2, low + 1])
    return y * tf.cast(index + 1, tf.float32)


def plain(value):
    return dict(shape=list(value.shape), values=value.ravel().tolist())


def run(outputs, counts):
    with tf.Session() as session:
        return [session.run(outputs, {'x:0': X, 'n:0': n}) for n in counts]


def build(name, shape, f, gradient, counts):
    x = tf.placeholder(tf.float32, shape, 'x')
    y = tf.identity(f(x, tf.placeholder(tf.int32, [], 'n')), 'y')
    with open(f'{name}.pb', 'wb') as file:
        file.write(y.graph.as_graph_def().SerializeToString())
    outputs = dict(y=y, **(dict(dx=tf.convert_to_tensor(tf.gradients(y * y, x)[0])) if gradient else {}))
    runs = [dict(n=n, **{key: plain(value) for key, value in results.items()})
            for n, results in zip(counts, run(outputs, counts))]
    return dict(name=name, x=plain(X), runs=runs)


def build_all():
    for name, entry in PROGRAMS.items():
        for style in entry['styles']:
            (tf.enable_control_flow_v2 if style == 2 else tf.disable_control_flow_v2)()
            for label, shape in SHAPES[style].items():
                with tf.Graph().as_default():
                    yield build(f'{name}-v{style}-{label}', shape, entry['f'], entry['gradient'], entry['counts'])


def run_export(case):
    with tf.Graph().as_default(), open(f'{case["name"]}.out.pb', 'rb') as file:
        try:
            tf.import_graph_def(tf.GraphDef.FromString(file.read()), name='')
            keys = [key for key in ('y', 'dx') if key in case['runs'][0]]
            results = run({key: f'{key}:0' for key in keys}, [each['n'] for each in case['runs']])
            return [{key: plain(value) for key, value in each.items()} for each in results]
        except Exception as error:
            return str(error)[:1000]


os.chdir(sys.argv[2])
if sys.argv[1] == 'build':
    json.dump(list(build_all()), open('cases.json', 'w'))
else:
    cases = [case for case in json.load(open('cases.json')) if os.path.exists(f'{case["name"]}.out.pb')]
    json.dump({case['name']: run_export(case) for case in cases}, open('results.json', 'w'))
