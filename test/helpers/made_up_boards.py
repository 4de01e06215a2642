"""The files by which a Jetson identifies itself."""

MODULES = {
    "p3767-0004": "orin-nano-4gb",
    "p3767-0003": "orin-nano-8gb",
    "p3767-0005": "orin-nano-8gb",
    "p3767-0001": "orin-nx",
    "p3767-0000": "orin-nx",
    "p3701-0000": "agx-orin",
    "p3701-0004": "agx-orin",
    "p3701-0005": "agx-orin",
    "p3701-0008": "agx-orin",
    "p3834-0008": "thor",
    "p3668-0001": "jetson",
}


def jetson_root(root, module, l4t="36.4.3"):
    release, revision = l4t.split(".", 1)
    files = {
        "proc/device-tree/compatible": (
            f"nvidia,p3768-0000+{module}-super\0nvidia,{module}\0nvidia,tegra234\0"
        ),
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",  # often wrong
        "etc/nv_tegra_release": f"# R{release} (release), REVISION: {revision}, GCID: 1\n",
        "etc/nvpmodel.conf": (
            "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n"
        ),
        "var/lib/nvpmodel/status": "pmode:0002",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
