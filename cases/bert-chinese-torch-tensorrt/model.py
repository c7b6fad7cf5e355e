"""bert-base-chinese at 128x20 with int32 inputs, as a PyTorch module (`define`) and as ONNX (`export`).

With no `weights`, the weights are random and `config` overrides BERT base's sizes.
"""

from typing import Any, Tuple

SHAPE = (128, 20)
VOCABULARY = 21128


def define(torch: Any, args: dict) -> Tuple[Any, tuple]:
    try:
        from transformers import BertConfig, BertModel
    except ImportError as error:
        raise NotImplementedError("this model needs transformers 4 in the toolchain's environment") from error

    torch.manual_seed(0)
    if "weights" in args:
        model = BertModel.from_pretrained(args["weights"], torchscript=True)
    else:
        model = BertModel(BertConfig(vocab_size=VOCABULARY, torchscript=True, **args.get("config", {})))
    tokens, mask = torch.ones(SHAPE, dtype=torch.int32), torch.ones(SHAPE, dtype=torch.int32)
    return model.eval(), (tokens, mask, torch.zeros(SHAPE, dtype=torch.int32))


def export(path: str, args: dict) -> None:
    import torch

    with torch.no_grad():
        torch.onnx.export(
            *define(torch, args),
            path,
            dynamo=False,
            opset_version=13,
            input_names=["input_ids", "attention_mask", "token_type_ids"],
            output_names=["last_hidden_state", "pooler_output"],
        )
