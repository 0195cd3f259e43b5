from itertools import count

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from beltguard.core import runtime
from beltguard.core.errors import BeltguardError, ModelFileError
from beltguard.core.runtime import Graph, check_export, map_ahead, read_ahead

ONES = np.ones(4, np.float32)


def adder(weights):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Add", ["x", "w"], ["y"])], "adder", [x], [y], [weights])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()


def test_an_export_that_differs_is_refused():
    graph = adder(numpy_helper.from_array(ONES, "w"))
    check_export(graph, [ONES], [2 * ONES])
    for wrong in (2.001 * ONES, np.nan * ONES):
        with pytest.raises(BeltguardError, match="differs"):
            check_export(graph, [ONES], [wrong])


def test_a_graph_cannot_take_weights_from_another_file(tmp_path):
    (tmp_path / "other.bin").write_bytes(ONES.tobytes())
    weights = TensorProto(name="w", dims=[4], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value="other.bin")
    with pytest.raises(ModelFileError):
        Graph(adder(weights))


def test_working_ahead_keeps_order_and_stays_close():
    assert list(read_ahead(range(50))) == list(range(50))
    source = count()
    doubled = map_ahead(lambda n: 2 * n, source, workers=2)
    assert [next(doubled) for _ in range(5)] == [0, 2, 4, 6, 8]
    assert next(source) < 20


@pytest.mark.parametrize("driver", [False, True])
def test_the_gpu_build_takes_a_gpu_only_where_there_is_one_and_never_rounds(monkeypatch, capsys, driver):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("a complaint"))
    monkeypatch.setattr(runtime, "_sees_gpu", lambda: driver)
    *first, last = runtime.providers.__wrapped__()
    assert [(name, options["use_tf32"]) for name, options in first] == [("CUDAExecutionProvider", 0)] * driver
    assert last == "CPUExecutionProvider" and not capsys.readouterr().out
