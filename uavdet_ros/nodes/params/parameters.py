"""Every node's parameters, and the launch file's own arguments."""

from uavdet_ros.backends.choice import BACKENDS, PRECISIONS, Choice
from uavdet_ros.geolocation.ground import DEFAULT_SLOPE_SIGMA
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.nodes.common.topics import NAMESPACE
from uavdet_ros.nodes.params.declaration import Declared, by_name
from uavdet_ros.objects.radio.budget import DEFAULT_BYTES_PER_S
from uavdet_ros.objects.radio.link import parse_url
from uavdet_ros.perception.detector import MAX_BOXES, MAX_BOXES_WITH_TILES, MAX_INPUT_SIZE, Settings

_CHOICE, _SETTINGS = Choice(), Settings()

# Carries a stream's whole URL to the file camera. Parameters and command lines are public.
SOURCE_VARIABLE = "UAVDET_SOURCE"

IMAGE_TOPIC = Declared(
    "image_topic",
    str,
    "/camera/image_raw",
    "The camera's topic: Image, CompressedImage, FFMPEGPacket or CompressedVideo.",
)
USE_SIM_TIME = Declared("use_sim_time", bool, False, "Take the time from /clock.")

_MODEL = by_name(
    Declared("variant", str, _CHOICE.variant, "The model's name. auto follows the board."),
    Declared(
        "board",
        str,
        _CHOICE.board,
        "The board profile that supplies the defaults. auto identifies this machine.",
    ),
    Declared("model", str, _CHOICE.model, "A model file, used in place of variant."),
    Declared(
        "backend",
        str,
        _CHOICE.backend,
        "The inference runtime. auto tries TensorRT, OpenVINO, then ONNX Runtime.",
        choices=("auto", *BACKENDS),
    ),
    Declared(
        "precision",
        str,
        _CHOICE.precision,
        "The network's precision. auto chooses one for the board, backend and model.",
        choices=("auto", *PRECISIONS),
    ),
    Declared(
        "input_size",
        int,
        _CHOICE.input_size,
        "The long side that frames are scaled to, in pixels. "
        "0 uses the model's size, which for a variant the board may lower.",
        limits=(0, MAX_INPUT_SIZE),
    ),
    Declared(
        "tiles",
        str,
        _CHOICE.tiles,
        "Also detect in overlapping tiles, each of which costs one more inference: none, "
        "COLUMNSxROWS, or auto for nearly full resolution.",
    ),
    applies="configure",
)
_FILTERS = by_name(
    Declared(
        "score_threshold",
        float,
        _SETTINGS.score_threshold,
        "The lowest score to publish. The default comes from the model.",
        limits=(0, 1),
    ),
    Declared(
        "classes", list, list(_SETTINGS.classes), "The class names to publish. Empty publishes all."
    ),
    Declared(
        "max_boxes",
        int,
        MAX_BOXES,
        "The most boxes to publish for one frame. "
        f"With tiles, the default is {MAX_BOXES_WITH_TILES}.",
        limits=(1, 100_000),
    ),
    Declared(
        "max_rate_hz",
        float,
        0.0,
        "The most frames to process each second, to save power and heat. 0 sets no limit.",
        limits=(0, 1000),
    ),
    applies="at once",
)
_AUTOSTART = Declared(
    "autostart",
    bool,
    True,
    "Configure and activate at start-up. false leaves that to a lifecycle manager.",
)
DETECTOR = by_name(IMAGE_TOPIC) | _MODEL | _FILTERS | by_name(_AUTOSTART)

SENSOR_TOPICS = by_name(
    Declared(
        "camera_info_topic",
        str,
        "",
        "The camera's sensor_msgs/CameraInfo. The default is camera_info beside image_topic.",
    ),
    Declared("range_topic", str, "", "A sensor_msgs/Range from a rangefinder aimed at the ground."),
    Declared(
        "fix_topic",
        str,
        "/mavros/global_position/global",
        "The aircraft's sensor_msgs/NavSatFix, which gives targets a latitude and longitude.",
    ),
)
SENSORS = Declared(
    "sensors",
    bool,
    None,
    "Record the poses, calibration, range and fix with the frames, or play them from a bag. "
    "It is on by default when targets is.",
)

FILE_CAMERA = by_name(
    IMAGE_TOPIC,
    Declared(
        "source", str, "", "A video, image, folder, bag, device or URL to play as the camera."
    ),
    Declared(
        "source_rate_hz",
        float,
        0.0,
        "The frames to play each second. 0 keeps the source's own rate.",
        limits=(0, 1000),
    ),
    Declared(
        "wait_for",
        list,
        [],
        "Nodes that must subscribe to the image topic or the `played` topic before playing starts.",
    ),
    SENSORS,
    *SENSOR_TOPICS.values(),
)

_OBJECTS = by_name(
    Declared(
        "cot_url",
        str,
        "",
        "Where to send Cursor-on-Target, as udp://HOST:PORT or tcp://HOST:PORT. "
        "Empty sends nothing.",
        validate=parse_url,
    ),
    Declared("status_texts", bool, False, "Send a status text for each new person on mavlink_url."),
    Declared(
        "radio_bytes_per_s",
        int,
        DEFAULT_BYTES_PER_S,
        "The bandwidth for Cursor-on-Target and status texts, including packet headers.",
        limits=(50, 8000),
    ),
    Declared(
        "objects_dir",
        str,
        "",
        "The folder in which each flight's objects are saved. "
        "The default is ~/.local/share/uavdet/objects.",
    ),
    Declared(
        "resume_s",
        float,
        900.0,
        "Continue the last flight if it ended within this time. 0 always begins a new flight.",
        limits=(0, 1_000_000),
    ),
    Declared(
        "rehearsal",
        bool,
        False,
        "Save the objects separately from those of real flights, and send them marked TEST. "
        "Playing a file or a bag, or using simulated time, turns this on.",
    ),
)
# A parameter file is for the real aircraft, so a rehearsal takes these only as arguments.
SILENT_RADIO = {name: _OBJECTS[name].default for name in ("cot_url", "status_texts")}

TARGETS = by_name(
    IMAGE_TOPIC,
    *SENSOR_TOPICS.values(),
    Declared(
        "mavlink_url",
        str,
        "",
        "A MAVLink connection to the autopilot, such as udpin:127.0.0.1:14551.",
    ),
    Declared(
        "pose_topic",
        str,
        "",
        "The aircraft's nav_msgs/Odometry, geometry_msgs/PoseStamped or px4_msgs/VehicleOdometry, "
        "in place of TF.",
    ),
    Declared(
        "camera_mount",
        str,
        "",
        "x,y,z,roll,pitch,yaw of a fixed camera on the body: metres forward, left and up, and "
        "degrees, with pitch positive down.",
    ),
    Declared(
        "hfov_deg",
        float,
        0.0,
        "The horizontal field of view, in place of a calibration. 0 uses the calibration.",
        limits=(0, 170),
    ),
    Declared("camera_info_url", str, "", "A camera_calibration YAML file, in place of CameraInfo."),
    Declared("terrain", str, "", "A GeoTIFF of ground heights. Without one, the ground is level."),
    Declared(
        "camera_axes",
        str,
        "auto",
        "The axes of the image's frame: optical has z forward, and body has x forward and z up. "
        "auto decides from the frame's name and from which way is up.",
        choices=("auto", "optical", "body"),
    ),
    Declared("world_frame", str, "map", "The TF frame for positions, with z up."),
    *_OBJECTS.values(),
) | by_name(
    Declared(
        "ground_z_m",
        float,
        0.0,
        "The ground's height at the origin of world_frame, where the aircraft took off.",
        limits=(-10_000, 10_000),
    ),
    Declared(
        "position_sigma_m",
        float,
        Noise().position_sigma_m,
        "The standard deviation of the camera's position, on each axis.",
        limits=(0, 100),
    ),
    Declared(
        "attitude_sigma_deg",
        float,
        Noise().attitude_sigma_deg,
        "The standard deviation of the camera's attitude, about each axis.",
        limits=(0, 30),
    ),
    Declared(
        "ground_sigma_m",
        float,
        Noise().ground_sigma_m,
        "The standard deviation of the ground's height, where that is known.",
        limits=(0, 100),
    ),
    Declared(
        "ground_slope_sigma",
        float,
        DEFAULT_SLOPE_SIGMA,
        "The standard deviation of the ground's slope, without terrain. Give 0 over water.",
        limits=(0, 1),
    ),
    Declared(
        "camera_delay_s",
        float,
        0.0,
        "How much earlier a frame was taken than its stamp says.",
        limits=(-1, 5),
    ),
    applies="at once",
)

OVERLAY = by_name(IMAGE_TOPIC)

RECORDER = by_name(
    IMAGE_TOPIC,
    Declared("record_dir", str, ".", "The folder in which each recording gets a new bag."),
    Declared(
        "min_free_mb",
        int,
        0,
        "The space to leave free on the disk. 0 leaves a tenth of it, up to 1000 MB.",
        limits=(0, 100_000_000),
    ),
    SENSORS,
    *SENSOR_TOPICS.values(),
)

NODES = {
    "detector": DETECTOR,
    "file_camera": FILE_CAMERA,
    "targets": TARGETS,
    "overlay": OVERLAY,
    "recorder": RECORDER,
}

# Every parameter is also a launch argument. These choose what is launched.
LAUNCH_ONLY = by_name(
    Declared("targets", bool, False, "Start the node that tracks objects and places them."),
    Declared("overlay", bool, False, "Start the node that draws the boxes on the frames."),
    Declared("record", bool, False, "Record frames and results to a bag."),
    Declared("respawn", bool, True, "Restart a node that dies or hangs after it has started."),
    Declared("namespace", str, NAMESPACE, "The namespace of the nodes and their topics."),
    Declared("params_file", str, "", "A ROS 2 parameter file for these nodes."),
)
PARAMETERS = {**DETECTOR, **FILE_CAMERA, **TARGETS, **RECORDER, USE_SIM_TIME.name: USE_SIM_TIME}
LAUNCH_ARGUMENTS = {**PARAMETERS, **LAUNCH_ONLY}


def launch_arguments_without(*names: str) -> dict[str, Declared]:
    return {name: each for name, each in LAUNCH_ARGUMENTS.items() if name not in names}
