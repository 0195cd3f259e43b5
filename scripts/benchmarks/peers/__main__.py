"""The other end of `Bench.peer`: the file brings the arguments, and takes back the result."""

import json
import sys
from importlib import import_module
from pathlib import Path

module, exchange = import_module(f"benchmarks.peers.{sys.argv[1]}"), Path(sys.argv[2])
exchange.write_text(json.dumps(module.measure(**json.loads(exchange.read_text("utf-8")))), "utf-8")
