import pytest
from numbered_frames import clip

from uavdet_ros.media.frame_numbers import FrameNumbers


@pytest.mark.parametrize(
    "settings", ["", "slices=4", "intra-refresh=1", "bframes=3:b-pyramid=normal:8x8dct=1:cqm=jvt"]
)
def test_only_a_missing_reference_frame_is_reported(settings):
    frames = [data for data, _ in clip("h264", settings).packets]
    assert not any(map(FrameNumbers().skipped_before, frames))
    del frames[11]
    skipped = list(map(FrameNumbers().skipped_before, frames))
    assert [index for index, each in enumerate(skipped) if each] == [11]
