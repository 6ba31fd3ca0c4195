"""Relays between nodes, one for each ordered pair, that can cut, delay and slow what passes."""

import asyncio
import contextlib
import socket
import threading
import time

CHUNK_BYTES = 64 << 10
CHUNKS_UNDER_WAY = 256


class Link:
    """The connections that one node opens to another."""

    def __init__(self, port):
        self.target_port = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        # A cut link takes bytes and delivers none until it heals, as a network that drops packets does.
        self.cut = False
        # Each way, in seconds.
        self.delay = 0
        self.bytes_per_second = None
        self.bytes_carried = 0

    async def relay(self, reader, writer):
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._healed()
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
            with contextlib.closing(far_writer):
                ways = [self._carry(reader, far_writer), self._carry(far_reader, writer)]
                tasks = [asyncio.create_task(way) for way in ways]
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in tasks:
                    task.cancel()

    async def _healed(self):
        while self.cut:
            await asyncio.sleep(0.02)

    async def _carry(self, reader, writer):
        chunks = asyncio.Queue(CHUNKS_UNDER_WAY)

        async def take():
            with contextlib.suppress(OSError):
                while chunk := await reader.read(CHUNK_BYTES):
                    await chunks.put((time.monotonic() + self.delay, chunk))
            await chunks.put((0, b""))

        taker = asyncio.create_task(take())
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.callback(taker.cancel)
            while True:
                due, chunk = await chunks.get()
                await asyncio.sleep(max(0, due - time.monotonic()))
                await self._healed()
                if not chunk:
                    return
                if self.bytes_per_second:
                    await asyncio.sleep(len(chunk) / self.bytes_per_second)
                self.bytes_carried += len(chunk)
                writer.write(chunk)
                await writer.drain()


class Links(dict):
    """`links["n1", "n2"]` is the Link from n1 to n2."""

    def __init__(self):
        super().__init__()
        self._stop = asyncio.Event()
        self._loop = None
        started = threading.Event()

        async def run():
            self._loop = asyncio.get_running_loop()
            started.set()
            await self._stop.wait()

        self._thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        self._thread.start()
        started.wait()

    def add(self, source, target, port):
        link = self[source, target] = Link(port)
        server = asyncio.start_server(link.relay, sock=link.listener)
        asyncio.run_coroutine_threadsafe(server, self._loop).result()
        return link

    def isolate(self, name):
        for pair, link in self.items():
            link.cut |= name in pair

    def heal(self):
        for link in self.values():
            link.cut = False

    def close(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        for link in self.values():
            link.listener.close()
