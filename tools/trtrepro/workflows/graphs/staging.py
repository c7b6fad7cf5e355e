"""An edited graph as a model that a job can build."""

import hashlib

from onnx import ModelProto

from trtrepro.core.job import Model
from trtrepro.models.graph_facts import GraphFacts
from trtrepro.workflows.graphs.weights import WeightStore


def staged_model(model: ModelProto, store: WeightStore, name: str) -> Model:
    """Not by `model_from_file`, which would hash the shared weights again for every edit."""
    path, external = store.stage(model, name)
    facts, key = GraphFacts(model), hashlib.sha256(path.read_bytes()).hexdigest()
    return Model(
        path=path,
        sha256=key,
        identity=key,
        external=external,
        inputs=facts.inputs(),
        outputs=facts.outputs(),
        operators=tuple(sorted(facts.operators())),
        casts=facts.casts(),
        node_operators=facts.node_operators(),
    )
