"""A summary as text, for a terminal or a log."""

from collections.abc import Sequence

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from uavdet_ros.evaluation.summary import Summary

_NOTES_SHOWN = 10


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Table:
    columns = [Column(heading, justify="right") for heading in headings[1:]]
    table = Table(Column(headings[0], overflow="fold"), *columns, box=SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    return table


def note_lines(summary: Summary) -> list[str]:
    notes = summary["notes"]
    if len(notes) <= _NOTES_SHOWN:
        return list(notes)
    half = _NOTES_SHOWN // 2
    return [
        *notes[:half],
        f"({len(notes) - 2 * half} more in the JSON and the report)",
        *notes[-half:],
    ]


def print_summary(summary: Summary, console: Console) -> None:
    def line(text: str) -> None:
        console.print(Text(text), soft_wrap=True)

    line(f"{summary['data']}: {summary['images']} images; {summary['detector']}")
    kept = f"score {summary['threshold']:g} and above" if summary["threshold"] else "all boxes"
    if summary["ap50"] is None:
        console.print(_table(("Class", "Detections"), list(summary["detections"].items())))
        line(
            "There is no truth to measure accuracy by. "
            f"There are {sum(summary['detections'].values())} detections ({kept})."
        )
    else:
        sizes = [(f"({size})", group) for size, group in summary["per_size"].items()]
        rows = [
            (
                name,
                group["objects"],
                *(figure(group[k]) for k in ("ap50", "ap", "precision", "recall")),
            )
            for name, group in (*summary["per_class"].items(), *sizes, ("(all)", summary))
        ]
        console.print(_table(("Class", "Objects", "AP50", "AP", "Precision", "Recall"), rows))
        line(f"AP50 {summary['ap50']:.2f}, AP {summary['ap']:.2f} ({summary['protocol_title']})")
        line(
            f"Precision and recall are at IoU 0.5 ({kept}). "
            f"F1 is best at a threshold of {summary['best_threshold']:g}."
        )
    if latency := summary["latency_ms"]:
        percentiles = ", ".join(f"{key} {latency[key]:.1f}" for key in ("p50", "p95", "p99", "max"))
        line(f"Latency, {latency['measures']}: {percentiles} ms")
    if replay := summary.get("replay"):
        line(
            f"Processed {replay['answered']} of {replay['played']} frames, {replay['skipped']} "
            f"skipped: {figure(replay['delivered_hz'])} Hz of {figure(replay['camera_hz'])} Hz"
        )
        if replay["consumer_ap50"] is not None:
            line(
                f"As a consumer sees it: AP50 {replay['consumer_ap50']:.2f}, "
                f"AP {replay['consumer_ap']:.2f} ({summary['protocol_title']})"
            )
