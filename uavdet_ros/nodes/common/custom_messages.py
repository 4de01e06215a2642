"""uavdet_msgs, which a workspace has only if it was built by name."""

BUILD_COMMANDS = (
    "uavdet_msgs is not built, so there are tracks and markers but no targets topic; "
    "with the checkout at src/uavdet, run in the workspace: "
    "rosdep install -y --ignore-src --from-paths src/uavdet src/uavdet/uavdet_msgs && "
    "colcon build --base-paths src/uavdet src/uavdet/uavdet_msgs && source install/setup.bash"
)


def target_array() -> type | None:
    try:
        from uavdet_msgs.msg import TargetArray
    except ImportError:
        return None
    message: type = TargetArray
    return message
