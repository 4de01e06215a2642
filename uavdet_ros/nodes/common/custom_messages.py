"""uavdet_msgs, which a workspace has only if it is linked into src/."""

BUILD_COMMANDS = (
    "uavdet_msgs is not built, so there are tracks and markers but no targets or objects topic; "
    "with the checkout at src/uavdet, run in the workspace: "
    "ln -s uavdet/uavdet_msgs src/ && rosdep install -y --ignore-src --from-paths src && "
    "colcon build && source install/setup.bash"
)


def custom_message(name: str) -> type | None:
    """None also for a message that is newer than the workspace's build."""
    try:
        from uavdet_msgs import msg
    except ImportError:
        return None
    return getattr(msg, name, None)
