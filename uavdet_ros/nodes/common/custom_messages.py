"""uavdet_msgs, which a workspace has only if it is linked into src/."""

BUILD_COMMANDS = (
    "uavdet_msgs is not built, so there are tracks and markers but no targets topic; "
    "with the checkout at src/uavdet, run in the workspace: "
    "ln -s uavdet/uavdet_msgs src/ && rosdep install -y --ignore-src --from-paths src && "
    "colcon build && source install/setup.bash"
)


def target_array() -> type | None:
    try:
        from uavdet_msgs.msg import TargetArray
    except ImportError:
        return None
    message: type = TargetArray
    return message
