"""What is taken out of a bug report, and what stays."""

import pytest

from uavdet_ros.host.privacy import anonymised


@pytest.fixture(autouse=True)
def _ada(monkeypatch):
    monkeypatch.setenv("HOME", "/home/Ada Lovelace")
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.setenv("XDG_CACHE_HOME", "/mnt/Acme Survey/cache")
    monkeypatch.setattr("platform.node", lambda: "acme-drone-7")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in /home/Ada Lovelace/notes.txt", "in ~/notes.txt"),
        ("in /home/Ada Lovelace/acme/bridge/m.onnx", "in ~/<folder>/m.onnx"),
        ("(see /mnt/Acme Survey/cache/uavdet/engines/a.log)", "(see <cache>/engines/a.log)"),
        ('File "/srv/acme/secret/node.py", line 3', 'File "<folder>/node.py", line 3'),
        ("FILE=/media/ada/usb/a.xml", "FILE=<folder>/a.xml"),
        ("ada on acme-drone-7, not adaptive", "<user> on <host>, not adaptive"),
    ],
)
def test_folders_and_names_become_labels(text, expected):
    assert anonymised(text) == expected


def test_remedies_stay_usable_for_a_user_with_a_stock_name(monkeypatch):
    monkeypatch.setenv("LOGNAME", "nvidia")
    text = "/dev/shm, /etc/nvpmodel.conf, `source /opt/ros/humble/setup.bash`, nvidia-jetpack, 3/4"
    assert anonymised(text) == text
