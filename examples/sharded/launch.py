"""Runs the step that train.ts exported, on one XLA process for each device of its mesh, over loopback.

An output named NAME_out is the next step's input NAME. The last values go to FOLDER/sharded.
Setting up the processes takes private parts of JAX, so use the version that this was written for: jax==0.10.2.
"""

import argparse
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", type=Path, default="out/sharded")
parser.add_argument("--steps", type=int, default=50)
parser.add_argument("--process", type=int, help=argparse.SUPPRESS)
parser.add_argument("--coordinator", help=argparse.SUPPRESS)
args = parser.parse_args()

text = (args.folder / "step.stablehlo.mlir").read_text()
count = int(re.search(r'sdy\.mesh @mesh = <\["data"=(\d+)\]>', text)[1])
signature = re.search(r"func\.func @main\((.*)\) -> (.*)", text)
# For each tensor: whether its first axis is split, and its name.
inputs, outputs = (re.findall(r'<@mesh, \[(\{"data"\})?.*?tracegraph\.name = "(\w+)"', part) for part in signature.groups())


def launch():
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    # gRPC would send even a loopback connection through a proxy.
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    command = [sys.executable, *sys.argv, "--coordinator", coordinator, "--process"]
    processes = [subprocess.Popen([*command, str(i)], env={**env, "JAX_PLATFORMS": "cpu"}) for i in range(count)]
    try:
        # The others would wait for a process that has failed.
        sys.exit(any(os.wait()[1] for _ in processes))
    finally:
        for process in processes:
            process.kill()


def work():
    import jax
    import numpy as np
    from jax._src import distributed, xla_bridge
    from jax.extend.backend import get_backend, get_compile_options
    from jaxlib import _jax, xla_client

    jax.distributed.initialize(
        coordinator_address=args.coordinator,
        coordinator_bind_address=args.coordinator,
        num_processes=count,
        process_id=args.process,
        local_device_ids=[0],
        cluster_detection_method="deactivate",
    )
    collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname="127.0.0.1")
    xla_bridge.register_backend_factory("cpu", lambda: xla_bridge.make_cpu_client(collectives=collectives))

    devices = jax.devices()
    options = get_compile_options(1, count, np.array([devices]))
    options.executable_build_options.use_shardy_partitioner = True
    executable = get_backend().compile_and_load(text, xla_client.DeviceList(tuple(devices)), options)

    mesh = jax.sharding.Mesh(devices, ("data",))
    values = {}
    for is_split, name in inputs:
        whole = np.load(args.folder / "inputs" / f"{name}.npy", mmap_mode="r")
        own = np.split(whole, count)[args.process] if is_split else whole
        sharding = jax.NamedSharding(mesh, jax.P("data") if is_split else jax.P())
        values[name] = jax.make_array_from_process_local_data(sharding, np.array(own))
        if is_split:
            print(f"process {args.process} holds {len(values[name].addressable_data(0))} of {len(whole)} rows of {name}\n", end="")

    replicated = jax.NamedSharding(mesh, jax.P())
    for step in range(1, args.steps + 1):
        results = executable.execute_sharded([values[name] for _, name in inputs])
        for (_, name), shards in zip(outputs, results.disassemble_into_single_device_arrays()):
            values[name.removesuffix("_out")] = jax.make_array_from_single_device_arrays(shards[0].shape, replicated, shards)
        loss = float(values["loss"].addressable_data(0))
        if args.process == 0 and step in (1, args.steps):
            print(f"step {step}: loss {loss:.6f}\n", end="")

    if args.process == 0:
        (args.folder / "sharded").mkdir(exist_ok=True)
        for _, name in outputs:
            name = name.removesuffix("_out")
            np.save(args.folder / "sharded" / f"{name}.npy", values[name].addressable_data(0))


launch() if args.process is None else work()
