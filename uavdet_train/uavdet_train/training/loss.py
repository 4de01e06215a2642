"""The detection loss: classification at every cell, box terms at the assigned ones."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uavdet_train.data.batches import MASK_STRIDE, Batch
from uavdet_train.models.box_codes import SideDistributions
from uavdet_train.models.cells import cell_table, decode_boxes, flatten
from uavdet_train.models.network import Head, Maps
from uavdet_train.recipes import Recipe
from uavdet_train.training.assignment import Neighbourhoods, Positives, assign
from uavdet_train.training.overlap import overlap_loss

TERMS = ("class", "box", "dfl")


class DetectionLoss(nn.Module):
    """Returns the weighted `TERMS`, summed over the head's streams."""

    table: Tensor

    def __init__(self, head: Head, recipe: Recipe) -> None:
        super().__init__()
        self._strides, self._code, self._recipe = head.strides, head.box_code, recipe
        self.neighbourhoods = Neighbourhoods(head.strides, recipe.crop)
        grids = [torch.empty(0, 0, recipe.crop // s, recipe.crop // s) for s in head.strides]
        self.register_buffer("table", cell_table(grids, head.strides))

    def forward(self, streams: list[Maps], batch: Batch) -> Tensor:
        cells, inside = self.neighbourhoods(batch.xyxy)
        cells = cells + batch.crops[:, None] * len(self.table)
        steps = [stride // MASK_STRIDE for stride in self._strides]
        ignored = [batch.ignored[:, None, n // 2 :: n, n // 2 :: n] for n in steps]
        labelled = (~flatten(ignored)).flatten().float()
        allowed = batch.targets == 1

        terms = []
        for maps, count in zip(streams, (self._recipe.positives, 1), strict=False):
            logits, codes = (flatten(part).flatten(0, 1) for part in maps)
            with torch.no_grad():
                # Of the classes that a coarse label allows, the box is the one that scores best.
                near = logits[cells].float().sigmoid()
                classes = ((near * inside[..., None]).amax(1) + 2 * allowed).argmax(1)
                scores = near.gather(2, classes.view(-1, 1, 1).expand(-1, cells.shape[1], 1))[
                    ..., 0
                ]
                wanted = (batch.targets * ~allowed).scatter(1, classes[:, None], 1.0)
                boxes = decode_boxes(self._code, codes[cells].float(), self._rows(cells))
                positives = assign(cells, inside, scores, boxes, batch.xyxy, count)
            stream = [
                self._class_term(logits, positives, wanted, labelled, batch),
                *self._box_terms(codes, positives, batch.xyxy[:, None]),
            ]
            terms.append(torch.stack(stream) / positives.targets.sum().clamp(min=1))
        return torch.stack(terms).sum(0)

    def _rows(self, cells: Tensor) -> Tensor:
        return self.table[cells % len(self.table)]

    def _class_term(
        self, logits: Tensor, positives: Positives, wanted: Tensor, labelled: Tensor, batch: Batch
    ) -> Tensor:
        # Binary cross-entropy is softplus(x) - target * x, so no dense target is ever built.
        cells, targets = positives
        counted = labelled.index_add(0, cells.flatten(), (targets > 0).flatten().float()) > 0
        by_crop = (functional.softplus(logits.float()) * counted[:, None]).unflatten(
            0, (len(batch.known), -1)
        )
        everywhere = (by_crop.sum(1) * batch.known).sum()
        known = batch.known[batch.crops].float()
        even = known / known.sum(1, keepdim=True)
        smoothed = (wanted * known).lerp(even, self._recipe.label_smoothing)
        own = (_take(logits, cells) * smoothed[:, None]).sum(2)
        return self._recipe.class_gain * (everywhere - (targets * own).sum())

    def _box_terms(self, codes: Tensor, positives: Positives, truth: Tensor) -> list[Tensor]:
        recipe, code, weights = self._recipe, self._code, positives.targets
        chosen, rows = _take(codes, positives.cells), self._rows(positives.cells)
        misfit = overlap_loss(recipe.box_loss, decode_boxes(code, chosen, rows), truth)
        box = recipe.box_gain * (misfit * weights).sum()
        if not isinstance(code, SideDistributions):
            return [box, torch.zeros_like(box)]
        centres, strides = rows[..., :2], rows[..., 2:]
        distances = torch.cat([centres - truth[..., :2], truth[..., 2:] - centres], -1) / strides
        bins = torch.arange(code.bins, device=codes.device)
        # The distribution focal loss shares each distance between its two nearest bins.
        wanted = (1 - (distances.clamp(0, code.bins - 1)[..., None] - bins).abs()).clamp(min=0)
        entropy = -(wanted * chosen.unflatten(-1, (4, code.bins)).log_softmax(-1)).sum(-1)
        return [box, recipe.dfl_gain * (entropy.mean(-1) * weights).sum()]


def _take(values: Tensor, cells: Tensor) -> Tensor:
    return values.index_select(0, cells.flatten()).unflatten(0, cells.shape).float()
