"""Real shards and gateways on loopback."""

import contextlib
import subprocess

import tensorops
from support.server import Server, binary

MIB = 1 << 20


class Cluster(contextlib.ExitStack):
    def __init__(self, folder, count=3, flags=()):
        super().__init__()
        self.folder = folder
        self.shards = [Server(folder / f"shard{i}", *flags) for i in range(count)]

    def __enter__(self):
        with contextlib.ExitStack() as started:
            for shard in self.shards:
                started.enter_context(shard)
            self.push(started.pop_all())
        return self

    @property
    def addresses(self):
        return [shard.address for shard in self.shards]

    @property
    def address(self):
        return ",".join(self.addresses) + ","

    def connect(self, **settings):
        return tensorops.connect(self.addresses, **settings)

    def gateway(self, *flags, addresses=None, **options):
        shards = ",".join(addresses or self.addresses)
        return self.enter_context(
            Server(self.folder / "unused", "--shards", shards, *flags, **options)
        )

    def empty(self, number):
        """Restarts a shard with nothing stored, as after the loss of its volume."""
        shard = self.shards[number]
        shard.kill()
        shard.data_dir = shard.data_dir.with_name(shard.data_dir.name + "-new")
        shard.start()


def cli(address, *arguments, code=0):
    command = [binary("tensorops"), "--address", address, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr
