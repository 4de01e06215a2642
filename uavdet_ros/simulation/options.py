"""What users choose about a simulated flight, and the names in it. Quick to import."""

from dataclasses import dataclass

from uavdet_ros.errors import UavdetError

SEEDS = (0, 2**31 - 1)
HEIGHTS_M = (20.0, 80.0)
TILTS_DEG = (20.0, 90.0)
RATES_HZ = (1.0, 60.0)
SCENERIES = ("town", "countryside", "hills")
DEFAULT_HEIGHT_M, DEFAULT_TILT_DEG = 35.0, 45.0

HELP = {
    "seed": "The seed chooses the place, the route and the sun.",
    "scenery": "Fly over a town, countryside or hills. Outside the town, people also sit and lie "
    "among rocks and bushes. The hills come with their GeoTIFF.",
    "height": "Fly this many metres above the highest ground under the route.",
    "tilt": "Point the camera this many degrees below the horizon.",
    "rate_hz": "Render this many frames in each simulated second.",
}

INFO_TOPIC, TF_TOPIC, BOXES_TOPIC = "/camera/camera_info", "/tf", "/sim/boxes"
FIX_TOPIC = "/mavros/global_position/global"  # where the nodes look for a fix by default
TERRAIN_FILE = "terrain.tif"  # in a bag's folder
WORLD_FRAME, DRONE_FRAME, CAMERA_FRAME = "map", "drone", "camera_optical"


@dataclass(frozen=True)
class Flight:
    """Without a height or a tilt, a route takes the default and a data set varies it."""

    seed: int = 1
    height_m: float | None = None
    tilt_deg: float | None = None  # below the horizon
    rate_hz: float = 10.0
    scenery: str = "town"

    def __post_init__(self) -> None:
        if self.scenery not in SCENERIES:
            names = ", ".join(SCENERIES)
            raise UavdetError(f"the scenery is {self.scenery!r}; give one of {names}")
        for name, value, (low, high) in (
            ("seed", self.seed, SEEDS),
            ("height", self.height_m, HEIGHTS_M),
            ("tilt", self.tilt_deg, TILTS_DEG),
            ("rate", self.rate_hz, RATES_HZ),
        ):
            if value is not None and not low <= value <= high:
                raise UavdetError(f"the {name} is {value}; give {low:.0f} to {high:.0f}")


DEMO_FLIGHT, DEMO_FOLDER = Flight(seed=1005, height_m=40, tilt_deg=40), "assets/demo-flight"
