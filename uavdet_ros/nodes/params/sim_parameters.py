"""The simulator node's parameters, and the arguments of sim.launch.py."""

from dataclasses import replace

from uavdet_ros.nodes.params.declaration import Declared, by_name
from uavdet_ros.nodes.params.parameters import (
    FILE_CAMERA,
    RECORDER,
    TARGETS,
    launch_arguments_without,
)
from uavdet_ros.simulation import options
from uavdet_ros.simulation.options import HELP, Flight

SIMULATOR = by_name(
    Declared("seed", int, Flight.seed, HELP["seed"], limits=options.SEEDS),
    Declared("scenery", str, Flight.scenery, HELP["scenery"], choices=options.SCENERIES),
    Declared("height", float, options.DEFAULT_HEIGHT_M, HELP["height"], limits=options.HEIGHTS_M),
    Declared("tilt", float, options.DEFAULT_TILT_DEG, HELP["tilt"], limits=options.TILTS_DEG),
    Declared("rate_hz", float, Flight.rate_hz, HELP["rate_hz"], limits=options.RATES_HZ),
    Declared("gui", bool, False, "Open Gazebo's window. Closing it ends the launch."),
)
# The simulation is the camera and the clock.
SIM_ARGUMENTS = SIMULATOR | launch_arguments_without(
    *FILE_CAMERA.keys() - RECORDER, "image_topic", "camera_info_topic", "use_sim_time"
)
SIM_ARGUMENTS["targets"] = replace(SIM_ARGUMENTS["targets"], default=True)
# These describe a real aircraft and its ground, so a parameter file's values do not apply.
# Nor does its radio, which use_sim_time silences.
SIM_AIRCRAFT = {
    name: TARGETS[name].default
    for name in (
        *("mavlink_url", "pose_topic", "fix_topic", "terrain", "ground_z_m"),
        *("camera_mount", "hfov_deg", "camera_info_url", "camera_delay_s"),
    )
}
