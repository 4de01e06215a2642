"""The files by which a Jetson identifies itself, its power mode and its cores."""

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
    "p3834-0000": "thor",
    "p3834-0008": "thor",
    "p3668-0001": "jetson",
}


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def jetson_root(root, module, l4t="36.4.3", mode="MAXN_SUPER"):
    release, revision = l4t.split(".", 1)
    files = {
        "proc/device-tree/compatible": (
            f"nvidia,p3768-0000+{module}-super\0nvidia,{module}\0nvidia,tegra234\0"
        ),
        "proc/device-tree/model": "NVIDIA Jetson Orin Nano Developer Kit\0",  # often wrong
        "etc/nv_tegra_release": f"# R{release} (release), REVISION: {revision}, GCID: 1\n",
        "etc/nvpmodel.conf": (
            "# < POWER_MODEL ID=id_num NAME=mode_name >\n< POWER_MODEL ID=0 NAME=MAXN >\n"
            f"< POWER_MODEL ID=2 NAME={mode} >\n< PM_CONFIG DEFAULT=0 >\n"
        ),
        "var/lib/nvpmodel/status": "pmode:0002",
    }
    return write_files(root, files)


def add_cores(root, online, present):
    """Cortex-A78AE cores in clusters of four, as Linux 5.15 lists them."""
    cpu = "sys/devices/system/cpu"
    files = {
        f"{cpu}/possible": f"0-{present - 1}\n",
        f"{cpu}/present": f"0-{present - 1}\n",
        f"{cpu}/online": f"0-{online - 1}\n",
        f"{cpu}/kernel_max": "255\n",
        "proc/cpuinfo": "".join(
            f"processor\t: {core}\nmodel name\t: ARMv8 Processor rev 1 (v8l)\nBogoMIPS\t: 62.50\n"
            "Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid "
            "asimdrdm lrcpc dcpop asimddp\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
            "CPU variant\t: 0x0\nCPU part\t: 0xd42\nCPU revision\t: 1\n\n"
            for core in range(online)
        ),
    }
    for core in range(present):
        files[f"{cpu}/cpu{core}/cpufreq/cpuinfo_max_freq"] = "2201600\n"
    for core in range(online):
        first = core // 4 * 4
        topology = {
            "core_id": core % 4,
            "physical_package_id": core // 4,
            "core_siblings_list": f"{first}-{min(first + 4, online) - 1}",
            "thread_siblings_list": core,
        }
        files |= {f"{cpu}/cpu{core}/topology/{name}": f"{v}\n" for name, v in topology.items()}
    return write_files(root, files)
