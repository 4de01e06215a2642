import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
import zstandard
from labelled_sets import boxes, grey, header, image_message, write_bag
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.bags.types import DETECTIONS, RANGE
from uavdet_ros.media.sources import open_source
from uavdet_ros.wire.definitions import typestore
from uavdet_ros.wire.detections import read_detections
from uavdet_ros.wire.packets import IMAGE

FRAMES = 40  # a few chunks
KINDS = [
    *(
        f"{storage} {mode}"
        for storage in ("mcap", "sqlite3")
        for mode in ("none", "file", "message")
    ),
    "mcap storage",
    *(f"ros1 {mode}" for mode in ("none", "bz2", "lz4")),
]


def record(folder, kind, indices=range(FRAMES)):
    """Write frames as rosbags does, and return the storage file."""
    storage, mode = kind.split()
    if storage == "ros1":
        folder.mkdir()
        writer, store = rosbag1.Writer(folder / "a.bag"), get_typestore(Stores.ROS1_NOETIC)
        if mode != "none":
            writer.set_compression(writer.CompressionFormat[mode.upper()])
    else:
        plugin, store = rosbag2.StoragePlugin[storage.upper()], typestore()
        writer = rosbag2.Writer(folder, version=8, storage_plugin=plugin)
        writer.set_compression(
            rosbag2.CompressionMode[mode.upper()], rosbag2.CompressionFormat.ZSTD
        )
    noise = np.random.RandomState(0).bytes
    with writer:
        connection = writer.add_connection("/camera", IMAGE, typestore=store)
        for index in indices:
            data = image_message(index)[:-50_000] + noise(50_000)
            data = typestore().cdr_to_ros1(data, IMAGE) if storage == "ros1" else data
            writer.write(connection, header(index).stamp_ns, data)
    return next(file for file in folder.iterdir() if file.suffix != ".yaml")


def read(path):
    reports = []
    frames = open_source(str(path), reports.append)
    return [int(each.frame.pixels[0, 0, 0]) for each in frames], reports


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_as_a_folder_as_a_file_and_without_metadata(tmp_path, kind):
    file = record(tmp_path / "bag", kind)
    assert read(file) == read(file.parent) == (list(range(FRAMES)), [])
    (file.parent / "metadata.yaml").unlink(missing_ok=True)
    assert read(file.parent) == (list(range(FRAMES)), [])


def cut_off(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    return file.parent


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "mcap" not in kind])
def test_a_cut_off_ros1_or_sqlite_bag_is_refused_with_the_tool_that_repairs_it(tmp_path, kind):
    tool = "rosbag reindex" if "ros1" in kind else "sqlite3 FILE .*clone"
    with pytest.raises(UavdetError, match=f"is cut off or damaged .*{tool}"):
        read(cut_off(record(tmp_path / "bag", kind)))


@pytest.mark.parametrize("kind", ["sqlite3 none", "ros1 bz2"])
def test_damage_behind_a_whole_index_is_refused_too(tmp_path, kind):
    file = record(tmp_path / "bag", kind)
    data, middle = file.read_bytes(), file.stat().st_size * 3 // 4
    file.write_bytes(data[:middle] + bytes(20_000) + data[middle + 20_000 :])
    with pytest.raises(UavdetError, match="repair it with"):
        read(file)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "mcap" in kind])
def test_a_cut_off_mcap_bag_is_read_as_far_as_it_goes_and_says_so(tmp_path, kind):
    frames, reports = read(cut_off(record(tmp_path / "bag", kind)))
    assert FRAMES // 3 < len(frames) < FRAMES and frames == list(range(len(frames)))
    assert len(reports) == 1 and "cut off" in reports[0]


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    file = record(tmp_path / "bag", "sqlite3 none", range(2))
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute("INSERT INTO messages VALUES (3, 1, 0, ?)", [image_message(2)])
        recorder.commit()
        shutil.copytree(file.parent, tmp_path / "what? 100% #1")
    assert read(tmp_path / "what? 100% #1") == ([0, 1, 2], [])


def test_a_split_bag_is_read_in_order_and_a_missing_part_is_named(tmp_path):
    (tmp_path / "bag").mkdir()
    for part in (0, 2, 10):
        record(tmp_path / str(part), "mcap none", [part]).rename(tmp_path / f"bag/b_{part}.mcap")
    listed = {"rosbag2_bagfile_information": {"relative_file_paths": ["b_0.mcap", "b_1.mcap"]}}
    (tmp_path / "bag/metadata.yaml").write_text(yaml.dump(listed))
    frames, (report,) = read(tmp_path / "bag")
    assert frames == [0, 2, 10] and "b_1.mcap is in metadata.yaml but missing" in report


def test_ros1_detections_come_out_with_their_numbers_as_names(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    for name, fields in {
        "ObjectHypothesisWithPose": "int64 id\nfloat64 score",
        "BoundingBox2D": "geometry_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
        "Detection2D": "ObjectHypothesisWithPose[] results\nBoundingBox2D bbox",
        "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
    }.items():
        store.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    new = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    box = new["BoundingBox2D"](store.types["geometry_msgs/msg/Pose2D"](40, 25, 0), 40, 30)
    one = new["Detection2D"]([new["ObjectHypothesisWithPose"](3, 0.5)], box)
    stamp = store.types["builtin_interfaces/msg/Time"](5, 6)
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        connection = writer.add_connection("truth", DETECTIONS, typestore=store)
        for found in ([one], []):
            array = new["Detection2DArray"](new["Header"](0, stamp, "c"), found)
            writer.write(connection, 1, store.serialize_ros1(array, DETECTIONS))
    first, second = (read_detections(m.data) for m in Bag(tmp_path / "a.bag").messages({"/truth"}))
    assert first == ((5, 6, "c"), boxes([20, 10, 60, 40, 0.5, 0]), ("3",))
    assert len(second[1]) == 0


@pytest.mark.parametrize("frame_id", ["", "a", "ab", "abc", "lidar"])
@pytest.mark.parametrize("distribution", ["ROS1_NOETIC", "ROS2_HUMBLE", "ROS2_JAZZY"])
def test_a_range_of_any_distribution_is_read_as_jazzys(tmp_path, distribution, frame_id):
    store, ros1 = get_typestore(Stores[distribution]), distribution == "ROS1_NOETIC"
    stamp = store.types["builtin_interfaces/msg/Time"](5, 6)
    head = store.types["std_msgs/msg/Header"](*[0] * ros1, stamp, frame_id)
    variance = [0.25] * (distribution == "ROS2_JAZZY")
    sent = store.types[RANGE](head, 1, 0.5, 1, 100, 42.5, *variance)
    path = tmp_path / "a.bag"
    if ros1:
        with rosbag1.Writer(path) as writer:
            connection = writer.add_connection("/range", RANGE, typestore=store)
            writer.write(connection, 1, store.serialize_ros1(sent, RANGE))
    else:  # with Jazzy's definition, as 0.1.0 wrote on Humble too
        with BagWriter(path) as bag:
            bag.write("/range", RANGE, 1, store.serialize_cdr(sent, RANGE))
    (message,) = Bag(path).messages({"/range"})
    got = typestore().deserialize_cdr(message.data, RANGE)
    assert (got.header.frame_id, got.range, got.variance) == (frame_id, 42.5, sum(variance))


@pytest.mark.parametrize("closed", [True, False])
def test_a_file_that_lies_there_both_packed_and_unpacked_is_read_once(tmp_path, closed):
    packed = record(tmp_path / "bag", "mcap file")
    with zstandard.open(packed) as file:
        packed.with_suffix("").write_bytes(file.read())
    cut_off(packed.with_suffix("") if closed else packed)
    if not closed:
        (packed.parent / "metadata.yaml").unlink()
    assert read(packed.parent) == (list(range(FRAMES)), [])


def test_the_original_that_rosbag_keeps_beside_a_bag_is_not_read_again(tmp_path):
    for name in ("a.bag", "a.orig.bag", "b.orig.bag"):
        (tmp_path / name).touch()
    assert [file.name for file in bag_files(tmp_path)] == ["a.bag", "b.orig.bag"]


def test_other_readers_open_a_written_bag_from_its_own_definitions(tmp_path):
    path = write_bag(tmp_path / "bag", 1, topics={"/truth": {0: boxes([20, 10, 60, 40, 1, 0])}})
    with AnyReader([path]) as reader:
        image, truth = (reader.deserialize(d, c.msgtype) for c, _, d in reader.messages())
    assert image.data.tobytes() == grey(0).tobytes()
    assert truth.detections[0].results[0].hypothesis.class_id == "car"
    assert truth.detections[0].bbox.center.position.x == 40
    with (path / "bag.mcap").open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages()
        assert [schema.name for schema, _, _ in messages] == [IMAGE, DETECTIONS]


def test_a_recording_survives_an_error_and_is_never_overwritten(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path / "bag") as bag:
        bag.write("/camera", IMAGE, 1, image_message(7))
        raise KeyboardInterrupt
    with pytest.raises(UavdetError, match="already exists"):
        BagWriter(tmp_path / "bag")
    assert read(tmp_path / "bag") == ([7], [])


def test_a_bag_whose_images_are_all_bad_is_refused_with_the_cause(tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        bag.write("/camera", IMAGE, 1, image_message(0)[:-1])
    with pytest.raises(UavdetError, match="no frame that can be read: the message ends after"):
        read(tmp_path / "bag")


def write_mcap(path, schema, encoding, data):
    with path.open("wb") as file:
        writer = McapWriter(file)
        writer.start()
        channel = writer.register_channel("/camera", encoding, writer.register_schema(*schema, b""))
        writer.add_message(channel, 1, data, 1)
        writer.finish()
    return path


def test_ros1_messages_in_an_mcap_file_are_read(tmp_path):
    data = bytes(typestore().cdr_to_ros1(image_message(7), IMAGE))
    path = write_mcap(tmp_path / "a.mcap", ("sensor_msgs/Image", "ros1msg"), "ros1", data)
    assert read(path) == ([7], [])


def test_an_mcap_file_that_is_not_ros_is_refused(tmp_path):
    with pytest.raises(UavdetError, match="holds no ROS messages"):
        Bag(write_mcap(tmp_path / "a.mcap", ("Camera", "jsonschema"), "json", b"{}"))


@pytest.mark.parametrize("name", ["test_bag_mcap", "test_bag_sqlite3"])
def test_bags_that_others_wrote_are_read_and_their_dummy_images_refused(shared_data, name):
    bag = Bag(shared_data / "bags" / name)
    assert len(list(bag.messages({topic.name for topic in bag.counts}))) == 188
    with pytest.raises(UavdetError, match=r"no frame that can be read: .* needs 921600 bytes"):
        list(open_source(str(bag.path), topic="/test/sensor_msgs/image"))
