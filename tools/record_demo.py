"""Records the bundled demo flight again. `./run uavdet sim` must have set Gazebo up.

rm -r assets/demo-flight && ./run python tools/record_demo.py
"""

from uavdet_ros.media.outputs import whole_folder
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.lockstep import fly
from uavdet_ros.simulation.options import DEMO_FLIGHT, DEMO_FOLDER
from uavdet_ros.simulation.recording import write_bag

# As much as fits in 8 MB.
FRAMES = 54
JPEG_QUALITY = 70

with whole_folder(share_dir() / DEMO_FOLDER) as folder:
    write_bag(fly(DEMO_FLIGHT, FRAMES), folder, JPEG_QUALITY)
