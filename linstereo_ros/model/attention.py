"""Position-aware linear attention (PALA)."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.layers import computing_in, constant, conv, depthwise, relu

EPSILON = 1e-4


@lru_cache(maxsize=12)
def rope_tables(height: int, width: int, head_size: int) -> np.ndarray:
    """Cosines and signed sines, [2, head_size, H W]. Channel i pairs with i + head_size / 2.

    Half of the pairs turn with the row and half with the column. Positions are fractions of the
    image, so what is learnt on a crop holds on a whole frame.
    """
    speeds = np.geomspace(0.5, 4 * np.pi, head_size // 4)
    rows, columns = np.meshgrid(np.arange(height) / height, np.arange(width) / width, indexing="ij")
    angles = np.vstack([np.outer(speeds, rows), np.outer(speeds, columns)]).astype(np.float32)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([np.vstack([cos, cos]), np.vstack([-sin, sin])])


def linear_attention(
    q: Tensor, k: Tensor, v: Tensor, cos: Tensor, sin: Tensor, rope: str
) -> Tensor:
    """Q~ (K~' V / N) / (Q^ . mean K^ + eps) on [B, heads, head_size, N], always in FP32."""

    def rotate(x: Tensor) -> Tensor:
        return x if rope == "none" else x * cos + torch.cat(x.chunk(2, 2)[::-1], 2) * sin

    with computing_in(None, q.device):
        q, k = F.elu(q.float()) + 1, F.elu(k.float()) + 1
        q_turned, k_turned = rotate(q), rotate(k)
        summary = v.float() @ k_turned.transpose(2, 3) / int(k.shape[3])
        if rope == "symmetric":
            weight = (k_turned.mean(3)[:, :, None] @ q_turned).abs()
        else:
            weight = k.mean(3)[:, :, None] @ q
        return (summary @ q_turned / (weight + EPSILON)).to(v.dtype)


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of a feature map, in FP32."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():  # a runtime would copy the map for each permutation
            centred = x.float() - x.float().mean(1, keepdim=True)
            variance = torch.linalg.vector_norm(centred, 2, 1, True).square() / len(self.weight)
            unit = centred * (variance + self.eps).rsqrt()
            return (unit * self.weight[:, None, None] + self.bias[:, None, None]).to(x.dtype)
        return super().forward(x.float().permute(0, 2, 3, 1)).permute(0, 3, 1, 2).to(x.dtype)


class Attention(nn.Module):
    def __init__(self, width: int, inner: int, architecture: Architecture) -> None:
        super().__init__()
        self.head_size, self.rope = architecture.head_size, architecture.rope
        self.encode = conv(width, inner, 1)
        self.context = conv(width, inner, 1)
        self.mix = depthwise(inner)
        self.query = conv(inner, inner, 1)
        self.key = conv(inner, inner, 1)
        self.local = depthwise(inner) if architecture.local_encoding else None
        self.project = conv(inner, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = (int(n) for n in x.shape)
        values = F.silu(self.mix(self.encode(x)))
        q, k, v = (
            tokens.contiguous().reshape(batch, -1, self.head_size, height * width)
            for tokens in (self.query(values), self.key(values), values)
        )
        attended = self.attend(q, k, v, height, width).reshape(values.shape)
        if self.local is not None:
            attended = self.local(values) + attended
        return self.project(F.silu(self.context(x)) * attended)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, height: int, width: int) -> Tensor:
        cos, sin = constant(q.device, rope_tables, height, width, self.head_size)
        return linear_attention(q, k, v, cos, sin, self.rope)


class PalaBlock(nn.Module):
    def __init__(self, level: int, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.hidden_widths[level]
        expanded = width * architecture.mlp_ratios[level]
        self.attention = nn.Sequential(
            ChannelNorm(width), Attention(width, architecture.attention_widths[level], architecture)
        )
        self.position = depthwise(width)
        self.mlp = nn.Sequential(
            ChannelNorm(width),
            conv(width, expanded, 1),
            relu(architecture.leak),
            conv(expanded, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(x)
        x = x + self.position(x)
        return x + self.mlp(x)
