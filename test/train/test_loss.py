import pytest
import torch
from torch.nn import functional
from torchvision import ops

from uavdet_train.data.batches import Batch
from uavdet_train.models.box_codes import CentreSize, SideDistributions
from uavdet_train.models.cells import cell_table, decode_boxes, flatten
from uavdet_train.models.network import Head, Maps
from uavdet_train.recipes import Recipe
from uavdet_train.training.assignment import Neighbourhoods, assign
from uavdet_train.training.loss import DetectionLoss
from uavdet_train.training.overlap import overlap_loss

CROP, CLASSES = 64, 3


def random_boxes(count, smallest, largest):
    sides = smallest + torch.rand(count, 2) * (largest - smallest)
    corner = torch.rand(count, 2) * (CROP - sides)
    return torch.cat([corner, corner + sides], 1)


def setting(xyxy, code=None, strides=(4, 8, 16), **changes):
    torch.manual_seed(0)
    head = Head()
    head.strides, head.box_code = strides, code or CentreSize()
    maps = Maps(
        *(
            [torch.randn(1, n, CROP // s, CROP // s, requires_grad=True) for s in strides]
            for n in (CLASSES, head.box_code.channels)
        )
    )
    xyxy = torch.tensor(xyxy).view(-1, 4).float()
    zeros = torch.zeros(len(xyxy), dtype=torch.long)
    ignored, known = torch.zeros(1, 16, 16).bool(), torch.ones(1, CLASSES).bool()
    batch = Batch(torch.empty(0), ignored, known, xyxy, torch.eye(CLASSES)[zeros + 1], zeros)
    return DetectionLoss(head, Recipe(crop=CROP, **changes)), maps, batch


@pytest.mark.parametrize(
    ("kind", "reference"),
    [("ciou", ops.complete_box_iou_loss), ("diou", ops.distance_box_iou_loss)],
)
def test_overlap_losses_equal_torchvisions(kind, reference):
    torch.manual_seed(0)
    a, b = random_boxes(200, 2, 40), random_boxes(200, 2, 40)
    torch.testing.assert_close(overlap_loss(kind, a, b), reference(a, b))


def test_eiou_adds_squared_side_errors_and_focal_eiou_weighs_it_by_overlap():
    a, b = torch.tensor([0.0, 0, 4, 2]), torch.tensor([0.0, 0, 2, 4])
    expected = 1 - 1 / 3 + 2 / 32 + 4 / 16 + 4 / 16
    assert overlap_loss("eiou", a, b) == pytest.approx(expected)
    assert overlap_loss("focal-eiou", a, b) == pytest.approx(expected * (1 / 3) ** 0.5)


@pytest.mark.parametrize("strides", [(4, 8, 16), (8, 16, 32)])
def test_a_box_smaller_than_a_stride_has_candidates_beside_it(strides):
    torch.manual_seed(0)
    boxes = random_boxes(500, 1, 3)
    cells, inside = Neighbourhoods(strides, CROP)(boxes)
    table = cell_table([torch.empty(0, 0, CROP // s, CROP // s) for s in strides], strides)
    distances = (table[cells][..., :2] - (boxes[:, None, :2] + boxes[:, None, 2:]) / 2).abs()
    assert inside.any(1).all()
    assert distances[inside].max() < strides[0]


def test_a_cell_wanted_by_several_boxes_goes_to_one_the_best_fit():
    truth = torch.tensor([[0.0, 0, 10, 12], [0, 0, 10, 10], [0, 0, 10, 10]])
    cells, predicted = torch.tensor([[5, 6], [5, 7], [5, 8]]), truth[1].expand(3, 2, 4)
    found = assign(cells, torch.ones(3, 2, dtype=torch.bool), torch.ones(3, 2), predicted, truth, 2)
    won = [c[t > 0].tolist() for c, t in zip(*found, strict=True)]
    assert won[0] == [6]
    assert sorted(won[1] + won[2]) == [5, 7, 8]


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_class_term_is_binary_cross_entropy(smoothing):
    loss, maps, batch = setting([10, 10, 30, 26], positives=1, label_smoothing=smoothing)
    terms = loss([maps], batch)
    terms[1].backward()
    cell = flatten([level.grad for level in maps.box_codes])[0].abs().sum(1).argmax()
    box = decode_boxes(CentreSize(), flatten(maps.box_codes)[0, cell], loss.table[cell])
    overlap = ops.box_iou(box[None], batch.xyxy).item()
    logits = flatten(maps.class_logits)[0]
    target = torch.zeros_like(logits)
    target[cell] = overlap * (torch.eye(CLASSES)[1] * (1 - smoothing) + smoothing / CLASSES)
    expected = functional.binary_cross_entropy_with_logits(logits, target, reduction="sum")
    assert terms[0].item() == pytest.approx(Recipe().class_gain * expected.item(), rel=1e-6)


def test_ignored_regions_give_no_loss_but_to_labelled_objects_in_them():
    loss, maps, batch = setting([8, 8, 20, 20])
    batch.ignored[:, :, :8] = True
    loss([maps], batch).sum().backward()
    learning = flatten([level.grad for level in maps.class_logits])[0].abs().sum(1) > 0
    x, y = loss.table[:, 0], loss.table[:, 1]
    on_object = (x > 8) & (x < 20) & (y > 8) & (y < 20)
    assert learning[x > 32].all()
    assert learning[on_object].any()
    assert not learning[(x < 32) & ~on_object].any()


def class_gradients(loss, maps, batch):
    loss([maps], batch).sum().backward()
    return flatten([level.grad for level in maps.class_logits])[0]


def test_a_class_that_the_set_does_not_label_gives_no_loss():
    loss, maps, batch = setting([8, 8, 20, 20], label_smoothing=0.1)
    batch.known[:, 2] = False
    gradients = class_gradients(loss, maps, batch)
    assert gradients[:, :2].all()
    assert not gradients[:, 2].any()


@pytest.mark.parametrize("liked", [1, 2])
def test_a_coarse_label_teaches_the_allowed_class_that_scores_best(liked):
    loss, maps, batch = setting([8, 8, 24, 24])
    batch.targets[0] = torch.tensor([0.0, 1, 1])
    for level in maps.class_logits:
        level.data[:] = -9
        level.data[:, 0], level.data[:, liked] = -7, -8
    raised = (class_gradients(loss, maps, batch) < 0).any(0)
    assert raised.nonzero().flatten().tolist() == [liked]


def test_a_teachers_score_is_the_target_of_its_class():
    loss, maps, batch = setting([8, 8, 24, 24], positives=1)
    batch.targets[0] = torch.tensor([0.25, 1, 0])
    for level in maps.class_logits:
        level.data[:] = -20
    pulls = class_gradients(loss, maps, batch).sum(0)
    assert (pulls / pulls[1]).tolist() == pytest.approx([0.25, 1, 0], abs=1e-4)


def test_a_batch_with_no_box_learns_background():
    loss, maps, batch = setting([], SideDistributions())
    terms = loss([maps], batch)
    assert terms[0] > 0
    assert terms[1:].tolist() == [0, 0]


@pytest.mark.parametrize("code", [CentreSize(), SideDistributions()])
def test_descending_the_loss_finds_the_box_and_the_second_stream_finds_it_once(code):
    loss, many, batch = setting([11, 13, 30, 26], code)
    one = setting([], code)[1]
    optimiser = torch.optim.Adam([m for maps in (many, one) for part in maps for m in part], 0.2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, 200)
    for _ in range(200):
        optimiser.zero_grad()
        loss([many, one], batch).sum().backward()
        optimiser.step()
        schedule.step()
    sure = [flatten(maps.class_logits)[0, :, 1] > 0 for maps in (many, one)]
    assert sure[0].sum() >= sure[1].sum() == 1
    box = decode_boxes(code, flatten(one.box_codes)[0], loss.table)[sure[1]]
    torch.testing.assert_close(box, batch.xyxy, atol=0.7, rtol=0)
