"""BERT's word and token-type embeddings, on the token types that Torch-TensorRT 1.2.0 makes up."""

from typing import Any, Tuple

SHAPE = (128, 20)
VOCABULARY, TOKEN_TYPES, HIDDEN = 21128, 2, 768


def define(torch: Any, args: dict) -> Tuple[Any, tuple]:
    class Embeddings(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.words = torch.nn.Embedding(VOCABULARY, HIDDEN)
            self.token_types = torch.nn.Embedding(TOKEN_TYPES, HIDDEN)

        def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
            return (self.words(input_ids) + self.token_types(token_type_ids)) * attention_mask[..., None]

    torch.manual_seed(0)
    tokens, mask = torch.ones(SHAPE, dtype=torch.int32), torch.ones(SHAPE, dtype=torch.int32)
    return Embeddings().eval(), (tokens, mask, torch.randint(0, 5, SHAPE, dtype=torch.int32))
