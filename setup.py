"""The ament package uavdet_ros, for colcon and for pip."""

from pathlib import Path

from setuptools import find_packages, setup

NAME = "uavdet_ros"


def shared(folder: str) -> list[tuple[str, list[str]]]:
    files = [path for path in sorted(Path(folder).rglob("*")) if path.is_file()]
    return [
        (f"share/{NAME}/{path.parent}", [str(path)])
        for path in files
        if path.suffix != ".pyc" and not path.name.startswith(".")
    ]


def requirements() -> list[str]:
    # On a Jetson, pip would replace JetPack's NumPy and OpenCV: requirements/jetson.txt is for it.
    if Path("/etc/nv_tegra_release").exists():
        return []
    # colcon runs this file through a link.
    return (Path(__file__).resolve().parent / "requirements/product.in").read_text().splitlines()


setup(
    name=NAME,
    version="0.1.0",
    description="Small-object detection for drones: camera topic to Detection2DArray",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["*.html", "*.j2", "*.jinja", "*.css", "*.js"]},
    install_requires=requirements(),
    extras_require={"test": ["pytest"]},
    # `uavdet` goes to bin/, on PATH. The nodes go where `ros2 run` and launch files look.
    entry_points={"console_scripts": [f"uavdet = {NAME}.cli.main:main"]},
    data_files=[
        (f"lib/{NAME}", sorted(map(str, Path("libexec").iterdir()))),
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *shared("launch"),
        *shared("config"),
        *shared("models"),
        *shared("assets"),
        *shared("uavdet_msgs/msg"),  # for bags, where that package is not built
    ],
)
