"""Every network by name: the variants, and the other rows of the papers' tables."""

from dataclasses import replace
from functools import partial
from typing import Protocol

from uavdet_ros.errors import UavdetError
from uavdet_train.blocks.attention import MSCA, PSA
from uavdet_train.blocks.csp import C3, C2f
from uavdet_train.blocks.depthwise import DCB, MBFF
from uavdet_train.blocks.joins import MSFA, WeightedJoin, msfb_between_levels
from uavdet_train.blocks.partial import SEPConv
from uavdet_train.blocks.resampling import SCDown
from uavdet_train.models.backbone import BackboneSpec
from uavdet_train.models.heads import DualStreamHead
from uavdet_train.models.neck import NeckSpec, PathSpec
from uavdet_train.models.network import Network
from uavdet_train.models.uavdet import UAVDET_N, UAVDET_S, UAVDET_S_DENSE
from uavdet_train.models.yolo import YoloSpec


class Spec(Protocol):
    """A description of a network."""

    def build(self, classes: int, dropout: float) -> Network: ...


N, S = 16, 32
P2_TO_P4, P2_TO_P5 = (2, 3, 4), (2, 3, 4, 5)

# LMSF-YOLOv8s. Its table 7 calls MSCA B, C2f_SEPConv C, the heads D and MSFB E; A is the loss.
SEPCONV = BackboneSpec(stages=dict.fromkeys(P2_TO_P5, partial(C2f, unit=SEPConv)))
LMSF_BACKBONE = replace(SEPCONV, attention=MSCA)
MSFB_NECK = NeckSpec(top_down=PathSpec(msfb_between_levels, takes_finer=True))

# SL-YOLO. It describes HEPAN only as added convolutions and residual connections, and does not say
# where C2fDCB and SCDown stand. These places save its 0.7 M and 1.0 M parameters.
BIFPN = NeckSpec(PathSpec(WeightedJoin), PathSpec(WeightedJoin), skips=True)
HEPAN = NeckSpec(laterals=True, skips=True)
C2F_DCB = BackboneSpec(stages=dict.fromkeys((4, 5), partial(C2f, unit=DCB)))
SL_BACKBONE = replace(C2F_DCB, downsamplings={5: SCDown})

# MBD-YOLO. Its table 2 calls MBFF a, BiMS-FPN b, and the head with PSA and 7x7 kernels c.
# It names MBFF for the top-down path only, so the bottom-up path keeps C2f. Its GFLOPs are no
# target: it gives 5.7 for YOLOv8n, which has 8.1.
MBFF_BACKBONE = BackboneSpec(stages=dict.fromkeys(P2_TO_P5, MBFF))
PSA_BACKBONE = BackboneSpec(attention=PSA)
MBD_BACKBONE = replace(PSA_BACKBONE, stages={**MBFF_BACKBONE.stages, 5: partial(MBFF, kernel=7)})
BIMS_FPN = NeckSpec(
    top_down=PathSpec(MSFA, MBFF, takes_finer=True),
    bottom_up=PathSpec(MSFA, takes_finer=True),
    skips=True,
)
MBD_N = YoloSpec(N, backbone=MBD_BACKBONE, neck=BIMS_FPN, head=DualStreamHead)
MBD_S = replace(MBD_N, stem_width=S)

VARIANTS: dict[str, Spec] = {
    "uavdet-n": UAVDET_N,
    "uavdet-s": UAVDET_S,
    "uavdet-thermal": UAVDET_N,
    "lmsf-s": YoloSpec(S, P2_TO_P4, LMSF_BACKBONE, MSFB_NECK),
    "sl-s": YoloSpec(S, P2_TO_P5, SL_BACKBONE, HEPAN),
    "mbd-n": MBD_N,
    "mbd-s": MBD_S,
    "yolov8n": YoloSpec(N),
    "yolov8s": YoloSpec(S),
    "yolov8n-p2": YoloSpec(N, P2_TO_P5),
    "yolov8s-p2": YoloSpec(S, P2_TO_P5),
}

# The comments give each paper's millions of parameters, GFLOPs and AP50.
ABLATIONS: dict[str, Spec] = {
    "uavdet-s-dense": UAVDET_S_DENSE,
    "lmsf-s-b": YoloSpec(S, backbone=BackboneSpec(attention=MSCA)),  # 11.4, 29.3, 39.2
    "lmsf-s-c": YoloSpec(S, backbone=SEPCONV),  # 9.9, 25.6, 38.2
    "lmsf-s-d": YoloSpec(S, P2_TO_P4),  # 7.4, 34.1, 41.3
    "lmsf-s-e": YoloSpec(S, neck=MSFB_NECK),  # 12.38, 35.2, 40.2
    "lmsf-s-bc": YoloSpec(S, backbone=LMSF_BACKBONE),  # 10.2, 26.4, 40.0 with A
    "lmsf-s-bcd": YoloSpec(S, P2_TO_P4, LMSF_BACKBONE),  # 6.5, 32.1, 42.6 with A
    "sl-s-bifpn": YoloSpec(S, P2_TO_P5, neck=BIFPN),  # 10.7, 37.1, 46.4
    "sl-s-hepan": YoloSpec(S, P2_TO_P5, neck=HEPAN),  # 11.3, 38.1, 47.2
    # 9.8, 36.0, 46.2. Ours is 5.5% larger, so the paper's C3 may replace one more stage.
    "sl-s-hepan-c3": YoloSpec(S, P2_TO_P5, BackboneSpec(stages={4: C3, 5: C3}), HEPAN),
    "sl-s-hepan-dcb": YoloSpec(S, P2_TO_P5, C2F_DCB, HEPAN),  # 10.6, 37.3, 47.0
    "mbd-n-a": YoloSpec(N, backbone=MBFF_BACKBONE),  # 3.0, 7.1, 27.2
    "mbd-n-b": YoloSpec(N, neck=BIMS_FPN),  # 3.1, 6.0, 27.9
    "mbd-n-c": YoloSpec(N, backbone=PSA_BACKBONE, head=DualStreamHead),  # 3.0, 6.1, 27.3
    "mbd-n-ab": YoloSpec(N, backbone=MBFF_BACKBONE, neck=BIMS_FPN),  # 3.2, 7.9, 28.7
    "mbd-n-bc": replace(MBD_N, backbone=PSA_BACKBONE),  # 3.2, 7.9, 28.5
    "mbd-n-ac": replace(MBD_N, neck=NeckSpec()),  # 3.0, 6.5, 27.1
    "mbd-n-p2": replace(MBD_N, levels=P2_TO_P5),  # not in the paper
    "mbd-s-p2": replace(MBD_S, levels=P2_TO_P5),  # not in the paper
}


def build_network(variant: str, classes: int, dropout: float = 0.0) -> Network:
    """Build a variant or an ablation row, with fresh weights."""
    specs = VARIANTS | ABLATIONS
    if variant not in specs:
        raise UavdetError(f"There is no variant {variant!r}: choose one of {', '.join(specs)}.")
    if classes < 1:
        raise UavdetError(f"A network cannot have {classes} classes: give at least one.")
    if not 0 <= dropout < 1:
        raise UavdetError(f"Dropout {dropout} is out of range: give at least 0 and less than 1.")
    return specs[variant].build(classes, dropout)
