"""Model folders whose graph multiplies by a number, built without torch."""

import numpy as np
import onnx
from onnx import TensorProto, helper
from safetensors.numpy import save_file

from edge.files import sha256_of
from edge.runtime.card import GRAPH_FILE, WEIGHTS_FILE, ModelCard, write_card


def toy_model(folder, factor=2.0, task="toy"):
    folder.mkdir(parents=True)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3]) for name in "xy")
    constant = helper.make_tensor("factor", TensorProto.FLOAT, [], [factor])
    graph = helper.make_graph([helper.make_node("Mul", ["x", "factor"], ["y"])], "toy", [x], [y], [constant])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    onnx.save(model, folder / GRAPH_FILE)
    save_file({"factor": np.full(100, factor, np.float32)}, folder / WEIGHTS_FILE)
    digest = sha256_of(folder / GRAPH_FILE)
    card = ModelCard(name="toy", task=task, recipe="toy-1", graph_sha256=digest, warm_up_shapes={"x": (1, 3)})
    write_card(folder, card)
    return folder
