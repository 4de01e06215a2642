"""The `uavdet` command. Each verb imports what it needs when it runs, so start-up is quick."""

from typer import Typer

from uavdet_ros.cli.bag import bag
from uavdet_ros.cli.bench import bench
from uavdet_ros.cli.build import build
from uavdet_ros.cli.console import run_app
from uavdet_ros.cli.detect.command import detect
from uavdet_ros.cli.doctor import doctor
from uavdet_ros.cli.evaluate import evaluate
from uavdet_ros.cli.options import with_choice
from uavdet_ros.cli.sim import sim
from uavdet_ros.cli.survey import survey

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(with_choice(detect))
app.command()(with_choice(survey, tiles="auto"))
app.command("eval")(with_choice(evaluate))
app.command()(bag)
app.command()(doctor)
app.command()(with_choice(build, backend="tensorrt"))
app.command()(with_choice(bench))
app.command()(sim)


@app.callback()
def _about() -> None:
    """Detect, count and map small objects in drone footage, without ROS."""


def main() -> None:
    run_app(app, "uavdet")


if __name__ == "__main__":
    main()
