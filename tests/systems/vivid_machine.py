"""An emulated Linux computer with a webcam: Debian's kernel and its `vivid` driver, under QEMU, with no network.

It needs Debian's `qemu-system-x86` and `busybox-static`. The kernel's package is downloaded, and not installed.
The guest sees this computer's files read-only, so it runs the very Python and rtgaze that the tests run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

MODULES = ("virtio_pci", "9pnet_virtio", "9p", "vivid")
# One device, with a webcam's node and nodes for radio and metadata, which carry no pictures.
VIVID = "node_types=0x20011 num_inputs=1 input_types=0"
OUT = "/mnt"  # in the guest
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
{insmods}
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 root /host
mount -t 9p -o trans=virtio,msize=512000 out /host{out}
mount -t devtmpfs dev /host/dev
mount -t proc proc /host/proc
ln -s /proc/self/fd /host/dev/fd
mount -t sysfs sys /host/sys
mount -t tmpfs run /host/run
ip link set lo up
env {variables} chroot /host {command}
poweroff -f
"""


def run_in_guest(script, out, scratch, timeout_s):
    """Run a Python script in the guest, where the folder `out` is `OUT`. Returns what the guest printed."""
    kernel, modules = _download_kernel(scratch)
    root = scratch / "initrd"
    for folder in ("bin", "host"):
        (root / folder).mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin")
    order = [module for name in MODULES for module in _with_dependencies(name, modules)]
    variables = {"PYTHONPATH": ":".join(map(os.path.abspath, sys.path)), "HOME": "/run", "TMPDIR": "/run"}
    variables |= {name: os.environ[name] for name in ("LSLAPICFG", "PYTHONPYCACHEPREFIX") if name in os.environ}
    (root / "init").write_text(
        INIT.format(
            insmods="\n".join(
                f"insmod /{Path(shutil.copy(module, root)).name} {VIVID * (module.stem == 'vivid')}"
                for module in dict.fromkeys(order)
            ),
            out=OUT,
            variables=shlex.join(f"{name}={value}" for name, value in variables.items()),
            command=shlex.join([sys.executable, str(script), OUT]),
        )
    )
    (root / "init").chmod(0o755)
    subprocess.run("find . | /bin/busybox cpio -o -H newc > ../initrd.cpio", shell=True, cwd=root, check=True)
    share = "local,security_model=none,multidevs=remap"
    command = [
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "1500"),
        *("-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel, "-initrd", scratch / "initrd.cpio"),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
        *("-virtfs", f"{share},path=/,mount_tag=root,readonly=on", "-virtfs", f"{share},path={out},mount_tag=out"),
    ]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout_s, check=False)
    return (done.stdout + done.stderr).decode(errors="replace")


def _download_kernel(folder):
    """Returns the kernel's image, and its modules by name."""
    needs = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    subprocess.run(["apt-get", "download", "-qq", re.search(r"linux-image-\d\S+", needs)[0]], cwd=folder, check=True)
    parts = "'./boot/*' '*/drivers/media/*' '*/drivers/virtio/*' '*/kernel/fs/*' '*/net/9p/*'"
    subprocess.run(f"dpkg-deb --fsys-tarfile *.deb | tar x --wildcards {parts}", shell=True, cwd=folder, check=True)
    return next(folder.glob("boot/vmlinuz*")), {path.stem.replace("-", "_"): path for path in folder.rglob("*.ko")}


def _with_dependencies(name, modules):
    module = modules[name.replace("-", "_")]
    for needed in filter(None, re.search(rb"\0depends=([^\0]*)", module.read_bytes())[1].decode().split(",")):
        yield from _with_dependencies(needed, modules)
    yield module
