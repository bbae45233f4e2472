"""Start three sites and a broker on this machine, book across them, and clean up."""

import secrets
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from quartermaster.client import Client, Constant, Interval, NoCapacity, Part

FILES = Path(__file__).with_suffix("")
QUARTERMASTER = [sys.executable, "-m", "quartermaster"]
# The ports in broker.toml. Here each site takes a free one instead.
PORTS = {"north": 8081, "south": 8082, "west": 8083}
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(days=1)
END = START + timedelta(hours=4)


def run(*words: object, stdin: str | None = None) -> str:
    command = [*QUARTERMASTER, *map(str, words)]
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@contextmanager
def serving(site_file: Path, data: Path, user: str, password: str) -> Iterator[str]:
    """Set up and serve one site as its operator would, and yield its URL."""
    run("apply", site_file, "--data", data)
    run("user", "add", user, "--password-stdin", "--data", data, stdin=password)
    command = [*QUARTERMASTER, "serve", f"--data={data}", "--port=0", "--log-level=error"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (line := server.stdout.readline()):
                raise SystemExit(f"The server for {site_file.name} did not start.")
            yield line.split()[-1]
        finally:
            server.terminate()


def parts(**amounts: float) -> list[Part]:
    return [
        Part(
            name=pool,
            pool=pool,
            start=START,
            end=END,
            intervals=(Interval(timedelta(0), Constant(amount)),),
        )
        for pool, amount in amounts.items()
    ]


def book(broker: Client, sites: dict[str, Client]) -> None:
    def show_free() -> None:
        for name, pool in (("north", "compute"), ("south", "gpus"), ("west", "storage")):
            free = min(vacancy.free for vacancy in sites[name].availability(pool, START, END))
            print(f"  {name} has {free:g} free in {pool}")

    print("Offers for 4 nodes, cheapest first:")
    for answer in broker.quote(parts(compute=4), rank="price").proposals:
        print(f"  {answer.sites['compute']}: {answer.price}")

    agreement = broker.reserve(parts(compute=12, gpus=3, storage=10))
    booked = agreement.read()
    print(f"Booked at {', '.join(sorted(booked.sites.values()))} for {booked.price}:")
    show_free()

    try:
        broker.reserve(parts(compute=2, gpus=3, storage=10))
    except NoCapacity as refusal:
        print(f"Refused, and nothing is kept: {refusal}")
    show_free()

    agreement.terminate()
    print("Terminated:")
    show_free()


def main() -> None:
    with TemporaryDirectory(prefix="quartermaster-") as temporary, ExitStack() as stack:
        folder, sites = Path(temporary), {}

        def start(name: str) -> str:
            password = secrets.token_hex(12)
            (folder / f"{name}.secret").write_text(password)
            site = serving(FILES / f"{name}.toml", folder / name, "broker", password)
            url = stack.enter_context(site)
            sites[name] = stack.enter_context(Client(url, "broker", password))
            return url

        broker_file = (FILES / "broker.toml").read_text()
        with ThreadPoolExecutor() as threads:
            for name, url in zip(PORTS, threads.map(start, PORTS), strict=True):
                broker_file = broker_file.replace(f"http://127.0.0.1:{PORTS[name]}/", f"{url}/")
                print(f"{name} listens on {url}")

        (folder / "broker.toml").write_text(broker_file)
        password = secrets.token_hex(12)
        data = folder / "broker"
        url = stack.enter_context(serving(folder / "broker.toml", data, "research", password))
        print(f"The broker listens on {url}")
        with Client(url, "research", password) as broker:
            book(broker, sites)
        print(run("peers", "--data", data))


if __name__ == "__main__":
    main()
